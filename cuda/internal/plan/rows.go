package plan

import "github.com/sheaf/sheaf/device"

// hotTiers is the number of tiers whose runs always have whole blocks, but for Assign.
const hotTiers = 2

// A form is a kind of kernel that combines runs. See terms.cuh.
type form int

const (
	plain form = iota
	combined
	weighted
	general
)

// rowsStems name the kernels that take each form, without and with vectors.
var rowsStems = [...][2]string{
	plain: {"rows_plain", "rows_plain_vector"}, combined: {"rows", "rows_combined_vector"},
	weighted: {"rows_weighted", "rows_weighted_vector"}, general: {"rows", "rows_vector"},
}

// termsParams locate the terms of sorted entries.
type termsParams struct {
	src, order uint64
	weights    weights
	owners     integers
	counts     uint64

	members             divisor
	pitch, weightStride uint32

	first           int64
	inBags, winners uint64
	bagRows         bagRows
	entries         walk
}

// rowsParams share out the runs of a grouping among blocks. See rows.cuh.
type rowsParams struct {
	guard    guard
	runs     runs
	blocks   [tiers]uint32
	laneBits [tiers]uint32
	maxHot   [tiers]uint32
	team     divisor
	columns  columns
	terms    termsParams
}

type scatterRowsParams struct {
	rows               rowsParams
	dst                target
	combiner           combiner
	lowest, span       int64
	pitch, raggedBytes int64
	sorted             sortedKeys
	places             walk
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
func (p *Planner) zeroesBesideRuns(s *scatter) bool {
	const (
		longRow = 2 * sectorBytes
		// A mark is a byte, so with this many the marks are as large as the sort's keys and payloads.
		// With more, so few rows have runs that writing those twice costs little.
		placesPerEntry = 16
	)
	_, row := s.slice.split()
	entries := s.entries.count()
	return entries <= p.SortEntries && s.span <= min(p.SortPlaces, placesPerEntry*max(entries, sortTile)) &&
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
	if s.combiner.fromTable == 0 && len(s.slice) == 1 && s.table.splitsSectors(s.dstSize, s.dst.values) {
		params.raggedBytes = s.slice.count() * s.dstSize
	}
	p.setWalk(&params.places, s.places)
	params.pitch = params.places.axes[0].stride.dst * s.dstSize
}

// inVectors reports whether the slices of s suit a vector kernel.
func (s *scatter) inVectors() bool {
	dstStrides, _ := s.places.strides()
	_, srcStrides := s.entries.keeping(offsets{src: 1}).strides()
	return s.maximum == nil && inVectors(s.number, s.slice, s.dst.values|s.src, dstStrides|srcStrides|s.bagRows.strides())
}

// termsForm returns the simplest form that reads the terms of s, and fills in what that needs.
// It is general unless the kernel can count so many items in 32 bits.
func (p *Planner) termsForm(terms *termsParams, s *scatter, g *grouping, items int64) form {
	outerPlaces, places := s.places.split()
	outerWeights, weights := s.entries.keeping(offsets{extra: 1}).split()
	bags, members := s.entries.keeping(offsets{src: 1}).split()
	pitch := members.src
	switch {
	case s.inBags:
		members.len, pitch = 1, s.bagRows.pitch
	case len(bags) == 0:
		members.len = 1
	case len(bags) == 1 && members.src == 0:
		pitch = bags[0].src
	default:
		return general
	}
	oneAxis := plainSlice(s.slice) && len(outerPlaces) == 0 && len(outerWeights) == 0 && (s.evenBags || !s.inBags)
	onePiece := g.count == s.entries.count() && g.span == s.span
	pitch *= s.number.size
	reach := offsets{dst: max(places.dst, s.slice.count()) * s.dstSize, src: max(pitch, s.slice.count()*s.number.size), extra: weights.extra * weights.len}
	if !s.number.float || s.maximum != nil || s.owners.wide != 0 || !oneAxis || !onePiece || !p.fits(items, reach) {
		return general
	}
	terms.members, terms.pitch, terms.weightStride = newDivisor(members.len), uint32(pitch), uint32(weights.extra)
	if members.len > 1 || s.weights.values|s.owners.values|s.counts != 0 {
		return weighted
	}
	return plain
}

// shapeScatterRows completes params, and chooses the kernel that combines sorted runs.
func (p *Planner) shapeScatterRows(s *scatter, params *scatterRowsParams, g *grouping, slice loops, writesZeros bool) (name Name, blocks int64) {
	const zerosPerThread = 8
	rows, vector := &params.rows, s.inVectors()
	p.setColumns(&rows.columns, slice, p.lanesFor(s.number, slice, vector, g.capacity(tiers-1)))
	zeros := g.span * flag[int64](writesZeros)
	form := p.scatterForm(&rows.terms, s, g, max(g.capacity(tiers-1), zeros+1)*rows.columns.shares.len)
	name, team := Name{rowsStems[form][flag[uint32](vector)], s.number.name}, rows.columns.shares.len
	zeroThreads := ceilDiv(zeros*team, zerosPerThread)
	if stem, lanes := p.chooseStreams(s, form, vector); stem != "" {
		name.Stem, team = stem, ceilDiv(lanes, warp)*warp
		zeroThreads = ceilDiv(zeros, warp) * team
	}
	rows.team = newDivisor(team)
	return name, p.shareRuns(rows, s, g, vector) + ceilDiv(zeroThreads, threads)
}

// scatterForm is termsForm for a scatter, whose combiner and dtypes count too.
func (p *Planner) scatterForm(terms *termsParams, s *scatter, g *grouping, items int64) form {
	form, sums := p.termsForm(terms, s, g, items), s.combiner.op == uint32(device.Add) && s.combiner.averages == 0
	switch {
	case form == plain && s.inBags:
		return weighted // which leaves the rows of bags in the cache
	case form == plain && (!sums || s.dst.as != asSrc):
		return combined
	case form == weighted && !sums:
		return general
	}
	return form
}

// chooseStreams returns the stem of a kernel of streams.cu and the lanes that a slice fills, if one
// suits s. A warp has one slice at a time, so either those must be wide, or the runs must be long
// and yet so few that waiting for memory counts for more than idle lanes.
func (p *Planner) chooseStreams(s *scatter, form form, vector bool) (stem string, lanes int64) {
	const (
		longRun    = 16   // entries, on average
		fewEntries = 1000 // for each multiprocessor
	)
	entries, minBytes := s.entries.count(), int64(warp*vectorBytes)
	if form == weighted {
		minBytes /= 4 // rows.cu has every thread look up each weight and bag
	}
	if s.slice.count()*s.number.size < minBytes && (entries < longRun*s.span || entries > fewEntries*p.Processors) {
		return "", 0
	}
	switch lanes = s.slice.count(); {
	case s.dst.as != asSrc || s.besideTiles:
	case form == plain && vector:
		stem, lanes = "streams_plain_vector", lanes/vectorShare(s.number)
	case form == weighted && vector:
		stem, lanes = "streams_weighted_vector", lanes/vectorShare(s.number)
	case form == plain:
		stem = "streams_plain"
	}
	return stem, lanes
}

// shareRuns gives each tier its blocks, and returns their sum.
func (p *Planner) shareRuns(params *rowsParams, s *scatter, g *grouping, vector bool) (blocks int64) {
	const mayTurnHot = 3 // blocks on each multiprocessor, which leaves room for the other tiers
	// Only the GPU knows how many runs a tier has, so its blocks loop. The first
	// tiers are often empty, and each idle block costs a little.
	perProcessor := [tiers]int64{4, 3, 4, 12}
	if s.besideTiles {
		perProcessor = [tiers]int64{2, 2, 2, 8} // all are empty unless the tiles hand over
	}
	// A strip has 2^stripBits shares. The longest runs get narrow ones, and so more blocks.
	stripBits := [tiers]int{1, 3, 3}
	if vector && vectorShare(s.number) == 8 {
		stripBits = [tiers]int{1, 2, 2} // one warp combines all of a strip's columns
	}
	shares := params.columns.shares.len
	for tier := range tiers {
		params.laneBits[tier] = uint32(min(stripBits[tier], ceilLog(shares)))
		strips, runs := ceilDiv(shares, 1<<params.laneBits[tier]), g.capacity(tier)
		items, perBlock, maxHot := runs*params.team.len, int64(threads), int64(0)
		switch {
		case s.assigns(): // every run is cut to its last entry
		case tier < hotTiers:
			items, perBlock, maxHot = runs*strips, 1, runs
		case tier < tiers-1:
			// If these runs prove so few that each strip has a block at once, they are soonest over as hot ones.
			items = max(items, min(runs*strips, mayTurnHot*p.Processors)*threads)
			maxHot = p.looping(items, threads, mayTurnHot) / strips
		}
		n := p.looping(items, perBlock, perProcessor[tier])
		if runs > 0 && perBlock == threads {
			n = max(n, ceilDiv(params.team.len, threads)) // a thread keeps to one share
		}
		params.blocks[tier], params.maxHot[tier] = uint32(n), uint32(maxHot)
		blocks += n
	}
	return blocks
}
