package plan

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// A scatter is a Scatter, a BagGrad or a Step, restated for the kernels.
//
// Its places are all that the batch axes and the coordinates can reach, numbered
// in the order of memory. That number is what the sort and the tiles work with.
type scatter struct {
	number   number // of the terms
	src      uint64
	srcType  device.DType
	dst      target
	dstType  device.DType
	dstSize  int64 // of one of its numbers
	clear    bool
	combiner combiner
	weights  weights

	keyed
	unchecked *device.Index // or nil once a check is queued
	prepared  *prepared
	places    loops
	slice     loops
	table     loops // over all its elements, place by place

	bagged
	besideTiles bool // its runs are empty unless tiles hand them over

	// Most scatters allocate nothing, since that would take as long as the rest of a small one's plan.
	room struct {
		entries, places, slice, table [4]loop
		prepared                      prepared
	}
}

// A target is a table, and the code of its type. See target.cuh.
type target struct {
	values   uint64
	as, size uint32
}

// newTarget describes memory of dtype d to a kernel that computes with n.
func newTarget(address uint64, d device.DType, n number) target {
	part, _ := numberOf(d)
	return target{address, uint32(storedAs(d, n)), uint32(part.size)}
}

// A guard keeps a kernel from writing in place after a failure.
type guard struct {
	reporter reporter
	prepared uint64
}

func (s *scatter) guard() guard {
	if s.prepared == nil {
		return guard{reporter: s.index.reporter}
	}
	return guard{s.index.reporter, s.prepared.status}
}

// grouping returns the one that the index of s carries, or nil.
func (s *scatter) grouping() *grouping {
	if s.prepared == nil || !s.prepared.sorted {
		return nil
	}
	return &s.prepared.grouping
}

func (p *Planner) checkOnce(s *scatter) {
	if s.unchecked != nil {
		p.check(s.unchecked)
		s.unchecked = nil
	}
}

func (s *scatter) assigns() bool { return s.combiner.op == uint32(device.Assign) }

func (s *scatter) excludesSelf() bool { return !s.clear && !s.assigns() && s.combiner.fromTable == 0 }

// items returns the loops over all elements of the entries' slices, whose dst
// strides still give places.
func (s *scatter) items() loops { return slices.Concat(s.entries, s.slice.keeping(offsets{src: 1})) }

func (p *Planner) clearTable(s *scatter) {
	table := slices.Clone(s.table)
	table.sortByDst()
	p.move(s.dst.values, 0, s.dstSize, table.merged())
}

// newScatter restates k. The result lasts until the next call.
func (p *Planner) newScatter(k *device.Scatter) *scatter {
	n, parts := numberOf(k.Src.DType)
	s := &p.current
	*s = scatter{
		number: n, srcType: k.Src.DType, src: p.queue.Address(&k.Src), dst: newTarget(p.queue.Address(&k.Dst), k.Dst.DType, n), clear: k.Clear,
		combiner: newCombiner(k), weights: p.weights(&k.Index), unchecked: &k.Index,
	}
	if k.Combiner == device.Assign && s.dst.as == asSrc {
		s.number = unsigned[min(k.Src.DType.Size(), 8)]
		parts, s.dst.size = int64(k.Src.DType.Size())/s.number.size, uint32(s.number.size)
	}
	s.dstType, s.dstSize = k.Dst.DType, int64(s.dst.size)
	s.entries, s.slice = s.room.entries[:0], append(appendLoops(s.room.slice[:0], k.Slice, parts), partsLoop(parts))
	for _, a := range appendLoops(make(loops, 0, 4), k.Index.Entries, parts) {
		if a.dst != 0 && a.index == 0 && a.extra == 0 {
			s.slice = append(s.slice, a) // an expanded index picks whole slices
		} else {
			s.entries = append(s.entries, a)
		}
	}
	s.slice.sortByDst()
	s.slice = s.slice.merged()
	if len(s.entries) < len(k.Index.Entries) {
		p.checkOnce(s) // the other kernels would misnumber a bad entry
	}
	p.setIndex(&s.index, &k.Index)
	s.numberPlaces(parts)
	s.span, s.table = s.places.count(), s.slice.appendKept(s.places.appendKept(s.room.table[:0], offsets{dst: 1}), offsets{dst: 1})
	if k.Index.Prepared.Buffer != nil {
		s.prepared, s.unchecked = &s.room.prepared, nil
		p.locatePrepared(s.prepared, k.Index.Prepared, s.entries.count(), s.span)
	}
	return s
}

// numberPlaces sets s.places, and turns the strides of the table into strides of places.
func (s *scatter) numberPlaces(parts int64) {
	type tableAxis struct {
		len    int64
		stride *int64
	}
	var room [2 * device.MaxRank]tableAxis
	axes := room[:0]
	for i := range s.entries {
		if a := &s.entries[i]; a.dst != 0 {
			axes = append(axes, tableAxis{a.len, &a.dst})
		}
	}
	for i := range s.index.rank {
		c := &s.index.coords[i]
		c.stride *= parts
		axes = append(axes, tableAxis{c.bound, &c.stride})
	}
	slices.SortStableFunc(axes, func(a, b tableAxis) int { return cmp.Compare(*b.stride, *a.stride) })
	s.places = slices.Grow(s.room.places[:0], len(axes))[:len(axes)]
	for i, a := range slices.Backward(axes) {
		s.places[i] = loop{a.len, offsets{dst: *a.stride}}
		*a.stride = s.places[i+1:].count()
	}
	s.places = s.places.merged()
}
