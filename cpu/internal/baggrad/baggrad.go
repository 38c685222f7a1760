// Package baggrad runs the BagGrad kernel on the CPU.
package baggrad

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scatter"
	"github.com/sheaf/sheaf/device"
)

// A bagGrad is a scatter, after a pass over the bags for a mean or a maximum.
// That pass fills a scratch matrix with a row for each bag.
type bagGrad struct {
	*index.Reader
	k       *device.BagGrad
	bags    index.Bags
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

// Run runs k.
func Run(e *engine.Engine, k *device.BagGrad) error {
	bags, err := index.BagsOf(&k.Bags)
	if err != nil {
		return err
	}
	g := bagGrads.Get().(*bagGrad)
	g.Reader, g.k, g.bags = index.Open(e, &k.Bags.Index, 0), k, bags
	g.lowered.Scatter = device.Scatter{Dst: k.Dst, Src: k.Src, Index: k.Bags.Index, Combiner: device.Add, Clear: k.Clear}
	switch k.Bags.Mode {
	case device.BagMean:
		err = g.mean()
	case device.BagMax:
		err = g.max()
	default:
		err = g.addRows(k.Bags.Rows.Src, k.Bags.Columns.Src)
	}
	g.Close()
	*g = bagGrad{}
	bagGrads.Put(g)
	return err
}

// addRows adds each bag's row of the scatter's Src, which has the given strides, to its entries' rows.
func (g *bagGrad) addRows(rowStride, columnStride int) error {
	s, columns := &g.lowered, &g.k.Bags.Columns
	s.Index.Entries = append(s.entries[:0], s.Index.Entries...)
	s.Slice = append(s.slice[:0], device.Axis{Len: columns.Len, Dst: columns.Dst, Src: columnStride})
	if !g.bags.Ragged() {
		s.entries[0].Src = rowStride
		return scatter.Run(g.Engine, &s.Scatter)
	}
	if columns.Dst == 1 || columns.Len == 1 {
		return scatter.RunBags(g.Engine, &s.Scatter, g.bags, rowStride)
	}
	// The columns would be an outer loop. The first finds any error before it writes.
	s.Slice = nil
	for range columns.Len {
		if err := scatter.RunBags(g.Engine, &s.Scatter, g.bags, rowStride); err != nil {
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
	quotients, err := g.Alloc(g.bags.Len*columns, wide.Size())
	if err != nil {
		return err
	}
	defer quotients.Free()
	g.scratch = quotients.Pointer()
	g.eachBag(engine.Traffic(g.bags.Len, columns*wide.Size()), (*bagGrad).divideBags)
	g.lowered.Src = device.Operand{Buffer: quotients, DType: wide}
	return g.addRows(columns, 1)
}

// eachBag calls run for ranges of the bags.
func (g *bagGrad) eachBag(load float64, run func(g *bagGrad, w *engine.Worker, first, end int) bool) bool {
	if g.Small(load) {
		return run(g, &g.Own, 0, g.bags.Len)
	}
	cuts := g.bags.Split(g.Tasks(load))
	return g.RunTasks(len(cuts)-1, func(w *engine.Worker, i int) bool { return run(g, w, cuts[i], cuts[i+1]) })
}

func (g *bagGrad) divideBags(w *engine.Worker, first, end int) bool {
	k := g.k
	src, size, wide, columns := memory.Start(&k.Src), k.Src.DType.Size(), k.Src.DType.Wide().Size(), k.Bags.Columns.Len
	rowStride, stride := k.Bags.Rows.Src, k.Bags.Columns.Src
	for part := range (engine.Strip{Len: columns}).Pieces(g.Stage / wide) {
		for bag, each := first, g.RowsIn(g.Stage, columns*wide); bag < end; bag += each {
			n, rows := min(each, end-bag), unsafe.Add(g.scratch, (bag*columns+part.First)*wide)
			from := unsafe.Add(src, (bag*rowStride+part.First*stride)*size)
			switch {
			case columns == 1:
				g.load(w, rows, from, rowStride, n)
			case rowStride == columns*stride:
				g.load(w, rows, from, stride, n*part.Len)
			default:
				for i := range n {
					g.load(w, unsafe.Add(rows, i*columns*wide), unsafe.Add(from, i*rowStride*size), stride, part.Len)
				}
			}
			rowio.DivideRows(g.Engine, rows, wide, part.Len, g.bags.Counts(g.Reader, w.Rows[:n], bag))
		}
	}
	return true
}

// load reads n elements, with the given stride, into a dense row of their wide dtype.
func (g *bagGrad) load(w *engine.Worker, row, src unsafe.Pointer, stride, n int) {
	dtype := g.k.Src.DType
	size, reader := dtype.Size(), rowio.NewCodec(g.Engine, dtype, dtype.Wide())
	switch {
	case stride == 1:
		reader.Decode(row, src, n*size)
	case !reader.Converts():
		rowio.CopyStrided(row, src, size, stride*size, size, n)
	default:
		rowio.CopyStrided(w.Staging(), src, size, stride*size, size, n)
		reader.Decode(row, w.Staging(), n*size)
	}
}
