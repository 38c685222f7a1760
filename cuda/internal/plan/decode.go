package plan

import "github.com/sheaf/sheaf/device"

type decodeParams struct {
	dst     floatArray
	dstStep int64
	src     source
	lanes   divisor
	index   index
	entries walk
}

var decodeStems = [...]string{vectorReader: "decode_vector", wideReader: "decode_wide"}

// decode queues a gather from a quantised table.
func (p *Planner) decode(k *device.Gather) {
	const vectorsPerThread = 4
	var room [device.MaxRank]loop
	entries, columns := numbered(appendLoops(room[:0], k.Index.Entries, 1)), k.Slice[0]
	params := decodeParams{dst: p.floatArray(&k.Dst), dstStep: int64(columns.Dst)}
	strides, _ := entries.strides()
	r := p.setSource(&params.src, &k.Src, &k.Encoding, &k.Index, columns, params.dst.unitLen(params.dstStep, strides), true)
	lanes := params.src.pieces
	if r.kind == vectorReader {
		lanes = ceilDiv(lanes, vectorsPerThread)
	}
	params.lanes = newDivisor(lanes)
	p.setIndex(&params.index, &k.Index)
	params.index.coords[0].stride = 1
	p.setWalk(&params.entries, entries)
	launch(p, Name{decodeStems[r.kind], r.variant}, ceilDiv(entries.count()*lanes, threads), &params)
}
