package indexed

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A gather walks Dst in the order of memory. A dense axis along which the index
// stays the same is the row that each entry moves, and the other axes are loops.
type gather struct {
	*call
	dst, src unsafe.Pointer
	dtype    device.DType // of Src
	width    int          // of a row of Src
	growth   int          // a row of Dst is so many times as wide: 2 if it is widened, or 1
	dense    bool         // the rows of a block are neighbours in Dst
	staged   bool         // rows go to the staging area, and are widened or streamed from there

	// The first of these that is not nil does the work.
	take     routine.Runner
	pick     routine.Picker
	move     routine.Combiner
	dataRamp []int

	// While it picks from one small table, a gather prefetches the next, which lies
	// ahead by so many bytes. The pace is as for a routine.Picker.
	ahead, pace int
	tableLen    int // entries
}

// Gather runs k.
func (e *Engine) Gather(k *device.Gather) error {
	if k.Dst.Buffer == nil {
		return e.check(&k.Index)
	}
	if e.gatherFew(k) {
		return nil
	}
	return e.gather(k)
}

func (e *Engine) gather(k *device.Gather) error {
	var g gather
	g.init(e, k)
	defer g.release()
	load := traffic(g.entries(0), g.width)
	large := !e.small(load)
	g.choose(large)
	if large {
		return g.result(g.parallel(load))
	}
	return g.result(g.run(&g.own, 0, g.blocks, 0, g.width))
}

func (g *gather) init(e *Engine, k *device.Gather) {
	size, dstSize := k.Src.DType.Size(), k.Dst.DType.Size()
	g.call = e.begin(&k.Index, size)
	g.dst, g.src, g.dtype, g.width, g.growth = memory.Start(&k.Dst), memory.Start(&k.Src), k.Src.DType, size, 1
	if dstSize != size {
		g.growth = 2
	}
	for _, axes := range [...][]device.Axis{k.Slice, k.Index.Entries} {
		for i := range axes {
			if a := &axes[i]; a.Dst == 1 && a.Src == 1 && a.Index == 0 && g.width == size {
				g.width *= a.Len
			} else {
				g.add(a.Len, position{a.Src * size, a.Dst * dstSize, a.Index * g.valueSize})
			}
		}
	}
	g.sortBy(inData)
}

// choose settles the blocks and the routine that moves them.
func (g *gather) choose(large bool) {
	width := g.width * g.growth
	stream := large && g.growth == 1 && float64(g.entries(0))*float64(width) >= float64(g.Stream)
	if g.chooseRunner(large, stream) {
		return
	}
	g.prepare(g.blockLimit(g.Task, g.width))
	g.dense = g.even(inData, width)
	element := g.width < len(g.Routines.Pick) && g.Routines.Pick[g.width] != nil
	g.move = g.Routines.Move
	switch {
	case stream && g.dense && element && g.Routines.StreamPick[width] != nil && g.aligned(width):
		g.pick = g.Routines.StreamPick[width]
	case stream && (g.aligned(line) || g.dense && g.aligned(routine.StreamAlign)):
		g.move = g.Routines.StreamRows
	default:
		// Staging narrow rows costs more than streaming them saves.
		g.staged = g.growth > 1 || stream && g.dense && width > entryCost
		if element && (g.dense || g.staged) {
			g.pick = g.Routines.Pick[g.width]
		}
	}
	if g.pick != nil && g.blocks > 1 {
		g.lookAhead()
	}
	if g.pick == nil || !g.dense || g.source.HasSkip {
		g.dataRamp = g.ramp(inData)
	}
}

// chooseRunner does the same and returns true, if a routine.Runner can do the work.
func (g *gather) chooseRunner(large, stream bool) bool {
	shortest := shortRun
	if large && g.depth > 1 && g.loops[g.depth-2].step[inValues] == 0 {
		shortest = longRun
	}
	limit := g.runLimit(g.width, shortest)
	if limit == 0 || g.growth > 1 || g.width >= len(g.by.Take) || g.by.Take[g.width] == nil || g.loops[g.depth-1].step[inData] != g.width {
		return false
	}
	if g.take = g.by.StreamTake[g.width]; g.take == nil || !stream || !g.aligned(g.width) {
		g.take = g.by.Take[g.width]
	}
	g.divide(limit)
	g.lookAhead()
	return true
}

// lookAhead turns prefetching on if the entries are likely to touch most lines of each table.
func (g *gather) lookAhead() {
	span, entries, i := g.width, 1, g.depth-1
	for _, r := range g.rules[:len(g.source.Coords)] {
		span += (r.Bound - 1) * r.Stride
	}
	for ; i >= 0 && g.loops[i].step[inTable] < span; i-- {
		entries *= g.loops[i].len
		span += (g.loops[i].len - 1) * g.loops[i].step[inTable]
	}
	if each := ceilDiv(span, entries); i >= 0 && each <= line/routine.PickGroup && span <= g.Tile {
		g.ahead, g.pace = g.loops[i].step[inTable]*ceilDiv(g.blockLen(), entries), each*routine.PickGroup
		g.tableLen = entries
	}
}

// aligned reports whether every row of Dst begins and ends on a multiple of a power of two.
func (g *gather) aligned(to int) bool {
	bits := int(uintptr(g.dst)) | g.width
	for i := range g.depth {
		bits |= g.loops[i].step[inData]
	}
	return bits%to == 0
}

// parallel has a copy for its receiver, so that a small gather's stays on the stack.
func (g gather) parallel(load float64) bool {
	strips := ceilDiv(g.width, g.Task)
	return g.spreadRange(strips*g.blocks, load, func(w *worker, first, end int) bool {
		for first < end {
			column, block := first/g.blocks*g.Task, first%g.blocks
			n := min(end-first, g.blocks-block)
			if !g.run(w, block, block+n, column, min(g.Task, g.width-column)) {
				return false
			}
			first += n
		}
		return true
	})
}

// run gathers, for a range of blocks, the given bytes of each row.
func (g *gather) run(w *worker, first, end, column, width int) bool {
	b := &w.cursor
	b.seek(&g.grid, first)
	w.heldLen = 0
	for block := first; block < end; block++ {
		dst, src := unsafe.Add(g.dst, b.at[inData]+column*g.growth), unsafe.Add(g.src, b.at[inTable]+column)
		ahead := g.ahead
		if g.tableLen > g.blockLen() {
			ahead += block % ceilDiv(g.tableLen, g.blockLen()) * g.blockLen() * (g.pace / routine.PickGroup)
		}
		var ok bool
		if g.take != nil {
			runs := g.runsOf(b.len)
			runs.Ahead, runs.Pace = ahead, g.pace
			ok = g.take(src, dst, unsafe.Add(g.values, b.at[inValues]), runs)
		} else {
			ok = g.runBlock(w, dst, src, width, ahead)
		}
		if !ok {
			return false
		}
		b.next(&g.grid)
	}
	return true
}

// runBlock gathers the block at the worker's cursor.
func (g *gather) runBlock(w *worker, dst, src unsafe.Pointer, width, ahead int) bool {
	places, found := w.places[:w.cursor.len], g.resolveBlock(w, &w.cursor)
	if found&routine.Bad != 0 {
		return false
	}
	var holes []int
	if found&routine.Skipped != 0 {
		holes, w.heldLen = g.patch(w, places), 0
	}
	switch {
	case g.staged:
		g.moveStaged(w, dst, src, places, width, ahead)
	case g.pick != nil:
		g.pick(dst, src, places, ahead, g.pace)
	default:
		g.move(dst, src, g.dataRamp[:len(places)], places, nil, width)
	}
	for _, hole := range holes {
		clear(scalar.Bytes(unsafe.Add(dst, hole), width*g.growth))
	}
	return true
}

// patch points the skipped entries at a row that exists, and returns where they lie in Dst.
func (g *gather) patch(w *worker, places []int) []int {
	n := 0
	for i, place := range places {
		w.kept[n] = g.dataRamp[i]
		if place == routine.Nowhere {
			n++
		}
		places[i] = max(place, 0)
	}
	return w.kept[:n]
}

// moveStaged takes as many rows at a time as fit the staging area, or a piece of one.
func (g *gather) moveStaged(w *worker, dst, src unsafe.Pointer, places []int, width, ahead int) {
	each := min(g.rowsIn(min(g.Stage, g.Task), g.width), len(places))
	var packed []int
	if g.pick == nil {
		packed = count(w.rows[:each], width)
	}
	for first := 0; first < len(places); first += each {
		rows := min(each, len(places)-first)
		for done := 0; done < width; done += g.Stage {
			n, from := min(g.Stage, width-done), unsafe.Add(src, done)
			if g.pick != nil {
				g.pick(w.staging(), from, places[first:][:rows], ahead+first/routine.PickGroup*g.pace, g.pace)
			} else {
				g.move(w.staging(), from, packed[:rows], places[first:], nil, n)
			}
			g.unstage(w, unsafe.Add(dst, done*g.growth), first, rows, n)
		}
	}
}

// unstage writes some rows of a block, each of which has n bytes in the staging area.
func (g *gather) unstage(w *worker, dst unsafe.Pointer, first, rows, n int) {
	switch {
	case g.growth == 1:
		g.Dense.Stream(unsafe.Add(dst, first*g.width), w.staging(), rows*n)
	case g.dense:
		g.widen(g.dtype, unsafe.Add(dst, first*g.width*2), w.staging(), rows*n/2)
	default:
		for i, row := range g.dataRamp[first:][:rows] {
			g.widen(g.dtype, unsafe.Add(dst, row), unsafe.Add(w.staging(), i*n), n/2)
		}
	}
}
