package bag

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// A weightsGrad is the plan of one BagWeightsGrad, which works in T.
type weightsGrad[T float32 | float64] struct {
	*index.Reader
	k    *device.BagWeightsGrad
	bags index.Bags
	dot  rowio.Dot[T] // of the table and Grad
	out  rowio.Matrix
	ramp []int // the offsets in Dst of a block's entries
}

// weightsGradScratch is one worker's, for one block at a time.
type weightsGradScratch struct {
	// These three list only the entries that are not skipped.
	rows, gradRows [grid.MaxBlock]int // offsets in the table and in Grad
	dots           [grid.MaxBlock]float64

	results [grid.MaxBlock]float64 // of all the entries

	// The last bag that was counted, which may reach over many blocks.
	counted int
	count   [1]int
}

var (
	weightsGradScratches = sync.Pool{New: func() any { return new(weightsGradScratch) }}
	indices              = sync.Pool{New: func() any { return new(device.Index) }}
)

// RunWeightsGrad runs k.
func RunWeightsGrad(e *engine.Engine, k *device.BagWeightsGrad) error {
	bags, err := index.BagsOf(&k.Bags)
	if err != nil {
		return err
	}
	// Dst has the strides of weights, so the reader steps through it as if it held them.
	x := indices.Get().(*device.Index)
	*x = k.Bags.Index
	x.Weights = k.Dst
	if k.Dst.DType == device.Float64 {
		err = runWeightsGrad[float64](e, k, x, bags)
	} else {
		err = runWeightsGrad[float32](e, k, x, bags)
	}
	*x = device.Index{}
	indices.Put(x)
	return err
}

func runWeightsGrad[T float32 | float64](e *engine.Engine, k *device.BagWeightsGrad, x *device.Index, bags index.Bags) error {
	columns, wide := &k.Bags.Columns, k.Dst.DType.Wide()
	g := weightsGrad[T]{k: k, bags: bags, out: rowio.NewMatrix(e, &k.Dst, 1, 1, wide)}
	g.Reader, g.dot.Decoder = open(e, x, &k.Src, &k.Encoding, columns.Len)
	defer g.Close()
	if !g.dot.Decoder.Decodes() {
		g.dot.Left = rowio.NewMatrix(e, &k.Src, columns.Len, columns.Src, wide)
	}
	g.dot.Right = rowio.NewMatrix(e, &k.Grad, columns.Len, columns.Dst, wide)
	g.PrepareBags(&g.bags, e.Block)
	g.ramp = g.Ramp(grid.InWeights)
	g.clear(0, bags.At(0))
	g.clear(bags.At(bags.Len), walk.Count(x.Entries))
	if load := engine.Traffic(bags.Entries(), columns.Len*wide.Size()); !e.Small(load) {
		return bags.Result(g.Reader, g.parallel(load))
	}
	return bags.Result(g.Reader, g.run(&g.Own, bags.At(0), bags.At(bags.Len)))
}

// clear writes +0 for a range of entries that lie outside the window.
func (g *weightsGrad[T]) clear(first, end int) {
	if step, size := g.Source.Entries[0].Weight*g.out.Size, g.out.Size; first < end {
		rowio.CopyStrided(unsafe.Add(g.out.Base, first*step), unsafe.Pointer(&grid.Zeros), step, 0, size, end-first)
	}
}

// parallel has a copy for its receiver, so that a small plan stays on the stack.
// Entries do not depend on each other, so even one bag is shared where blocks may begin within it.
func (g weightsGrad[T]) parallel(load float64) bool {
	if g.bags.Flat {
		start := g.bags.At(0)
		return g.RunRanges(g.bags.Entries(), load, func(w *engine.Worker, first, end int) bool { return g.run(w, start+first, start+end) })
	}
	return g.RunRanges(g.bags.Len, load, func(w *engine.Worker, first, end int) bool { return g.run(w, g.bags.At(first), g.bags.At(end)) })
}

// run takes a range of entries.
func (g *weightsGrad[T]) run(w *engine.Worker, entry, end int) bool {
	s := weightsGradScratches.Get().(*weightsGradScratch)
	defer weightsGradScratches.Put(s)
	s.counted = -1
	for entry < end {
		at, places, found := g.bags.Resolve(g.Reader, w, entry, end)
		if found&routine.Bad != 0 {
			return false
		}
		bags := w.Rows[:len(places)]
		g.bags.Number(bags, entry, g.bags.Find(entry), 0, 1)
		out := g.out
		out.Base = unsafe.Add(out.Base, at[grid.InWeights])
		out.Store(w, unsafe.Pointer(&g.block(w, s, places, bags)[0]), g.ramp[:len(places)], engine.Strip{Len: 1})
		entry += len(places)
	}
	return true
}

// block returns the result for each entry, given its place and its bag. All pick from one table.
func (g *weightsGrad[T]) block(w *engine.Worker, s *weightsGradScratch, places, bags []int) []T {
	b, table := &g.k.Bags, bags[0]/g.bags.PerTable
	rowStep := b.Rows.Dst * g.dot.Right.Size
	origin, n := table*(b.Tables.Dst*g.dot.Right.Size-g.bags.PerTable*rowStep), 0
	for i, place := range places {
		s.rows[n], s.gradRows[n] = place, origin+bags[i]*rowStep
		if place != routine.Nowhere {
			n++
		}
	}
	dots := unsafe.Slice((*T)(unsafe.Pointer(&s.dots)), n)
	g.dot.Rows(w, dots, s.rows[:n], s.gradRows[:n], b.Columns.Len)
	if n == len(places) && b.Mode == device.BagSum {
		return dots
	}
	results := unsafe.Slice((*T)(unsafe.Pointer(&s.results)), len(places))
	for i, place := range places {
		results[i] = 0
		if place == routine.Nowhere {
			continue
		}
		results[i], dots = dots[0], dots[1:]
		if b.Mode == device.BagMean {
			if s.counted != bags[i] {
				s.counted = bags[i]
				g.bags.Counts(g.Reader, s.count[:], s.counted)
			}
			results[i] /= T(s.count[0])
		}
	}
	return results
}
