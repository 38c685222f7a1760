package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
)

type combiner struct {
	op, fromTable  uint32
	start, signBit uint64
}

// A scatter is a Scatter or a BagGrad, restated for the kernels.
//
// Its places are all that the batch axes and the coordinates can reach, numbered
// in the order of memory. That number is what the sort and the tiles work with.
type scatter struct {
	number   number
	dst, src uint64
	clear    bool
	combiner combiner
	weights  weights

	unchecked *device.Index
	index     index // its strides give places
	entries   loops // their dst strides give places
	places    loops
	slice     loops

	// For the gradient of bags.
	bagPitch       int64
	owners, counts uint64
	maximum        *winnersParams
	maximumWidth   int64
}

func (p *Planner) scatter(k *device.Scatter) {
	s := p.newScatter(k)
	if !p.scatterDirect(s) && !p.scatterTiles(s) && !p.scatterLines(s) {
		p.scatterRows(s)
	}
}

func (p *Planner) newScatter(k *device.Scatter) *scatter {
	n, parts := numberOf(k.Dst.DType)
	if k.Combiner == device.Assign {
		n = unsigned[min(k.Dst.DType.Size(), 8)]
		parts = int64(k.Dst.DType.Size()) / n.size
	}
	s := &scatter{
		number: n, dst: p.queue.Address(&k.Dst), src: p.queue.Address(&k.Src), clear: k.Clear,
		combiner: newCombiner(k), weights: p.weights(&k.Index), unchecked: &k.Index,
		entries: appendLoops(nil, k.Index.Entries, parts),
		slice:   append(appendLoops(nil, k.Slice, parts), partsLoop(parts)),
	}
	s.slice.sortByDst()
	s.slice = s.slice.merged()
	p.setIndex(&s.index, &k.Index)
	s.numberPlaces(parts)
	return s
}

// numberPlaces sets s.places, and turns the strides of the table into strides of places.
func (s *scatter) numberPlaces(parts int64) {
	type tableAxis struct {
		len    int64
		stride *int64
	}
	var axes []tableAxis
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
	s.places = make(loops, len(axes))
	for i, a := range slices.Backward(axes) {
		s.places[i] = loop{a.len, offsets{dst: *a.stride}}
		*a.stride = s.places[i+1:].count()
	}
	s.places = s.places.merged()
}

func newCombiner(k *device.Scatter) combiner {
	c := combiner{op: uint32(k.Combiner), fromTable: flag[uint32](!k.Clear && !k.ExcludeSelf && k.Combiner != device.Assign)}
	n, _ := numberOf(k.Dst.DType)
	if device.Int8 <= k.Dst.DType && k.Dst.DType <= device.Int64 {
		c.signBit = 1 << (8*n.size - 1)
	}
	if k.ExcludeSelf {
		c.start = identity(k.Combiner, n, c.signBit)
	}
	return c
}

// identity returns the bits of the value that leaves any term as it is.
func identity(op device.Combiner, n number, signBit uint64) uint64 {
	zero, one, lowest, highest := uint64(0), uint64(1), signBit, math.MaxUint64^signBit
	if n.float {
		switch n {
		case f16:
			one, highest = 0x3c00, 0x7c00
		case bf16:
			one, highest = 0x3f80, 0x7f80
		case f32:
			one, highest = 0x3f80<<16, 0x7f80<<16
		default:
			one, highest = 0x3ff0<<48, 0x7ff0<<48
		}
		zero = 1 << (8*n.size - 1)
		lowest = zero | highest
	}
	return [...]uint64{device.Add: zero, device.Mul: one, device.Min: highest, device.Max: lowest}[op]
}
