package plan

const (
	tileWarps = 4
	tileBytes = 8 << 10
)

type tilesParams struct {
	dst, src, status uint64
	tiles, slots     uint32
	dense, aligned   uint32
	clear, _         uint32
	combiner         combiner
	weights          weights
	ragged           ragged

	keys, payloads, bounds, crowded uint64
	width                           divisor
	nextTile, payloadsAreTerms      uint32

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

// scatterDirect queues a scatter of single elements without any sort, if its
// batches divide the entries finely enough.
func (p *Planner) scatterDirect(s *scatter) bool {
	const (
		// maxRereads is how often every entry may be read before sorting is cheaper.
		maxRereads = 6
		// A warp gets through this many entries in the time of a sort's launches.
		quickEntries = 1024
		// Short lines share a tile, up to this many entries.
		groupEntries = 1024
	)
	lines := s.batches()
	if len(s.slice) > 0 || lines == 0 || !p.fitsTiles(s) {
		return false
	}
	entries, places, slots := s.entries.count()/lines, s.places.count()/lines, s.tileSlots()
	tiles := ceilDiv(places, slots)
	hiddenByZeros := s.clear && entries <= slots/4
	if tiles > maxRereads && !hiddenByZeros || !p.fits(max(places, lines*tiles), offsets{}) {
		return false
	}
	busyWarps := p.busyWarps("tiles_direct", s)
	if entries > quickEntries && lines*tiles < busyWarps/8 {
		return false
	}
	group := max(min(slots/places, groupEntries/entries, lines/busyWarps), 1)
	params := &tilesParams{
		tiles: uint32(ceilDiv(lines, group) * tiles), slots: uint32(slots), groupTiles: newDivisor(tiles),
		groupEntries: uint32(group * entries), groupPlaces: uint32(group * places), lineEntries: newDivisor(entries), linePlaces: uint32(places),
	}
	if !s.clear {
		p.checkOnce(s)
	}
	p.launchTiles("tiles_direct", s, params)
	return true
}

// suitsTiles reports whether tiles beat a thread for each run on the slices of s. They
// save passes of the sort, and write whole sectors once, but move elements singly.
func (s *scatter) suitsTiles() bool {
	const maxVectorBytes, maxBytes = 96, 256
	outer, row := s.slice.split()
	bytes := row.len * s.number.size
	switch {
	case len(s.slice) == 0:
		return true
	case len(outer) > 0 || row.dst != 1 || !s.clear:
		return false
	case bytes < sectorBytes:
		return true
	}
	// In wider rows, the gain is in writing a table that is mostly zeros.
	return s.entries.count() <= s.places.count() && s.table.denseDst() && (bytes <= maxVectorBytes || bytes < maxBytes && !s.inVectors())
}

// scatterTiles queues a scatter of elements or narrow rows that is sorted only as far
// as its tiles, if the entries are neither too sparse for that nor too crowded.
//
// One warp would take far too long over a tile that much of the index picks. Only
// the GPU can see that, so the scatter of rows is queued too, to take over if so.
func (p *Planner) scatterTiles(s *scatter) bool {
	const (
		maxSparseness = 256  // elements for each entry: a tile then has a few
		maxCrowding   = 2048 // entries for each place: a whole block serves such runs better
	)
	entries, places, width := s.entries.count(), s.places.count(), s.slice.count()
	// With fewer entries, the launches take longer than the passes that they save.
	minEntries := max(p.Processors*sortTile, smallSort+1)
	if entries < minEntries || !s.suitsTiles() || !p.fitsTiles(s) ||
		entries > p.SortEntries || places > p.SortPlaces ||
		places*width > maxSparseness*entries || entries > maxCrowding*places {
		return false
	}
	shift := floorLog(min(s.tileSlots()/width, places/p.busyWarps("tiles_sorted", s)))
	if shift == 0 {
		return false
	}
	// Terms that travel with their keys need not be fetched at random afterwards.
	terms := s.entries.keeping(offsets{src: 1})
	spec := sortSpec{count: entries, span: places, shift: shift, census: true}
	spec.terms = width == 1 && (s.number.size == 2 || s.number.size == 4) && s.weights.values == 0 && len(terms) == 1 && terms[0].src == 1
	// Batches that divide the entries leave only the tiles of each one to tell apart.
	if lines := s.batches(); lines > 1 && s.index.hasSkip == 0 && places/lines>>shift+2 <= digits {
		spec.turn = ceilLog(places/lines>>shift + 2)
	}
	spec.shortest = s.tiers(spec)
	sort, bounds := p.sortGroups(s, spec)
	rows := p.newRowsParams(s, &sort)
	rowsKernel, blocks := p.shapeRuns(s, &rows, &sort, s.slice, s.inVectors())
	p.queue.Load(rowsKernel)
	p.launchTiles("tiles_sorted", s, &tilesParams{
		tiles: uint32(ceilDiv(places, 1<<shift)), slots: uint32(width << shift),
		keys: sort.sorted.keys, payloads: sort.sorted.payloads, bounds: bounds, crowded: sort.radix.census.crowded,
		width: newDivisor(width), nextTile: 1 << spec.turn, payloadsAreTerms: flag[uint32](spec.terms),
	})
	launch(p, rowsKernel, blocks, &rows)
	return true
}

// launchTiles completes params. Tiles start at multiples of their slots from multiples of groupPlaces.
func (p *Planner) launchTiles(stem string, s *scatter, params *tilesParams) {
	params.dst, params.src, params.status = s.dst, s.src, p.status
	params.clear, params.combiner, params.weights, params.index = flag[uint32](s.clear), s.combiner, s.weights, s.index
	params.ragged = s.table.ragged(s.number.size, s.dst)
	if s.table.denseDst() {
		pack := vectorBytes / max(s.number.size, 4)
		params.dense, params.aligned = 1, flag[uint32](unitLen(s.number.size, int64(params.groupPlaces|params.slots), s.dst) >= pack)
	}
	p.setWalk(&params.items, s.tileItems())
	p.setWalk(&params.elements, s.table)
	launchWith(p, Name{stem, s.number.name}, ceilDiv(int64(params.tiles), tileWarps), tileWarps*warp, params)
}
