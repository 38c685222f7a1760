package plan

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// A Status is where a stream's kernels record their first failure. Until then
// it is all zeros between launches. See index.cuh.
type Status struct {
	Launch uint64
	Facts  [4][4]uint64 // each in 16-bit pieces, below the inverted position

	arrivals uint64
}

// A tag is the number of an op, above one of these kinds.
const (
	badIndex = iota
	badIndexFromEnd
	badOffset
	kindBits = 2
)

type reporter struct{ status, launch, tag uint64 }

func (p *Planner) newReporter(op string, kind uint64) reporter {
	tag, ok := p.opTags[op]
	if !ok {
		tag = uint64(len(p.ops)) << kindBits
		p.ops, p.opTags[op] = append(p.ops, op), tag
	}
	p.launches++
	p.unread = true
	return reporter{p.status, p.launches, tag | kind}
}

type restartParams struct{ status, arrivals uint64 }

// BeginGraph says that the launches up to EndGraph are recorded, to be replayed. It takes
// the address of a word for the graph's own use, since two graphs may run at once.
func (p *Planner) BeginGraph(word uint64) {
	p.arrivals, p.captured = word, true
	launchWith(p, Name{"status", "restart"}, 1, 1, &restartParams{p.status, word})
}

// EndGraph says that launches run as they are queued.
func (p *Planner) EndGraph() { p.arrivals = p.status + uint64(unsafe.Offsetof(Status{}.arrivals)) }

// MayHaveFailed reports whether a kernel that can fail may have run since the last
// call of Failure.
func (p *Planner) MayHaveFailed() bool { return p.unread || p.captured }

// Failure returns the error, if any, in the Status of a stream that is idle.
func (p *Planner) Failure(s *Status) error {
	p.unread = false
	if s.Launch == 0 {
		return nil
	}
	var facts [len(s.Facts)]int64
	for i, pieces := range s.Facts {
		for j, piece := range pieces {
			facts[i] |= int64(piece&0xffff) << (16 * j)
		}
	}
	tag, value, bound, bags := facts[0], facts[1], int(facts[2]), int(facts[3])
	op, kind, position := p.ops[tag>>kindBits], tag&(1<<kindBits-1), int(^s.Facts[0][0]>>16)
	if kind == badOffset {
		return &device.OffsetError{Op: op, Position: position, Value: value, Bags: bags, Entries: bound}
	}
	return &device.IndexError{Op: op, Position: position, Value: value, Bound: bound, FromEnd: kind == badIndexFromEnd}
}

// integers are an array of int32 or int64, and weights one of the data's type or its wide form.
type (
	integers struct{ values, wide uint64 }
	weights  struct{ values, wide uint64 }
)

func (p *Planner) integers(o *device.Operand) integers {
	return integers{p.queue.Address(o), flag[uint64](o.DType == device.Int64)}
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
	to.reporter = p.newReporter(x.Op, badIndexFromEnd*flag[uint64](x.FromEnd))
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
	const perBlock = 4 * threads
	entries := appendLoops(nil, x.Entries, 1)
	if entries.count() == 0 {
		return
	}
	entries = slices.DeleteFunc(numbered(entries), func(a loop) bool { return a.index == 0 })
	var params checkParams
	p.setIndex(&params.index, x)
	p.setWalk(&params.entries, entries.keeping(offsets{index: 1, extra: 1}))
	launch(p, Name{"gather", "check"}, p.looping(entries.count(), perBlock, 64), &params)
}
