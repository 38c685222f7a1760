package scatter

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// A relay is the workers that share some columns of a heavy bucket whose entries go to
// a few hot rows. They take turns, each with a range of the records. A narrow strip for each
// would gain less, because a core that reads part of each update is sent most of the rest too.
type relay struct {
	parallel.Relay
	turns  []turn
	worker *engine.Worker // holds the target's scratch space, from the first turn to the last
	target target
}

// A bucketTask is a strip of a bucket, or a part in its relay.
type bucketTask struct {
	engine.Share
	relay *relay
}

// A turn is the range of the records that one worker adds before the next goes on.
type turn struct{ first, len int }

// divideBucket appends the tasks by which the given number of workers share a bucket.
func (p *bucketing[W]) divideBucket(list []bucketTask, bucket, ways int) []bucketTask {
	const (
		// This many workers fetch updates as fast as one adds them. More form further relays.
		relaySize = 4
		// Processors fetch cache lines in pairs.
		minStrip = 2 * engine.Line
	)
	width := p.columns * p.updates.Size
	divide := func(list []bucketTask, bucket, ways int) []bucketTask {
		for _, s := range engine.ByColumns(p.columns, p.updates.Size)(nil, bucket, ways) {
			list = append(list, bucketTask{Share: s})
		}
		return list
	}
	if ways == 1 || !p.relayPays(width, ways) {
		return divide(list, bucket, ways)
	}
	strips := divide(nil, bucket, max(min(ways/relaySize, width/minStrip), 1))
	turns := p.turns(bucket, p.RowsIn(p.Turn, width/len(strips)))
	if !p.hotRows(turns) {
		return divide(list, bucket, ways)
	}
	for _, s := range strips {
		s.relay = &relay{turns: turns}
		list = append(list, slices.Repeat([]bucketTask{s}, ways/len(strips))...)
	}
	return list
}

// relayPays reports whether updates of the given width suit a relay of the given number of workers.
// A relay shares the reading, but not the arithmetic.
func (p *bucketing[W]) relayPays(width, ways int) bool {
	readingDominates := p.vectorAdd && width >= routine.Vector
	fetchable := p.updates.Step == p.updates.Size
	stripsAreNarrow := width/ways < wideStrip
	oneTarget := p.table.Decoded(width) <= p.Tile
	return readingDominates && fetchable && stripsAreNarrow && oneTarget
}

// turns cuts a bucket's records into turns of at most limit.
func (p *bucketing[W]) turns(bucket, limit int) (turns []turn) {
	for i := bucket; i < len(p.starts); i += p.count + 1 {
		for at, end := p.starts[i], p.starts[i+1]; at < end; at += limit {
			turns = append(turns, turn{at, min(limit, end-at)})
		}
	}
	return turns
}

// hotRows guesses from a sample whether the records mostly repeat their places.
// Otherwise the rows themselves would pass from core to core.
func (p *bucketing[W]) hotRows(turns []turn) bool {
	// Entries that go to a dozen rows always pass, and those that go at random to 32 seldom do.
	const samples, most = 32, 12
	if len(turns) < 2 {
		return false
	}
	var places [samples]W
	for i := range places {
		t := turns[int(int64(i)*int64(len(turns))/samples)]
		places[i] = p.records[t.first+i*t.len/samples].place
	}
	slices.Sort(places[:])
	return len(slices.Compact(places[:])) <= most
}

// joinRelay has a worker take its turns.
func (p *bucketing[W]) joinRelay(w *engine.Worker, s bucketTask) {
	r := s.relay
	start, end := p.rangeOf(s.Item)
	r.Join(len(r.turns), func(i int) { p.fetch(r.turns[i], s.Columns) }, func(i int) {
		if i == 0 {
			r.worker = engine.GetWorker()
			r.target = p.open(r.worker, p.origin+start, end-start, s.Columns)
		}
		p.read(w, 0, r.turns[i].first, r.turns[i].len, start)
		p.applyRead(w, &r.target, r.turns[i].len, start)
		if i == len(r.turns)-1 {
			p.close(w, &r.target)
			r.worker.Release()
		}
	})
}

// fetch brings a turn's updates into the cache, by summing a byte of each line. Loads
// set the processor's own prefetcher going, where prefetch instructions do not, and
// it runs fastest on several streams. It is not inlined, or the unused sum would not be made.
//
//go:noinline
func (p *bucketing[W]) fetch(t turn, columns engine.Strip) (sum byte) {
	const streams = 4
	records, width, each := p.records[t.first:][:t.len], columns.Len*p.updates.Size, t.len/streams
	base := unsafe.Add(p.updates.Base, columns.First*p.updates.Size)
	update := func(i int) unsafe.Pointer { return unsafe.Add(base, records[i].update) }
	for i := range each {
		a, b, c, d := update(i), update(i+each), update(i+2*each), update(i+3*each)
		for at := 0; at < width; at += engine.Line {
			sum += *(*byte)(unsafe.Add(a, at)) + *(*byte)(unsafe.Add(b, at)) + *(*byte)(unsafe.Add(c, at)) + *(*byte)(unsafe.Add(d, at))
		}
	}
	return sum
}
