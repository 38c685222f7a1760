package plan

import "github.com/sheaf/sheaf/device"

type tallyParams struct {
	dst, src uint64
	width    divisor
	index    index
	items    walk
}

// tally queues a sum of integers with atomics, if the elements that it touches
// stay in the cache. Beyond that, sorting costs less than memory's random accesses.
func (p *Planner) tally(s *scatter) bool {
	cacheBytes := p.CacheBytes * 2 / 3 // the rest holds the terms and the index on their way through
	n := s.number
	if n.float || n.size < 4 || s.combiner.op != uint32(device.Add) || s.excludesSelf() || !s.table.denseDst() {
		return false
	}
	items := s.items().merged()
	touched := min(s.table.count()*n.size, s.entries.count()*max(s.slice.count()*n.size, sectorBytes))
	if touched > cacheBytes || !p.fits(max(items.count(), s.table.count()), s.index.reach(items.reach())) {
		return false
	}
	if s.clear {
		p.clearTable(s)
	} else {
		p.checkOnce(s)
	}
	params := tallyParams{dst: s.dst, src: s.src, width: newDivisor(s.slice.count()), index: s.index}
	p.setWalk(&params.items, items)
	launchLooping(p, Name{"tally", n.name}, items.count(), 4*threads, 6, &params)
	return true
}
