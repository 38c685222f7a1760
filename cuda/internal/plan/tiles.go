package plan

const (
	tileWarps = 4
	tileBytes = 8 << 10
)

type tilesParams struct {
	dst            target
	src, status    uint64
	tiles, slots   uint32
	dense, aligned uint32
	clear, _       uint32
	combiner       combiner
	weights        weights
	ragged         ragged

	keys, payloads, bounds, skewed uint64
	width                          divisor
	nextTile, payloadsAreTerms     uint32

	linePlaces, groupEntries, groupPlaces, _ uint32
	groupTiles, lineEntries                  divisor
	index                                    index

	items, elements walk
}

// tileSlots returns the most elements in a tile, where they are held wide.
func (s *scatter) tileSlots() int64 { return tileBytes / max(s.number.size, 4) }

// tileItems returns the items of s with the strides that tiles read.
func (s *scatter) tileItems() loops { return s.items().keeping(offsets{src: 1, index: 1, extra: 1}) }

// fitsTiles reports whether the items of s can be read with 32-bit offsets.
func (p *Planner) fitsTiles(s *scatter) bool {
	items := s.tileItems()
	return p.fits(items.count(), s.index.reach(items.reach()))
}

// busyWarps is how many warps of a tile kernel the card holds at once.
func (p *Planner) busyWarps(stem string, s *scatter) int64 {
	return tileWarps * p.queue.Resident(Name{stem, s.number.name}) * p.Processors
}

// batches returns the number of batches, if each has consecutive entries and
// consecutive places, and else 0.
func (s *scatter) batches() int64 {
	lines, places := int64(1), s.places.count()
	batching := true
	for _, a := range s.entries {
		switch {
		case a.dst == 0:
			batching = batching && a.len == 1
		case batching && a.dst*a.len*lines == places:
			lines *= a.len
		default:
			return 0
		}
	}
	return lines
}

// scatterDirectTiles queues a scatter of single elements without any sort.
func (p *Planner) scatterDirectTiles(s *scatter) {
	const groupEntries = 1024 // short lines share a tile, up to this many entries
	lines := s.batches()
	entries, places, slots := s.entries.count()/lines, s.span/lines, s.tileSlots()
	tiles := ceilDiv(places, slots)
	group := max(min(slots/places, groupEntries/entries, lines/p.busyWarps("tiles_direct", s)), 1)
	params := &tilesParams{
		tiles: uint32(ceilDiv(lines, group) * tiles), slots: uint32(slots), groupTiles: newDivisor(tiles),
		groupEntries: uint32(group * entries), groupPlaces: uint32(group * places), lineEntries: newDivisor(entries), linePlaces: uint32(places),
	}
	if !s.clear {
		p.checkOnce(s)
	}
	p.launchTiles("tiles_direct", s, params)
}

// tileBits returns the low bits of a place that tell apart those of one sorted tile.
func (p *Planner) tileBits(s *scatter) int {
	return floorLog(min(s.tileSlots()/s.slice.count(), s.span/p.busyWarps("tiles_sorted", s)))
}

// scatterSortedTiles queues a scatter of elements or narrow rows that is sorted only as far as its tiles.
//
// One warp would take far too long over a tile that much of the index picks. Only
// the GPU can see that, so the scatter of rows is queued too, to take over if so.
func (p *Planner) scatterSortedTiles(s *scatter) {
	width, shift := s.slice.count(), p.tileBits(s)
	spec := sortSpec{grouping: grouping{count: s.entries.count(), span: s.span}, shift: shift}
	spec.shortest = s.tierLengths(&spec.grouping)
	// Terms that travel with their keys need not be fetched at random afterwards.
	terms, size := s.entries.keeping(offsets{src: 1}), s.number.size
	if width == 1 && (size == 2 || size == 4) && s.weights.values == 0 && len(terms) == 1 && terms[0].src == 1 {
		spec.payloads = pairs{payloads: s.src, halfPayloads: flag[uint64](size == 2)}
	}
	// Batches that divide the entries leave only the tiles of each one to tell apart.
	if lines := s.batches(); lines > 1 && s.index.hasSkip == 0 && s.span/lines>>shift+2 <= digits {
		spec.rotation = ceilLog(s.span/lines>>shift + 2)
	}
	var sort sorter
	p.newSorter(&sort, &s.keyed, spec)
	g := &sort.grouping
	g.bounds = p.queue.Scratch(4 * g.boundsLen(shift, spec.rotation))
	p.sort(&sort, 0, g.count, 0)
	p.findBounds(g, shift, spec.rotation)

	var rows scatterRowsParams
	s.besideTiles = true
	p.setScatterRows(&rows, s, g)
	rowsKernel, blocks := p.shapeScatterRows(s, &rows, g, s.slice, false)
	p.queue.Load(rowsKernel)
	p.launchTiles("tiles_sorted", s, &tilesParams{
		tiles: uint32(ceilDiv(s.span, 1<<shift)), slots: uint32(width << shift),
		keys: g.keys, payloads: g.order, bounds: g.bounds, skewed: sort.radix.sample.skewed,
		width: newDivisor(width), nextTile: 1 << spec.rotation, payloadsAreTerms: flag[uint32](spec.payloads.payloads != 0),
	})
	launch(p, rowsKernel, blocks, &rows)
}

// launchTiles completes params. Tiles start at multiples of their slots from multiples of groupPlaces.
func (p *Planner) launchTiles(stem string, s *scatter, params *tilesParams) {
	params.dst, params.src, params.status = s.dst, s.src, p.status
	params.clear, params.combiner, params.weights, params.index = flag[uint32](s.clear), s.combiner, s.weights, s.index
	params.ragged = s.table.ragged(s.dstSize, s.dst.values)
	if s.table.denseDst() {
		pack := vectorBytes / max(s.number.size, 4)
		params.dense, params.aligned = 1, flag[uint32](s.dst.as == asSrc && unitLen(s.dstSize, int64(params.groupPlaces|params.slots), s.dst.values) >= pack)
	}
	p.setWalk(&params.items, s.tileItems())
	p.setWalk(&params.elements, s.table)
	launchWith(p, Name{stem, s.number.name}, ceilDiv(int64(params.tiles), tileWarps), tileWarps*warp, params)
}
