package plan

import "github.com/sheaf/sheaf/device"

type dotsParams struct {
	dst, grad                    floatArray
	counts, status, rows, owners uint64
	entries                      int64
	members                      divisor
	dstPitch, dstStep            int64
	gradStep                     int64
	laneBits                     int64
	gradRows                     bagRows
	src                          source
}

var dotsStems = [...]string{vectorReader: "dots_vector", scalarReader: "dots_scalar", wideReader: "dots_wide"}

// bagWeightsGrad finds the row and the bag of each entry, and then their dot product. See dots.cu.
func (p *Planner) bagWeightsGrad(k *device.BagWeightsGrad) {
	const dotsPerGroup = 4
	owners := ownersParams{checksIndex: 1}
	b, columns := &owners.bags, k.Bags.Columns
	p.setBags(b, &k.Bags)
	owners.entries = b.entries()
	params := dotsParams{
		dst: p.floatArray(&k.Dst), grad: p.floatArray(&k.Grad), status: p.status, entries: owners.entries, members: newDivisor(b.members + b.offsets.total),
		dstPitch: b.perBag.extra, dstStep: b.perMember.extra, gradStep: int64(columns.Dst), gradRows: b.rows,
	}
	perTable := b.rows.perTable.len
	lastRow := offsets{dst: (perTable-1)*b.rows.pitch + (b.count/perTable-1)*b.rows.tablePitch}
	narrow := p.fits(max(params.entries, b.count), lastRow)
	r := p.setSource(&params.src, &k.Src, &k.Encoding, &k.Bags.Index, columns, params.grad.unitLen(params.gradStep, b.rows.strides()), narrow)

	wide := flag[uint64](r.kind == wideReader) // as the reader counts
	params.rows, params.owners = p.queue.Scratch(4<<wide*params.entries), p.queue.Scratch(4<<wide*params.entries)
	owners.rows, owners.owners = integers{params.rows, wide}, integers{params.owners, wide}
	if k.Bags.Mode == device.BagMean {
		owners.counts, owners.doubleCounts = p.queue.Scratch(8*b.count), flag[uint32](k.Dst.DType == device.Float64)
		params.counts = owners.counts
		p.guardBags(b)
	}
	p.findOwners(&owners)

	params.laneBits = int64(ceilLog(min(max(params.src.pieces, dotsPerGroup), warp)))
	launch(p, Name{dotsStems[r.kind], r.variant}, ceilDiv(params.entries, dotsPerGroup*threads>>params.laneBits), &params)
}
