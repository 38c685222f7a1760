package group

import (
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// sortIndex checks x, which has one coordinate, and groups its positions by value.
// Unless it fails, the caller must free the sorter.
func sortIndex(e *engine.Engine, x *device.Index) (*Sorter, Groups, error) {
	n := walk.Count(x.Entries)
	s, err := NewSorter(e, n, max(n, x.Coords[0].Bound))
	if err != nil {
		return nil, Groups{}, err
	}
	p := indexPass{index.Open(e, x, 0), s}
	defer p.Close()
	p.UseRowNumbers()
	for i := range x.Entries {
		p.Add(x.Entries[i].Len, p.Step(&x.Entries[i], 0, 0))
	}
	p.Prepare(e.Block)
	if !engine.Ranges(e, p.Blocks, engine.Traffic(n, 0), p, indexPass.set) {
		s.Free()
		return nil, Groups{}, index.FirstBad(x)
	}
	return s, s.Sort(n), nil
}

// An indexPass hands the entries of an index to a sorter.
type indexPass struct {
	*index.Reader
	sorter *Sorter
}

// set takes a range of blocks.
func (p indexPass) set(w *engine.Worker, first, end int) bool {
	b, position := &w.Cursor, p.EntryAt(first)
	b.Seek(&p.Grid, first)
	for range end - first {
		values := w.Places[:b.Len]
		if p.Resolve(w, values, b.At[grid.InValues])&routine.Bad != 0 {
			return false
		}
		p.sorter.Set(position, values, 0, Positions, position)
		position += b.Len
		b.Next(&p.Grid)
	}
	return true
}
