package cuda

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// skipValue stands for padding in an index.
const skipValue = -1 << 30

// A maker makes the operands of a case on one stream. The same case and seed give
// the same operands on any device.
type maker struct {
	t      *testing.T
	s      device.Stream
	dtype  tensor.DType
	random *rand.Rand

	skips, fromEnd bool
	even           bool           // make no part of any index hot
	spoil          bool           // put bad values in every index
	inPlace        *tensor.Tensor // the table that the op updates, if any
	made           []*tensor.Tensor
}

func newMaker(t *testing.T, s device.Stream, c kernelCase, seed uint64) *maker {
	name := fnv.New64()
	name.Write([]byte(c.name))
	m := &maker{t: t, s: s, dtype: c.dtype, random: rand.New(rand.NewPCG(name.Sum64(), seed))}
	m.skips, m.fromEnd = m.chance(), m.chance()
	return m
}

func (m *maker) free() {
	for _, x := range m.made {
		x.Free()
	}
}

func (m *maker) chance() bool { return m.random.IntN(3) == 0 }

func (m *maker) upload(dtype tensor.DType, data []byte, shape []int) *tensor.Tensor {
	host, err := tensor.FromBytes(dtype, data, shape...)
	require.NoError(m.t, err)
	x, err := host.To(m.s)
	require.NoError(m.t, err)
	m.made = append(m.made, x)
	return x
}

func count(shape []int) int {
	n := 1
	for _, length := range shape {
		n *= length
	}
	return n
}

// data returns values near 1 in size, whose sums depend on their order and whose
// products stay finite for long.
func (m *maker) data(shape ...int) *tensor.Tensor {
	size, order := count(shape)*m.dtype.Size(), binary.NativeEndian
	data := make([]byte, 0, size+8)
	for len(data) < size {
		bits := m.random.Uint64()
		x := (0.75 + float64(bits>>11)/(1<<54)) * float64(1-2*int(bits&1))
		switch m.dtype {
		case tensor.Float16:
			data = order.AppendUint16(data, float16.Fromfloat32(float32(x)).Bits())
		case tensor.BFloat16:
			data = order.AppendUint16(data, uint16(math.Float32bits(float32(x))>>16))
		case tensor.Float32, tensor.Complex64:
			data = order.AppendUint32(data, math.Float32bits(float32(x)))
		case tensor.Float64, tensor.Complex128:
			data = order.AppendUint64(data, math.Float64bits(x))
		default:
			data = order.AppendUint64(data, bits|0x0101010101010101)
		}
	}
	return m.upload(m.dtype, data[:size], shape)
}

// columns is data for a range of the columns of a wider tensor.
func (m *maker) columns(shape ...int) *tensor.Tensor {
	last := len(shape) - 1
	wider := slices.Clone(shape)
	wider[last] += 3
	return m.view(m.data(wider...).Slice(last, 1, 1+shape[last]))
}

// offset is data that starts some elements into its buffer.
func (m *maker) offset(by int, shape ...int) *tensor.Tensor {
	return m.view(m.view(m.data(by+count(shape)).Slice(0, by, by+count(shape))).Reshape(shape...))
}

// view returns a view that was made without error.
func (m *maker) view(x *tensor.Tensor, err error) *tensor.Tensor {
	require.NoError(m.t, err)
	return x
}

// target is data that the op will update in place.
func (m *maker) target(shape ...int) *tensor.Tensor {
	if m.inPlace = m.data(shape...); m.chance() {
		m.inPlace = m.columns(shape...)
	}
	return m.inPlace
}

func (m *maker) integers(values []int, shape ...int) *tensor.Tensor {
	var data []byte
	dtype := tensor.Int64
	if m.chance() && slices.Max(values) <= math.MaxInt32 && slices.Min(values) >= math.MinInt32 {
		dtype = tensor.Int32
	}
	for _, v := range values {
		if dtype == tensor.Int32 {
			data = binary.NativeEndian.AppendUint32(data, uint32(v))
		} else {
			data = binary.NativeEndian.AppendUint64(data, uint64(v))
		}
	}
	return m.upload(dtype, data, shape)
}

// index returns values below bound. Unless m.even, half of them go to a few hot places.
func (m *maker) index(bound int, shape ...int) *tensor.Tensor {
	values := make([]int, count(shape))
	for i := range values {
		values[i] = m.random.IntN(bound)
		kind := m.random.IntN(8)
		if m.even {
			kind |= 4
		}
		switch kind {
		case 0, 1:
			values[i] = bound / 2
		case 2, 3:
			values[i] = min(int(m.random.ExpFloat64()*4), bound-1)
		case 4:
			if m.fromEnd {
				values[i] -= bound
			}
		case 5:
			if m.skips {
				values[i] = skipValue
			}
		}
	}
	for i := 0; m.spoil && i < 3; i++ {
		values[m.random.IntN(len(values))] = []int{bound, -bound - 1, bound + 1<<30}[i]
	}
	return m.integers(values, shape...)
}

func (m *maker) offsets(bags, entries int) *tensor.Tensor {
	values := []int{0, entries}
	for len(values) <= bags {
		values = append(values, m.random.IntN(entries/5)*5)
	}
	slices.Sort(values)
	if m.spoil && m.chance() {
		values[m.random.IntN(bags)] = entries + 1
	}
	return m.integers(values, bags+1)
}

func (m *maker) indexOptions(opts ...ops.Option) []ops.Option {
	if m.skips {
		opts = append(opts, ops.Skip(skipValue))
	}
	if m.fromEnd {
		opts = append(opts, ops.FromEnd())
	}
	return opts
}

func (m *maker) weights(shape ...int) []ops.Option {
	if m.dtype.IsFloat() && m.chance() {
		return []ops.Option{ops.Weights(m.data(shape...))}
	}
	return nil
}

// combiner picks how to scatter into x.
func (m *maker) combiner(x *tensor.Tensor) (device.Combiner, []ops.Option) {
	combiner, opts := ops.Assign+device.Combiner(m.random.IntN(5)), m.indexOptions(ops.Into(x))
	if combiner != ops.Assign && m.chance() {
		opts = append(opts, ops.ExcludeSelf())
	}
	return combiner, opts
}
