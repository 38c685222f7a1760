package cuda

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

var single = []tensor.DType{tensor.Float32}

// addSorts adds Group and Unique with each kind of sort on a small card, and with values too large for one.
func (l *caseList) addSorts() {
	for _, c := range [][2]int{{300, 9}, {5000, 200}, {9000, 70000}, {25000, 300}, {700, min(1<<40, math.MaxInt)}} {
		entries, bound := c[0], c[1]
		add := func(name string, sort func(m *maker, index *tensor.Tensor) (a, b, c *tensor.Tensor, err error)) {
			l.add(single, fmt.Sprint(name, "/", c), func(m *maker) (*tensor.Tensor, error) {
				a, b, c, err := sort(m, m.index(bound, entries))
				if err != nil {
					return nil, err
				}
				m.made = append(m.made, a, b, c)
				return ops.Concat(m.s, []*tensor.Tensor{a, b, m.view(c.Reshape(-1))}, 0)
			})
		}
		add("unique", func(m *maker, index *tensor.Tensor) (a, b, c *tensor.Tensor, err error) {
			return ops.Unique(m.s, index, bound, m.indexOptions()...)
		})
		if bound < 1<<20 {
			add("group", func(m *maker, index *tensor.Tensor) (a, b, c *tensor.Tensor, err error) {
				return ops.Group(m.s, index, bound, m.indexOptions()...)
			})
		}
	}
}

// addPrepared adds scatters by a prepared index, into tables that are dense enough for it to carry bounds, or not.
func (l *caseList) addPrepared() {
	for _, c := range []struct {
		shape   []int
		axis, n int
	}{{[]int{300, 24}, 0, 5000}, {[]int{70000, 3}, 0, 300}, {[]int{70, 20}, 1, 101}, {[]int{3, 70000}, 1, 2500}} {
		add := func(name string, op func(m *maker, index, updates *tensor.Tensor) (*tensor.Tensor, error)) {
			l.add([]tensor.DType{tensor.Float32, tensor.Int32}, fmt.Sprint(name, "/", c), func(m *maker) (*tensor.Tensor, error) {
				index, err := ops.Prepare(m.s, m.index(c.shape[c.axis], c.n), c.shape[c.axis], m.indexOptions()...)
				if err != nil {
					return nil, err
				}
				m.made = append(m.made, index)
				updates := []int{c.shape[0], c.shape[1]}
				updates[c.axis] = c.n
				return op(m, index, m.data(updates...))
			})
		}
		add("prepared-grad", func(m *maker, index, updates *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.GatherGrad(m.s, c.shape, index, updates, c.axis, m.indexOptions()...)
		})
		add("prepared-scatter", func(m *maker, index, updates *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.Scatter(m.s, m.data(c.shape...), index, updates, c.axis, ops.Add, m.indexOptions()...)
		})
	}
}

// addHotRows adds every combiner on runs that are long enough for both kinds of strip.
func (l *caseList) addHotRows() {
	for combiner := ops.Assign; combiner <= ops.Mean; combiner++ {
		for _, width := range []int{5, 16} {
			l.add([]tensor.DType{tensor.BFloat16, tensor.Float32}, fmt.Sprint("hot/", combiner, "/", width), func(m *maker) (*tensor.Tensor, error) {
				x := m.target(40, width)
				return ops.Scatter(m.s, x, m.index(40, 9000), m.data(9000, width), 0, combiner, m.indexOptions(ops.Into(x))...)
			})
		}
	}
	for _, shape := range [][]int{{2, 40, 8}, {1, 40, 8}} {
		l.add(floats, fmt.Sprint("mean/", shape), func(m *maker) (*tensor.Tensor, error) {
			return ops.Scatter(m.s, m.data(shape...), m.index(40, 300), m.data(shape[0], 300, 8), 1, ops.Mean, m.indexOptions()...)
		})
	}
}

// addBuckets adds sums into few, narrow rows, in small tiles and in large ones.
func (l *caseList) addBuckets() {
	for _, c := range [][3]int{{4500, 2, 5000}, {700, 3, 9000}} {
		rows, width, entries := c[0], c[1], c[2]
		l.add(floats, fmt.Sprint("buckets-grad/", c), func(m *maker) (*tensor.Tensor, error) {
			return ops.GatherGrad(m.s, []int{rows, width}, m.index(rows, entries), m.columns(entries, width), 0, m.indexOptions(m.weights(entries)...)...)
		})
		for _, combiner := range []ops.Combiner{ops.Add, ops.Mean} {
			l.add(single, fmt.Sprint("buckets/", combiner, "/", c), func(m *maker) (*tensor.Tensor, error) {
				x := m.target(rows, width)
				opts := m.indexOptions(ops.Into(x))
				if m.chance() {
					opts = append(opts, ops.ExcludeSelf())
				}
				return ops.Scatter(m.s, x, m.index(rows, entries), m.data(entries, width), 0, combiner, opts...)
			})
		}
	}
}

// addStreams adds sums of slices that take more than one warp, the last in part.
func (l *caseList) addStreams() {
	const rows, entries = 50, 200
	for _, width := range []int{259, 264} {
		l.add(floats, fmt.Sprint("streams-grad/", width), func(m *maker) (*tensor.Tensor, error) {
			return ops.GatherGrad(m.s, []int{rows, width}, m.index(rows, entries), m.data(entries, width), 0, m.indexOptions()...)
		})
		l.add(single, fmt.Sprint("streams/", width), func(m *maker) (*tensor.Tensor, error) {
			m.inPlace = m.data(rows, width)
			opts := m.indexOptions(append(m.weights(entries), ops.Into(m.inPlace))...)
			return ops.Scatter(m.s, m.inPlace, m.index(rows, entries), m.data(entries, width), 0, ops.Add, opts...)
		})
	}
}

// addQuotients adds the gradient of a mean whose rows each get one quotient, of a value of any magnitude.
func (l *caseList) addQuotients() {
	const bags, width = 60, 64
	l.add(single, "quotients", func(m *maker) (*tensor.Tensor, error) {
		offsets := []int{0}
		for size := 1; size <= bags; size++ {
			offsets = append(offsets, offsets[size-1]+size)
		}
		rows := offsets[bags]
		var grad []byte
		for range bags * width {
			bits := m.random.Uint32()
			if m.chance() {
				bits &= 0x8fffffff >> m.random.IntN(32) // near or below the least normal number
			}
			if bits&0x7f800000 == 0x7f800000 {
				bits &= 0xff800000 // a NaN's bits may differ
			}
			grad = binary.NativeEndian.AppendUint32(grad, bits)
		}
		return ops.EmbeddingBagGrad(m.s, m.data(rows, width), m.integers(m.random.Perm(rows), rows), m.integers(offsets, bags+1),
			m.upload(tensor.Float32, grad, []int{bags, width}), ops.BagMean)
	})
}

// addSteps adds each rule on rows that take part of a warp, several warps, and more than a block.
// A second step makes the table depend on the state that the first one left.
func (l *caseList) addSteps() {
	const rows, bags, entries = 12, 20, 300
	for _, c := range []struct {
		dtypes []tensor.DType
		width  int
	}{{floats, 13}, {floats, 24}, {single, 161}, {single, 200}, {single, 1028}} {
		for _, state := range [][]int{nil, {rows, c.width}, {rows}} {
			if c.width > 100 && len(state) != 1 {
				continue
			}
			l.add(c.dtypes, fmt.Sprint("step/", c.width, "/", state), func(m *maker) (x *tensor.Tensor, err error) {
				x, opt := m.data(rows, c.width), ops.SGD(0.1)
				if m.inPlace = x; state != nil {
					h := m.view(tensor.Zeros(m.s, m.dtype.Wide(), state...))
					m.made, opt = append(m.made, h), ops.Adagrad(h, 0.1, 1e-6)
				}
				index, offsets, grad := m.index(rows, entries), m.offsets(bags, entries), m.data(bags, c.width)
				opts := m.indexOptions(append(m.weights(entries), opt, ops.Into(x))...)
				if _, err := ops.EmbeddingBagGrad(m.s, x, index, offsets, grad, ops.BagMean, opts...); err != nil {
					return nil, err
				}
				return ops.GatherGrad(m.s, x.Shape(), m.index(rows, bags), grad, 0, m.indexOptions(opt, ops.Into(x))...)
			})
		}
	}
}
