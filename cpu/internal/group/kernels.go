package group

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// Run runs k.
func Run(e *engine.Engine, k *device.Group) error {
	var s Sorter
	g, err := s.sortIndex(e, &k.Index)
	if err != nil {
		return err
	}
	defer s.Free()
	order, place, offsets := resultOf(&k.Order), resultOf(&k.Place), resultOf(&k.Offsets)
	e.RunRanges(g.Total, engine.Traffic(g.Total, 2*order.size), func(w *engine.Worker, first, end int) bool {
		g.eachBlock(w, first, end, func(first int, keys, positions []int) {
			for i, position := range positions {
				skipped := min(keys[i], 0)
				order.set(first+i, position|skipped)
				place.set(position, (first+i)|skipped)
			}
		})
		return true
	})
	bound := k.Index.Coords[0].Bound
	e.RunRanges(bound+1, float64(bound)*float64(offsets.size)+engine.Traffic(g.Len, 0), func(w *engine.Worker, value, last int) bool {
		start, end := g.Find(value), g.Find(last-1)
		for start < end {
			keys, ends := w.Places[:], w.Rows[:]
			for i := range g.Scan(start, end, keys, ends) {
				offsets.fill(value, keys[i]+1, start)
				value, start = keys[i]+1, ends[i]
			}
		}
		offsets.fill(value, last, end)
		return true
	})
	return nil
}

// RunUnique runs k.
func RunUnique(e *engine.Engine, k *device.Unique) error {
	var s Sorter
	g, err := s.sortIndex(e, &k.Index)
	if err != nil {
		return err
	}
	defer s.Free()
	values, inverse := resultOf(&k.Values), resultOf(&k.Inverse)
	cuts := []int{0, g.Len}
	load := engine.Traffic(g.Total, 2*values.size)
	if !e.Small(load) {
		cuts = g.Split(e.Tasks(load))
	}
	ranges := len(cuts) - 1
	ranks := make([]int, ranges+1) // the number of groups before each range
	e.RunRanges(ranges, load, func(w *engine.Worker, first, end int) bool {
		for i := first; i < end; i++ {
			for at := cuts[i]; at < cuts[i+1]; {
				n := g.Scan(at, cuts[i+1], w.Places[:], w.Rows[:])
				ranks[i+1], at = ranks[i+1]+n, w.Rows[n-1]
			}
		}
		return true
	})
	for i := range ranges {
		ranks[i+1] += ranks[i]
	}
	e.RunRanges(ranges, load, func(w *engine.Worker, first, end int) bool {
		rank, previous := ranks[first]-1, routine.Nowhere
		g.eachBlock(w, cuts[first], cuts[end], func(_ int, keys, positions []int) {
			for i, key := range keys {
				rank, previous = rank+differ(key, previous), key
				values.set(rank, key)
				inverse.set(positions[i], rank)
			}
		})
		return true
	})
	e.RunRanges(g.Total-g.Len, engine.Traffic(g.Total-g.Len, values.size), func(w *engine.Worker, first, end int) bool {
		g.eachBlock(w, g.Len+first, g.Len+end, func(_ int, _, positions []int) {
			for _, position := range positions {
				inverse.set(position, routine.Nowhere)
			}
		})
		return true
	})
	values.fill(ranks[ranges], min(g.Total, k.Index.Coords[0].Bound), routine.Nowhere)
	resultOf(&k.Count).set(0, ranks[ranges])
	return nil
}

// eachBlock unpacks a range of entries into the lists of w, and calls f for each block of them.
func (g *Groups) eachBlock(w *engine.Worker, first, end int, f func(first int, keys, items []int)) {
	for ; first < end; first += grid.MaxBlock {
		n := min(grid.MaxBlock, end-first)
		g.Read(first, w.Places[:n], w.Rows[:n])
		f(first, w.Places[:n], w.Rows[:n])
	}
}

// A result is a dense list of int32 or int64.
type result struct {
	start unsafe.Pointer
	size  int
}

func resultOf(o *device.Operand) result { return result{memory.Start(o), o.DType.Size()} }

func (r result) set(i, v int) {
	if r.size == 4 {
		scalar.Store(unsafe.Add(r.start, 4*i), int32(v))
	} else {
		scalar.Store(unsafe.Add(r.start, 8*i), int64(v))
	}
}

func (r result) fill(first, end, v int) {
	for i := first; i < end; i++ {
		r.set(i, v)
	}
}
