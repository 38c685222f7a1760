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
type BagRows struct {
	Step, TableStep int

	// With Divide, each entry's term is its bag's row divided by the bag's count.
	// It is only for float32, and a prepared index without weights.
	Divide bool
}

// OfBags checks the entries of some bags and sorts them, with the rows of the table for keys.
// Of the shape it takes Terms, Columns and KeyStride. Unless it fails, the caller must call Free.
func OfBags(e *engine.Engine, x *device.Index, bags *index.Bags, rows BagRows, shape Shape) (*Entries, error) {
	shape.Len, shape.Weighted = bags.Entries(), x.Weights.Buffer != nil
	shape.Largest = max(x.Coords[0].Bound, (bags.PerTable-1)*rows.Step+(bags.Tables-1)*rows.TableStep)
	shape.Linear, shape.Step = shape.Len == bags.Len && !bags.Ragged() && !rows.Divide, rows.Step
	if x.Prepared.Buffer != nil {
		shape.Prepared = x
	}
	p := bagPass{Reader: index.Open(e, x, 0), bags: *bags, rows: rows}
	defer p.Close()
	p.UseRowNumbers()
	p.PrepareBags(&p.bags, e.Block)
	if shape.Prepared != nil && p.weightsAreAList() && (shape.Weighted || !shape.Linear) {
		return p.listBags(&shape)
	}
	l, err := New(e, shape)
	if err != nil || l.Ready() || shape.Len == 0 {
		return l, err
	}
	p.entries = l
	ok := engine.Ranges(e, bags.Len, engine.Traffic(shape.Len, 0)+engine.Traffic(bags.Len, 0), p, bagPass.set)
	if ok {
		l.Sort(shape.Len)
	}
	return l.keepUnless(p.bags.Result(p.Reader, ok))
}

// A bagPass goes through some bags in order.
type bagPass struct {
	*index.Reader
	bags    index.Bags
	rows    BagRows
	entries *Entries
}

// weightsAreAList reports whether any weights are dense and have their wide dtype.
func (p *bagPass) weightsAreAList() bool {
	dtype := p.Source.Weights.DType
	return p.Weights == nil || dtype == dtype.Wide() && p.bags.Flat && p.Loops[0].Step[grid.InWeights] == dtype.Size()
}

// set sets the entries of a range of bags.
func (p bagPass) set(w *engine.Worker, first, end int) bool {
	bags := &p.bags
	for first < end {
		table := first / bags.PerTable
		origin, stop := table*bags.PerTable, min(end, (table+1)*bags.PerTable)
		for bag, entry, last := first, bags.At(first), bags.At(stop); entry < last; {
			at, keys, found := bags.Resolve(p.Reader, w, entry, last)
			if found&routine.Bad != 0 {
				return false
			}
			bag = bags.Number(w.Rows[:len(keys)], entry, bag, origin, p.rows.Step)
			b := rowio.Batch{Src: table * p.rows.TableStep}
			b.To, b.From, b.Weights = p.Complete(w, keys, w.Rows[:], 0, at[grid.InWeights])
			p.entries.Set(entry-bags.At(0), &b)
			entry += len(keys)
		}
		first = stop
	}
	return true
}

// listBags returns the entries of a prepared index, whose terms a bagList finds.
func (p *bagPass) listBags(shape *Shape) (*Entries, error) {
	l, err := open(p.Engine, shape)
	if err != nil {
		return nil, err
	}
	l.bags.marks = engine.List[marks](p.Engine, &l.scratch, shape.Len/markBits+1)
	l.bags.terms = engine.List[bagTerm](p.Engine, &l.scratch, p.bags.Len)
	if l.scratch.Err != nil {
		return l.keepUnless(l.scratch.Err)
	}
	l.bags.fill(p)
	l.weights, l.divide = p.Weights, p.rows.Divide
	if l.divide {
		l.terms.Join = p.Routines.AddDivided32
	}
	return l, nil
}
