package cuda

import (
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A kernelCase is an op whose shapes are chosen to reach one of the kernels, or
// one of their edges. Together the cases reach every kernel.
type kernelCase struct {
	name  string
	dtype tensor.DType
	run   func(m *maker) (*tensor.Tensor, error)
}

var (
	bySize  = []tensor.DType{tensor.Uint8, tensor.Int16, tensor.Float32, tensor.Int64, tensor.Complex128}
	halves  = []tensor.DType{tensor.Float16, tensor.BFloat16}
	floats  = slices.Concat(halves, []tensor.DType{tensor.Float32, tensor.Float64})
	reals   = slices.Concat(floats, []tensor.DType{tensor.Int8, tensor.Uint16, tensor.Int32, tensor.Uint64})
	numbers = slices.Concat(reals, []tensor.DType{tensor.Complex64})
)

type caseList []kernelCase

func (l *caseList) add(dtypes []tensor.DType, name string, run func(m *maker) (*tensor.Tensor, error)) {
	for _, dtype := range dtypes {
		*l = append(*l, kernelCase{name + "/" + dtype.String(), dtype, run})
	}
}

func kernelCases() caseList {
	var l caseList
	l.addCopies()
	l.addGathers()
	l.addConversions()
	l.addBagLengths()
	l.addDecoders()
	l.addSums()
	l.addBags()
	l.addScatters()
	l.addTiles()
	l.addExpanded()
	l.addSorts()
	l.addPrepared()
	l.addHotRows()
	l.addBuckets()
	l.addStreams()
	l.addQuotients()
	l.addSteps()
	return l
}

func (l *caseList) addCopies() {
	for _, c := range []struct{ shape, shifts, axes []int }{
		{[]int{301, 7}, []int{1}, []int{1}},
		{[]int{5001, 7}, []int{1}, []int{1}},
		{[]int{3, 9, 203}, []int{4, 77}, []int{1, 2}},
		{[]int{5, 6, 7, 32}, []int{-3, 2}, []int{1, 2}},
		{[]int{9001}, []int{13}, []int{0}},
		{[]int{2, 2101, 5}, []int{700, 2}, []int{1, 2}},
		{[]int{3, 3, 3, 3, 3, 3}, []int{1, 1, 1, 1, 1, 1}, []int{0, 1, 2, 3, 4, 5}},
	} {
		l.add(bySize, fmt.Sprint("roll/", c.shape), func(m *maker) (*tensor.Tensor, error) {
			return ops.Roll(m.s, m.data(c.shape...), c.shifts, c.axes)
		})
		l.add(bySize, fmt.Sprint("roll-range/", c.shape), func(m *maker) (*tensor.Tensor, error) {
			return ops.Roll(m.s, m.columns(c.shape...), c.shifts, c.axes, ops.Into(m.columns(c.shape...)))
		})
	}
	for _, c := range [][2][]int{{{70, 1}, {70, 131}}, {{500, 1}, {500, 3}}, {{3}, {1999, 3}}, {{1}, {2}}, {{50, 1}, {50, 48}}, {{5}, {9001, 5}}, {{3, 1, 3}, {3, 1500, 3}}, {{400, 1, 5}, {400, 7, 5}}, {{90, 1}, {90, 18}}, {{4, 1, 48}, {4, 9, 48}}} {
		l.add(bySize, fmt.Sprint("broadcast/", c), func(m *maker) (*tensor.Tensor, error) {
			return ops.BroadcastTo(m.s, m.data(c[0]...), c[1])
		})
		l.add(bySize, fmt.Sprint("broadcast-offset/", c), func(m *maker) (*tensor.Tensor, error) {
			return ops.BroadcastTo(m.s, m.data(c[0]...), c[1], ops.Into(m.offset(1+m.random.IntN(15), c[1]...)))
		})
	}
	for _, shape := range [][]int{{1, 70, 131}, {3, 64, 25}, {2, 15, 27}, {2, 150, 8}, {1, 270, 21}} {
		l.add(bySize, fmt.Sprint("transpose/", shape), func(m *maker) (*tensor.Tensor, error) {
			return m.view(m.columns(shape...).Permute(2, 0, 1)).To(m.s)
		})
	}
}

func (l *caseList) addGathers() {
	for _, c := range []struct {
		shape   []int
		axis, n int
	}{
		{[]int{90}, 0, 1500}, {[]int{90, 3}, 0, 700}, {[]int{90, 131}, 0, 60}, {[]int{90, 48}, 0, 300},
		{[]int{3, 20, 34}, 1, 50}, {[]int{131, 48}, 1, 301}, {[]int{70, 37}, 1, 19}, {[]int{1003, 5}, 1, 3},
	} {
		name := fmt.Sprint("gather/", c)
		l.add(bySize, name, func(m *maker) (*tensor.Tensor, error) {
			return ops.Gather(m.s, m.data(c.shape...), m.index(c.shape[c.axis], c.n), c.axis, m.indexOptions()...)
		})
		l.add(halves, name+"/as", func(m *maker) (*tensor.Tensor, error) {
			return ops.Gather(m.s, m.data(c.shape...), m.index(c.shape[c.axis], c.n), c.axis, m.indexOptions(ops.As(tensor.Float32))...)
		})
	}
	for _, width := range []int{1, 13, 131} {
		l.add(bySize, fmt.Sprint("gather/range/", width), func(m *maker) (*tensor.Tensor, error) {
			return ops.Gather(m.s, m.columns(90, width), m.index(90, 300), 0, m.indexOptions(ops.Into(m.columns(300, width)))...)
		})
	}
	l.add(bySize, "gather/points", func(m *maker) (*tensor.Tensor, error) {
		m.skips = false
		return ops.GatherND(m.s, m.data(9, 9, 9), m.index(9, 700, 3), m.indexOptions()...)
	})
}

func (l *caseList) addSums() {
	for _, c := range [][2][]int{
		{{300, 7}, {300, 1}}, {{150, 32}, {150, 1}}, {{21, 1096}, {21, 1}}, {{3, 20011}, {3, 1}}, {{35, 600}, {35, 1}},
		{{1500, 48}, {48}}, {{5003, 3}, {3}}, {{333, 131}, {131}}, {{3, 2104}, {2104}}, {{9, 5, 6, 50}, {5, 1, 1}}, {{70, 9, 3}, {70, 1, 3}},
	} {
		l.add(numbers, fmt.Sprint("sum/", c), func(m *maker) (*tensor.Tensor, error) { return ops.SumTo(m.s, m.data(c[0]...), c[1]) })
	}
	for _, width := range []int{2, 25, 127} {
		l.add(halves, fmt.Sprint("sum/narrow/", width), func(m *maker) (*tensor.Tensor, error) {
			return ops.SumTo(m.s, m.data(300000/width, width), []int{width})
		})
	}
	// Slabs, terms and columns: whole slabs in a box, chunks of terms, and strips of columns.
	for _, c := range [][3]int{
		{9000, 3, 1}, {1500, 33, 1}, {40, 1025, 1}, {2, 40001, 1}, {700, 7, 9}, {1, 40001, 2}, {2, 2500, 25}, {1, 333, 301}, {3, 5, 9001},
	} {
		l.add(bySize, fmt.Sprint("sum/box/", c), func(m *maker) (*tensor.Tensor, error) {
			x := m.offset(m.random.IntN(16), c[:]...)
			if m.chance() {
				x = m.columns(c[:]...)
			}
			return ops.SumTo(m.s, x, []int{c[0], 1, c[2]})
		})
	}
	// A sparse view suits no box.
	for _, c := range [][2][]int{{{90, 7}, {90, 1}}, {{5, 600}, {5, 1}}, {{600, 5}, {5}}} {
		l.add(numbers, fmt.Sprint("sum/sparse/", c), func(m *maker) (*tensor.Tensor, error) {
			return ops.SumTo(m.s, m.view(m.data(c[0][0], 3*c[0][1]).Slice(1, 1, 1+c[0][1])), c[1])
		})
	}
	l.add(numbers, "sum/range", func(m *maker) (*tensor.Tensor, error) { return ops.SumTo(m.s, m.columns(301, 29), nil) })
}

func (l *caseList) addBags() {
	const rows, entries = 23, 600
	for _, mode := range []device.BagMode{ops.BagSum, ops.BagMean, ops.BagMax} {
		for _, width := range []int{13, 24} {
			for _, ragged := range []bool{false, true} {
				operands := func(m *maker) (index, offsets *tensor.Tensor, opts []ops.Option) {
					if index = m.index(rows, 40, entries/40); ragged {
						index, offsets = m.index(rows, entries), m.offsets(40, entries)
					}
					if mode == ops.BagSum && m.chance() {
						opts = append(opts, ops.Weights(m.data(index.Shape()...)))
					}
					return index, offsets, m.indexOptions(opts...)
				}
				name := fmt.Sprint(mode, "/", width, "/", ragged)
				l.add(floats, "bag/"+name, func(m *maker) (*tensor.Tensor, error) {
					index, offsets, opts := operands(m)
					return ops.EmbeddingBag(m.s, m.data(rows, width), index, offsets, mode, opts...)
				})
				l.add(floats, "bag-grad/"+name, func(m *maker) (*tensor.Tensor, error) {
					index, offsets, opts := operands(m)
					if m.chance() {
						opts = append(opts, ops.Accumulate(), ops.Into(m.target(rows, width)))
					}
					return ops.EmbeddingBagGrad(m.s, m.data(rows, width), index, offsets, m.data(40, width), mode, opts...)
				})
			}
		}
	}
}

func (l *caseList) addScatters() {
	for _, c := range []struct {
		shape   []int
		axis, n int
	}{
		{[]int{300, 24}, 0, 900}, {[]int{70, 13}, 0, 900}, {[]int{3, 40}, 0, 5000}, {[]int{2, 9, 5}, 1, 700}, {[]int{70000, 8}, 0, 300},
		{[]int{700, 8}, 0, 9000}, {[]int{5000}, 0, 700}, {[]int{100000}, 0, 9000}, {[]int{50}, 0, 9000}, {[]int{2}, 0, 9000},
		{[]int{131, 77}, 1, 48}, {[]int{70, 20}, 1, 101}, {[]int{1003, 3}, 1, 1}, {[]int{90, 131}, 0, 100},
		{[]int{90, 20, 3}, 1, 33}, {[]int{18, 9, 17}, 1, 70},
	} {
		updates := slices.Clone(c.shape)
		updates[c.axis] = c.n
		l.add(numbers, fmt.Sprint("gather-grad/", c), func(m *maker) (*tensor.Tensor, error) {
			return ops.GatherGrad(m.s, c.shape, m.index(c.shape[c.axis], c.n), m.data(updates...), c.axis, m.indexOptions(m.weights(c.n)...)...)
		})
		l.add(reals, fmt.Sprint("scatter/", c), func(m *maker) (*tensor.Tensor, error) {
			x := m.target(c.shape...)
			combiner, opts := m.combiner(x)
			return ops.Scatter(m.s, x, m.index(c.shape[c.axis], c.n), m.data(updates...), c.axis, combiner, opts...)
		})
	}
	for _, c := range []struct {
		shape, index []int
		axis         int
	}{
		{[]int{9, 64}, []int{9, 300}, 1}, {[]int{3, 5001}, []int{3, 90}, 1}, {[]int{999, 5}, []int{999, 3}, 1}, {[]int{40, 30}, []int{310, 30}, 0},
	} {
		l.add(reals, fmt.Sprint("take-grad/", c), func(m *maker) (*tensor.Tensor, error) {
			return ops.TakeAlongAxisGrad(m.s, c.shape, m.index(c.shape[c.axis], c.index...), m.data(c.index...), c.axis, m.indexOptions()...)
		})
		l.add(reals, fmt.Sprint("put/", c), func(m *maker) (*tensor.Tensor, error) {
			x := m.target(c.shape...)
			combiner, opts := m.combiner(x)
			return ops.PutAlongAxis(m.s, x, m.index(c.shape[c.axis], c.index...), m.data(c.index...), c.axis, combiner, opts...)
		})
	}
}

// addTiles adds scatters with enough entries to be sorted by tile on a small card. A
// skewed index makes the tiles hand over, after one pass over the low bits or two.
func (l *caseList) addTiles() {
	const entries = 8300
	some := []tensor.DType{tensor.Float16, tensor.Float32, tensor.Int64}
	for _, c := range []struct {
		dtypes      []tensor.DType
		rows, width int
	}{{reals, 30000, 1}, {some, 300, 1}, {some, 20000, 3}, {some, 900, 8}, {some, 2000, 19}} {
		for _, even := range []bool{false, true} {
			name := fmt.Sprint(c.rows, "/", c.width, "/", even)
			l.add(c.dtypes, "tiles-grad/"+name, func(m *maker) (*tensor.Tensor, error) {
				m.even = even
				opts := m.weights(entries)
				if m.chance() {
					opts = append(opts, ops.Into(m.columns(c.rows, c.width)))
				}
				return ops.GatherGrad(m.s, []int{c.rows, c.width}, m.index(c.rows, entries), m.data(entries, c.width), 0, m.indexOptions(opts...)...)
			})
			l.add(c.dtypes, "tiles-scatter/"+name, func(m *maker) (*tensor.Tensor, error) {
				m.even = even
				x := m.target(c.rows, c.width)
				combiner, opts := m.combiner(x)
				return ops.Scatter(m.s, x, m.index(c.rows, entries), m.columns(entries, c.width), 0, combiner, opts...)
			})
		}
	}
	for _, even := range []bool{false, true} {
		l.add(some, fmt.Sprint("tiles-lines/", even), func(m *maker) (*tensor.Tensor, error) {
			m.even, m.skips = even, false
			return ops.IndexSampleGrad(m.s, []int{9, 15001}, m.index(15001, 9, 1000), m.data(9, 1000), m.indexOptions()...)
		})
	}
	l.add([]tensor.DType{tensor.Int32, tensor.Int64}, "atomics", func(m *maker) (*tensor.Tensor, error) {
		m.inPlace = m.data(3000, 3)
		return ops.Scatter(m.s, m.inPlace, m.index(3000, entries), m.data(entries, 3), 0, ops.Add, m.indexOptions(ops.Into(m.inPlace))...)
	})
}

// addExpanded adds ops whose index repeats along some axes, and so picks whole slices.
func (l *caseList) addExpanded() {
	table, full := []int{3, 40, 24}, []int{3, 200, 24}
	for _, shape := range [][]int{{3, 200, 1}, {1, 200, 1}, {1, 200, 24}, {3, 1, 1}} {
		index := func(m *maker) *tensor.Tensor { return m.view(m.index(table[1], shape...).Expand(full...)) }
		l.add(bySize, fmt.Sprint("take-expanded/", shape), func(m *maker) (*tensor.Tensor, error) {
			return ops.TakeAlongAxis(m.s, m.data(table...), index(m), 1, m.indexOptions()...)
		})
		l.add([]tensor.DType{tensor.BFloat16, tensor.Float32, tensor.Int32}, fmt.Sprint("put-expanded/", shape), func(m *maker) (*tensor.Tensor, error) {
			x := m.target(table...)
			combiner, opts := m.combiner(x)
			return ops.PutAlongAxis(m.s, x, index(m), m.data(full...), 1, combiner, opts...)
		})
	}
}
