package indexed

import (
	"math"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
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
	if columns.Dst == 1 {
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
	src, size, wide, columns := start(&k.Src), k.Src.DType.Size(), k.Src.DType.Wide().Size(), k.Bags.Columns.Len
	for bag := first; bag < end; bag++ {
		members := g.bags.counted(&g.index, bag)
		for done, each := 0, g.Stage/wide; done < columns && members > 0; done += each {
			n, row := min(each, columns-done), unsafe.Add(g.scratch, (bag*columns+done)*wide)
			g.load(w, row, unsafe.Add(src, (bag*k.Bags.Rows.Src+done*k.Bags.Columns.Src)*size), k.Bags.Columns.Src, n)
			g.divideRow(row, wide, n, members)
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

// max finds the winning row for each element of each bag, and scatters by that index.
func (g *bagGrad) max() error {
	const size = bits.UintSize / 8
	rows, columns := &g.k.Bags.Rows, &g.k.Bags.Columns
	winners, err := g.alloc(rows.Len*columns.Len, size)
	if err != nil {
		return err
	}
	defer winners.Free()
	g.scratch = winners.Pointer()
	g.rules[0].Stride = 1 // so that places are the numbers of rows
	g.prepareBags(&g.bags, g.Block)
	if !g.eachBag(traffic(g.bags.at(rows.Len), columns.Len*size)+traffic(rows.Len, columns.Len*size), (*bagGrad).findWinners) {
		return firstBad(g.source)
	}
	s := &g.lowered
	s.Index = device.Index{
		Values: device.Operand{Buffer: winners, DType: device.Int64},
		Entries: append(s.entries[:0],
			device.Axis{Len: rows.Len, Src: rows.Src, Index: columns.Len},
			device.Axis{Len: columns.Len, Dst: columns.Dst, Src: columns.Src, Index: 1}),
		Coords: s.Index.Coords,
		Skip:   routine.Nowhere, HasSkip: true,
	}
	if size == 4 {
		s.Index.Values.DType = device.Int32
	}
	return g.Scatter(&s.Scatter)
}

func (g *bagGrad) findWinners(w *worker, first, end int) bool {
	columns := g.k.Bags.Columns.Len
	for bag := first; bag < end; bag++ {
		winners := unsafe.Slice((*int)(g.scratch), g.bags.len*columns)[bag*columns:][:columns]
		done := 0
		for part := range slices.Chunk(winners, g.Block) {
			if !g.contest(w, part, bag, done) {
				return false
			}
			done += len(part)
		}
	}
	return true
}

// contest finds the winners of one bag, for the columns from first on.
func (g *bagGrad) contest(w *worker, winners []int, bag, first int) bool {
	k := g.k
	table, size, row := start(&k.Table), k.Table.DType.Size(), unsafe.Pointer(&w.weights)
	best := w.ranks[:len(winners)]
	for i := range winners {
		winners[i], best[i] = routine.Nowhere, math.MinInt64
	}
	for entry, end := g.bags.at(bag), g.bags.at(bag+1); entry < end; entry += g.blockLen() {
		places := w.places[:min(g.blockLen(), end-entry)]
		if g.resolve(w, places, g.bags.locate(&g.index, bag, entry)[inValues])&routine.Bad != 0 {
			return false
		}
		for _, place := range keep(places, places, places) {
			g.load(w, row, unsafe.Add(table, (place*k.TableRow+first*k.TableColumn)*size), k.TableColumn, len(winners))
			if size == 8 {
				challenge(winners, best, unsafe.Slice((*float64)(row), len(winners)), place)
			} else {
				challenge(winners, best, unsafe.Slice((*float32)(row), len(winners)), place)
			}
		}
	}
	return true
}

// challenge makes place the winner of each column in which its row ranks above the best.
func challenge[T float32 | float64](winners []int, best []int64, row []T, place int) {
	winners, best = winners[:len(row)], best[:len(row)]
	for i, v := range row {
		// These integers are in the order of the floats, with +0 above -0 and NaN on top.
		rank := int64(math.Float64bits(float64(v)))
		rank ^= rank >> 63 & math.MaxInt64
		if math.IsNaN(float64(v)) {
			rank = math.MaxInt64
		}
		winner := winners[i]
		if rank > best[i] {
			winner = place
		}
		winners[i], best[i] = winner, max(rank, best[i])
	}
}
