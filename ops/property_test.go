package ops_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/property"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A trial is a read with its gradient and, for most, its write, on drawn arguments.
// Each function passes its operands through lay.
type trial struct {
	x     *tensor.Tensor
	read  func(s device.Stream, lay layout, opts ...ops.Option) (*tensor.Tensor, error)
	grad  func(s device.Stream, lay layout, grad *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error)
	write func(s device.Stream, lay layout, updates *tensor.Tensor, combine ops.Combiner, opts ...ops.Option) (*tensor.Tensor, error)
}

// A layout returns an equal tensor that lies differently in memory.
type layout func(*tensor.Tensor) *tensor.Tensor

func asGiven(t *tensor.Tensor) *tensor.Tensor { return t }

// A source draws arguments. Shapes come from rapid, which can shrink them.
type source struct {
	*rapid.T
	rng *rand.Rand
}

func newSource(t *rapid.T) source {
	return source{t, rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
}

func (d source) between(low, high int) int { return rapid.IntRange(low, high).Draw(d.T, "n") }

func (d source) shape(minRank, maxRank int) []int {
	return rapid.SliceOfN(rapid.SampledFrom([]int{2, 3, 1, 5, 9}), minRank, maxRank).Draw(d.T, "shape")
}

func fill[T tensor.Element](shape []int, element func(i int) T) *tensor.Tensor {
	n := 1
	for _, length := range shape {
		n *= length
	}
	data := make([]T, n)
	for i := range data {
		data[i] = element(i)
	}
	return must(tensor.FromSlice(data, shape...))
}

func (d source) data(shape ...int) *tensor.Tensor {
	return fill(shape, func(int) float64 { return d.rng.NormFloat64() })
}

// index draws entries below each of bounds in turn, some of them from the end.
func (d source) index(shape []int, bounds ...int) *tensor.Tensor {
	return fill(shape, func(i int) int64 {
		bound := bounds[i%len(bounds)]
		return int64(d.rng.IntN(2*bound) - bound)
	})
}

// narrowed replaces some lengths by 1.
func (d source) narrowed(shape []int) []int {
	shape = slices.Clone(shape)
	for i := range shape {
		if d.between(0, 2) == 0 {
			shape[i] = 1
		}
	}
	return shape
}

// scattered returns a layout that puts each tensor on s, permuted inside a larger array.
func (d source) scattered(s device.Stream) layout {
	return func(t *tensor.Tensor) *tensor.Tensor {
		if t == nil {
			return nil
		}
		shape := t.Shape()
		order := d.rng.Perm(len(shape))
		if d.rng.IntN(2) == 0 {
			slices.Sort(order)
		}
		roomy := make([]int, len(shape))
		for axis, at := range order {
			roomy[at] = shape[axis] + d.rng.IntN(2)
		}
		view := must(must(tensor.Zeros(s, t.DType(), roomy...)).Permute(order...))
		for axis, n := range shape {
			view = must(view.Slice(axis, roomy[order[axis]]-n, roomy[order[axis]]))
		}
		require.NoError(d, tensor.Copy(s, view, t))
		return view
	}
}

type (
	readFunc  func(device.Stream, *tensor.Tensor, *tensor.Tensor, int, ...ops.Option) (*tensor.Tensor, error)
	gradFunc  func(device.Stream, []int, *tensor.Tensor, *tensor.Tensor, int, ...ops.Option) (*tensor.Tensor, error)
	writeFunc func(device.Stream, *tensor.Tensor, *tensor.Tensor, *tensor.Tensor, int, ops.Combiner, ...ops.Option) (*tensor.Tensor, error)
)

func alongAxis(x, index *tensor.Tensor, axis int, read readFunc, grad gradFunc, write writeFunc) trial {
	shared := []ops.Option{ops.FromEnd(), ops.Skip(-2)}
	return trial{
		x: x,
		read: func(s device.Stream, lay layout, opts ...ops.Option) (*tensor.Tensor, error) {
			return read(s, lay(x), lay(index), axis, append(opts, shared...)...)
		},
		grad: func(s device.Stream, lay layout, g *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error) {
			return grad(s, x.Shape(), lay(index), lay(g), axis, append(opts, shared...)...)
		},
		write: func(s device.Stream, lay layout, u *tensor.Tensor, c ops.Combiner, opts ...ops.Option) (*tensor.Tensor, error) {
			return write(s, lay(x), lay(index), lay(u), axis, c, append(opts, shared...)...)
		},
	}
}

var trials = map[string]func(source) trial{
	"Gather": func(d source) trial {
		shape := d.shape(1, 3)
		axis := d.between(0, len(shape)-1)
		return alongAxis(d.data(shape...), d.index(d.shape(0, 2), shape[axis]), axis, ops.Gather, ops.GatherGrad, ops.Scatter)
	},
	"TakeAlongAxis": func(d source) trial {
		full := d.shape(1, 4)
		shape, picks, axis := d.narrowed(full), d.narrowed(full), d.between(0, len(full)-1)
		picks[axis] = d.between(1, 7)
		return alongAxis(d.data(shape...), d.index(picks, shape[axis]), axis, ops.TakeAlongAxis, ops.TakeAlongAxisGrad, ops.PutAlongAxis)
	},
	"IndexSample":      indexSampleTrial,
	"GatherND":         gatherNDTrial,
	"Roll":             rollTrial,
	"BroadcastTo":      broadcastTrial,
	"BroadcastTensors": broadcastTensorsTrial,
	"EmbeddingBag":     bagTrial,
}

func indexSampleTrial(d source) trial {
	shape := d.shape(3, 3)
	x, index := d.data(shape[0], shape[1]), d.index([]int{shape[0], shape[2]}, shape[1])
	return trial{
		x: x,
		read: func(s device.Stream, lay layout, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.IndexSample(s, lay(x), lay(index), append(opts, ops.FromEnd())...)
		},
		grad: func(s device.Stream, lay layout, g *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.IndexSampleGrad(s, x.Shape(), lay(index), lay(g), append(opts, ops.FromEnd())...)
		},
	}
}

func gatherNDTrial(d source) trial {
	shape := d.shape(1, 4)
	batch := d.between(0, len(shape)-1)
	k := d.between(0, len(shape)-batch)
	x, index := d.data(shape...), d.index(slices.Concat(shape[:batch], d.shape(0, 2), []int{k}), shape[batch:batch+k]...)
	shared := []ops.Option{ops.FromEnd(), ops.BatchDims(batch)}
	return trial{
		x: x,
		read: func(s device.Stream, lay layout, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.GatherND(s, lay(x), lay(index), append(opts, shared...)...)
		},
		grad: func(s device.Stream, lay layout, g *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.GatherNDGrad(s, shape, lay(index), lay(g), append(opts, shared...)...)
		},
		write: func(s device.Stream, lay layout, u *tensor.Tensor, c ops.Combiner, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.ScatterND(s, lay(x), lay(index), lay(u), c, append(opts, shared...)...)
		},
	}
}

func rollTrial(d source) trial {
	shape := d.shape(1, 4)
	x, axes := d.data(shape...), rapid.SliceOfN(rapid.IntRange(-len(shape), len(shape)-1), 0, 3).Draw(d.T, "axes")
	shifts := rapid.SliceOfN(rapid.Int(), max(len(axes), 1), max(len(axes), 1)).Draw(d.T, "shifts")
	return trial{
		x: x,
		read: func(s device.Stream, lay layout, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.Roll(s, lay(x), shifts, axes, opts...)
		},
		grad: func(s device.Stream, lay layout, g *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.RollGrad(s, lay(g), shifts, axes, opts...)
		},
	}
}

func broadcastTrial(d source) trial {
	full := d.shape(0, 5)
	x := d.data(d.narrowed(full)[d.between(0, len(full)):]...)
	return trial{
		x: x,
		read: func(s device.Stream, lay layout, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.BroadcastTo(s, lay(x), full, opts...)
		},
		grad: func(s device.Stream, lay layout, g *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.SumTo(s, lay(g), x.Shape(), opts...)
		},
	}
}

// broadcastTensorsTrial follows the second of two tensors, and so cannot take Into.
func broadcastTensorsTrial(d source) trial {
	full := d.shape(0, 4)
	other, x := d.data(d.narrowed(full)...), d.data(d.narrowed(full)[d.between(0, len(full)):]...)
	second := func(results list, err error) (*tensor.Tensor, error) { return must(results, err)[1], nil }
	return trial{
		x: x,
		read: func(s device.Stream, lay layout, _ ...ops.Option) (*tensor.Tensor, error) {
			return second(ops.BroadcastTensors(s, list{lay(other), lay(x)}))
		},
		grad: func(s device.Stream, lay layout, g *tensor.Tensor, _ ...ops.Option) (*tensor.Tensor, error) {
			return second(ops.BroadcastTensorsGrad(s, [][]int{other.Shape(), x.Shape()}, list{lay(g), lay(g)}))
		},
	}
}

func bagTrial(d source) trial {
	shape, bags := d.shape(2, 2), d.shape(1, 2)
	x, index, mode := d.data(shape...), d.index(bags, shape[0]), ops.BagMode(d.between(1, 3))
	var offsets, weights *tensor.Tensor
	if len(bags) == 1 {
		cuts := rapid.SliceOfN(rapid.Int32Range(0, int32(bags[0])), 0, 4).Draw(d.T, "cuts")
		offsets = tensor.Vector(slices.Sorted(slices.Values(append(cuts, 0, int32(bags[0])))))
	}
	if mode == ops.BagSum {
		weights = d.data(d.narrowed(bags)...)
	}
	options := func(lay layout, opts []ops.Option) []ops.Option {
		if weights != nil {
			opts = append(opts, ops.Weights(lay(weights)))
		}
		return append(opts, ops.FromEnd(), ops.Skip(-2))
	}
	return trial{
		x: x,
		read: func(s device.Stream, lay layout, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.EmbeddingBag(s, lay(x), lay(index), lay(offsets), mode, options(lay, opts)...)
		},
		grad: func(s device.Stream, lay layout, g *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.EmbeddingBagGrad(s, lay(x), lay(index), lay(offsets), lay(g), mode, options(lay, opts)...)
		},
	}
}

func forEachTrial(t *testing.T, prop func(source, trial)) {
	for _, name := range slices.Sorted(maps.Keys(trials)) {
		t.Run(name, func(t *testing.T) {
			property.Check(t, 300, func(t *rapid.T) {
				d := newSource(t)
				prop(d, trials[name](d))
			})
		})
	}
}

func dot(a, b *tensor.Tensor) (sum float64) {
	bs := must(tensor.Values[float64](cpu.Stream(), b))
	for i, v := range must(tensor.Values[float64](cpu.Stream(), a)) {
		sum += v * bs[i]
	}
	return sum
}

// A maximum is not linear, but it is once its winners are fixed, so this holds for BagMax too.
func TestGradientIsTheAdjoint(t *testing.T) {
	forEachTrial(t, func(d source, c trial) {
		y := must(c.read(cpu.Stream(), asGiven))
		upstream := d.data(y.Shape()...)
		back := must(c.grad(cpu.Stream(), asGiven, upstream))
		require.Equal(d, c.x.Shape(), back.Shape())
		require.InDelta(d, dot(y, upstream), dot(c.x, back), 1e-9)
	})
}

func TestViewsGiveTheBitsOfDenseCopies(t *testing.T) {
	_, far := openFake(t)
	forEachTrial(t, func(d source, c trial) {
		s := []device.Stream{cpu.Stream(), far}[d.between(0, 1)]
		lay := d.scattered(s)
		compare := func(op func(device.Stream, layout, ...ops.Option) (*tensor.Tensor, error)) []int {
			want := must(op(cpu.Stream(), asGiven))
			got := must(op(s, lay, ops.Into(lay(d.data(want.Shape()...)))))
			require.Equal(d, must(want.Bytes(cpu.Stream())), must(got.Bytes(s)))
			return want.Shape()
		}
		picked := compare(c.read)
		upstream, updates := d.data(picked...), d.data(d.narrowed(picked)...)
		compare(func(s device.Stream, lay layout, opts ...ops.Option) (*tensor.Tensor, error) {
			return c.grad(s, lay, upstream, opts...)
		})
		if combine := ops.Combiner(d.between(1, 5)); c.write != nil {
			compare(func(s device.Stream, lay layout, opts ...ops.Option) (*tensor.Tensor, error) {
				return c.write(s, lay, updates, combine, opts...)
			})
		}
	})
}
