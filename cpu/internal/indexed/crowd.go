package indexed

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// A crowd is the workers that share some columns of a heavy bucket whose entries go to
// a few rows. They take turns, each with a leg of the records. A narrow strip for each
// would gain less, because a core that reads part of each update is sent most of the rest too.
type crowd struct {
	parallel.Relay
	legs   []leg
	lender *worker // of the target's scratch space, from the first leg to the last
	target target
}

// A leg is a range of a partition's records.
type leg struct{ first, len int }

// divideBucket is a partition's divider.
func (p *partition[W]) divideBucket(list []share, bucket, ways int) []share {
	const (
		// So many workers fetch updates as fast as one adds them. More form further crowds.
		crowdSize = 4
		// Processors fetch cache lines in pairs.
		minStrip = 2 * line
	)
	width, divide := p.columns*p.updates.size, byColumns(p.columns, p.updates.size)
	if ways == 1 || !p.relayPays(width, ways) {
		return divide(list, bucket, ways)
	}
	strips := divide(nil, bucket, max(min(ways/crowdSize, width/minStrip), 1))
	legs := p.legs(bucket, p.rowsIn(p.Leg, width/len(strips)))
	if !p.fewRows(legs) {
		return divide(list, bucket, ways)
	}
	for _, s := range strips {
		s.crowd = &crowd{legs: legs}
		list = append(list, slices.Repeat([]share{s}, ways/len(strips))...)
	}
	return list
}

// relayPays reports whether updates of the given width suit a crowd of so many workers.
// A relay shares the reading, but not the arithmetic.
func (p *partition[W]) relayPays(width, ways int) bool {
	readingDominates := p.quick && width >= routine.Vector
	fetchable := p.updates.step == p.updates.size
	stripsAreNarrow := width/ways < wideStrip
	oneTarget := width*p.growth <= p.Tile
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
func (p *partition[W]) joinCrowd(w *worker, s share) {
	c := s.crowd
	start, end := p.rangeOf(s.item)
	c.Join(len(c.legs), func(i int) { w.fetched += p.fetch(c.legs[i], s.columns) }, func(i int) {
		if i == 0 {
			c.lender = workers.Get().(*worker)
			c.target = p.open(c.lender, p.origin+start, end-start, s.columns)
		}
		p.read(w, 0, c.legs[i].first, c.legs[i].len, start)
		p.applyRead(w, &c.target, c.legs[i].len, start)
		if i == len(c.legs)-1 {
			p.close(w, &c.target)
			workers.Put(c.lender)
		}
	})
}

// fetch brings a leg's updates into the cache, by summing a byte of each line. Loads
// set the processor's own prefetcher going, where prefetch instructions do not, and
// it runs fastest on several streams.
func (p *partition[W]) fetch(l leg, columns strip) (sum byte) {
	const streams = 4
	records, width, each := p.records[l.first:][:l.len], columns.len*p.updates.size, l.len/streams
	base := unsafe.Add(p.updates.base, columns.first*p.updates.size)
	update := func(i int) unsafe.Pointer { return unsafe.Add(base, records[i].update) }
	for i := range each {
		a, b, c, d := update(i), update(i+each), update(i+2*each), update(i+3*each)
		for at := 0; at < width; at += line {
			sum += *(*byte)(unsafe.Add(a, at)) + *(*byte)(unsafe.Add(b, at)) + *(*byte)(unsafe.Add(c, at)) + *(*byte)(unsafe.Add(d, at))
		}
	}
	return sum
}
