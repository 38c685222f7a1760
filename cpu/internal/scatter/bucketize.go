package scatter

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// chunkLists holds a chunk of entries while one worker bucketizes them.
type chunkLists[W word] struct {
	places []int
	ids    []uint32 // their buckets, and later their positions
	next   []int    // each bucket's count, and later its next position
	sorted []record[W]
}

func (c *chunkLists[W]) allocate(e *engine.Engine, s *engine.Scratch, entries, buckets int) {
	c.places, c.ids = engine.List[int](e, s, entries), engine.List[uint32](e, s, entries)
	c.next, c.sorted = engine.List[int](e, s, buckets), engine.List[record[W]](e, s, entries)
}

// bucketize checks a chunk and writes its records.
func (p *bucketing[W]) bucketize(w *engine.Worker, chunk int) bool {
	c, first := &p.lanes[w.Lane], p.first+chunk*p.chunkLen
	n := min(p.chunkLen, p.stop-first) * p.BlockLen()
	clear(c.next)
	b := &w.Cursor
	b.Seek(&p.Grid, first)
	for i := 0; i < n; i += p.BlockLen() {
		if p.Resolve(w, c.places[i:][:b.Len], b.At[grid.InValues])&routine.Bad != 0 {
			return false
		}
		p.histogram(c.next, c.ids[i:], c.places[i:][:b.Len], b.At[grid.InTable]-p.origin)
		b.Next(&p.Grid)
	}
	starts, base, total := p.starts[chunk*len(c.next):], (first-p.first)*p.BlockLen(), 0
	for i, count := range c.next {
		starts[i], c.next[i] = base+total, total
		total += count
	}

	// Scattered stores are slow to miss, so the records are put in order in the cache.
	bytes := total * int(unsafe.Sizeof(record[W]{}))
	b.Seek(&p.Grid, first)
	for i := 0; i < n; i += p.BlockLen() {
		rows := p.batch(w, b, c.places[i:][:b.Len], 0)
		p.write(w, c, c.ids[i:][:b.Len], &rows, base)
		b.Next(&p.Grid)
	}
	to, from := unsafe.Pointer(&p.records[base]), unsafe.Pointer(&c.sorted[0])
	if len(p.records)*int(unsafe.Sizeof(record[W]{})) <= p.Tile {
		copy(p.records[base:], c.sorted[:total]) // so few are still in a cache when they are read
		return true
	}
	for done := 0; done < bytes; done += p.Task {
		p.Dense.Stream(unsafe.Add(to, done), unsafe.Add(from, done), min(p.Task, bytes-done))
	}
	return true
}

// write puts a block's records among the sorted ones, which will lie at base.
func (p *bucketing[W]) write(w *engine.Worker, c *chunkLists[W], ids []uint32, b *rowio.Batch, base int) {
	if p.carried {
		writeCarried(c.sorted, c.next, ids, b.To, b.From, b.Dst-p.origin, unsafe.Add(p.updates.Base, b.Src))
	} else {
		writeOffsets(c.sorted, c.next, ids, b.To, b.From, b.Dst-p.origin, b.Src)
	}
	if size := p.updates.WideSize; b.Weights != nil {
		for i, position := range ids {
			w.Spare[i] = (base + int(position)) * size
		}
		p.Routines.Move(p.factors, b.Weights, w.Spare[:len(ids)], grid.Multiples(w.Rows[:len(ids)], size), nil, size)
	}
}

// buckets assigns a place to the bucket (place & keep) * multiplier >> drop.
type buckets struct {
	count            int
	keep, multiplier uint64
	drop             uint
}

// The loops below are not inlined, to keep their variables in registers.

// histogram sets ids to the buckets of some places, which count from base, and counts
// them. Skipped entries go to one more bucket, which nobody applies.
//
//go:noinline
func (b *buckets) histogram(counts []int, ids []uint32, places []int, base int) {
	keep, multiplier, drop, skipped := b.keep, b.multiplier, b.drop&63, uint64(len(counts)-1)
	ids = ids[:len(places)]
	for i, place := range places {
		id := uint64(base+place) & keep * multiplier >> drop
		id += (skipped - id) & uint64(int64(place)>>63) // without a branch
		ids[i] = uint32(id)
		counts[uint32(id)]++
	}
}

// writeOffsets appends each entry to its bucket, which goes on at next, and
// replaces its id with its position.
//
//go:noinline
func writeOffsets[W word](records []record[W], next []int, ids []uint32, to, from []int, dst, src int) {
	ids, from = ids[:len(to)], from[:len(to)]
	for i, id := range ids {
		at := next[id]
		next[id], ids[i] = at+1, uint32(at)
		records[at] = record[W]{W(dst + to[i]), W(src + from[i])}
	}
}

// writeCarried is like writeOffsets, for records that carry their updates.
//
//go:noinline
func writeCarried[W word](records []record[W], next []int, ids []uint32, to, from []int, dst int, src unsafe.Pointer) {
	ids, from = ids[:len(to)], from[:len(to)]
	for i, id := range ids {
		at := next[id]
		next[id], ids[i] = at+1, uint32(at)
		records[at] = record[W]{W(dst + to[i]), scalar.Load[W](unsafe.Add(src, from[i]))}
	}
}
