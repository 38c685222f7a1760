package plan

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

type copyParams struct {
	dst, src uint64
	ragged   ragged
	axes     walk
}

type packParams struct {
	dst, src          uint64
	period, srcPeriod uint32
	stepBits, repeats uint32
	packs, step       divisor
	axis              axis
	axes              walk
}

type transposeParams struct {
	dst, src           uint64
	rows, columns      int64
	dstPitch, srcPitch int64
	down, across       divisor
	matrices           walk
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

// move copies elements of the given size, or writes zeros if src is 0. The axes
// come merged, and the extra of each is its shift.
func (p *Planner) move(dst, src uint64, size int64, axes loops) {
	outer, row := dropSingles(axes).split()
	if p.transpose(dst, src, size, outer, row) || p.fill(dst, src, size, outer, row) {
		return
	}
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
	switch dense := axes.denseDst(); {
	case slow && dense && src == 0:
		p.queue.Zero(dst, count*size)
		return
	case slow && dense && fits:
		p.pack(dst, src, size, axes)
		return
	}
	perBlock := int64(4 * threads)
	if size == vectorBytes {
		perBlock = threads
	}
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

// fill queues a copy that repeats one element along each row, if rows are whole vectors.
func (p *Planner) fill(dst, src uint64, size int64, outer loops, row loop) bool {
	strides, _ := outer.strides()
	n, axes := unitLen(size, strides|row.len, dst), append(outer, row)
	if src == 0 || row.dst != 1 || row.src != 0 || n == 1 || n*size < vectorBytes || !p.fits(axes.count(), axes.reach()) {
		return false
	}
	for i := range outer {
		axes[i].dst /= n
	}
	axes[len(outer)] = loop{row.len / n, offsets{dst: 1}}
	params := copyParams{dst: dst, src: src, ragged: axes.ragged(vectorBytes, dst)}
	p.setWalk(&params.axes, axes)
	launch(p, Name{"copy_fill", sizeNames[size]}, ceilDiv(axes.count(), 4*threads), &params)
	return true
}

// A tileShape is the part of a matrix that a block transposes.
type tileShape struct {
	stem          string
	rows, columns int64
}

// transposeTile chooses the tile for matrices of dst, if they fill much of one.
// The rest are left to pack, which is as fast where it reads whole sectors.
func transposeTile(rows, columns, size int64) (tileShape, bool) {
	const shortest = 24 // of a square tile's sides
	// With fewer rows, the cache serves pack's repeated reads of each sector sooner than a part-filled tile moves.
	fewestRows := [...]int64{1: 8, 2: 6, 4: 4, 8: 4}[size]
	switch {
	case min(rows, columns) >= shortest && max(rows, columns) <= 32:
		return tileShape{"copy_transpose_32x32", 32, 32}, true
	case min(rows, columns) >= shortest:
		return tileShape{"copy_transpose_64x64", 64, 64}, true
	case rows < fewestRows || columns < threads/2:
		return tileShape{}, false
	case rows <= 8:
		return tileShape{"copy_transpose_8x256", 8, 256}, true
	}
	return tileShape{"copy_transpose_16x256", 16, 256}, true
}

// transpose queues a copy whose rows are dense in dst while another axis is dense in src, if a tile suits it.
func (p *Planner) transpose(dst, src uint64, size int64, outer loops, row loop) bool {
	i := slices.IndexFunc(outer, func(a loop) bool { return a.src == 1 })
	if i < 0 || row.dst != 1 || row.src <= 1 || size == vectorBytes ||
		row.extra != 0 || slices.ContainsFunc(outer, func(a loop) bool { return a.extra != 0 }) {
		return false
	}
	column := outer[i]
	t, ok := transposeTile(column.len, row.len, size)
	if !ok {
		return false
	}
	params := transposeParams{
		dst: dst, src: src, rows: column.len, columns: row.len, dstPitch: column.dst, srcPitch: row.src,
		down: newDivisor(ceilDiv(column.len, t.rows)), across: newDivisor(ceilDiv(row.len, t.columns)),
	}
	p.setWalk(&params.matrices, slices.Delete(outer, i, i+1))
	launch(p, Name{t.stem, sizeNames[size]}, params.matrices.count*params.down.len*params.across.len, &params)
	return true
}

// pack queues a copy to a dense dst, with its period on the axis where a thread's
// work on the offsets serves the most packs.
func (p *Planner) pack(dst, src uint64, size int64, axes loops) {
	maxRepeats := int64(8)
	if size == 1 {
		maxRepeats = 32 // since a pack is small
	}
	perPack := min(vectorBytes/size, 4)
	// Without an axis that is long enough, each pack is a period and nothing repeats.
	chosen, step, steps, periods := loop{len: 1}, perPack, int64(1), int64(1)
	for i, a := range axes {
		elements := axes[i+1:].count()
		n := stepsInPeriod(elements*size, a.len/(8*maxRepeats))
		// Once wraps are rare, an inner axis is better: it keeps a thread's packs close.
		if a.len/n > periods || a.len/n >= 8*maxRepeats {
			chosen, step, steps, periods = a, elements, n, a.len/n
		}
	}
	period, count := steps*step, axes.count()+int64(dst)/size%perPack
	// A small copy is done sooner by more threads.
	repeats := max(min(periods, maxRepeats, count/(perPack*threads*p.Processors)), 1)
	params := packParams{
		dst: dst, src: src, period: uint32(period), srcPeriod: uint32(steps * chosen.src),
		stepBits: uint32(floorLog(steps)), repeats: uint32(repeats),
		packs: newDivisor(period / perPack), step: newDivisor(step), axis: chosen.axis(),
	}
	p.setWalk(&params.axes, dropSingles(axes))
	launch(p, Name{"copy_pack", sizeNames[size]}, ceilDiv(ceilDiv(count, repeats*period)*params.packs.len, threads), &params)
}

// stepsInPeriod returns a power of two of steps of so many bytes that fill a warp's
// store and whole sectors, and whole cache lines too if that takes at most `spare`.
func stepsInPeriod(bytes, spare int64) int64 {
	n := int64(1)
	for n*bytes < warp*vectorBytes || n*bytes%sectorBytes != 0 || n*bytes%lineBytes != 0 && 2*n <= spare {
		n *= 2
	}
	return n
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
