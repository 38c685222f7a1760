package plan

import "github.com/sheaf/sheaf/device"

type gatherParams struct {
	dst, src uint64
	width    int64
	ragged   ragged
	index    index
	axes     walk
}

func (p *Planner) gather(k *device.Gather) {
	if k.Dst.Buffer == nil {
		p.check(&k.Index)
		return
	}
	if k.Encoding.Format != device.Plain {
		p.decode(k)
		return
	}
	params := gatherParams{dst: p.queue.Address(&k.Dst), src: p.queue.Address(&k.Src)}
	p.setIndex(&params.index, &k.Index)
	if p.gatherLines(k, &params) {
		return
	}

	// Threads follow dst. An axis's extra numbers the entries, and is 0 in the slice.
	var room [2 * device.MaxRank]loop
	axes := appendLoops(numbered(appendLoops(room[:0], k.Index.Entries, 1)), k.Slice, 1)
	axes.sortByDst()

	name, perThread := p.shapeGather(k, &params, axes)
	axes = dropSingles(axes)
	p.setWalk(&params.axes, axes)
	launch(p, name, ceilDiv(axes.count(), perThread*threads), &params)
}

// shapeGather chooses a kernel, restates axes in its units, and returns the
// positions that each of its threads takes. Those are the Items of gather.cu: two are
// enough to keep memory busy where each moves a vector, several parts or a tuple.
func (p *Planner) shapeGather(k *device.Gather, g *gatherParams, axes loops) (name Name, perThread int64) {
	outer, row := axes.split()
	dense := len(axes) > 0 && row.offsets == partsLoop(1).offsets
	fits := func() bool { return p.fits(axes.count(), g.index.reach(axes.reach())) }
	unit, parts := int64(k.Dst.DType.Size()), int64(0) // unit is in bytes of dst
	name = Name{"gather", sizeNames[unit]}
	if k.Dst.DType != k.Src.DType {
		name.Variant = conversionName(k.Dst.DType, k.Src.DType)
		if dense && fits() && g.vectorize(axes, unit, int64(k.Src.DType.Size()), quad) == quad {
			name.Stem, unit = "gather_vector", quad*unit
		}
	} else if dense {
		unit *= g.vectorize(axes, unit, unit, 1)
		name.Variant, parts = sizeNames[unit], partsOf(unit, axes[len(outer)].len)
	}
	g.ragged = axes.ragged(unit, g.dst)
	switch {
	case !fits():
		name.Stem = "gather_wide"
	case parts > 0:
		row := &axes[len(outer)]
		g.width, row.len = row.len, ceilDiv(row.len, parts)
		g.ragged.positions = newDivisor(row.len)
		return Name{"gather_parts", name.Variant}, 2
	case !dense && g.index.rank > 1 && k.Dst.DType == k.Src.DType && unit < vectorBytes:
		return Name{"gather_tuples", name.Variant}, 2
	case name.Stem == "gather" && unit == vectorBytes:
		return name, 2
	}
	return name, 4
}

// conversionName returns the variant of the gathers between float32 and a half.
func conversionName(dst, src device.DType) string {
	switch dst {
	case device.Float16:
		return "to_f16"
	case device.BFloat16:
		return "to_bf16"
	}
	half, _ := numberOf(src)
	return half.name
}

// partsOf returns the parts into which a kernel cuts a dense row of narrow units,
// or 0 if that does not pay: parts of under 16 bytes would scatter a warp's accesses.
func partsOf(unit, width int64) int64 {
	parts := min(vectorBytes/unit, 8)
	if unit > 4 || width*unit < parts*vectorBytes {
		return 0
	}
	return parts
}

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
