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
	narrow := p.fits(max(b.entries(), b.count*int64(k.Bags.Columns.Len)), appendLoops(room[:0], k.Bags.Index.Entries, 1).reach())
	r := p.setSource(&params.src, &k.Src, &k.Encoding, &k.Bags.Index, k.Bags.Columns, params.dst.unitLen(params.dstStep, b.rows.strides()), narrow)
	name := Name{bagStems[r.kind], r.variant}

	lanes := ceilDiv(params.src.pieces, r.pieces)
	group := groupSize(lanes)
	parts := ceilDiv(lanes, group)
	params.laneBits, params.inner = uint32(floorLog(group)), newDivisor(parts)
	if params.byParts != 0 {
		params.inner = newDivisor(b.count)
	}
	blocks := ceilDiv(b.count*parts*group, threads)
	p.findLongBags(&params, r, p.Processors*p.queue.Resident(name))
	if b.members >= params.longs.least {
		blocks = 0
	}
	launch(p, name, params.longBlocks+blocks, &params)
}

// groupSize returns how many of the lanes that a row needs share their entries: the most
// that leave under a quarter of them idle.
func groupSize(lanes int64) int64 {
	const least = 4 // brings each lane as many rows as it keeps in flight
	size := int64(warp)
	for size > least && 4*lanes <= 3*size*ceilDiv(lanes, size) {
		size /= 2
	}
	return size
}

// findLongBags decides which bags are long, and queues what must run before the bags do.
// The card runs so many of the kernel's blocks at once.
func (p *Planner) findLongBags(params *bagParams, r reader, resident int64) {
	const stripPieces = 4
	b, strips := &params.bags, ceilDiv(params.src.pieces, stripPieces)
	least, tasks := leastLong(b, params.src.pieces*r.columns, strips, resident), b.count*strips
	params.longs.least, params.longStrips = least, newDivisor(strips)
	// Long bags leave much of the memory's rate unused, so groups get half of the card meanwhile.
	room := b.offsets.total / least
	blocks := min(room*strips, ceilDiv(resident, 2))
	switch {
	case max(b.members, b.offsets.total) < least:
		params.longs.least = math.MaxInt64
		p.guardBags(b)
	case b.members > 0:
		params.longBlocks = min(tasks, resident)
	case tasks <= 2*warp*blocks: // the blocks look through all the bags sooner than a launch lists them
		params.longBlocks = min(tasks, blocks)
		p.guardBags(b)
	default:
		params.longBlocks = blocks
		p.listLongBags(params, room)
	}
}

// leastLong returns the length from which a bag is better off with whole blocks.
func leastLong(b *bags, width, strips, resident int64) int64 {
	const (
		// A block takes as long to start on a strip as a group of lanes does over so many entries.
		startup = 32
		// A group spends about 0.1 µs on an entry, in which the card adds about a tenth of
		// this many elements. So no bag that is left to a group takes over a tenth of the call.
		elementsPerEntry = 768 << 10
	)
	entries := float64(b.entries())
	// Bags of the usual length stay with groups unless the card has blocks to spare for them all.
	usual := min(4*entries/float64(b.count), startup*float64(b.count)*float64(strips)/float64(resident))
	return int64(min(max(2*startup, usual, entries*float64(width)/elementsPerEntry), math.MaxInt64/2))
}

type longListParams struct {
	longs    longList
	room     int64
	arrivals uint64
	bags     bags
}

// listLongBags queues a kernel that lists the long bags, and checks the boundaries as guardBags would.
func (p *Planner) listLongBags(params *bagParams, room int64) {
	params.longs.count = p.queue.Scratch(8 * (1 + room))
	params.longs.bags = params.longs.count + 8
	launch(p, Name{"bag", "list"}, p.looping(params.bags.count+1, threads, 8), &longListParams{params.longs, room, p.arrivals, params.bags})
	p.markChecked(&params.bags)
}
