package plan

const (
	tileWarps = 4
	tileBytes = 8 << 10
)

type tilesParams struct {
	dst, src, status          uint64
	slots, dense              uint32
	clear, payloadsAreTerms   uint32
	combiner                  combiner
	weights                   weights
	keys, payloads, bounds    uint64
	groupTiles, lineEntries   divisor
	groupEntries, groupPlaces uint32
	linePlaces, tiles         uint32
	index                     index
	entries, places           walk
}

type scatterLinesParams struct {
	lines                 lines
	status, bounds, order uint64
	clear                 uint64
	combiner              combiner
	weights               weights
	weightStride          int64
}

// tileSlots returns the most elements in a tile, where they are held wide.
func (s *scatter) tileSlots() int64 { return tileBytes / max(s.number.size, 4) }

// fitsTiles reports whether s scatters single elements, which it reads with 32-bit offsets.
func (p *Planner) fitsTiles(s *scatter) bool {
	return len(s.slice) == 0 && p.fits(s.entries.count(), s.index.reach(s.entries.keeping(offsets{src: 1, index: 1, extra: 1}).reach()))
}

// busyWarps is how many warps the tile kernels need to keep the card busy.
func (p *Planner) busyWarps() int64 { return 24 * p.Processors }

// lines returns the number of batches, if each has consecutive entries and
// consecutive places, and else 0.
func (s *scatter) lines() int64 {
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
	lines := s.lines()
	if !p.fitsTiles(s) || lines == 0 {
		return false
	}
	entries, places, slots := s.entries.count()/lines, s.places.count()/lines, s.tileSlots()
	tiles := ceilDiv(places, slots)
	hiddenByZeros := s.clear && entries <= slots/4
	if tiles > maxRereads && !hiddenByZeros || entries > quickEntries && lines*tiles < p.busyWarps()/8 ||
		!p.fits(max(places, lines*tiles), offsets{}) {
		return false
	}
	group := max(min(slots/places, groupEntries/entries, lines/p.busyWarps()), 1)
	params := &tilesParams{
		tiles: uint32(ceilDiv(lines, group) * tiles), slots: uint32(slots), groupTiles: newDivisor(tiles),
		groupEntries: uint32(group * entries), groupPlaces: uint32(group * places), lineEntries: newDivisor(entries), linePlaces: uint32(places),
	}
	if !s.clear {
		p.check(s.unchecked)
	}
	p.launchTiles("tiles_direct", s, params)
	return true
}

// scatterTiles queues a scatter of single elements that is sorted only as far as
// its tiles, if the entries are neither too sparse for that nor too crowded.
func (p *Planner) scatterTiles(s *scatter) bool {
	const (
		maxSparseness = 256  // places for each entry: a tile then has a few
		maxCrowding   = 2048 // entries for each place: a whole block serves such runs better
	)
	entries, places := s.entries.count(), s.places.count()
	if !p.fitsTiles(s) || entries <= smallSort || entries > p.SortEntries || places > p.SortPlaces ||
		places > maxSparseness*entries || entries > maxCrowding*places {
		return false
	}
	// Terms that travel with their keys need not be fetched at random afterwards.
	terms := s.entries.keeping(offsets{src: 1})
	carried := (s.number.size == 2 || s.number.size == 4) && s.weights.values == 0 && len(terms) == 1 && terms[0].src == 1
	shift := floorLog(min(s.tileSlots(), places/p.busyWarps()))
	sort, bounds := p.sortGroups(s, shift, carried)
	params := &tilesParams{
		tiles: uint32(ceilDiv(places, 1<<shift)), slots: 1 << shift,
		keys: sort.keys, payloads: sort.payloads, bounds: bounds, payloadsAreTerms: flag[uint32](carried),
	}
	p.launchTiles("tiles_sorted", s, params)
	return true
}

// launchTiles completes params. Tiles start at multiples of their slots from multiples of groupPlaces.
func (p *Planner) launchTiles(stem string, s *scatter, params *tilesParams) {
	params.dst, params.src, params.status = s.dst, s.src, p.status
	params.clear, params.combiner, params.weights, params.index = flag[uint32](s.clear), s.combiner, s.weights, s.index
	if s.places.denseDst() {
		pack := vectorBytes / max(s.number.size, 4)
		params.dense = 1 + flag[uint32](unitLen(s.number.size, int64(params.groupPlaces|params.slots), s.dst) >= pack)
	}
	p.setWalk(&params.entries, s.entries.keeping(offsets{src: 1, index: 1, extra: 1}))
	p.setWalk(&params.places, s.places)
	launchWith(p, Name{stem, s.number.name}, ceilDiv(int64(params.tiles), tileWarps), tileWarps*warp, params)
}

// scatterLines queues a scatter into the same elements of every line of a matrix,
// if s is one. The index is sorted once for all lines.
func (p *Planner) scatterLines(s *scatter) bool {
	const maxSparseness = 32 // places for each entry; every place is visited
	entries, places := s.entries.keeping(offsets{dst: 1, src: 1, extra: 1}), s.places.count()
	if len(s.slice) != 1 || len(entries) != 1 || entries[0].dst != 0 || entries[0].src != 1 || !s.places.denseDst() {
		return false
	}
	across, count := s.slice[0], entries[0].len
	if !p.fitsLines(across, s.number.size, places, count) || !s.clear && places > maxSparseness*count {
		return false
	}
	sort, bounds := p.sortGroups(s, 0, false)
	lines, blocks := p.newLines(s.dst, s.src, across, s.number.size, places, count)
	params := scatterLinesParams{lines, p.status, bounds, sort.payloads, flag[uint64](s.clear), s.combiner, s.weights, entries[0].extra}
	launch(p, Name{"tiles_lines", s.number.name}, blocks, &params)
	return true
}
