package segment

import (
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/device"
)

// BagRows says where the term of each bag lies: bag b of table t at b*Step + t*TableStep.
type BagRows struct{ Step, TableStep int }

// SortBags checks the entries of some bags and sorts them, with the rows of the table for
// keys, which lie rowStep apart. Unless it fails, the caller must call Free.
func (l *Entries) SortBags(e *engine.Engine, x *device.Index, bags index.Bags, terms rowio.Source, rows BagRows, rowStep int) error {
	n := bags.Entries()
	shape := Shape{
		Len: n, KeyStride: rowStep, Weighted: x.Weights.Buffer != nil,
		Largest: max(x.Coords[0].Bound, (bags.PerTable-1)*rows.Step+(bags.Tables-1)*rows.TableStep),
		Linear:  n == bags.Len && !bags.Ragged(), Step: rows.Step,
	}
	if x.Prepared.Buffer != nil {
		shape.Prepared = x
	}
	if err := l.Init(e, terms, shape); err != nil || l.Complete() || n == 0 {
		return err
	}
	r := index.Open(e, x, 0)
	defer r.Close()
	r.Rules[0].Stride = 1
	r.PrepareBags(&bags, e.Block)
	ok := e.RunRanges(bags.Len, engine.Traffic(n, 0)+engine.Traffic(bags.Len, 0), func(w *engine.Worker, first, end int) bool {
		for first < end {
			table := first / bags.PerTable
			origin, stop := table*bags.PerTable, min(end, (table+1)*bags.PerTable)
			for bag, entry, last := first, bags.At(first), bags.At(stop); entry < last; {
				at, keys, ok := l.keys(w, r, &bags, entry, last)
				if !ok {
					return false
				}
				bag = bags.Number(w.Rows[:len(keys)], entry, bag, origin, rows.Step)
				b := rowio.Batch{Src: table * rows.TableStep}
				b.To, b.From, b.Weights = r.Complete(w, keys, w.Rows[:], 0, at[grid.InWeights])
				l.Set(entry-bags.At(0), &b)
				entry += len(keys)
			}
			first = stop
		}
		return true
	})
	if !ok {
		l.Free()
		return bags.Result(r, false)
	}
	l.Sort(n)
	return nil
}

// keys resolves a block of the bags. For a prepared index only their number is of use.
func (l *Entries) keys(w *engine.Worker, r *index.Reader, bags *index.Bags, entry, last int) (at grid.Position, keys []int, ok bool) {
	if l.prepared {
		at, n := bags.Block(r, entry, last)
		return at, w.Places[:n], true
	}
	at, keys, found := bags.Resolve(r, w, entry, last)
	return at, keys, found&routine.Bad == 0
}
