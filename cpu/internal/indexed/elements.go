package indexed

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// chooseRunner looks for a routine that checks and applies a block of single elements
// in one pass. It returns the most entries for such a block, or 0 if there is none.
func (s *scatter) chooseRunner(k *device.Scatter) int {
	if s.depth == 0 || s.columns > 1 || s.growth > 1 || s.restart != 0 || s.bags.offsets != nil {
		return 0
	}
	size, dense := s.dtype.Size(), s.loops[s.depth-1].step[inData] == s.updates.size
	var runner routine.Runner
	shortest := longRun
	switch {
	case k.Combiner == device.Assign:
		if size < len(s.by.Put) {
			runner = s.by.Put[size]
		}
	case dense && k.Combiner == device.Add && s.dtype == device.Float32:
		runner, shortest = s.by.AddFloat32, shortRun
	case s.dtype == scalarOf(s.dtype) && (dense || k.Src.DType == s.dtype):
		runner = s.by.Join[s.dtype][ops[k.Combiner]]
	}
	limit := s.runLimit(size, shortest)
	if runner == nil || limit == 0 {
		return 0
	}
	if s.runner = runner; k.Src.DType != s.dtype {
		s.halves = k.Src.DType
	}
	return limit
}

// runElements hands a block to that routine.
func (s *scatter) runElements(w *worker, t *target, b *cursor) bool {
	table := unsafe.Add(s.table, b.at[inTable])
	if t.tile != nil {
		table = unsafe.Add(t.tile, b.at[inTable]-t.start)
	}
	data, runs := unsafe.Add(s.updates.base, b.at[inData]), s.runsOf(b.len)
	if s.halves != 0 {
		data = s.widenRuns(w, data, &runs)
	}
	return s.runner(table, data, unsafe.Add(s.values, b.at[inValues]), runs)
}

// widenRuns puts the data of some dense runs of halves into the staging area.
func (s *scatter) widenRuns(w *worker, data unsafe.Pointer, r *routine.Runs) unsafe.Pointer {
	pitch := r.Len * s.updates.wideSize
	if r.DataStep == r.Len*r.Step {
		s.widen(s.halves, w.staging(), data, r.Count*r.Len)
	} else {
		for i := range r.Count {
			s.widen(s.halves, unsafe.Add(w.staging(), i*pitch), unsafe.Add(data, i*r.DataStep), r.Len)
		}
	}
	r.Step, r.DataStep = s.updates.wideSize, pitch
	return w.staging()
}

// onePlace guesses whether the values of a block's first run are all the same. A Runner
// would then wait for memory at each entry, where a Combiner keeps the sum in a register.
func (s *scatter) onePlace(b *cursor) bool {
	n := min(b.len, s.loops[s.depth-1].len)
	if s.dataRamp == nil || n < min(longRun, s.Block) { // the waits of shorter runs overlap
		return false
	}
	value := func(i int) int64 { return integer(unsafe.Add(s.values, b.at[inValues]+i*s.valueSize), s.valueSize) }
	return value(0) == value(n-1) && value(0) == value(n/2)
}
