package plan

import "github.com/sheaf/sheaf/device"

type castParams struct {
	dst, src         uint64
	dstType, srcType uint32
	axes             walk
}

// The stems of the casts from each size.
var (
	scalarCasts = [...]string{1: "cast_scalar_1", 2: "cast_scalar_2", 4: "cast_scalar_4", 8: "cast_scalar_8"}
	vectorCasts = [...]string{1: "cast_vector_1", 2: "cast_vector_2", 4: "cast_vector_4", 8: "cast_vector_8"}
)

func (p *Planner) cast(k *device.Cast) {
	// From so many elements, vectors save more than a second launch for the last few costs.
	minSplit := p.Processors << 15
	var room [device.MaxRank + 1]loop
	outer, row := appendLoops(room[:0], k.Axes, 1).split()
	params := castParams{dst: p.queue.Address(&k.Dst), src: p.queue.Address(&k.Src), dstType: uint32(k.Dst.DType), srcType: uint32(k.Src.DType)}
	dstSize, srcSize := int64(k.Dst.DType.Size()), int64(k.Src.DType.Size())

	dstStrides, srcStrides := outer.strides()
	n := vectorBytes / max(dstSize, srcSize, 2)
	aligned := row.dst == 1 && row.src == 1 && min(unitLen(dstSize, dstStrides, params.dst), unitLen(srcSize, srcStrides, params.src)) >= n
	if aligned && (row.len%n == 0 || len(outer) == 0 && row.len >= minSplit) {
		outer.inUnits(n)
		p.launchCast(Name{vectorCasts[srcSize], sizeNames[dstSize]}, 2, &params, append(outer, partsLoop(row.len/n)))
		done := row.len / n * n
		params.dst, params.src, row.len = params.dst+uint64(done*dstSize), params.src+uint64(done*srcSize), row.len-done
	}
	if row.len > 0 {
		p.launchCast(Name{scalarCasts[srcSize], sizeNames[dstSize]}, 4, &params, append(outer, row))
	}
}

func (p *Planner) launchCast(name Name, perThread int64, params *castParams, axes loops) {
	p.setWalk(&params.axes, axes)
	launch(p, name, ceilDiv(axes.count(), perThread*threads), params)
}
