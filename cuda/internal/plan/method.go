package plan

import "github.com/sheaf/sheaf/device"

// A scatterMethod is a way to do a scatter. The package's comment has the table.
type scatterMethod string

// The methods, in the order in which they are tried.
const (
	atomics     scatterMethod = "atomics"
	directTiles scatterMethod = "direct tiles"
	stagedLines scatterMethod = "staged lines"
	pulledLines scatterMethod = "pulled lines"
	buckets     scatterMethod = "buckets"
	sortedTiles scatterMethod = "sorted tiles"
	sortedRows  scatterMethod = "rows"
)

// chooseMethod queues nothing.
func (p *Planner) chooseMethod(s *scatter) scatterMethod {
	if s.inBags {
		return sortedRows
	}
	mayTile := s.prepared == nil && s.combiner.averages == 0
	k, isStack := s.asStack()
	switch {
	case p.suitsAtomics(s):
		return atomics
	case mayTile && p.suitsDirectTiles(s):
		return directTiles
	case isStack && p.suitsStagedLines(s, k):
		return stagedLines
	case isStack && p.suitsPulledLines(k):
		return pulledLines
	case s.prepared == nil && p.suitsBuckets(s):
		return buckets
	case mayTile && p.suitsSortedTiles(s):
		return sortedTiles
	}
	return sortedRows
}

func (p *Planner) scatter(s *scatter) {
	switch method := p.chooseMethod(s); method {
	case atomics:
		p.scatterAtomically(s)
	case directTiles:
		p.scatterDirectTiles(s)
	case stagedLines, pulledLines:
		p.scatterLines(s, method)
	case buckets:
		p.scatterBuckets(s)
	case sortedTiles:
		p.scatterSortedTiles(s)
	case sortedRows:
		p.scatterRows(s)
	}
}

// suitsAtomics reports whether s sums integers, and the elements that it touches stay in
// the cache. Beyond that, sorting costs less than memory's random accesses.
func (p *Planner) suitsAtomics(s *scatter) bool {
	n := s.number
	if n.float || n.size < 4 || s.combiner.op != uint32(device.Add) || s.excludesSelf() || !s.table.denseDst() {
		return false
	}
	if s.prepared != nil && s.clear {
		return false // the zeros would be a second launch
	}
	room := p.CacheBytes * 2 / 3 // the rest holds the terms and the index on their way through
	items := s.items()
	touched := min(s.table.count()*n.size, s.entries.count()*max(s.slice.count()*n.size, sectorBytes))
	return touched <= room && p.fits(max(items.count(), s.table.count()), s.index.reach(items.reach()))
}

// suitsDirectTiles reports whether s has single elements, and batches that divide its
// entries so finely that each tile can read all those of its line.
func (p *Planner) suitsDirectTiles(s *scatter) bool {
	const (
		// maxRereads is how often every entry may be read before sorting is cheaper.
		maxRereads = 6
		// A warp gets through this many entries in the time of a sort.
		quickEntries = 1024
	)
	lines := s.batches()
	if len(s.slice) > 0 || lines == 0 || !p.fitsTiles(s) {
		return false
	}
	entries, places, slots := s.entries.count()/lines, s.places.count()/lines, s.tileSlots()
	tiles := ceilDiv(places, slots)
	hiddenByZeros := s.clear && entries <= slots/4 // reading them takes less time than writing the tile
	if tiles > maxRereads && !hiddenByZeros || !p.fits(max(places, lines*tiles), offsets{}) {
		return false
	}
	// Longer lines need enough tiles to give each of the card's schedulers about one warp.
	return entries <= quickEntries || lines*tiles >= p.busyWarps("tiles_direct", s)/8
}

// suitsStagedLines reports whether k has single elements, in dense lines that fit in shared memory.
func (p *Planner) suitsStagedLines(s *scatter, k stack) bool {
	return k.row.len == 1 && k.places.dst == 1 && k.entries.src == 1 && p.fitsLines(k.lines, s.number.size, k.places.len, k.entries.len)
}

// suitsPulledLines reports whether k has work for a thread on each column of a few lines. Those
// wait on memory for every term, which a hot place makes felt unless the lines are many or their rows wide.
func (p *Planner) suitsPulledLines(k stack) bool {
	const minLines, minColumns = 2, 4 * warp // for each multiprocessor
	manyLines := k.lines.len >= minLines*p.Processors
	wideRows := k.lines.len >= 4*linesPerThread && k.lines.len*k.row.len >= minColumns*p.Processors
	reach := loops{{linesPerThread, k.lines.offsets}, k.entries, k.places, k.row}.reach()
	return (manyLines || wideRows) && k.entries.len <= p.SortEntries && k.places.len <= p.SortPlaces && p.fits(k.pullers(), reach)
}

// suitsBuckets reports whether s sums floats into rows of a few elements, which are few enough
// for each to have a thread, and picked often enough for that to pay.
func (p *Planner) suitsBuckets(s *scatter) bool {
	const (
		maxWidth      = 4 // every column is ordered anew
		maxSparseness = 4 // elements for each entry: they are written singly
	)
	entries, terms := s.entries.count(), s.entries.keeping(offsets{src: 1, extra: 1})
	return s.number.float && s.combiner.op == uint32(device.Add) && len(s.slice) <= 1 && s.slice.count() <= maxWidth && len(terms) == 1 &&
		maxRanked < entries && entries*(s.slice.count()+1)/2 <= p.BucketTiles*largeBucketTile && entries <= maxDensity*s.span &&
		s.span <= maxBuckets*threads && s.table.count() <= maxSparseness*entries && p.fitsTiles(s)
}

// maxDensity is the entries for each place above which every run is hot, and best served by sortedRows.
const maxDensity = 2048

// suitsSortedTiles reports whether s has very many elements or narrow rows, which are neither
// too sparse for a tile to have a few, nor so dense that every run is hot.
func (p *Planner) suitsSortedTiles(s *scatter) bool {
	const maxSparseness = 256 // elements for each entry
	entries, places, width := s.entries.count(), s.places.count(), s.slice.count()
	// With fewer entries, the launches take longer than the passes that they save.
	minEntries := max(p.Processors*sortTile, maxRanked+1)
	return entries >= minEntries && s.hasNarrowSlices() && p.fitsTiles(s) && entries <= p.SortEntries && places <= p.SortPlaces &&
		places*width <= maxSparseness*entries && entries <= maxDensity*places && p.tileBits(s) > 0
}

// hasNarrowSlices reports whether tiles beat a thread for each run on the slices of s. They
// save passes of the sort, and write whole sectors once, but move elements singly.
func (s *scatter) hasNarrowSlices() bool {
	const maxVectorBytes, maxBytes = 96, 256 // where the two methods cross in the sweep of widths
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
