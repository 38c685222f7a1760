package scatter

import (
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/segment"
)

// runSorted has a copy for its receiver, so that a small scatter's stays on the stack.
func (s scatter) runSorted() error {
	var entries segment.Entries
	if s.bags.Len > 0 {
		if err := entries.SortBags(s.Engine, s.Source, s.bags, s.updates, s.bagRows, s.Rules[0].Stride); err != nil {
			return err
		}
		defer entries.Free()
		s.applySorted(&entries)
		return nil
	}
	roundLen := s.roundLen()
	shape := segment.Shape{KeyStride: 1, Largest: s.largestOffset(), Weighted: s.Weights != nil}
	if s.prepared() {
		roundLen, shape.Prepared, shape.KeyStride = s.Blocks, s.Source, s.Rules[0].Stride
		shape.Linear, shape.Step = s.Depth == 1, s.Loops[0].Step[grid.InData]
	}
	shape.Len = s.EntryAt(roundLen) // no later round has more
	if err := entries.Init(s.Engine, s.updates, shape); err != nil {
		return err
	}
	defer entries.Free()
	if roundLen < s.Blocks {
		if err := s.check(); err != nil {
			return err
		}
	}
	for first := 0; first < s.Blocks; first += roundLen {
		if !entries.Complete() && !s.sortRound(&entries, first, min(first+roundLen, s.Blocks)) {
			return s.Result(false)
		}
		s.applySorted(&entries)
	}
	return nil
}

// sortRound checks and sorts the entries of a range of blocks.
func (s *scatter) sortRound(entries *segment.Entries, start, stop int) bool {
	origin := s.EntryAt(start)
	n := s.EntryAt(stop) - origin
	ok := s.RunRanges(stop-start, engine.Traffic(n, 0), func(w *engine.Worker, first, end int) bool {
		b, position := &w.Cursor, s.EntryAt(start+first)-origin
		b.Seek(&s.Grid, start+first)
		for range end - first {
			places := w.Places[:b.Len]
			if !s.prepared() && s.Resolve(w, places, b.At[grid.InValues])&routine.Bad != 0 {
				return false
			}
			batch := s.batch(w, b, places, 0)
			entries.Set(position, &batch)
			position += b.Len
			b.Next(&s.Grid)
		}
		return true
	})
	if ok {
		entries.Sort(n)
	}
	return ok
}

// applySorted is given a fused table only with bags or a prepared index, whose keys are rows.
func (s *scatter) applySorted(entries *segment.Entries) {
	if s.fused {
		entries.Fill(&s.table, s.tableSize/s.width(), s.columns)
	} else {
		entries.Update(&s.table, s.dtype.Wide(), s.columns, s.combiner, s.excludeSelf)
	}
}
