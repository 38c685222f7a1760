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
type partition[W uint32 | uint64] struct {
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

// A record is an entry's place, and the offset of its update. An update of just
// that size is carried in the record instead, which saves a cache miss.
type record[W uint32 | uint64] struct{ place, update W }

// buckets assigns places to buckets.
type buckets struct {
	count       int
	grain, drop uint // bits of a place that are ignored, and of the product
	multiplier  uint64
}

func (b *buckets) of(place int) int {
	return int(uint64(place) >> (b.grain & 63) * b.multiplier >> (b.drop & 63))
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
	p.chunkLen = ceilDiv(max(p.Chunk, run*p.count), p.blockLen())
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
			loads[b] += 1 << p.grain / p.width() / 2 // a row is cleared in half the time that it is added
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
		p.buckets = buckets{count: (p.size-p.width())>>grain + 1, grain: grain, multiplier: 1}
		return
	}
	// The count follows the work and not the table, and a hash spreads a busy range.
	touched := min(float64(p.tableSize), traffic((p.stop-p.first)*p.blockLen(), max(line, p.width())))
	n := uint(bits.Len(uint(max(least, int(min(most, touched/float64(tile)))) - 1)))
	grain := uint(bits.Len(uint(min(page, max(line, p.tableSize>>n/perWorker)))) - 1)
	p.buckets = buckets{count: 1 << n, grain: grain, drop: 64 - n, multiplier: bucketHash}
}

// tableAt returns where the part that begins with the given block lies in a fused table.
func (p *partition[W]) tableAt(block int) int {
	if block == p.blocks {
		return p.tableSize
	}
	p.own.cursor.seek(&p.grid, block)
	return p.own.cursor.at[inTable]
}

// deal checks a chunk and writes its records.
func (p *partition[W]) deal(w *worker, chunk int) bool {
	first := p.first + chunk*p.chunkLen
	blocks := min(p.chunkLen, p.stop-first)
	n := blocks * p.blockLen()
	w.chunk = slices.Grow(w.chunk[:0], n+p.count)
	places, next := w.chunk[:n], w.chunk[n:n+p.count]
	clear(next)

	b, found := &w.cursor, routine.Finding(0)
	b.seek(&p.grid, first)
	for i := range blocks {
		block := places[i*p.blockLen():][:b.len]
		if found |= p.resolve(w, block, b.at[inValues]); found&routine.Bad != 0 {
			return false
		}
		tally(next, block, b.at[inTable]-p.origin, p.buckets)
		b.next(&p.grid)
	}

	starts := p.starts[chunk*(p.count+1):][:p.count+1]
	starts[0] = (first - p.first) * p.blockLen()
	for i, n := range next {
		next[i], starts[i+1] = starts[i], starts[i]+n
	}

	b.seek(&p.grid, first)
	for i := range blocks {
		rows := p.batch(w, b, places[i*p.blockLen():][:b.len], found)
		p.write(next, &rows)
		b.next(&p.grid)
	}
	return true
}

func tally(counts, places []int, base int, b buckets) {
	for _, place := range places {
		if place != routine.Nowhere {
			counts[b.of(base+place)]++
		}
	}
}

// write appends the rows of b to their buckets, each of which goes on at its next.
func (p *partition[W]) write(next []int, b *batch) {
	records, buckets, base, carried := p.records, p.buckets, b.dst-p.origin, p.carried
	to, from, src := b.to, b.from[:len(b.to)], b.src
	for i, place := range to {
		update := W(src + from[i])
		if carried {
			update = scalar.Load[W](unsafe.Add(p.updates.base, src+from[i]))
		}
		bucket := buckets.of(base + place)
		at := next[bucket]
		next[bucket] = at + 1
		records[at] = record[W]{W(base + place), update}
		to[i] = at
	}
	if b.weights != nil {
		size := p.updates.wideSize
		for i, at := range to {
			copyStrided(unsafe.Add(p.factors, at*size), unsafe.Add(b.weights, i*size), 0, 0, size, 1)
		}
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
	at := bucket << p.grain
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
