package scatter

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// A crowd is the workers that share some columns of a heavy bucket whose entries go to
// a few rows. They take turns, each with a leg of the records. A narrow strip for each
// would gain less, because a core that reads part of each update is sent most of the rest too.
type crowd struct {
	parallel.Relay
	legs   []leg
	lender *engine.Worker // of the target's scratch space, from the first leg to the last
	target target
}

// A bucketTask is a strip of a bucket, or a part in its crowd.
type bucketTask struct {
	engine.Share
	crowd *crowd
}

// A leg is a range of a partition's records.
type leg struct{ first, len int }

// divideBucket is a partition's divider.
func (p *partition[W]) divideBucket(list []bucketTask, bucket, ways int) []bucketTask {
	const (
		// So many workers fetch updates as fast as one adds them. More form further crowds.
		crowdSize = 4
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
	strips := divide(nil, bucket, max(min(ways/crowdSize, width/minStrip), 1))
	legs := p.legs(bucket, p.RowsIn(p.Turn, width/len(strips)))
	if !p.fewRows(legs) {
		return divide(list, bucket, ways)
	}
	for _, s := range strips {
		s.crowd = &crowd{legs: legs}
		list = append(list, slices.Repeat([]bucketTask{s}, ways/len(strips))...)
	}
	return list
}

// relayPays reports whether updates of the given width suit a crowd of so many workers.
// A relay shares the reading, but not the arithmetic.
func (p *partition[W]) relayPays(width, ways int) bool {
	readingDominates := p.quick && width >= routine.Vector
	fetchable := p.updates.Step == p.updates.Size
	stripsAreNarrow := width/ways < wideStrip
	oneTarget := p.codec.Decoded(width) <= p.Tile
	return readingDominates && fetchable && stripsAreNarrow && oneTarget
}

// legs cuts a bucket's records into legs of at most limit.
func (p *partition[W]) legs(bucket, limit int) (legs []leg) {
	for i := bucket; i < len(p.starts); i += p.count + 1 {
		for at, end := p.starts[i], p.starts[i+1]; at < end; at += limit {
			legs = append(legs, leg{at, min(limit, end-at)})
		}
	}
	return legs
}

// fewRows guesses from a sample whether the records mostly repeat their places.
// Otherwise the rows themselves would pass from core to core.
func (p *partition[W]) fewRows(legs []leg) bool {
	const samples, most = 32, 12
	if len(legs) < 2 {
		return false
	}
	var places [samples]W
	for i := range places {
		l := legs[int(int64(i)*int64(len(legs))/samples)]
		places[i] = p.records[l.first+i*l.len/samples].place
	}
	slices.Sort(places[:])
	return len(slices.Compact(places[:])) <= most
}

// joinCrowd has a worker take its turns.
func (p *partition[W]) joinCrowd(w *engine.Worker, s bucketTask) {
	c := s.crowd
	start, end := p.rangeOf(s.Item)
	c.Join(len(c.legs), func(i int) { w.Rest[0] += p.fetch(c.legs[i], s.Columns) }, func(i int) {
		if i == 0 {
			c.lender = engine.GetWorker()
			c.target = p.open(c.lender, p.origin+start, end-start, s.Columns)
		}
		p.read(w, 0, c.legs[i].first, c.legs[i].len, start)
		p.applyRead(w, &c.target, c.legs[i].len, start)
		if i == len(c.legs)-1 {
			p.close(w, &c.target)
			c.lender.Release()
		}
	})
}

// fetch brings a leg's updates into the cache, by summing a byte of each line. Loads
// set the processor's own prefetcher going, where prefetch instructions do not, and
// it runs fastest on several streams.
func (p *partition[W]) fetch(l leg, columns engine.Strip) (sum byte) {
	const streams = 4
	records, width, each := p.records[l.first:][:l.len], columns.Len*p.updates.Size, l.len/streams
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
