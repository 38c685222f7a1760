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

	name := Name{"gather", sizeNames[k.Src.DType.Size()]}
	outer, row := axes.split()
	dense := len(axes) > 0 && row.offsets == partsLoop(1).offsets
	if k.Dst.DType != k.Src.DType {
		half, _ := numberOf(k.Src.DType)
		name.Variant = half.name
		if dense && p.fits(axes.count(), params.index.reach(axes.reach())) && params.vectorize(axes, 4, 2, 4) == 4 {
			name.Stem = "gather_vector"
		}
	} else if dense {
		size := int64(k.Src.DType.Size())
		size *= params.vectorize(axes, size, size, 1)
		name.Variant = sizeNames[size]
	}
	perThread := int64(4)
	if !p.fits(axes.count(), params.index.reach(axes.reach())) {
		name.Stem = "gather_wide"
	} else if spread := spreads[name.Variant]; dense && spread > 0 && axes[len(outer)].len >= minPart*spread {
		row := &axes[len(outer)]
		params.width, row.len = row.len, ceilDiv(row.len, spread)
		name.Stem, perThread = "gather_spread", 2
	}
	axes = dropSingles(axes)
	p.setWalk(&params.axes, axes)
	launch(p, name, ceilDiv(axes.count(), perThread*threads), &params)
}

// spreads gives the parts into which the kernel for each narrow unit cuts a dense row.
var spreads = map[string]int64{"1": 8, "2": 8, "4": 4}

// minPart is the fewest units in a part. Less would scatter a warp's accesses too widely.
const minPart = 8

// vectorize restates a gather of dense rows in the widest unit that it allows, if
// that has at least `least` elements, and returns the elements in a unit.
func (g *gatherParams) vectorize(axes loops, dstSize, srcSize, least int64) int64 {
	outer, row := axes.split()
	coords := g.index.coords[:g.index.rank]
	dstStrides, srcStrides := outer.strides()
	for _, c := range coords {
		srcStrides |= c.stride
	}
	n := min(unitLen(dstSize, dstStrides|row.len, g.dst), unitLen(srcSize, srcStrides, g.src))
	if n < least {
		return 1
	}
	outer.inUnits(n)
	for i := range coords {
		coords[i].stride /= n
	}
	axes[len(outer)].len /= n
	return n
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
	across, entries, reach := both[0], both[1], g.index.reach(both[1:].reach())
	srcLen := reach.src + 1
	if entries.dst != 1 || entries.src != 0 || entries.len*sectorBytes < srcLen*size ||
		!p.fitsLines(across, size, entries.len, srcLen) || !p.fits(entries.len, reach) {
		return false
	}
	lines, blocks := p.newLines(g.dst, g.src, across, size, entries.len, srcLen)
	launch(p, Name{"gather_lines", sizeNames[size]}, blocks, &gatherLinesParams{lines, entries.index, g.index})
	return true
}
