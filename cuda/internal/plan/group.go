package plan

import (
	"math/bits"

	"github.com/sheaf/sheaf/device"
)

// sortedValues are an index in the order of its values. See group.cu.
type sortedValues struct {
	values       integers
	order        uint64
	count, bound int64
}

type bitsParams struct {
	bits        integers
	order       uint64
	shift, mask uint64
	index       index
	entries     walk
}

type groupParams struct {
	order, place, offsets integers
	sorted                sortedValues
}

type uniqueParams struct {
	values, inverse, count integers
	capacity               int64
	runs                   uint64
	stretch                int64
	sorted                 sortedValues
}

// newKeyed describes an index whose places are its values.
func (p *Planner) newKeyed(x *device.Index) keyed {
	k := keyed{entries: appendLoops(nil, x.Entries, 1), span: int64(x.Coords[0].Bound)}
	p.setIndex(&k.index, x)
	k.index.coords[0].stride = 1
	return k
}

// sortValues reports whether x has few enough entries for one sort, and queues that.
func (p *Planner) sortValues(x *device.Index) (sortedValues, bool) {
	k := p.newKeyed(x)
	switch count := k.entries.count(); {
	case count > p.SortEntries:
		p.unsupported("sorting 2^30 entries or more")
		return sortedValues{}, false
	case k.span > p.SortPlaces:
		return p.sortWideValues(&k), true
	}
	g := p.group(&k, sortSpec{})
	return sortedValues{integers{values: g.keys}, g.order, g.count, g.span}, true
}

// sortWideValues sorts by a few of the values' bits at a time, from the lowest up.
// Each sort carries the order that the last one left.
func (p *Planner) sortWideValues(k *keyed) sortedValues {
	count, total := k.entries.count(), int64(bits.Len64(uint64(k.span)))
	width := ceilDiv(total, ceilDiv(total, int64(floorLog(p.SortPlaces-1))))
	params := bitsParams{bits: integers{values: p.queue.Scratch(8 * count)}, mask: 1<<width - 1, index: k.index}
	p.setWalk(&params.entries, k.entries)
	part := keyed{
		index:   index{values: params.bits, reporter: k.index.reporter, rank: 1, coords: [device.MaxRank]coord{{1 << width, 1}}},
		entries: loops{{count, offsets{index: 1}}}, span: 1 << width,
	}
	for ; params.shift < uint64(total); params.shift += uint64(width) {
		launch(p, Name{"group", "bits"}, ceilDiv(count, threads), &params)
		params.order = p.group(&part, sortSpec{payloads: pairs{payloads: params.order}}).order
	}
	params.bits.wide, params.shift, params.mask = 1, 0, 1<<64-1
	launch(p, Name{"group", "bits"}, ceilDiv(count, threads), &params)
	return sortedValues{params.bits, params.order, count, k.span}
}

func (p *Planner) writeGroups(k *device.Group) {
	sorted, ok := p.sortValues(&k.Index)
	if !ok {
		return
	}
	const perProcessor = 32 // blocks, which loop; more than run at once, to even out the end
	params := groupParams{p.integers(&k.Order), p.integers(&k.Place), p.integers(&k.Offsets), sorted}
	launch(p, Name{"group", "write"}, p.looping(sorted.count+sorted.bound+1, threads, perProcessor), &params)
}

func (p *Planner) writeUnique(k *device.Unique) {
	sorted, ok := p.sortValues(&k.Index)
	if !ok {
		return
	}
	const perProcessor = 6 // blocks: no more than run at once, since each reads the counts of all
	stretch := ceilDiv(sorted.count, p.looping(sorted.count, threads, perProcessor)*threads) * threads
	blocks := ceilDiv(sorted.count, stretch)
	params := uniqueParams{
		values: p.integers(&k.Values), inverse: p.integers(&k.Inverse), count: p.integers(&k.Count),
		capacity: min(sorted.count, sorted.bound), runs: p.queue.Scratch(4 * blocks), stretch: stretch, sorted: sorted,
	}
	launch(p, Name{"group", "count_runs"}, blocks, &params)
	launch(p, Name{"group", "write_unique"}, blocks, &params)
}
