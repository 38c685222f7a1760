// Package robustness tries to break the whole library through its exported names.
package robustness

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/fakedevice"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func zeros(dtype tensor.DType, shape ...int) *tensor.Tensor {
	return must(tensor.Zeros(cpu.Stream(), dtype, shape...))
}

// A call is a function whose last result is an error, with arguments that it
// accepts. A variadic parameter is given as a slice.
type call struct {
	fn   any
	args []any
}

func good(fn any, args ...any) call { return call{fn, args} }

// name returns a name such as "ops.Gather" or "tensor.(*Tensor).Slice".
func (c call) name() string {
	full := runtime.FuncForPC(reflect.ValueOf(c.fn).Pointer()).Name()
	return strings.TrimSuffix(full[strings.LastIndex(full, "/")+1:], "[...]")
}

func (c call) with(position int, arg any) call {
	c.args = slices.Clone(c.args)
	c.args[position] = arg
	return c
}

func (c call) param(position int) reflect.Type { return reflect.TypeOf(c.fn).In(position) }

func (c call) run() error {
	var args []reflect.Value
	for i, arg := range c.args {
		args = append(args, reflect.New(c.param(i)).Elem())
		if arg != nil {
			args[i].Set(reflect.ValueOf(arg))
		}
	}
	fn := reflect.ValueOf(c.fn)
	invoke := fn.Call
	if fn.Type().IsVariadic() {
		invoke = fn.CallSlice
	}
	results := invoke(args)
	if len(results) == 2 {
		if closer, ok := results[0].Interface().(io.Closer); ok && results[1].IsNil() {
			closer.Close()
		}
	}
	err, _ := results[len(results)-1].Interface().(error)
	return err
}

func goodCalls(t *testing.T) []call {
	s, shape, one := cpu.Stream(), []int{3, 4}, []int{1}
	x, y, rows := zeros(tensor.Float32, 3, 4), zeros(tensor.Float32, 3, 4), zeros(tensor.Float32, 2, 4)
	index, tuples, picks := zeros(tensor.Int64, 2), zeros(tensor.Int32, 2, 1), zeros(tensor.Int64, 3, 4)
	offsets, named := tensor.Vector([]int64{0, 1, 2}), map[string]*tensor.Tensor{"x": x}
	path := filepath.Join(t.TempDir(), "x.safetensors")
	require.NoError(t, tensorfile.SaveAll(s, path, named))
	file := must(tensorfile.Open(path))
	t.Cleanup(func() { file.Close() })
	out := filepath.Join(t.TempDir(), "out.safetensors")
	state, codes, scales := zeros(tensor.Float32, 3), zeros(tensor.Uint8, 3, 4), zeros(tensor.Float16, 3, 2)
	decoding := []ops.Option{ops.Decode(tensor.Uint4Codes), ops.Scales(scales, scales)}
	tables := []ops.Option{ops.Window(), ops.Tables(tensor.Vector([]uint8{0, 1, 3}))}
	lent := zeros(tensor.Float32, 3, 4)
	t.Cleanup(lent.Free)
	metadata := map[string]string{"format": "pt"}
	return []call{
		good(ops.Gather, s, x, index, 0, nil),
		good(ops.GatherGrad, s, shape, index, rows, 0, nil),
		good(ops.Scatter, s, x, index, rows, 0, ops.Add, nil),
		good(ops.GatherND, s, x, tuples, nil),
		good(ops.GatherNDGrad, s, shape, tuples, rows, nil),
		good(ops.ScatterND, s, x, tuples, rows, ops.Max, nil),
		good(ops.TakeAlongAxis, s, x, picks, 1, nil),
		good(ops.TakeAlongAxisGrad, s, shape, picks, y, 1, nil),
		good(ops.PutAlongAxis, s, x, picks, y, 1, ops.Assign, nil),
		good(ops.IndexSample, s, x, picks, nil),
		good(ops.IndexSampleGrad, s, shape, picks, y, nil),
		good(ops.Roll, s, x, []int{1, 2}, []int{0, 1}, nil),
		good(ops.RollGrad, s, x, []int{1, 2}, []int{0, 1}, nil),
		good(ops.BroadcastTo, s, x, []int{2, 3, 4}, nil),
		good(ops.SumTo, s, x, one, nil),
		good(ops.BroadcastTensors, s, []*tensor.Tensor{x}, nil),
		good(ops.BroadcastTensorsGrad, s, [][]int{one, shape}, []*tensor.Tensor{x, x}, nil),
		good(ops.EmbeddingBag, s, x, index, offsets, ops.BagMean, nil),
		good(ops.EmbeddingBagGrad, s, x, index, offsets, rows, ops.BagMax, nil),
		good(ops.EmbeddingBagWeightsGrad, s, x, index, offsets, rows, ops.BagMean, nil),
		good(ops.Cast, s, x, tensor.Int8, nil),
		good(ops.Concat, s, []*tensor.Tensor{x, rows}, 0, nil),
		good(ops.Group, s, index, 3, nil),
		good(ops.Unique, s, index, 3, nil),
		good(ops.Prepare, s, index, 3, nil),
		good(ops.Scatter, s, x, must(ops.Prepare(s, index, 3)), rows, 0, ops.Mean, nil),
		good(ops.Gather, s, codes, index, 0, decoding),
		good(ops.EmbeddingBag, s, zeros(tensor.Uint8, 3, 18), index, offsets, ops.BagMax, []ops.Option{ops.Decode(tensor.Q4_0)}),
		good(ops.EmbeddingBag, s, x, index, offsets, ops.BagSum, tables),
		good(ops.GatherGrad, s, shape, index, rows, 0, []ops.Option{ops.Into(y), ops.SGD(1)}),
		good(ops.EmbeddingBagGrad, s, y, index, offsets, rows, ops.BagSum, []ops.Option{ops.Into(y), ops.Adagrad(state, 1, 1)}),
		good(tensor.ParseDType, "int8"),
		good(tensor.ParseFormat, "q4_k"),
		good(tensor.Format.Width, tensor.Q8_0, 34),
		good(tensor.Format.RowBytes, tensor.Q8_0, 32),
		good(tensor.FromStrided[int8], make([]int8, 12), shape, []int{1, 3}),
		good(tensor.FromPointer, s, tensor.Float32, must(lent.Pointer(s)), shape, []int{1, 3}),
		good(tensor.Data[float32], x),
		good((*tensor.Tensor).Pointer, x, s),
		good((*tensor.Tensor).Select, x, 0, -1),
		good((*tensor.Tensor).Step, x, 1, 2),
		good(tensor.FromSlice[int8], make([]int8, 12), shape),
		good(tensor.FromBytes, tensor.Int8, make([]byte, 12), shape),
		good(tensor.Zeros, s, tensor.Int8, shape),
		good(tensor.Copy, s, y, x),
		good(tensor.Values[float32], s, x),
		good((*tensor.Tensor).Bytes, x, s),
		good((*tensor.Tensor).To, x, s),
		good((*tensor.Tensor).Reshape, x, []int{12}),
		good((*tensor.Tensor).Slice, x, 0, 1, 2),
		good((*tensor.Tensor).Permute, x, []int{1, 0}),
		good((*tensor.Tensor).Expand, x, shape),
		good(tensorfile.Open, path),
		good(tensorfile.Save, s, out, x),
		good(tensorfile.SaveAll, s, out, named),
		good(tensorfile.WriteNPY, s, new(bytes.Buffer), x),
		good(tensorfile.WriteSafetensors, s, new(bytes.Buffer), named),
		good(tensorfile.SaveWithMetadata, s, out, named, metadata),
		good(tensorfile.WriteWithMetadata, s, new(bytes.Buffer), named, metadata),
		good((*tensorfile.File).Metadata, file),
		good((*tensorfile.File).Tensor, file, "x"),
		good(device.Open, "cpu"),
		good(cpu.New, 1, cpu.Auto),
	}
}

// badValues holds, for each type of parameter, values that no function should accept.
type badValues map[reflect.Type][]any

func add[T any](b badValues, values ...T) {
	for _, v := range values {
		b[reflect.TypeFor[T]()] = append(b[reflect.TypeFor[T]()], v)
	}
}

func newBadValues(t *testing.T) badValues {
	b := badValues{}
	closedStream := must(cpu.Stream().Device().Stream())
	require.NoError(t, closedStream.Close())
	closedDevice := must(cpu.New(1, cpu.Auto))
	orphan := must(closedDevice.Stream())
	require.NoError(t, closedDevice.Close())
	add(b, nil, closedStream, orphan)

	path := filepath.Join(t.TempDir(), "closed.npy")
	require.NoError(t, tensorfile.Save(cpu.Stream(), path, zeros(tensor.Float32, 3, 4)))
	closedFile := must(tensorfile.Open(path))
	unmapped, freed := must(closedFile.Tensor("")), zeros(tensor.Float32, 3, 4)
	require.NoError(t, closedFile.Close())
	freed.Free()
	add(b, nil, closedFile, new(tensorfile.File))
	for _, x := range []*tensor.Tensor{nil, new(tensor.Tensor), freed, unmapped} {
		add(b, x)
		add(b, []*tensor.Tensor{x})
		add(b, map[string]*tensor.Tensor{"x": x})
		add(b, []ops.Option{ops.Into(x)}, []ops.Option{ops.Weights(x)}, []ops.Option{ops.Tables(x)})
		add(b, []ops.Option{ops.Decode(tensor.Uint8Codes), ops.Scales(x, nil)}, []ops.Option{ops.Into(zeros(tensor.Float32, 3, 4)), ops.Adagrad(x, 1, 1)})
	}

	for _, shape := range [][]int{{-3, -4, -5}, {math.MaxInt, math.MaxInt, 4}, {0, math.MaxInt, 4}, slices.Repeat([]int{1 << 20}, 13)} {
		add(b, shape)
		add(b, [][]int{shape})
	}
	add(b, math.MinInt, -13)
	add(b, "", "no\x00such/thing", "no/such/folder")
	add(b, []byte(nil), []byte{1})
	add(b, []int8(nil))
	add[io.Writer](b, nil)
	add[tensor.DType](b, 0, 255)
	add[tensor.Format](b, 255)
	add[uintptr](b, 0, math.MaxUint)
	add(b, map[string]string{"\xff": ""})
	add[ops.Combiner](b, 0, 255)
	add[ops.BagMode](b, 0, 255)
	add[cpu.ISA](b, "mmx")
	add(b, []ops.Option{{}}, []ops.Option{ops.BatchDims(math.MinInt)}, []ops.Option{ops.As(255)}, []ops.Option{ops.Accumulate()})
	add(b, []ops.Option{ops.Decode(255)}, []ops.Option{ops.SGD(1)})
	return b
}

func TestEveryFunctionThatCanFailIsTried(t *testing.T) {
	tried := []string{"device.Register", "device.ValidateCopy", "device.WrapStream", "device.StreamHandle", "tensorfile.(*File).Close"} // in other tests
	for _, c := range goodCalls(t) {
		tried = append(tried, c.name())
	}
	failing := regexp.MustCompile(`(?m)^(\w+): func ((?:\(\*?\w+\)\.)?\w+).*error\)?\r?$`)
	found := failing.FindAllStringSubmatch(string(must(os.ReadFile("../../api.txt"))), -1)
	require.NotEmpty(t, found)
	for _, match := range found { // package cuda needs a driver, so it has its own tests
		if pkg, name := match[1], match[2]; pkg != "conformance" && pkg != "cuda" && !strings.HasSuffix(name, ".Validate") {
			assert.Contains(t, tried, pkg+"."+strings.Replace(name, "(Format)", "Format", 1))
		}
	}
}

func TestEachBadArgumentIsAnError(t *testing.T) {
	bad := newBadValues(t)
	for _, c := range goodCalls(t) {
		require.NoError(t, c.run(), c.name())
		for i := range c.args {
			require.NotEmpty(t, bad[c.param(i)], "no bad values of %v", c.param(i))
			for _, arg := range bad[c.param(i)] {
				if arg == "" && c.name() == "tensorfile.(*File).Tensor" {
					continue // names the only tensor
				}
				if file, ok := arg.(*tensorfile.File); ok && reflect.DeepEqual(file, new(tensorfile.File)) && c.name() == "tensorfile.(*File).Metadata" {
					continue // it has none
				}
				assert.Error(t, c.with(i, arg).run(), "%s with argument %d = %v", c.name(), i, arg)
			}
		}
		assert.NoError(t, c.run(), "%s after its errors", c.name())
	}
}

func TestCPUHasNoStreamHandles(t *testing.T) {
	for _, dev := range []device.Device{nil, cpu.Stream().Device()} {
		_, err := device.WrapStream(dev, math.MaxUint)
		assert.Error(t, err)
	}
	for _, s := range []device.Stream{nil, cpu.Stream()} {
		_, err := device.StreamHandle(s)
		assert.Error(t, err)
	}
}

func TestOpsRefuseForeignAndOverlappingTensors(t *testing.T) {
	dev, far, err := fakedevice.Open(1 << 20)
	require.NoError(t, err)
	defer dev.Close()
	for _, c := range goodCalls(t) {
		if !strings.HasPrefix(c.name(), "ops.") {
			continue
		}
		assert.ErrorContains(t, c.with(0, far).run(), "To copies", c.name())
		for i, arg := range c.args {
			x, ok := arg.(*tensor.Tensor)
			if !ok {
				continue
			}
			assert.ErrorContains(t, c.with(i, must(x.To(far))).run(), "To copies", c.name())
			if c.args[len(c.args)-1] != nil {
				continue // Into would take the place of the options that it needs
			}
			inPlace := i == 1 && slices.ContainsFunc(c.args, func(arg any) bool { _, ok := arg.(ops.Combiner); return ok })
			err := c.with(len(c.args)-1, []ops.Option{ops.Into(x)}).run()
			assert.Equal(t, inPlace, err == nil, "%s into its argument %d: %v", c.name(), i, err)
		}
	}
}

// oddValues adds values that are valid in themselves, but seldom in a given place.
func oddValues(b badValues, rng *rand.Rand) {
	for range 200 {
		shape := make([]int, rng.IntN(4))
		for i := range shape {
			shape[i] = rng.IntN(5)
		}
		dtype := []tensor.DType{tensor.Float32, tensor.Int64, tensor.Int32, tensor.Uint8, tensor.DType(1 + rng.IntN(15))}[rng.IntN(5)]
		noise := must(zeros(dtype, shape...).Bytes(cpu.Stream()))
		for i := range noise {
			noise[i] = []byte{0, 0, 0, 0, 0, 0, 1, 0xff}[rng.IntN(8)]
		}
		x := must(must(tensor.FromBytes(dtype, noise, shape...)).Permute(rng.Perm(len(shape))...))
		add(b, x)
		add(b, []*tensor.Tensor{x, x})
		add(b, shape)
		add(b, rng.IntN(7)-3)
		add(b, cpu.Stream())
		add(b, ops.Combiner(1+rng.IntN(6)))
		format := tensor.Format(rng.IntN(int(tensor.Uint4Codes) + 1))
		add(b, format)
		add(b, dtype)
		add(b, ops.BagMode(1+rng.IntN(3)))
		options := []ops.Option{
			ops.Into(x), ops.Weights(x), ops.Accumulate(), ops.FromEnd(), ops.Skip(0), ops.BatchDims(1), ops.ExcludeSelf(), ops.Overwrite(),
			ops.As(dtype), ops.Window(), ops.Tables(x), ops.Decode(format), ops.Into(x, x, x),
		}
		add(b, []ops.Option{options[rng.IntN(len(options))], options[rng.IntN(len(options))]}[:1+rng.IntN(2)])
		add(b, [][]ops.Option{
			{ops.Into(x), ops.SGD(math.NaN())}, {ops.Into(zeros(tensor.Float32, 3, 4)), ops.Adagrad(x, -1, math.Inf(1))},
			{ops.Decode(tensor.Uint8Codes), ops.Scales(x, nil)}, {ops.Decode(format), ops.Scales(zeros(tensor.Float32), x)},
		}[rng.IntN(4)])
		if prepared, err := ops.Prepare(cpu.Stream(), x, rng.IntN(5), ops.FromEnd()); err == nil {
			add(b, prepared)
		}
	}
	add(b, math.MaxInt)
}

func TestWildCallsNeverPanic(t *testing.T) {
	t.Chdir(t.TempDir())
	rng := rand.New(rand.NewPCG(1, 2))
	values, calls := newBadValues(t), goodCalls(t)
	oddValues(values, rng)
	rounds, accepted := scaled(100_000), 0
	for range rounds {
		c := calls[rng.IntN(len(calls))]
		if strings.HasPrefix(c.name(), "tensorfile.Save") {
			continue // each success waits for the disk
		}
		for range 1 + rng.IntN(3) {
			i := rng.IntN(len(c.args))
			c = c.with(i, values[c.param(i)][rng.IntN(len(values[c.param(i)]))])
		}
		require.NotPanics(t, func() {
			if c.run() == nil {
				accepted++
			}
		}, "%s%v", c.name(), c.args)
	}
	assert.Greater(t, accepted, rounds/20, "too few calls get past the checks")
	assert.Less(t, accepted, rounds/2)
}

// scaled shortens a count of rounds for -short.
func scaled(rounds int) int {
	if testing.Short() {
		return rounds / 20
	}
	return rounds
}
