package scatter

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// A bucketing runs each round of a scatter in two steps. First each chunk of entries is
// checked and put in buckets by place, in order, as in one pass of a radix sort. Then
// each bucket's owner applies that bucket's records from every chunk in turn.
// A heavy bucket has an owner for each strip of columns, or a relay of them.
//
// A record's words are as narrow as the operands allow, since they go through memory.
type bucketing[W word] struct {
	scatter
	buckets

	first, stop int // the blocks of this round
	origin      int // records count their places from here
	size        int // the round's bytes of a fused table
	chunkLen    int // in blocks
	carried     bool

	records []record[W]
	factors unsafe.Pointer // the records' weights
	starts  []int          // for each chunk, where each bucket begins in records; the skipped entries come last
	lanes   []chunkLists[W]
}

type word interface{ uint32 | uint64 }

// A record is an entry's place, and the offset of its update. An update of just
// that size is carried in the record instead, which saves a cache miss.
type record[W word] struct{ place, update W }

// runBucketed has a copy for its receiver, so that a small scatter's stays on the stack.
func (s scatter) runBucketed() error {
	// Wide records also carry rows of 8 bytes.
	if uint64(s.largestOffset()) > math.MaxUint32 || s.columns*s.updates.Size == 8 {
		return (&bucketing[uint64]{scatter: s}).run()
	}
	return (&bucketing[uint32]{scatter: s}).run()
}

// run sizes the buckets and the scratch space for the first round, which is the largest.
func (p *bucketing[W]) run() error {
	roundLen := p.roundLen()
	p.beginRound(0, roundLen)
	p.chooseBuckets()
	p.chooseChunks()
	var scratch engine.Scratch
	defer scratch.Free()
	p.allocate(&scratch)
	if scratch.Err != nil {
		return scratch.Err
	}
	if roundLen < p.Blocks {
		if err := p.check(); err != nil {
			return err
		}
	}
	p.carried = p.updates.Step == p.updates.Size && p.columns*p.updates.Size == int(unsafe.Sizeof(W(0)))
	for first := 0; first < p.Blocks; first += roundLen {
		p.beginRound(first, roundLen)
		if !p.runRound() {
			return p.Result(false)
		}
	}
	return nil
}

func (p *bucketing[W]) beginRound(first, blocks int) {
	p.first, p.stop = first, min(first+blocks, p.Blocks)
	if p.fused {
		p.origin = p.tableAt(p.first)
		p.size = p.tableAt(p.stop) - p.origin
	}
}

func (p *bucketing[W]) chunks() int { return grid.CeilDiv(p.stop-p.first, p.chunkLen) }

func (p *bucketing[W]) allocate(s *engine.Scratch) {
	n := (p.stop - p.first) * p.BlockLen()
	p.records = engine.List[record[W]](p.Engine, s, n)
	if p.Weights != nil && s.Err == nil {
		p.factors = unsafe.Pointer(unsafe.SliceData(engine.List[byte](p.Engine, s, n*p.updates.WideSize)))
	}
	p.starts = engine.List[int](p.Engine, s, p.chunks()*(p.count+1))
	p.lanes = make([]chunkLists[W], min(p.chunks(), p.Pool.Workers()))
	for i := range p.lanes {
		p.lanes[i].allocate(p.Engine, s, p.chunkLen*p.BlockLen(), p.count+1)
	}
}

func (p *bucketing[W]) runRound() bool {
	p.starts = p.starts[:p.chunks()*(p.count+1)]
	if !p.RunLanes(len(p.lanes), p.chunks(), p.bucketize) {
		return false
	}
	if p.carried {
		defer func(updates unsafe.Pointer) { p.updates.Base = updates }(p.updates.Base)
		p.updates.Base = unsafe.Pointer(&p.records[0].update)
	}
	tasks := engine.Shares(p.loads(), p.Pool.Workers(), p.divideBucket)
	return p.RunTasks(len(tasks), func(w *engine.Worker, i int) bool {
		if tasks[i].relay != nil {
			p.joinRelay(w, tasks[i])
			return true
		}
		for columns := range tasks[i].Columns.Pieces(p.Tile / p.updates.WideSize) {
			p.applyBucket(w, tasks[i].Item, columns)
		}
		return true
	})
}

// chooseChunks makes chunks long where buckets are many, unless workers would go without.
func (p *bucketing[W]) chooseChunks() {
	// This many records of a bucket lie together in a chunk, on average: a cache line or two.
	const together = 16
	fair := grid.CeilDiv(p.stop-p.first, p.Pool.Workers()) * p.BlockLen()
	p.chunkLen = grid.CeilDiv(min(max(p.Chunk, together*p.count), max(fair, p.Block)), p.BlockLen())
}

// loads returns the work of each bucket, in entries.
func (p *bucketing[W]) loads() []int64 {
	loads := make([]int64, p.count)
	for starts := range slices.Chunk(p.starts, p.count+1) {
		for b := range loads {
			loads[b] += int64(starts[b+1] - starts[b])
		}
	}
	if p.fused {
		rows := 1 << p.drop / p.width()
		for b := range loads {
			loads[b] += int64(rows / 2) // a row is cleared in half the time that it is added
		}
	}
	return loads
}

// chooseBuckets aims for buckets whose rows fit a tile, and for several to a worker.
func (p *bucketing[W]) chooseBuckets() {
	const (
		perWorker = 4       // evens out their loads
		most      = 1 << 10 // the lines being filled stay in the second-level cache
		page      = 4 << 10 // neighbouring rows have one owner, and so have their cache lines
	)
	least, tile := perWorker*p.Pool.Workers(), p.table.Stored(p.Tile)
	if p.fused {
		grain := uint(bits.Len(uint(max(p.width(), min(tile, p.size/least)))) - 1)
		p.buckets = buckets{count: (p.size-p.width())>>grain + 1, keep: math.MaxUint64, multiplier: 1, drop: grain}
		return
	}
	// The count follows the work and not the table, and a hash shares out a busy range.
	touched := min(float64(p.tableSize), engine.Traffic((p.stop-p.first)*p.BlockLen(), max(engine.Line, p.width())))
	n := uint(bits.Len(uint(max(least, int(min(most, touched/float64(tile)))) - 1)))
	grain := uint(bits.Len(uint(min(page, max(engine.Line, p.tableSize>>n/perWorker)))) - 1)
	p.buckets = buckets{count: 1 << n, keep: math.MaxUint64 << grain, multiplier: bucketHash>>grain | 1, drop: 64 - n}
}

// applyBucket combines one strip of a bucket's rows.
func (p *bucketing[W]) applyBucket(w *engine.Worker, bucket int, columns engine.Strip) {
	start, end := p.rangeOf(bucket)
	if p.fused && start == end {
		return
	}
	t := p.open(w, p.origin+start, end-start, columns)
	limit, n := p.RowsIn(p.Task, columns.Len*p.updates.Size), 0
	for i := bucket; i < len(p.starts); i += p.count + 1 {
		for at, end := p.starts[i], p.starts[i+1]; at < end; {
			m := min(end-at, limit-n)
			p.read(w, n, at, m, start)
			at, n = at+m, n+m
			if n == limit {
				p.applyRead(w, &t, n, start)
				n = 0
			}
		}
	}
	p.applyRead(w, &t, n, start)
	p.close(w, &t)
}

// rangeOf returns a bucket's bytes of the round's part of a fused table, and else zeros.
func (p *bucketing[W]) rangeOf(bucket int) (start, end int) {
	if !p.fused {
		return 0, 0
	}
	return p.firstRow(bucket), p.firstRow(bucket + 1)
}

// firstRow returns the offset of the first row that begins in a bucket of a fused table.
func (p *bucketing[W]) firstRow(bucket int) int {
	if bucket == p.count {
		return p.size
	}
	at := bucket << p.drop
	return min(p.size, at+(p.width()-at%p.width())%p.width())
}

// read unpacks n records into a worker's lists from the given position on.
// Their places then count from start.
func (p *bucketing[W]) read(w *engine.Worker, position, first, n, start int) {
	records := p.records[first:][:n]
	to, from := w.Places[position:][:n], w.Rows[position:][:n]
	if p.carried {
		for i := range records {
			to[i], from[i] = int(records[i].place)-start, (first+i)*int(unsafe.Sizeof(records[i]))
		}
	} else {
		for i, r := range records {
			to[i], from[i] = int(r.place)-start, int(r.update)
		}
	}
	if size := p.updates.WideSize; p.factors != nil {
		copy(scalar.Bytes(unsafe.Add(unsafe.Pointer(&w.Weights), position*size), n*size), scalar.Bytes(unsafe.Add(p.factors, first*size), n*size))
	}
}

// applyRead combines the first n of the records that have been read.
func (p *bucketing[W]) applyRead(w *engine.Worker, t *target, n, start int) {
	b := rowio.Batch{Dst: p.origin + start, To: w.Places[:n], From: w.Rows[:n]}
	if p.factors != nil {
		b.Weights = unsafe.Pointer(&w.Weights)
	}
	p.apply(w, t, &b)
}
