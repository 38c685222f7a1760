package scatter

import (
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/segment"
)

func (s *scatter) runSorted() error {
	shape := segment.Shape{Terms: s.updates, Columns: s.columns, KeyStride: s.Rules[0].Stride}
	if s.bags.Len > 0 {
		entries, err := segment.OfBags(s.Engine, s.Source, &s.bags, s.bagRows, shape)
		if err != nil {
			return err
		}
		defer entries.Free()
		s.applySorted(entries)
		return nil
	}
	roundLen := s.Blocks
	if s.prepared() {
		shape.Prepared, shape.Linear, shape.Step = s.Source, s.Depth == 1, s.Loops[0].Step[grid.InData]
	} else {
		roundLen, shape.KeyStride, shape.Largest = s.roundLen(), 1, s.largestOffset()
	}
	shape.Len, shape.Weighted = s.EntryAt(roundLen), s.Weights != nil // no later round has more entries
	entries, err := segment.New(s.Engine, shape)
	if err != nil {
		return err
	}
	defer entries.Free()
	if roundLen < s.Blocks {
		if err := s.check(); err != nil {
			return err
		}
	}
	for first := 0; first < s.Blocks; first += roundLen {
		if end := min(first+roundLen, s.Blocks); !entries.Ready() {
			n := s.EntryAt(end) - s.EntryAt(first)
			if !engine.Ranges(s.Engine, end-first, engine.Traffic(n, 0), sortedRound{*s, entries, first}, sortedRound.set) {
				return s.Result(false)
			}
			entries.Sort(n)
		}
		s.applySorted(entries)
	}
	return nil
}

// A sortedRound is the blocks from start on that are sorted together, with their places for keys.
type sortedRound struct {
	scatter
	entries *segment.Entries
	start   int
}

// set checks and sets the entries of a range of those blocks.
func (r sortedRound) set(w *engine.Worker, first, end int) bool {
	b, position := &w.Cursor, r.EntryAt(r.start+first)-r.EntryAt(r.start)
	b.Seek(&r.Grid, r.start+first)
	for range end - first {
		places := w.Places[:b.Len]
		if !r.prepared() && r.Resolve(w, places, b.At[grid.InValues])&routine.Bad != 0 {
			return false
		}
		batch := r.batch(w, b, places, 0)
		r.entries.Set(position, &batch)
		position += b.Len
		b.Next(&r.Grid)
	}
	return true
}

// applySorted combines one round of entries with the table. A fused table is one part, taken in one round.
func (s *scatter) applySorted(entries *segment.Entries) {
	if s.fused {
		entries.Fill(s.table, s.tableSize/s.width())
	} else {
		entries.Update(s.table, s.dtype.Wide(), s.combiner, s.excludeSelf)
	}
}
