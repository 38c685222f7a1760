// Package gather runs the Gather kernel on the CPU.
package gather

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/group"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A gather walks Dst in the order of memory. A dense axis along which the index
// stays the same is the row that each entry moves, and the other axes are loops.
type gather struct {
	*index.Reader
	dst, src unsafe.Pointer
	codec    rowio.Codec // from Src to Dst
	width    int         // of a row of Src
	dense    bool        // the rows of a block are neighbours in Dst
	stream   bool        // Dst is too large for the cache
	staged   bool        // rows go to the staging area, and are converted or streamed from there

	// The first of these that is not nil does the work.
	take     routine.Runner
	pick     routine.Picker
	move     routine.Combiner
	dataRamp []int

	// While it picks from one small table, a gather prefetches the next.
	// These say where that lies, as for a routine.Picker.
	ahead, aheadStep int
	tableLen         int // entries
}

// Run runs k.
func Run(e *engine.Engine, k *device.Gather) error {
	if k.Index.Prepared.Buffer != nil { // such a gather only checks the index, and Prepare has done that
		_, err := group.Prepared(&k.Index)
		return err
	}
	if k.Dst.Buffer == nil {
		return index.Check(e, &k.Index)
	}
	if k.Encoding.Format != device.Plain {
		return runDecoding(e, k)
	}
	if runSmall(e, k) {
		return nil
	}
	return runPlanned(e, k)
}

func runPlanned(e *engine.Engine, k *device.Gather) error {
	var g gather
	g.init(e, k)
	defer g.Close()
	load := engine.Traffic(g.Entries(0), g.width)
	large := !e.Small(load)
	g.choose(large)
	if large {
		return g.Result(g.parallel(load))
	}
	return g.Result(g.run(&g.Own, 0, g.Blocks, 0, g.width))
}

func (g *gather) init(e *engine.Engine, k *device.Gather) {
	size, dstSize := k.Src.DType.Size(), k.Dst.DType.Size()
	g.Reader = index.Open(e, &k.Index, size)
	g.dst, g.src, g.width = memory.Start(&k.Dst), memory.Start(&k.Src), size
	g.codec = rowio.NewCodec(e, k.Src.DType, k.Dst.DType)
	for _, axes := range [...][]device.Axis{k.Slice, k.Index.Entries} {
		for i := range axes {
			if a := &axes[i]; a.Dst == 1 && a.Src == 1 && a.Index == 0 && g.width == size {
				g.width *= a.Len
			} else {
				g.Add(a.Len, grid.Position{a.Src * size, a.Dst * dstSize, a.Index * g.ValueSize})
			}
		}
	}
	g.SortBy(grid.InData)
}

// choose settles the blocks and the routine that moves them.
func (g *gather) choose(large bool) {
	width := g.codec.Decoded(g.width)
	g.stream = large && float64(g.Entries(0))*float64(width) >= float64(g.Stream)
	stream := g.stream && !g.codec.Converts() // straight from the table
	if g.chooseRunner(large, stream) {
		return
	}
	g.Prepare(g.BlockLimit(g.Task, g.width))
	g.dense = g.Even(grid.InData, width)
	element := g.width < len(g.Routines.Pick) && g.Routines.Pick[g.width] != nil
	g.move = g.Routines.Move
	switch {
	case stream && g.dense && element && g.Routines.StreamPick[width] != nil && g.aligned(width):
		g.pick = g.Routines.StreamPick[width]
	case stream && (g.aligned(engine.Line) || g.dense && g.aligned(routine.StreamAlign)):
		g.move = g.Routines.StreamRows
	default:
		// Staging narrow rows costs more than streaming them saves.
		g.staged = g.codec.Converts() || stream && g.dense && width > engine.EntryCost
		if element && (g.dense || g.staged) {
			g.pick = g.Routines.Pick[g.width]
		}
	}
	if g.pick != nil && g.Blocks > 1 {
		g.lookAhead()
	}
	if g.pick == nil || !g.dense || g.Source.HasSkip {
		g.dataRamp = g.Ramp(grid.InData)
	}
}

// chooseRunner settles the blocks for a routine.Runner, and reports whether one can do the work.
func (g *gather) chooseRunner(large, stream bool) bool {
	shortest := index.ShortRun
	if large && g.Depth > 1 && g.Loops[g.Depth-2].Step[grid.InValues] == 0 {
		shortest = index.LongRun
	}
	limit := g.RunLimit(g.width, shortest)
	if limit == 0 || g.codec.Converts() || g.width >= len(g.By.Take) || g.By.Take[g.width] == nil || g.Loops[g.Depth-1].Step[grid.InData] != g.width {
		return false
	}
	if g.take = g.By.StreamTake[g.width]; g.take == nil || !stream || !g.aligned(g.width) {
		g.take = g.By.Take[g.width]
	}
	g.Divide(limit)
	g.lookAhead()
	return true
}

// lookAhead turns prefetching on if the entries are likely to touch most lines of each table.
func (g *gather) lookAhead() {
	span, entries, i := g.width, 1, g.Depth-1
	for _, r := range g.Rules[:len(g.Source.Coords)] {
		span += (r.Bound - 1) * r.Stride
	}
	for ; i >= 0 && g.Loops[i].Step[grid.InTable] < span; i-- {
		entries *= g.Loops[i].Len
		span += (g.Loops[i].Len - 1) * g.Loops[i].Step[grid.InTable]
	}
	if each := grid.CeilDiv(span, entries); i >= 0 && each <= engine.Line/routine.PickGroup && span <= g.Tile {
		g.ahead, g.aheadStep = g.Loops[i].Step[grid.InTable]*grid.CeilDiv(g.BlockLen(), entries), each*routine.PickGroup
		g.tableLen = entries
	}
}

// aligned reports whether every row of Dst begins and ends on a multiple of a power of two.
func (g *gather) aligned(to int) bool {
	bits := int(uintptr(g.dst)) | g.width
	for i := range g.Depth {
		bits |= g.Loops[i].Step[grid.InData]
	}
	return bits%to == 0
}

// parallel has a copy for its receiver, so that a small gather's stays on the stack.
func (g gather) parallel(load float64) bool {
	strips := grid.CeilDiv(g.width, g.Task)
	return g.RunRanges(strips*g.Blocks, load, func(w *engine.Worker, first, end int) bool {
		for first < end {
			column, block := first/g.Blocks*g.Task, first%g.Blocks
			n := min(end-first, g.Blocks-block)
			if !g.run(w, block, block+n, column, min(g.Task, g.width-column)) {
				return false
			}
			first += n
		}
		return true
	})
}

// run gathers, for a range of blocks, the given bytes of each row.
func (g *gather) run(w *engine.Worker, first, end, column, width int) bool {
	b := &w.Cursor
	b.Seek(&g.Grid, first)
	w.HeldLen = 0
	for block := first; block < end; block++ {
		dst, src := unsafe.Add(g.dst, b.At[grid.InData]+g.codec.Decoded(column)), unsafe.Add(g.src, b.At[grid.InTable]+column)
		ahead := g.ahead
		if g.tableLen > g.BlockLen() {
			ahead += block % grid.CeilDiv(g.tableLen, g.BlockLen()) * g.BlockLen() * (g.aheadStep / routine.PickGroup)
		}
		routine.SafePoint()
		var ok bool
		if g.take != nil {
			runs := g.RunsOf(b.Len)
			runs.Ahead, runs.AheadStep = ahead, g.aheadStep
			ok = g.take(src, dst, unsafe.Add(g.Values, b.At[grid.InValues]), runs)
		} else {
			ok = g.runBlock(w, dst, src, width, ahead)
		}
		if !ok {
			return false
		}
		b.Next(&g.Grid)
	}
	return true
}

// runBlock gathers the block at the worker's cursor.
func (g *gather) runBlock(w *engine.Worker, dst, src unsafe.Pointer, width, ahead int) bool {
	places, found := w.Places[:w.Cursor.Len], g.ResolveBlock(w, &w.Cursor)
	if found&routine.Bad != 0 {
		return false
	}
	var holes []int
	if found&routine.Skipped != 0 {
		holes, w.HeldLen = g.redirectSkipped(w, places), 0
	}
	switch {
	case g.staged:
		g.moveStaged(w, dst, src, places, width, ahead)
	case g.pick != nil:
		g.pick(dst, src, places, ahead, g.aheadStep)
	default:
		g.move(dst, src, g.dataRamp[:len(places)], places, nil, width)
	}
	for _, hole := range holes {
		clear(scalar.Bytes(unsafe.Add(dst, hole), g.codec.Decoded(width)))
	}
	return true
}

// redirectSkipped points the skipped entries at a row that exists, and returns where they lie in Dst.
func (g *gather) redirectSkipped(w *engine.Worker, places []int) []int {
	n := 0
	for i, place := range places {
		w.Spare[n] = g.dataRamp[i]
		if place == routine.Nowhere {
			n++
		}
		places[i] = max(place, 0)
	}
	return w.Spare[:n]
}

// moveStaged takes as many rows at a time as fit the staging area, or a piece of one.
func (g *gather) moveStaged(w *engine.Worker, dst, src unsafe.Pointer, places []int, width, ahead int) {
	each := min(g.RowsIn(min(g.Stage, g.Task), g.width), len(places))
	var packed []int
	if g.pick == nil {
		packed = grid.Multiples(w.Rows[:each], width)
	}
	for first := 0; first < len(places); first += each {
		rows := min(each, len(places)-first)
		for done := 0; done < width; done += g.Stage {
			n, from := min(g.Stage, width-done), unsafe.Add(src, done)
			if g.pick != nil {
				g.pick(w.Staging(), from, places[first:][:rows], ahead+first/routine.PickGroup*g.aheadStep, g.aheadStep)
			} else {
				g.move(w.Staging(), from, packed[:rows], places[first:], nil, n)
			}
			g.unstage(w, unsafe.Add(dst, g.codec.Decoded(done)), first, rows, n)
		}
	}
}

// unstage writes some rows of a block, each of which has n bytes in the staging area.
func (g *gather) unstage(w *engine.Worker, dst unsafe.Pointer, first, rows, n int) {
	switch {
	case !g.codec.Converts():
		g.Dense.Stream(unsafe.Add(dst, first*g.width), w.Staging(), rows*n)
	case g.dense && g.stream:
		converted, bytes := w.Tile(g.codec.Decoded(rows*n)), g.codec.Decoded(rows*n)
		g.codec.Decode(converted, w.Staging(), rows*n)
		g.Dense.Stream(unsafe.Add(dst, g.codec.Decoded(first*g.width)), converted, bytes)
		clear(scalar.Bytes(converted, bytes))
	case g.dense:
		g.codec.Decode(unsafe.Add(dst, g.codec.Decoded(first*g.width)), w.Staging(), rows*n)
	default:
		for i, row := range g.dataRamp[first:][:rows] {
			g.codec.Decode(unsafe.Add(dst, row), unsafe.Add(w.Staging(), i*n), n)
		}
	}
}
