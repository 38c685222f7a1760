package indexed

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// A partition runs a scatter in two steps. First each chunk of entries is checked
// and dealt into buckets by place, in order, as in one pass of a radix sort. Then
// each bucket's owner applies that bucket's records from every chunk in turn.
//
// A record's words are as narrow as the operands allow, since they go through memory.
type partition[W word] struct {
	scatter
	buckets

	first, stop int // the blocks of this round
	origin      int // records count their places from here
	size        int // the round's bytes of a fused table
	chunkLen    int // in blocks
	carried     bool

	records []record[W]
	factors unsafe.Pointer // the records' weights
	starts  []int          // for each chunk, where each bucket begins in records, and where the last ends
}

type word interface{ uint32 | uint64 }

// A record is an entry's place, and the offset of its update. An update of just
// that size is carried in the record instead, which saves a cache miss.
type record[W word] struct{ place, update W }

// buckets assigns a place to the bucket (place & keep) * multiplier >> drop.
type buckets struct {
	count            int
	keep, multiplier uint64
	drop             uint
}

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

// partitioned has a copy for its receiver, so that a small scatter's stays on the stack.
func (s scatter) partitioned() error {
	reach := max(s.tableSize, s.bagStep*s.bags.len)
	last := 0
	for _, l := range s.loops[:s.depth] {
		last += (l.len - 1) * l.step[inData]
	}
	if uint64(max(reach, last)) > math.MaxUint32 || s.columns*s.updates.size == 8 {
		return (&partition[uint64]{scatter: s}).run()
	}
	return (&partition[uint32]{scatter: s}).run()
}

// run takes the parts in rounds, so that axes that repeat the index add no scratch.
func (p *partition[W]) run() error {
	roundLen := min(p.blocks, p.partLen*max(1, p.Round/p.blockLen()/p.partLen))
	if p.inPlace && roundLen < p.blocks {
		if err := p.check(p.source); err != nil {
			return err
		}
	}
	n, recordSize, factorSize := roundLen*p.blockLen(), int(unsafe.Sizeof(record[W]{})), 0
	if p.weights != nil {
		factorSize = p.updates.wideSize
	}
	scratch, err := p.alloc(n, recordSize+factorSize)
	if err != nil {
		return err
	}
	defer scratch.Free()
	if p.records = unsafe.Slice((*record[W])(scratch.Pointer()), n); p.weights != nil {
		p.factors = unsafe.Add(scratch.Pointer(), n*recordSize)
	}
	p.carried = p.updates.step == p.updates.size && p.columns*p.updates.size == recordSize/2
	ok := true
	for p.first = 0; ok && p.first < p.blocks; p.first += roundLen {
		p.stop = min(p.first+roundLen, p.blocks)
		ok = p.round()
	}
	return p.result(ok)
}

func (p *partition[W]) round() bool {
	// So many records of a bucket lie together in a chunk, on average: a cache line or two.
	const run = 16
	p.chooseBuckets()
	p.chunkLen = min(ceilDiv(max(p.Chunk, run*p.count), p.blockLen()), max(ceilDiv(p.stop-p.first, p.Pool.Workers()), ceilDiv(p.Block, p.blockLen())))
	chunks := ceilDiv(p.stop-p.first, p.chunkLen)
	p.starts = make([]int, chunks*(p.count+1))
	if !p.spread(chunks, p.deal) {
		return false
	}
	loads := make([]int, p.count)
	for starts := range slices.Chunk(p.starts, p.count+1) {
		for b := range loads {
			loads[b] += starts[b+1] - starts[b]
		}
	}
	if p.fused {
		for b := range loads {
			loads[b] += 1 << p.drop / p.width() / 2 // a row is cleared in half the time that it is added
		}
	}
	updates := p.updates
	if p.carried {
		p.updates.base = unsafe.Pointer(&p.records[0].update)
	}
	tasks := shares(loads, p.columns, updates.size, p.Pool.Workers())
	p.spread(len(tasks), func(w *worker, i int) bool {
		p.applyBucket(w, tasks[i].item, tasks[i].columns)
		return true
	})
	p.updates = updates
	return true
}

// chooseBuckets aims for buckets whose rows fit a tile, and for several to a worker.
func (p *partition[W]) chooseBuckets() {
	const (
		perWorker = 4       // evens out their loads
		most      = 1 << 10 // the lines being filled stay in the second-level cache
		page      = 4 << 10 // neighbouring rows have one owner, and so have their cache lines
	)
	least, tile := perWorker*p.Pool.Workers(), p.Tile/p.growth
	if p.fused {
		p.origin = p.tableAt(p.first)
		p.size = p.tableAt(p.stop) - p.origin
		grain := uint(bits.Len(uint(max(p.width(), min(tile, p.size/least)))) - 1)
		p.buckets = buckets{count: (p.size-p.width())>>grain + 1, keep: math.MaxUint64, multiplier: 1, drop: grain}
		return
	}
	// The count follows the work and not the table, and a hash spreads a busy range.
	touched := min(float64(p.tableSize), traffic((p.stop-p.first)*p.blockLen(), max(line, p.width())))
	n := uint(bits.Len(uint(max(least, int(min(most, touched/float64(tile)))) - 1)))
	grain := uint(bits.Len(uint(min(page, max(line, p.tableSize>>n/perWorker)))) - 1)
	p.buckets = buckets{count: 1 << n, keep: math.MaxUint64 << grain, multiplier: bucketHash>>grain | 1, drop: 64 - n}
}

// deal checks a chunk and writes its records.
func (p *partition[W]) deal(w *worker, chunk int) bool {
	first, each := p.first+chunk*p.chunkLen, p.blockLen()
	blocks := min(p.chunkLen, p.stop-first)
	n := blocks * each
	w.chunk, w.ids = slices.Grow(w.chunk[:0], n+p.count+1), slices.Grow(w.ids[:0], n)
	places, next, ids := w.chunk[:n], w.chunk[n:n+p.count+1], w.ids[:n]
	clear(next)

	b := &w.cursor
	b.seek(&p.grid, first)
	for i := 0; i < n; i += each {
		if p.resolve(w, places[i:][:b.len], b.at[inValues])&routine.Bad != 0 {
			return false
		}
		p.tally(next, ids[i:], places[i:][:b.len], b.at[inTable]-p.origin)
		b.next(&p.grid)
	}

	starts, base, at := p.starts[chunk*len(next):], (first-p.first)*each, 0
	for i, count := range next {
		starts[i], next[i] = base+at, at
		at += count
	}
	// Scattered stores are slow to miss, so the records are put in order in the cache.
	size := int(unsafe.Sizeof(record[W]{}))
	w.dealt = slices.Grow(w.dealt[:0], n*size/8)
	out := unsafe.Slice((*record[W])(unsafe.Pointer(unsafe.SliceData(w.dealt))), at)
	b.seek(&p.grid, first)
	for i := 0; i < n; i += each {
		rows := p.batch(w, b, places[i:][:b.len], 0)
		if p.carried {
			writeCarried(out, next, ids[i:], rows.to, rows.from, rows.dst-p.origin, unsafe.Add(p.updates.base, rows.src))
		} else {
			writeOffsets(out, next, ids[i:], rows.to, rows.from, rows.dst-p.origin, rows.src)
		}
		if size := p.updates.wideSize; rows.weights != nil {
			for j, at := range ids[i:][:b.len] {
				w.kept[j] = (base + int(at)) * size
			}
			p.Routines.Move(p.factors, rows.weights, w.kept[:b.len], count(w.rows[:b.len], size), nil, size)
		}
		b.next(&p.grid)
	}
	p.Dense.Stream(unsafe.Pointer(&p.records[base]), unsafe.Pointer(&out[0]), len(out)*size)
	return true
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

// applyBucket combines one strip of a bucket's rows.
func (p *partition[W]) applyBucket(w *worker, bucket int, columns strip) {
	start, end := 0, 0
	if p.fused {
		start, end = p.firstRow(bucket), p.firstRow(bucket+1)
		if start == end {
			return
		}
	}
	t := p.open(w, p.origin+start, end-start, columns)
	limit, n := p.rowsIn(p.Task, columns.len*p.updates.size), 0
	flush := func() {
		b := batch{dst: p.origin + start, to: w.places[:n], from: w.rows[:n], weights: unsafe.Pointer(&w.weights)}
		if p.factors == nil {
			b.weights = nil
		}
		p.apply(w, &t, &b)
		n = 0
	}
	for i := bucket; i < len(p.starts); i += p.count + 1 {
		for at, end := p.starts[i], p.starts[i+1]; at < end; {
			m := min(end-at, limit-n)
			p.read(w, n, at, m, start)
			if at, n = at+m, n+m; n == limit {
				flush()
			}
		}
	}
	flush()
	p.close(w, &t)
}

// firstRow returns the offset of the first row that begins in a bucket of a fused table.
func (p *partition[W]) firstRow(bucket int) int {
	if bucket == p.count {
		return p.size
	}
	at := bucket << p.drop
	return at + (p.width()-at%p.width())%p.width()
}

// read unpacks n records into a worker's lists from the given position on.
// Their places then count from start.
func (p *partition[W]) read(w *worker, position, first, n, start int) {
	records := p.records[first:][:n]
	to, from := w.places[position:][:n], w.rows[position:][:n]
	if p.carried {
		for i := range records {
			to[i], from[i] = int(records[i].place)-start, (first+i)*int(unsafe.Sizeof(records[i]))
		}
	} else {
		for i, r := range records {
			to[i], from[i] = int(r.place)-start, int(r.update)
		}
	}
	if size := p.updates.wideSize; p.factors != nil {
		copy(scalar.Bytes(unsafe.Add(unsafe.Pointer(&w.weights), position*size), n*size), scalar.Bytes(unsafe.Add(p.factors, first*size), n*size))
	}
}
