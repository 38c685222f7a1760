package scatter

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// A hand holds a chunk of entries while they are dealt.
type hand struct {
	places []int
	ids    []uint32 // their buckets, and later their positions
	next   []int    // each bucket's count, and later its next position
	sorted []uint64 // their records
}

var hands = sync.Pool{New: func() any { return new(hand) }}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// deal checks a chunk and writes its records.
func (p *partition[W]) deal(w *engine.Worker, chunk int) bool {
	h, first := hands.Get().(*hand), p.first+chunk*p.chunkLen
	defer hands.Put(h)
	n := min(p.chunkLen, p.stop-first) * p.BlockLen()
	h.places, h.ids, h.next = resize(h.places, n), resize(h.ids, n), resize(h.next, p.count+1)
	clear(h.next)
	b := &w.Cursor
	b.Seek(&p.Grid, first)
	for i := 0; i < n; i += p.BlockLen() {
		if p.Resolve(w, h.places[i:][:b.Len], b.At[grid.InValues])&routine.Bad != 0 {
			return false
		}
		p.tally(h.next, h.ids[i:], h.places[i:][:b.Len], b.At[grid.InTable]-p.origin)
		b.Next(&p.Grid)
	}
	starts, base, total := p.starts[chunk*len(h.next):], (first-p.first)*p.BlockLen(), 0
	for i, count := range h.next {
		starts[i], h.next[i] = base+total, total
		total += count
	}

	// Scattered stores are slow to miss, so the records are put in order in the cache.
	bytes := total * int(unsafe.Sizeof(record[W]{}))
	h.sorted = resize(h.sorted, bytes/8)
	sorted := unsafe.Slice((*record[W])(unsafe.Pointer(&h.sorted[0])), total)
	b.Seek(&p.Grid, first)
	for i := 0; i < n; i += p.BlockLen() {
		rows := p.batch(w, b, h.places[i:][:b.Len], 0)
		p.write(w, sorted, h.next, h.ids[i:][:b.Len], &rows, base)
		b.Next(&p.Grid)
	}
	to, from := unsafe.Pointer(&p.records[base]), unsafe.Pointer(&sorted[0])
	for done := 0; done < bytes; done += p.Task {
		p.Dense.Stream(unsafe.Add(to, done), unsafe.Add(from, done), min(p.Task, bytes-done))
	}
	return true
}

// write puts a block's records among the sorted ones, which will lie at base.
func (p *partition[W]) write(w *engine.Worker, sorted []record[W], next []int, ids []uint32, b *rowio.Batch, base int) {
	if p.carried {
		writeCarried(sorted, next, ids, b.To, b.From, b.Dst-p.origin, unsafe.Add(p.updates.Base, b.Src))
	} else {
		writeOffsets(sorted, next, ids, b.To, b.From, b.Dst-p.origin, b.Src)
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

// tally sets ids to the buckets of some places, which count from base, and counts
// them. Skipped entries go to one more bucket, which nobody applies.
//
//go:noinline
func (b *buckets) tally(counts []int, ids []uint32, places []int, base int) {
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
