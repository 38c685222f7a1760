package plan

import "github.com/sheaf/sheaf/device"

type gatherParams struct {
	dst, src uint64
	width    int64
	index    index
	axes     walk
}

type gatherLinesParams struct {
	lines       lines
	indexStride int64
	index       index
}

func (p *Planner) gather(k *device.Gather) {
	if k.Dst.Buffer == nil {
		p.check(&k.Index)
		return
	}
	params := gatherParams{dst: p.queue.Address(&k.Dst), src: p.queue.Address(&k.Src)}
	p.setIndex(&params.index, &k.Index)
	if p.gatherLines(k, &params) {
		return
	}

	// Threads follow dst. An axis's extra numbers the entries, and is 0 in the slice.
	var room [2 * device.MaxRank]loop
	axes := appendLoops(room[:0], k.Index.Entries, 1)
	for i := range axes {
		axes[i].extra = axes[i+1:].count()
	}
	axes = appendLoops(axes, k.Slice, 1)
	axes.sortByDst()

	name, perThread := Name{"gather", sizeNames[k.Src.DType.Size()]}, int64(4)
	if k.Dst.DType != k.Src.DType {
		half, _ := numberOf(k.Src.DType)
		name.Variant = half.name
	}
	if outer, row := axes.split(); len(axes) > 0 && row.offsets == partsLoop(1).offsets {
		name, perThread = params.widenUnits(k, name, outer, &axes[len(outer)])
	}
	axes = dropSingles(axes)
	p.setWalk(&params.axes, axes)
	launch(p, name, ceilDiv(axes.count(), perThread*threads), &params)
}

// widenUnits restates a gather of dense rows so that each thread moves more than
// an element. It returns the kernel for that, and the positions for each thread.
func (g *gatherParams) widenUnits(k *device.Gather, name Name, outer loops, row *loop) (Name, int64) {
	coords := g.index.coords[:g.index.rank]
	dstStrides, srcStrides := outer.strides()
	for _, c := range coords {
		srcStrides |= c.stride
	}
	dstSize, srcSize := int64(k.Dst.DType.Size()), int64(k.Src.DType.Size())
	n := min(unitLen(dstSize, dstStrides|row.len, g.dst), unitLen(srcSize, srcStrides, g.src))
	switch {
	case dstSize == srcSize:
		name.Variant = sizeNames[n*srcSize]
	case n*dstSize == vectorBytes:
		name.Stem = "gather_vector"
	default:
		return name, 4
	}
	outer.inUnits(n)
	for i := range coords {
		coords[i].stride /= n
	}
	row.len /= n

	// A part of fewer units than this would scatter a warp's accesses too widely.
	const minPart = 2
	spread := min(vectorBytes/(n*dstSize), 8)
	if spread < 4 || row.len < minPart*spread || row.len >= narrow {
		return name, 4
	}
	g.width, row.len = row.len, ceilDiv(row.len, spread)
	return Name{"gather_spread", name.Variant}, 2
}

func dropSingles(l loops) loops {
	out := l[:0]
	for _, a := range l {
		if a.len > 1 {
			out = append(out, a)
		}
	}
	return out
}

// gatherLines queues a gather that picks the same elements from every line of a
// matrix, if k is one and reads enough of each line to pay for staging it whole.
func (p *Planner) gatherLines(k *device.Gather, g *gatherParams) bool {
	const sectorBytes = 32 // the least that memory delivers
	size := int64(k.Src.DType.Size())
	if len(k.Slice) != 1 || len(k.Index.Entries) != 1 || k.Dst.DType != k.Src.DType || size == vectorBytes {
		return false
	}
	var room [2]loop
	both := appendLoops(appendLoops(room[:0], k.Slice, 1), k.Index.Entries, 1)
	across, entries, srcLen := both[0], both[1], int64(1)
	for _, c := range k.Index.Coords {
		srcLen += int64(c.Bound-1) * int64(c.Stride)
	}
	if entries.dst != 1 || entries.src != 0 || !fitsLines(across, size, entries.len, srcLen) || entries.len*sectorBytes < srcLen*size {
		return false
	}
	lines, blocks := p.newLines(g.dst, g.src, across, size, entries.len, srcLen)
	launch(p, Name{"gather_lines", sizeNames[size]}, blocks, &gatherLinesParams{lines, entries.index, g.index})
	return true
}
