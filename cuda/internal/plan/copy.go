package plan

import "github.com/sheaf/sheaf/device"

type copyParams struct {
	dst, src uint64
	ragged   ragged
	axes     walk
}

type packParams struct {
	dst, src      uint64
	count, period uint32
	row           axis
	rows          walk
}

func (p *Planner) copy(k *device.Copy) {
	var room [maxAxes]loop
	axes := room[:0]
	for _, a := range k.Axes {
		next := loop{int64(a.Len), offsets{dst: int64(a.Dst)}}
		if k.Src.Buffer != nil {
			next.src, next.extra = int64(a.Src), int64(a.Shift)
		}
		axes = append(axes, next)
	}
	p.move(p.queue.Address(&k.Dst), p.queue.Address(&k.Src), int64(k.Dst.DType.Size()), axes)
}

// move copies elements of the given size, or writes zeros if src is 0. The extra
// of each axis is its shift.
func (p *Planner) move(dst, src uint64, size int64, axes loops) {
	outer, row := mergeShifted(axes).split()
	if row.dst == 1 && (row.src == 1 || src == 0) {
		dstStrides, srcStrides := outer.strides()
		n := unitLen(size, dstStrides|srcStrides|row.len|row.extra, dst|src)
		outer.inUnits(n)
		row.len, row.extra, size = row.len/n, row.extra/n, size*n
	}
	axes = append(outer, row)
	count, reach := axes.count(), axes.reach()
	fits := p.fits(count, offsets{dst: reach.dst, src: reach.src})

	// Units of 8 bytes keep up with memory, unless there is next to nothing to read.
	slow := size < 8 || size == 8 && row.src == 0
	if slow && fits && dst%vectorBytes == 0 && axes.denseDst() {
		period := packPeriod(axes, src)
		params := packParams{dst: dst, src: src, count: uint32(count), period: uint32(period), row: row.axis()}
		p.setWalk(&params.rows, outer)
		launch(p, Name{"copy_pack", sizeNames[size]}, ceilDiv(min(count, period), threads*vectorBytes/size), &params)
		return
	}
	const perBlock = 4 * threads
	params := copyParams{dst: dst, src: src, ragged: axes.ragged(size, dst)}
	if row.len == 1 {
		axes = outer
	}
	p.setWalk(&params.axes, axes)
	name := Name{"copy_wide", sizeNames[size]}
	if fits {
		name.Stem = "copy"
	}
	launch(p, name, ceilDiv(count, perBlock), &params)
}

// packPeriod returns a number of elements after which a dense dst repeats or ends.
// A broadcast of short rows then collects each pack once for several stores.
func packPeriod(axes loops, src uint64) int64 {
	const (
		stores    = 8
		wholeRows = 128 // so many rows fill whole cache lines, whatever their length
	)
	if rows := axes[0]; src != 0 && rows.src == 0 && len(axes) > 1 && rows.len >= stores*wholeRows {
		return ceilDiv(rows.len, stores*wholeRows) * wholeRows * axes[1:].count()
	}
	return ceilDiv(axes.count(), vectorBytes) * vectorBytes
}

// mergeShifted is merged for loops whose extra is a shift. A loop joins the one
// outside it only if it has no shift of its own.
func mergeShifted(l loops) loops {
	out := l[:0]
	for _, a := range l {
		switch last := len(out) - 1; {
		case a.len == 1:
		case last >= 0 && a.extra == 0 && out[last].dst == a.dst*a.len && out[last].src == a.src*a.len:
			out[last] = loop{out[last].len * a.len, offsets{dst: a.dst, src: a.src, extra: out[last].extra * a.len}}
		default:
			out = append(out, a)
		}
	}
	return out
}

// MaxPut is the most bytes that Put takes.
const MaxPut = 1024

type putParams struct {
	dst   uint64
	count int64
	bytes [MaxPut]byte
}

// Put queues an upload whose data travels in the launch, so that it never waits.
func (p *Planner) Put(dst uint64, data []byte) {
	params := putParams{dst: dst, count: int64(len(data))}
	copy(params.bytes[:], data)
	launch(p, Name{"copy", "put"}, 1, &params)
}
