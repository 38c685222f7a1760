package plan

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

// integers are an array of 32-bit or 64-bit integers, and weights one of the data's type or its wide form.
type (
	integers struct{ values, wide uint64 }
	weights  struct{ values, wide uint64 }
)

func (p *Planner) integers(o *device.Operand) integers {
	return integers{p.queue.Address(o), flag[uint64](o.DType.Size() == 8)}
}

func (p *Planner) weights(x *device.Index) weights {
	return weights{p.queue.Address(&x.Weights), flag[uint64](x.Weights.DType == device.Float32)}
}

type coord struct{ bound, stride int64 }

type index struct {
	values            integers
	reporter          reporter
	skip              int64
	hasSkip, fromEnd  uint32
	rank, coordStride int64
	coords            [device.MaxRank]coord
}

func (p *Planner) setIndex(to *index, x *device.Index) {
	to.values = p.integers(&x.Values)
	to.reporter = p.newReporter(x.Op).of(badIndex, &x.Values, x.FromEnd)
	to.skip, to.hasSkip, to.fromEnd = x.Skip, flag[uint32](x.HasSkip), flag[uint32](x.FromEnd)
	to.rank, to.coordStride = int64(len(x.Coords)), int64(x.CoordStride)
	for i, c := range x.Coords {
		to.coords[i] = coord{int64(c.Bound), int64(c.Stride)}
	}
}

// reach extends r to the last place in the table, as src, and to the last value of an entry.
func (x *index) reach(r offsets) offsets {
	for _, c := range x.coords[:x.rank] {
		r.src += (c.bound - 1) * c.stride
	}
	r.index += (x.rank - 1) * x.coordStride
	return r
}

// numbered makes the extra of entries their number, for reports. An axis that only
// repeats the index counts for nothing, since the first bad entry is at its start.
func numbered(entries loops) loops {
	for i := range entries {
		entries[i].extra = min(entries[i].index, 1) * entries[i+1:].count()
	}
	return entries
}

type checkParams struct {
	index   index
	entries walk
}

// check queues a kernel that only looks for bad values.
func (p *Planner) check(x *device.Index) {
	if entries := appendLoops(nil, x.Entries, 1); entries.count() > 0 {
		var described index
		p.setIndex(&described, x)
		p.checkEntries(&described, entries)
	}
}

// checkEntries is check for an index that is already described. It reuses entries.
func (p *Planner) checkEntries(x *index, entries loops) {
	const perBlock = 4 * threads
	entries = slices.DeleteFunc(numbered(entries), func(a loop) bool { return a.index == 0 })
	params := checkParams{index: *x}
	p.setWalk(&params.entries, entries.keeping(offsets{index: 1, extra: 1}))
	launch(p, Name{"gather", "check"}, p.looping(entries.count(), perBlock, 64), &params)
}
