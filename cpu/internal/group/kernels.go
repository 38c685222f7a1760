package group

import (
	"iter"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// Run runs k.
func Run(e *engine.Engine, k *device.Group) error {
	s, g, err := sortIndex(e, &k.Index)
	if err != nil {
		return err
	}
	defer s.Free()
	out, bound := grouping{g, index.ListOf(&k.Order), index.ListOf(&k.Place), index.ListOf(&k.Offsets)}, k.Index.Coords[0].Bound
	engine.Ranges(e, g.Total, engine.Traffic(g.Total, 2*out.order.Size), out, grouping.writeOrder)
	engine.Ranges(e, bound+1, float64(bound)*float64(out.offsets.Size)+engine.Traffic(g.Len, 0), out, grouping.writeOffsets)
	return nil
}

// A grouping writes the results of a Group.
type grouping struct {
	Groups
	order, place, offsets index.List
}

// writeOrder takes a range of the entries.
func (g grouping) writeOrder(w *engine.Worker, first, end int) bool {
	for at, block := range g.blocks(w, first, end) {
		for i, position := range block.items {
			skipped := min(block.keys[i], 0)
			g.order.Set(at+i, position|skipped)
			g.place.Set(position, (at+i)|skipped)
		}
	}
	return true
}

// writeOffsets takes a range of the values.
func (g grouping) writeOffsets(w *engine.Worker, value, last int) bool {
	start, end := g.Find(value), g.Find(last-1)
	for keys, ends := w.Places[:], w.Rows[:]; start < end; {
		for i := range g.Scan(start, end, keys, ends) {
			g.offsets.Fill(value, keys[i]+1, start)
			value, start = keys[i]+1, ends[i]
		}
	}
	g.offsets.Fill(value, last, end)
	return true
}

// RunUnique runs k.
func RunUnique(e *engine.Engine, k *device.Unique) error {
	s, g, err := sortIndex(e, &k.Index)
	if err != nil {
		return err
	}
	defer s.Free()
	u := numbering{g, s.counts[:s.chunks+1], index.ListOf(&k.Values), index.ListOf(&k.Inverse)}
	load := engine.Traffic(g.Total, 2*u.values.Size)
	clear(u.before)
	engine.Ranges(e, s.chunks, load, u, numbering.count)
	for i := range s.chunks {
		u.before[i+1] += u.before[i]
	}
	engine.Ranges(e, s.chunks, load, u, numbering.write)
	for i := g.Len; i < g.Total; i++ {
		u.inverse.Set(g.item(i), routine.Nowhere)
	}
	u.values.Fill(u.before[s.chunks], min(g.Total, k.Index.Coords[0].Bound), routine.Nowhere)
	index.ListOf(&k.Count).Set(0, u.before[s.chunks])
	return nil
}

// A numbering writes the results of a Unique, in equal chunks of the entries.
type numbering struct {
	Groups
	before          []int // the groups that begin before each chunk
	values, inverse index.List
}

// chunk returns the entries of a chunk, and the key of the one before them.
func (u *numbering) chunk(i int) (first, end, previous int) {
	if first, end = parallel.Share(u.Len, len(u.before)-1, i); first == 0 {
		return first, end, routine.Nowhere
	}
	return first, end, u.Key(first - 1)
}

// count counts the groups that begin in each of a range of chunks.
func (u numbering) count(w *engine.Worker, chunk, last int) bool {
	for ; chunk < last; chunk++ {
		first, end, previous := u.chunk(chunk)
		n := 0
		for _, block := range u.blocks(w, first, end) {
			for _, key := range block.keys {
				n, previous = n+differ(key, previous), key
			}
		}
		u.before[chunk+1] = n
	}
	return true
}

func (u numbering) write(w *engine.Worker, chunk, last int) bool {
	for ; chunk < last; chunk++ {
		first, end, previous := u.chunk(chunk)
		own := u.before[chunk]
		rank := own - 1
		for _, block := range u.blocks(w, first, end) {
			for i, key := range block.keys {
				rank, previous = rank+differ(key, previous), key
				if rank >= own {
					u.values.Set(rank, key)
				}
				u.inverse.Set(block.items[i], rank)
			}
		}
	}
	return true
}

// A block is some entries, unpacked.
type block struct{ keys, items []int }

// blocks unpacks a range of entries into the lists of w, and yields each block with its first entry.
func (g *Groups) blocks(w *engine.Worker, first, end int) iter.Seq2[int, block] {
	return func(yield func(int, block) bool) {
		for at := first; at < end; at += grid.MaxBlock {
			n := min(grid.MaxBlock, end-at)
			g.Read(at, w.Places[:n], w.Rows[:n])
			if !yield(at, block{w.Places[:n], w.Rows[:n]}) {
				return
			}
		}
	}
}
