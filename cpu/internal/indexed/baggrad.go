package indexed

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A bagGrad is a scatter, after a pass over the bags for a mean or a maximum.
// That pass fills a scratch matrix with a row for each bag.
type bagGrad struct {
	*call
	k       *device.BagGrad
	bags    bounds
	scratch unsafe.Pointer
	lowered lowered
}

// lowered is a Scatter with room for its lists.
type lowered struct {
	device.Scatter
	entries [2]device.Axis
	slice   [1]device.Axis
}

var bagGrads = sync.Pool{New: func() any { return new(bagGrad) }}

// BagGrad runs k.
func (e *Engine) BagGrad(k *device.BagGrad) error {
	bags, err := boundsOf(&k.Bags)
	if err != nil {
		return err
	}
	g := bagGrads.Get().(*bagGrad)
	g.call, g.k, g.bags = e.begin(&k.Bags.Index, 0), k, bags
	g.lowered.Scatter = device.Scatter{Dst: k.Dst, Src: k.Src, Index: k.Bags.Index, Combiner: device.Add, Clear: k.Clear}
	switch k.Bags.Mode {
	case device.BagMean:
		err = g.mean()
	case device.BagMax:
		err = g.max()
	default:
		err = g.addRows(k.Bags.Rows.Src, k.Bags.Columns.Src)
	}
	g.release()
	*g = bagGrad{}
	bagGrads.Put(g)
	return err
}

// addRows adds each bag's row of the scatter's Src, which has the given strides, to its entries' rows.
func (g *bagGrad) addRows(rowStride, columnStride int) error {
	s, columns := &g.lowered, &g.k.Bags.Columns
	s.Index.Entries = append(s.entries[:0], s.Index.Entries...)
	s.Slice = append(s.slice[:0], device.Axis{Len: columns.Len, Dst: columns.Dst, Src: columnStride})
	if g.bags.offsets == nil {
		s.entries[0].Src = rowStride
		return g.Scatter(&s.Scatter)
	}
	if columns.Dst == 1 || columns.Len == 1 {
		return g.scatter(&s.Scatter, g.bags, rowStride)
	}
	// The columns would be an outer loop. The first finds any error before it writes.
	s.Slice = nil
	for range columns.Len {
		if err := g.scatter(&s.Scatter, g.bags, rowStride); err != nil {
			return err
		}
		s.Dst.Offset += columns.Dst * s.Dst.DType.Size()
		s.Src.Offset += columnStride * s.Src.DType.Size()
	}
	return nil
}

// mean divides each bag's row by its count, in the wide dtype, and adds the quotients.
func (g *bagGrad) mean() error {
	wide, columns := g.k.Src.DType.Wide(), g.k.Bags.Columns.Len
	quotients, err := g.alloc(g.bags.len*columns, wide.Size())
	if err != nil {
		return err
	}
	defer quotients.Free()
	g.scratch = quotients.Pointer()
	g.eachBag(traffic(g.bags.len, columns*wide.Size()), (*bagGrad).divideBags)
	g.lowered.Src = device.Operand{Buffer: quotients, DType: wide}
	return g.addRows(columns, 1)
}

// eachBag calls run for ranges of the bags.
func (g *bagGrad) eachBag(load float64, run func(g *bagGrad, w *worker, first, end int) bool) bool {
	if g.small(load) {
		return run(g, &g.own, 0, g.bags.len)
	}
	cuts := g.bags.split(g.tasks(load))
	return g.spread(len(cuts)-1, func(w *worker, i int) bool { return run(g, w, cuts[i], cuts[i+1]) })
}

func (g *bagGrad) divideBags(w *worker, first, end int) bool {
	k := g.k
	src, size, wide, columns := memory.Start(&k.Src), k.Src.DType.Size(), k.Src.DType.Wide().Size(), k.Bags.Columns.Len
	rowStride, stride := k.Bags.Rows.Src, k.Bags.Columns.Src
	for part := range (strip{0, columns}).pieces(g.Stage / wide) {
		for bag, each := first, g.rowsIn(g.Stage, columns*wide); bag < end; bag += each {
			n, rows := min(each, end-bag), unsafe.Add(g.scratch, (bag*columns+part.first)*wide)
			from := unsafe.Add(src, (bag*rowStride+part.first*stride)*size)
			switch {
			case columns == 1:
				g.load(w, rows, from, rowStride, n)
			case rowStride == columns*stride:
				g.load(w, rows, from, stride, n*part.len)
			default:
				for i := range n {
					g.load(w, unsafe.Add(rows, i*columns*wide), unsafe.Add(from, i*rowStride*size), stride, part.len)
				}
			}
			g.divideRows(rows, wide, part.len, g.bags.counts(&g.index, w.rows[:n], bag))
		}
	}
	return true
}

// load reads n elements, with the given stride, into a dense row of their wide dtype.
func (g *bagGrad) load(w *worker, row, src unsafe.Pointer, stride, n int) {
	dtype := g.k.Src.DType
	size := dtype.Size()
	switch {
	case dtype == dtype.Wide() && stride == 1:
		copy(scalar.Bytes(row, n*size), scalar.Bytes(src, n*size))
	case dtype == dtype.Wide():
		copyStrided(row, src, size, stride*size, size, n)
	case stride == 1:
		g.widen(dtype, row, src, n)
	default:
		copyStrided(w.staging(), src, size, stride*size, size, n)
		g.widen(dtype, row, w.staging(), n)
	}
}
