package plan

import "github.com/sheaf/sheaf/device"

const hotTiers = 2

// termsParams locate the terms of sorted entries. See terms.cuh.
type termsParams struct {
	src, order uint64
	first      int64
	weights    weights
	entries    walk

	inBags          uint64
	owners          integers
	counts, winners uint64
	bagRows         bagRows
}

// rowsParams share out the runs of a grouping among blocks. See rows.cuh.
type rowsParams struct {
	guard    guard
	runs     runs
	blocks   [tiers]uint32
	laneBits [hotTiers]uint32
	team     divisor
	columns  columns
	terms    termsParams
}

type scatterRowsParams struct {
	rows         rowsParams
	dst          target
	combiner     combiner
	lowest, span int64
	ragged       uint64
	sorted       sortedKeys
	places       walk
}

// scatterRows queues any scatter: a sort, then one owner for each place.
func (p *Planner) scatterRows(s *scatter) {
	if s.entries.count() > p.SortEntries && !s.resumable() {
		p.unsupported("a scatter of 2^30 entries or more that has ExcludeSelf, takes a mean, or rounds to a half")
		return
	}
	var sort sorter
	g := p.groupRows(s, &sort, s.clear && p.zeroesBesideRuns(s))
	var params scatterRowsParams
	p.setScatterRows(&params, s, g)
	writesZeros := s.clear && (g.marks || s.grouping() != nil)
	if s.clear && !writesZeros {
		p.clearTable(s)
	}
	for params.rows.terms.first = 0; params.rows.terms.first < s.entries.count(); params.rows.terms.first += g.count {
		for params.lowest = 0; params.lowest < s.span; params.lowest += g.span {
			p.sortPiece(s, &sort, params.rows.terms.first, params.lowest)
			if s.maximum != nil {
				p.scatterMaxima(s, &params, g, writesZeros)
			} else {
				name, blocks := p.shapeScatterRows(s, &params, g, s.slice, writesZeros)
				launch(p, name, blocks, &params)
			}
		}
		params.combiner.fromTable = 1
	}
}

// resumable reports whether the table can hold the state of s between two entries.
func (s *scatter) resumable() bool {
	rounds := s.dstSize == 2 && s.number.float && (s.combiner.op == uint32(device.Add) || s.combiner.op == uint32(device.Mul))
	return !s.excludesSelf() && s.combiner.averages == 0 && !rounds
}

// zeroesBesideRuns reports whether to mark the places that have runs, so that the scatter
// writes each row once. That pays unless much of a row lies in sectors that it shares.
// The marks must not outgrow the index; beyond that, few rows are written twice.
func (p *Planner) zeroesBesideRuns(s *scatter) bool {
	const longRow = 2 * sectorBytes
	_, row := s.slice.split()
	entries := s.entries.count()
	return entries <= p.SortEntries && s.span <= min(p.SortPlaces, 16*max(entries, sortTile)) &&
		(s.inVectors() || row.dst == 1 && row.len*s.dstSize >= longRow && s.maximum == nil)
}

// groupRows returns the grouping with runs that s is prepared with, or else readies a sort that
// makes one. Entries and places beyond one sort's reach are taken in pieces.
func (p *Planner) groupRows(s *scatter, sort *sorter, marks bool) *grouping {
	if g := s.grouping(); g != nil {
		return g
	}
	spec := sortSpec{payloads: pairs{payloads: s.bagPayloads}}
	spec.count, spec.span, spec.marks = min(s.entries.count(), p.SortEntries), min(s.span, p.SortPlaces), marks
	spec.shortest = s.tierLengths(&spec.grouping)
	p.newSorter(sort, &s.keyed, spec)
	if spec.count < s.entries.count() {
		p.checkOnce(s) // or a bad entry in a later piece would come too late
	}
	return &sort.grouping
}

// sortPiece queues the sort that groupRows readied, if any, from an entry and a place on.
func (p *Planner) sortPiece(s *scatter, sort *sorter, first, lowest int64) {
	if s.grouping() == nil {
		p.sort(sort, first, min(sort.count, s.entries.count()-first), lowest)
	}
}

func (s *scatter) tierLengths(g *grouping) [tiers]int64 {
	rows := float64(g.count)
	if g.marks {
		rows += float64(g.span)
	}
	return tierLengths(rows * float64(s.slice.count()*s.number.size))
}

func (p *Planner) setRows(params *rowsParams, s *scatter, g *grouping) {
	params.guard, params.runs = s.guard(), g.runs
	terms := &params.terms
	terms.src, terms.order, terms.weights = s.src, g.order, s.weights
	terms.inBags, terms.owners, terms.counts, terms.bagRows = flag[uint64](s.inBags), s.owners, s.counts, s.bagRows
	p.setWalk(&terms.entries, s.entries.keeping(offsets{src: 1, extra: 1}))
}

func (p *Planner) setScatterRows(params *scatterRowsParams, s *scatter, g *grouping) {
	p.setRows(&params.rows, s, g)
	params.dst, params.combiner, params.span, params.sorted = s.dst, s.combiner, g.span, g.sortedKeys()
	// A scatter that starts from the table has read the sectors that it writes.
	params.ragged = flag[uint64](s.combiner.fromTable == 0 && len(s.slice) == 1 && s.table.splitsSectors(s.dstSize, s.dst.values))
	p.setWalk(&params.places, s.places)
}

// inVectors reports whether the slices of s suit a vector kernel.
func (s *scatter) inVectors() bool {
	dstStrides, _ := s.places.strides()
	_, srcStrides := s.entries.keeping(offsets{src: 1}).strides()
	return s.maximum == nil && inVectors(s.number, s.slice, s.dst.values|s.src, dstStrides|srcStrides|s.bagRows.strides())
}

// isDense reports whether s suits the kernels that count in 32 bits, if they have so many items.
func (p *Planner) isDense(s *scatter, g *grouping, items int64) bool {
	outer, places := s.places.split()
	reach := offsets{dst: places.dst}
	if entries := s.entries.keeping(offsets{src: 1, extra: 1}); len(entries) == 1 {
		reach.src, reach.extra = entries[0].src, entries[0].extra // the kernels widen a single product
	} else {
		r := entries.reach()
		reach.src, reach.extra = r.src, r.extra
	}
	reach.src = max(reach.src, s.bagReach)
	return s.number.float && s.maximum == nil && s.owners.wide == 0 && plainSlice(s.slice) && len(outer) == 0 &&
		g.count == s.entries.count() && g.span == s.span && p.fits(max(items, s.slice.count()), reach)
}

// shapeScatterRows completes params, and chooses the kernel that combines sorted runs.
func (p *Planner) shapeScatterRows(s *scatter, params *scatterRowsParams, g *grouping, slice loops, writesZeros bool) (name Name, blocks int64) {
	const zerosPerBlock = 8 * threads
	rows, vector := &params.rows, s.inVectors()
	p.setColumns(&rows.columns, slice, p.lanesFor(s.number, slice, vector, g.capacity(tiers-1)))
	rows.team = rows.columns.shares
	blocks = p.shareRuns(rows, s, g, vector)
	items := g.capacity(tiers-1) * rows.team.len
	if writesZeros {
		items = (g.span + 1) * rows.team.len
		blocks += ceilDiv(g.span*rows.team.len, zerosPerBlock)
	}
	dense := p.isDense(s, g, items)
	plain := dense && s.combiner.op == uint32(device.Add) && s.combiner.averages == 0 && s.dst.as == asSrc && !s.inBags && rows.terms.entries.rank == 1
	name = Name{"rows", s.number.name}
	switch {
	case plain && vector:
		name.Stem = "rows_plain_vector"
	case plain:
		name.Stem = "rows_plain"
	case dense && vector:
		name.Stem = "rows_dense_vector"
	case vector:
		name.Stem = "rows_vector"
	}
	return name, blocks
}

// shareRuns gives each tier its blocks, and returns their sum.
func (p *Planner) shareRuns(params *rowsParams, s *scatter, g *grouping, vector bool) (blocks int64) {
	// Only the GPU knows how many runs a tier has, so its blocks loop. The first
	// tiers are often empty, and each idle block costs a little.
	perProcessor := [tiers]int64{4, 8, 8, 32}
	if s.besideTiles {
		perProcessor = [tiers]int64{2, 2, 2, 8} // all are empty unless the tiles hand over
	}
	stripBits := [hotTiers]int{1, 3}
	if vector && vectorShare(s.number) == 8 {
		stripBits[1] = 2 // one warp combines all of a strip's columns
	}
	shares := params.columns.shares.len
	for tier := range tiers {
		items, perBlock := g.capacity(tier)*params.team.len, int64(threads)
		if tier < hotTiers && !s.assigns() {
			params.laneBits[tier] = uint32(min(stripBits[tier], ceilLog(shares)))
			items, perBlock = g.capacity(tier)*ceilDiv(shares, 1<<params.laneBits[tier]), 1
		}
		params.blocks[tier] = uint32(p.looping(items, perBlock, perProcessor[tier]))
		blocks += int64(params.blocks[tier])
	}
	return blocks
}
