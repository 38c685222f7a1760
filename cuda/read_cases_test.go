package cuda

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

var float32Only = []tensor.DType{tensor.Float32}

// addConversions reaches each pair of sizes. The conformance suite has each pair of dtypes.
func (l *caseList) addConversions() {
	from := []tensor.DType{tensor.Int8, tensor.Float16, tensor.Int32, tensor.Float64}
	for _, to := range []tensor.DType{tensor.Uint8, tensor.BFloat16, tensor.Float32, tensor.Int64} {
		for _, width := range []int{48, 37} {
			l.add(from, fmt.Sprint("cast/", to, "/", width), func(m *maker) (*tensor.Tensor, error) {
				return ops.Cast(m.s, m.view(m.data(101, 56).Slice(1, 8, 8+width)), to)
			})
		}
	}
	l.add(float32Only, "cast/odd", func(m *maker) (*tensor.Tensor, error) { return ops.Cast(m.s, m.data(1<<15+3), tensor.Float16) })
	for _, to := range halves {
		for _, width := range []int{48, 37} {
			l.add(float32Only, fmt.Sprint("gather-as/", to, "/", width), func(m *maker) (*tensor.Tensor, error) {
				return ops.Gather(m.s, m.data(90, width), m.index(90, 70), 0, m.indexOptions(ops.As(to))...)
			})
		}
	}
}

// addBagLengths adds bags on either side of the length from which whole blocks take them.
func (l *caseList) addBagLengths() {
	const rows = 23
	for name, lengths := range []struct{ long, short int }{{1, 2}, {3, 60}} { // the second needs a list
		for _, width := range []int{13, 24, 300} {
			operands := func(m *maker) (table, index, offsets *tensor.Tensor) {
				ends := []int{0}
				for i := range lengths.long + lengths.short {
					n := m.random.IntN(6)
					if i%2 == 0 && i/2 < lengths.long {
						n = 224 + 120*i // whole stages, and parts of one
					}
					ends = append(ends, ends[i]+n)
				}
				entries := ends[len(ends)-1]
				if m.spoil && m.chance() {
					ends[1], ends[2] = entries, 0
				}
				return m.data(rows, width), m.index(rows, entries), m.integers(ends, len(ends))
			}
			dtypes := floats
			if width > 100 {
				dtypes = float32Only
			}
			l.add(dtypes, fmt.Sprint("bag-long/", name, "/", width), func(m *maker) (*tensor.Tensor, error) {
				table, index, offsets := operands(m)
				mode, opts := m.bagMode(index)
				return ops.EmbeddingBag(m.s, table, index, offsets, mode, opts...)
			})
			l.add(dtypes, fmt.Sprint("weights-grad/", name, "/", width), func(m *maker) (*tensor.Tensor, error) {
				table, index, offsets := operands(m)
				return ops.EmbeddingBagWeightsGrad(m.s, table, index, offsets, m.data(offsets.Len()-1, width), ops.BagMean, m.indexOptions()...)
			})
		}
	}
}

func (m *maker) bagMode(index *tensor.Tensor) (device.BagMode, []ops.Option) {
	mode := ops.BagSum + device.BagMode(m.random.IntN(3))
	if mode == ops.BagMax {
		return mode, m.indexOptions()
	}
	return mode, m.indexOptions(m.weights(index.Shape()...)...)
}

func (l *caseList) addDecoders() {
	for format := tensor.Q8_0; format <= tensor.Uint4Codes; format++ {
		for _, skew := range []int{0, 1} {
			name := fmt.Sprint(format, "/", skew)
			l.add(float32Only, "decode/"+name, func(m *maker) (*tensor.Tensor, error) {
				table, _, opts := m.encoded(format, skew)
				return ops.Gather(m.s, table, m.index(encodedRows, 3, 5), 0, m.indexOptions(opts...)...)
			})
			l.add(float32Only, "decode-bag/"+name, func(m *maker) (*tensor.Tensor, error) {
				table, _, decoding := m.encoded(format, skew)
				index := m.index(encodedRows, 3, 11)
				if skew == 0 && m.chance() {
					index = m.index(encodedRows, 1, 300)
				}
				mode, opts := m.bagMode(index)
				return ops.EmbeddingBag(m.s, table, index, nil, mode, slices.Concat(opts, decoding)...)
			})
			l.add(float32Only, "decode-weights-grad/"+name, func(m *maker) (*tensor.Tensor, error) {
				table, width, opts := m.encoded(format, skew)
				return ops.EmbeddingBagWeightsGrad(m.s, table, m.index(encodedRows, 3, 5), nil, m.data(3, width), ops.BagSum, m.indexOptions(opts...)...)
			})
		}
	}
}

const encodedRows = 9

// encoded returns a table that starts so many bytes into its buffer, with its width and the options that decode it.
func (m *maker) encoded(format tensor.Format, skew int) (*tensor.Tensor, int, []ops.Option) {
	width := 96
	rowBytes, err := format.RowBytes(width)
	if err != nil {
		width = 512
		rowBytes, err = format.RowBytes(width)
	}
	require.NoError(m.t, err)
	data := make([]byte, skew+encodedRows*rowBytes)
	for i := range data {
		data[i] = byte(m.random.Uint32()) &^ 0x40 // so that no float is a NaN, whose bits are free
	}
	table := m.view(m.view(m.upload(tensor.Uint8, data, []int{len(data)}).Slice(0, skew, len(data))).Reshape(encodedRows, rowBytes))
	opts := []ops.Option{ops.Decode(format)}
	if format.TakesScales() && !m.chance() {
		opts = append(opts, ops.Scales(m.data(encodedRows, 3), m.data(encodedRows, 1)))
	}
	return table, width, opts
}
