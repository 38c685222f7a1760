package dense

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// shortLoop is the length below which a loop costs more to start than to run.
const shortLoop = 16

// A mover copies boxes on the calling goroutine.
type mover struct {
	routines *routine.DenseTable
	stream   bool // long runs and blends bypass the cache
}

// move copies a box whose last axis is a run. It may reorder the axes.
func (m *mover) move(dst, src unsafe.Pointer, axes []axis) {
	if len(axes) == 3 && m.moveTransposed(dst, src, axes[0], axes[1], axes[2]) {
		return
	}
	leaf := 1
	if isFill(axes) {
		leaf = 2
	}
	loops := axes[:len(axes)-leaf]
	if last := len(loops) - 1; last > 0 && loops[last].len < shortLoop && axes[len(axes)-1].len < longRun {
		for i := range last {
			if loops[i].len > loops[last].len {
				loops[i], loops[last] = loops[last], loops[i]
			}
		}
	}
	m.loop(dst, src, loops, axes[len(loops):])
}

// moveTransposed copies a matrix if a routine can transpose it, and reports whether one has.
func (m *mover) moveTransposed(dst, src unsafe.Pointer, rows, columns, element axis) bool {
	if rows.dst != element.len {
		rows, columns = columns, rows
	}
	transpose := m.vectorTransposer(rows, columns, element)
	if transpose == nil || rows.dst != element.len || rows.shift|columns.shift != 0 {
		return false
	}
	transpose(dst, src, rows.len, columns.len, columns.dst, rows.src)
	return true
}

// onePass reports whether move goes through a box once, in order, so that the box
// need not fit the cache.
func onePass(axes []axis) bool {
	run := &axes[len(axes)-1]
	return len(axes) <= 2 && (run.shift == 0 || run.len > routine.Line) || len(axes) == 3 && isFill(axes)
}

// isFill reports whether the last two axes lay one small element side by side.
func isFill(axes []axis) bool {
	if len(axes) < 2 {
		return false
	}
	copies, run := &axes[len(axes)-2], &axes[len(axes)-1]
	return copies.src == 0 && copies.len > 1 && copies.dst == run.len && run.shift == 0 && run.len <= len(zero) && run.len&(run.len-1) == 0
}

// loop copies a leaf, which is a run or a fill, at each position of loops.
func (m *mover) loop(dst, src unsafe.Pointer, loops, leaf []axis) {
	if len(loops) == 0 {
		m.leaves(dst, src, axis{len: 1}, leaf)
		return
	}
	a := loops[0]
	if len(loops) > 1 {
		for i := range a.len {
			m.loop(unsafe.Add(dst, i*a.dst), unsafe.Add(src, a.source(i)*a.src), loops[1:], leaf)
		}
		return
	}
	m.leaves(unsafe.Add(dst, a.shift*a.dst), src, axis{len: a.len - a.shift, dst: a.dst, src: a.src}, leaf)
	if a.shift > 0 {
		m.leaves(dst, unsafe.Add(src, a.source(0)*a.src), axis{len: a.shift, dst: a.dst, src: a.src}, leaf)
	}
}

// leaves copies a leaf at each position of rows, which has no shift.
func (m *mover) leaves(dst, src unsafe.Pointer, rows axis, leaf []axis) {
	run := leaf[len(leaf)-1]
	switch {
	case len(leaf) == 2:
		m.fillRows(dst, src, rows, leaf[0].len*run.len, run.len)
	case run.len >= longRun && m.stream:
		eachRun(m.routines.Stream, dst, src, rows, run)
	case run.len < longRun && blends(rows, run):
		m.blend(dst, src, rows, run)
	case run.len < longRun && rows.len >= shortLoop && rows.src == 0 && rows.dst == run.len:
		repeat(dst, src, rows.len, run)
	case run.len > routine.Line && run.shift > 0:
		eachRun(copyBytes, dst, src, rows, run)
	default:
		shortRuns(dst, src, rows, run)
	}
}

// eachRun reads in rising order, which matters more to speed than how it writes.
func eachRun(move func(dst, src unsafe.Pointer, n int), dst, src unsafe.Pointer, rows, run axis) {
	for i := range rows.len {
		to, from := unsafe.Add(dst, i*rows.dst), unsafe.Add(src, i*rows.src)
		move(unsafe.Add(to, run.shift), from, run.len-run.shift)
		if run.shift > 0 {
			move(to, unsafe.Add(from, run.len-run.shift), run.shift)
		}
	}
}

// repeat writes a run n times side by side, doubling what it has written for as
// long as that stays in the cache.
func repeat(dst, src unsafe.Pointer, n int, run axis) {
	shortRuns(dst, src, axis{len: 1}, run)
	all := scalar.Bytes(dst, n*run.len)
	for done, block := run.len, run.len; done < len(all); {
		done += copy(all[done:], all[:block])
		if done <= tileBytes {
			block = done
		}
	}
}

// shortRuns makes one pass for each side of the shift.
func shortRuns(dst, src unsafe.Pointer, rows, run axis) {
	copyRows(unsafe.Add(dst, run.shift), src, rows, run.len-run.shift)
	if run.shift > 0 {
		copyRows(dst, unsafe.Add(src, run.len-run.shift), rows, run.shift)
	}
}

// blends reports whether rows of a run can be rolled by blending, and are enough
// to pay for its mask and for its ends.
func blends(rows, run axis) bool {
	const minRows, minBytes = 128, 2 << 10
	return run.shift > 0 && rows.dst == run.len && rows.src == run.len && rows.len >= minRows && rows.len*run.len >= minBytes
}

// A blendMask has room for a period of whole short runs, and a line more.
type blendMask [longRun + routine.Line]byte

var blendMasks = sync.Pool{New: func() any { return new(blendMask) }}

// blend rolls adjacent rows as one long run. Each byte comes from a little before
// its place in the source or, if it wraps around, from a little after.
func (m *mover) blend(dst, src unsafe.Pointer, rows, run axis) {
	// The first and last rows are left out, since their neighbours may not exist.
	start := run.len + int(-(uintptr(dst)+uintptr(run.len))%routine.Line)
	n := ((rows.len-1)*run.len - start) &^ (routine.Line - 1)

	mask := blendMasks.Get().(*blendMask)
	defer blendMasks.Put(mask)
	period := ceilDiv(routine.Line, run.len) * run.len
	for i, column := 0, start%run.len; i < period+routine.Line; i, column = i+1, column+1 {
		if column == run.len {
			column = 0
		}
		mask[i] = byte((column - run.shift) >> 16) // 0xFF where the byte wraps
	}
	blend := m.routines.Blend
	if m.stream {
		blend = m.routines.StreamBlend
	}
	before := unsafe.Add(src, start-run.shift)
	blend(unsafe.Add(dst, start), before, unsafe.Add(before, run.len), unsafe.Pointer(mask), period, n)

	head, tail := rows, rows
	head.len, tail.len = ceilDiv(start, run.len), rows.len-(start+n)/run.len
	shortRuns(dst, src, head, run)
	skip := (rows.len - tail.len) * run.len
	shortRuns(unsafe.Add(dst, skip), unsafe.Add(src, skip), tail, run)
}

func copyBytes(dst, src unsafe.Pointer, n int) { copy(scalar.Bytes(dst, n), scalar.Bytes(src, n)) }
