package plan

import (
	"math"

	"github.com/sheaf/sheaf/device"
)

// A longList has the bags that whole blocks take. See bag.cu.
type longList struct {
	count, bags uint64
	least       int64
}

type bagParams struct {
	dst, weights   floatArray
	dstStep        int64
	mode, laneBits uint32
	byParts        uint64
	inner          divisor
	warpTasks      int64
	tickets        uint64
	longBlocks     int64
	longStrips     divisor
	longs          longList
	src            source
	bags           bags
}

var bagStems = [...]string{vectorReader: "bag_vector", scalarReader: "bag_scalar", wideReader: "bag_wide"}

func (p *Planner) bag(k *device.Bag) {
	if k.Dst.Buffer == nil {
		p.checkBags(&k.Bags)
		return
	}
	params := bagParams{
		dst: p.floatArray(&k.Dst), weights: p.floatArray(&k.Bags.Index.Weights), dstStep: int64(k.Bags.Columns.Dst), mode: uint32(k.Bags.Mode),
	}
	b := &params.bags
	p.setBags(b, &k.Bags)
	var room [2]loop
	mostGroups := b.count * ceilDiv(int64(k.Bags.Columns.Len), 2*leastGroup) // a lane takes two columns or more
	narrow := p.fits(max(b.entries(), mostGroups), appendLoops(room[:0], k.Bags.Index.Entries, 1).reach())
	r := p.setSource(&params.src, &k.Src, &k.Encoding, &k.Bags.Index, k.Bags.Columns, params.dst.unitLen(params.dstStep, b.rows.strides()), narrow)
	p.shapeGroups(&params, ceilDiv(params.src.pieces, r.pieces))
	p.launchBags(Name{bagStems[r.kind], r.variant}, &params, int64(k.Bags.Columns.Len))
}

// launchBags divides the bags between groups of lanes and whole blocks, and queues the work.
func (p *Planner) launchBags(name Name, params *bagParams, width int64) {
	const stripPieces = 4 // kStripPieces in bag.cu
	b, strips, resident := &params.bags, ceilDiv(params.src.pieces, stripPieces), p.Processors*p.queue.Resident(name)
	params.longs.least, params.longStrips = leastLong(b, width, strips, resident), newDivisor(strips)
	method, blocks := chooseBagMethod(b, params.longs.least, strips, resident)
	params.longBlocks = blocks
	if method != onlyLongBags {
		blocks += ceilDiv(params.warpTasks, threads/warp)
	}
	if method == listedBags {
		p.listLongBags(params)
		blocks = max(min(blocks, resident), ticketCounters*warp/threads) // each counter needs a warp
	} else {
		p.guardBags(b)
	}
	launch(p, name, blocks, params)
}

// shapeGroups cuts rows, which need so many lanes each, into the parts that groups take.
func (p *Planner) shapeGroups(params *bagParams, lanes int64) {
	const (
		minReads    = 4 // of each row, for the cache to matter
		cachedGroup = 8 // a narrower group has more neighbours in its warp to wait for
	)
	b, group := &params.bags, groupSize(lanes)
	// One part of every row may stay in the cache where the whole table would not.
	rows := b.index.coords[0].bound
	if lanes > cachedGroup && b.entries()/minReads >= rows && rows*params.src.pitch > p.CacheBytes/2 {
		params.byParts, group = 1, min(group, cachedGroup)
	}
	parts := ceilDiv(lanes, group)
	params.laneBits, params.inner, params.warpTasks = uint32(floorLog(group)), newDivisor(parts), ceilDiv(b.count*parts, warp/group)
	if params.byParts != 0 {
		params.inner = newDivisor(b.count)
	}
}

// leastGroup is the fewest lanes in a group. Each reads one entry, so fewer would not find
// the four rows that a lane keeps in flight.
const leastGroup = 4

// groupSize returns how many of the lanes that a row needs share their entries: the most
// that leave under a quarter of them idle.
func groupSize(lanes int64) int64 {
	size := int64(warp)
	for size > leastGroup && 4*lanes <= 3*size*ceilDiv(lanes, size) {
		size /= 2
	}
	return size
}

// A bagMethod says how a launch finds its long bags. The package's comment has the table.
type bagMethod int

const (
	noLongBags bagMethod = iota
	onlyLongBags
	scannedBags
	listedBags
)

// chooseBagMethod also returns the blocks for long bags, which have at least so many entries
// and are cut into so many strips. The card runs `resident` blocks at once.
func chooseBagMethod(b *bags, least, strips, resident int64) (method bagMethod, longBlocks int64) {
	const maxScanned = 2 * warp // strips that a block looks at in less time than a launch takes
	tasks := b.count * strips
	// Long bags leave much of the memory's rate unused, so groups get half of the card meanwhile.
	longBlocks = min(min(b.offsets.total/least, b.count)*strips, ceilDiv(resident, 2))
	switch {
	case b.members >= least:
		return onlyLongBags, min(tasks, resident)
	case longBlocks == 0:
		return noLongBags, 0
	case tasks <= maxScanned*longBlocks:
		return scannedBags, longBlocks
	}
	return listedBags, longBlocks
}

// leastLong returns the length from which a bag is better off with whole blocks.
// The figures are an H200's, for rows of 256 floats.
func leastLong(b *bags, width, strips, resident int64) int64 {
	const (
		// A group spends about 0.1 µs on an entry. In that time a block does so many, and
		// it takes as long to start on a strip as a group does over `startup`.
		speedup, startup = 11, 16
		// In 1 µs the card adds about this many elements. So no bag that is left to a
		// group takes over a tenth of the call.
		elementsPerEntry = 1280 << 10
	)
	entries, bags := float64(b.entries()), float64(b.count)
	// Bags of the usual length stay with groups, unless blocks would finish them all sooner.
	usual := 4 * entries / bags
	if rounds := bags * float64(strips) / float64(resident); rounds < speedup {
		usual = min(usual, startup*rounds/(1-rounds/speedup))
	}
	return int64(min(max(2*startup, usual, entries*float64(width)/elementsPerEntry), math.MaxInt64/2))
}

type longListParams struct {
	longs             longList
	room              int64
	tickets, arrivals uint64
	bags              bags
}

// ticketCounters hand out the tasks of warps. Each has a line of the cache to itself.
const ticketCounters = 32

// listLongBags queues a kernel that lists the long bags, and checks the boundaries as guardBags would.
func (p *Planner) listLongBags(params *bagParams) {
	room := params.bags.offsets.total / params.longs.least
	params.tickets = p.queue.Scratch(ticketCounters*lineBytes + 8*(1+room))
	params.longs.count = params.tickets + ticketCounters*lineBytes
	params.longs.bags = params.longs.count + 8
	list := longListParams{params.longs, room, params.tickets, p.arrivals, params.bags}
	launch(p, Name{"bag", "list"}, p.looping(params.bags.count+1, threads, 8), &list)
	p.markChecked(&params.bags)
}
