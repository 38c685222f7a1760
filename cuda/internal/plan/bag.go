package plan

import "github.com/sheaf/sheaf/device"

type bagParams struct {
	dst, src      uint64
	wideDst, mode uint64
	weights       weights
	bags          bags
	columns       columns
}

func (p *Planner) bag(k *device.Bag) {
	if k.Dst.Buffer == nil {
		p.checkBags(&k.Bags)
		return
	}
	params := bagParams{
		dst: p.queue.Address(&k.Dst), src: p.queue.Address(&k.Src),
		wideDst: flag[uint64](k.Dst.DType != k.Src.DType), mode: uint64(k.Bags.Mode), weights: p.weights(&k.Bags.Index),
	}
	p.setBags(&params.bags, &k.Bags)
	p.guardBags(&params.bags)
	n, _ := numberOf(k.Src.DType)
	row := appendLoops(nil, []device.Axis{k.Bags.Columns}, 1)
	vector := inVectors(n, row, params.dst|params.src, params.bags.rows.strides()|params.bags.index.coords[0].stride)
	p.setColumns(&params.columns, row, leastLanes(n, row.count(), vector))
	shares, entries := params.bags.count*params.columns.shares.len, appendLoops(nil, k.Bags.Index.Entries, 1)
	plain := plainSlice(row) && p.fits(max(shares, entries.count(), row.count(), params.bags.index.coords[0].bound), params.bags.index.reach(entries.reach()))
	launch(p, Name{variantStem("bag", plain, vector), n.name}, ceilDiv(shares, threads), &params)
}
