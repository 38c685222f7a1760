package plan

type atomicParams struct {
	dst, src, prepared uint64
	width              divisor
	index              index
	items              walk
}

// scatterAtomically queues a sum of integers, for which any order gives the same bits.
func (p *Planner) scatterAtomically(s *scatter) {
	if s.clear {
		p.clearTable(s)
	} else {
		p.checkOnce(s)
	}
	items := s.items().merged()
	params := atomicParams{dst: s.dst.values, src: s.src, prepared: s.guard().prepared, width: newDivisor(s.slice.count()), index: s.index}
	p.setWalk(&params.items, items)
	launchLooping(p, Name{"atomic", s.number.name}, items.count(), 4*threads, 6, &params)
}
