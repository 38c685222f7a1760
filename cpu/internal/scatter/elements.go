package scatter

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/device"
)

// chooseRunner looks for a routine that checks and applies a block of single elements
// in one pass. It returns the most entries for such a block, or 0 if there is none.
func (s *scatter) chooseRunner(k *device.Scatter) int {
	if s.Depth == 0 || s.columns > 1 || s.indirect() || s.bags.Len > 0 {
		return 0
	}
	size, dense := s.dtype.Size(), s.Loops[s.Depth-1].Step[grid.InData] == s.updates.Size
	var runner routine.Runner
	shortest := index.LongRun
	switch {
	case k.Combiner == device.Assign:
		if size < len(s.By.Put) && k.Src.DType == s.dtype {
			runner = s.By.Put[size]
		}
	case dense && k.Combiner == device.Add && s.dtype == device.Float32:
		runner, shortest = s.By.AddFloat32, index.ShortRun
	case s.dtype == rowio.ScalarOf(s.dtype) && (dense || k.Src.DType == s.dtype):
		runner = s.By.Join[s.dtype][rowio.Ops[k.Combiner]]
	}
	limit := s.RunLimit(size, shortest)
	if runner == nil || limit == 0 {
		return 0
	}
	s.runner = runner
	if k.Src.DType != s.dtype {
		s.halves = k.Src.DType
	}
	return limit
}

// runElements hands a block to that routine.
func (s *scatter) runElements(w *engine.Worker, t *target, b *grid.Cursor) bool {
	table := unsafe.Add(s.table.Base, b.At[grid.InTable])
	if t.tile != nil {
		table = unsafe.Add(t.tile, b.At[grid.InTable]-t.start)
	}
	data, runs := unsafe.Add(s.updates.Base, b.At[grid.InData]), s.RunsOf(b.Len)
	if s.halves != 0 {
		data = s.widenRuns(w, data, &runs)
	}
	return s.runner(table, data, unsafe.Add(s.Values, b.At[grid.InValues]), runs)
}

// widenRuns puts the data of some dense runs of halves into the staging area.
func (s *scatter) widenRuns(w *engine.Worker, data unsafe.Pointer, r *routine.Runs) unsafe.Pointer {
	pitch, reader := r.Len*s.updates.WideSize, rowio.NewCodec(s.Engine, s.halves, s.halves.Wide())
	if r.DataStep == r.Len*r.Step {
		reader.Decode(w.Staging(), data, r.Count*r.Len*s.updates.Size)
	} else {
		for i := range r.Count {
			reader.Decode(unsafe.Add(w.Staging(), i*pitch), unsafe.Add(data, i*r.DataStep), r.Len*s.updates.Size)
		}
	}
	r.Step, r.DataStep = s.updates.WideSize, pitch
	return w.Staging()
}

// onePlace guesses whether the values of a block's first run are all the same. A Runner
// would then wait for memory at each entry, where a Combiner keeps the sum in a register.
func (s *scatter) onePlace(b *grid.Cursor) bool {
	n := min(b.Len, s.Loops[s.Depth-1].Len)
	if s.dataRamp == nil || n < min(index.LongRun, s.Block) { // the waits of shorter runs overlap
		return false
	}
	value := func(i int) int64 {
		return index.Integer(unsafe.Add(s.Values, b.At[grid.InValues]+i*s.ValueSize), s.ValueSize)
	}
	return value(0) == value(n-1) && value(0) == value(n/2)
}
