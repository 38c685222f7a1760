//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/axes"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// maxUnrolled is the most shifted axes that are worth a copy for each combination of their two parts.
const maxUnrolled = 2

func (j *job) copy(k *device.Copy) {
	if !j.claim(k.Dst.Buffer, k.Src.Buffer) {
		return
	}
	dst := viewOf(k.Dst, dstSide, k.Axes)
	if k.Src.Buffer == nil {
		j.zero(dst)
		return
	}
	src := viewOf(k.Src, srcSide, k.Axes)
	for i, a := range k.Axes {
		src.axes[i].shift = a.Shift
	}
	j.move(dst, src)
}

// scratch returns temporary memory for the elements of v.
func (j *job) scratch(v view) location { return location{buffer: j.temporary(v.bytes(), j.stream)} }

// move copies between two views of one shape that have no index.
func (j *job) move(dst, src view) {
	dst, src = inMemoryOrder(dst, src)
	switch shifted := src.shifted(); {
	case dst.dense() && src.dense() && (!j.context.Views || dst.aligned() && src.aligned()):
		j.copyBytes(dst.location, src.location, dst.bytes())
	case len(shifted) > 0 && (dst.len() > j.tile || j.context.Views && len(shifted) <= maxUnrolled):
		i := shifted[0]
		n, shift := src.axes[i].len, src.axes[i].shift
		j.move(dst.narrow(i, span{0, shift}), src.narrow(i, span{n - shift, shift}))
		j.move(dst.narrow(i, span{shift, n - shift}), src.narrow(i, span{0, n - shift}))
	default:
		for t := range j.tiles(j.tile, dst.lens()...) {
			switch dst, src := dst.tile(t), src.tile(t); {
			case j.copyStrided(dst, src):
			case j.writable(dst):
				j.read(dst.location, src)
			case dst.dense():
				j.copyBytes(dst.location, j.stage(src), dst.bytes())
			default:
				j.write(dst, j.stage(src))
			}
		}
	}
}

// copyStrided copies between two views with one operator, and reports whether it could.
func (j *job) copyStrided(dst, src view) bool {
	if !j.context.Views || dst.entries+src.entries+len(src.shifted()) > 0 {
		return false
	}
	var loops []device.Axis // in bytes
	for i, a := range dst.axes {
		loops = axes.Append(loops, device.Axis{Len: a.len, Dst: a.stride, Src: src.axes[i].stride})
	}
	loops = axes.Append(loops, device.Axis{Len: dst.size, Dst: 1, Src: 1})
	run := 1
	if last := len(loops) - 1; last >= 0 && loops[last].Dst == 1 && loops[last].Src == 1 {
		run, loops = loops[last].Len, loops[:last]
	}
	unit := gcd(8, run, dst.offset, src.offset)
	for _, a := range loops {
		unit = gcd(unit, a.Dst, a.Src)
	}
	if run > unit || len(loops) == 0 {
		loops = append(loops, device.Axis{Len: run / unit, Dst: unit, Src: unit})
	}
	if len(loops) > acl.MaxRank || max(dst.reach(), src.reach())/unit > j.slab {
		return false
	}
	strided := func(v view, stride side) array {
		x := array{location: v.location, dtype: carrierOf(unit), shape: lengths(loops)}
		for _, a := range loops {
			x.strides = append(x.strides, stride(a)/unit)
		}
		return x
	}
	j.run(acl.Copy, strided(dst, dstSide), strided(src, srcSide))
	return true
}

// writable reports whether dst, which has no index, can be an operator's output: it is
// out of the way of the inputs, and whatever the operator spoils behind it is scratch.
func (j *job) writable(dst view) bool {
	return dst.dense() && j.reaches(dst) && !j.aliased &&
		(j.context.Views || !dst.buffer.borrowed && dst.offset+dst.bytes() == dst.buffer.len)
}

// fill gives dst, which has no index, the elements that produce writes densely.
func (j *job) fill(dst view, produce func(out location)) {
	if j.writable(dst) {
		produce(dst.location)
		return
	}
	out := j.scratch(dst)
	produce(out)
	j.move(dst, dst.like(out))
}

// store gives dst, whose elements are of dtype, the values of x. They have the
// dtype's size, or else one of the two is float32 and the other a half.
func (j *job) store(dst view, dtype device.DType, x array) {
	switch {
	case dst.entries > 0:
		j.write(dst, j.round(x, dtype).location)
	case x.dtype == lane(dtype):
		j.move(dst, dst.like(x.location))
	default:
		j.fill(dst, func(out location) { j.run(acl.Cast, array{location: out, dtype: dtype, shape: x.shape}, x) })
	}
}

// round returns x, which is as store takes it, as elements of dtype.
func (j *job) round(x array, dtype device.DType) array { return j.cast(x, lane(dtype)) }

// stage returns where an operator finds the elements of v: where they lie, if that
// is possible and out of the way of the job's outputs.
func (j *job) stage(v view) location {
	if v.dense() && j.reaches(v) && !j.writes(v.buffer) {
		return v.location
	}
	out := j.scratch(v)
	j.read(out, v)
	return out
}

// load returns the elements of v, which are of dtype, as a vector of its lanes.
func (j *job) load(v view, dtype device.DType) array {
	dtype = lane(dtype)
	return array{location: j.stage(v), dtype: dtype, shape: []int{v.bytes() / dtype.Size()}}
}

// loadRows returns the elements of v in the dtype of their arithmetic, as so many rows.
func (j *job) loadRows(v view, dtype device.DType, rows int) array {
	x := j.load(v, dtype)
	return j.cast(x, x.dtype.Wide()).reshape(rows, x.len()/rows)
}

// read gathers the elements of src to out.
func (j *job) read(out location, src view) {
	if j.err != nil || j.copyStrided(src.like(out), src) {
		return
	}
	a := j.address(src)
	pieces := a.pieces(out, a.carrier(out))
	for _, s := range j.slabs(a, pieces.dtype) {
		if s.pieces.buffer == nil {
			j.run(acl.GatherNd, pieces, s.table, s.indices)
		} else {
			j.put(pieces, s.pieces, j.take(s.table, s.indices.flat()))
		}
	}
}

// write spreads the elements at src over dst, which has none twice.
func (j *job) write(dst view, src location) { j.planWrite(dst, src)() }

// planWrite queues all of a write but the steps that change dst, and returns those.
func (j *job) planWrite(dst view, src location) func() {
	a := j.addressFlat(dst, true)
	return j.plan(acl.ScatterNdUpdate, a, a.pieces(src, a.carrier(src)))
}

// plan returns the steps that run an operator in place on the table of a.
func (j *job) plan(op acl.Operator, a addressing, pieces array) func() {
	slabs := j.slabs(a, pieces.dtype)
	for i, s := range slabs {
		if slabs[i].pieces = pieces; s.pieces.buffer != nil {
			slabs[i].pieces = j.take(pieces, s.pieces)
		}
	}
	return func() {
		for _, s := range slabs {
			if j.context.Views || !a.start.buffer.borrowed {
				j.run(op, s.table, s.indices, s.pieces)
				continue
			}
			// The bytes behind borrowed memory are not Sheaf's to spoil, so a copy is changed.
			changed := j.run(op, j.clone(s.table), s.indices, s.pieces)
			lead := max(a.start.buffer.start-a.start.offset, 0)
			j.copyBytes(a.start.plus(lead), changed.plus(lead), changed.bytes()-lead)
		}
	}
}

// commit takes the steps that change the caller's tables. ACL runs on after a fault,
// with whatever the failed step left, so they wait for all the others to succeed.
func (j *job) commit(steps ...func()) {
	if j.wait() {
		for _, step := range steps {
			step()
		}
	}
}

// zero clears dst, which has no index.
func (j *job) zero(dst view) {
	if dst, _ = inMemoryOrder(dst, dst); dst.dense() {
		j.zeroBytes(dst.location, dst.bytes())
		return
	}
	for t := range j.tiles(j.tile, dst.lens()...) {
		part := dst.tile(t)
		zeros := j.scratch(part)
		j.zeroBytes(zeros, part.bytes())
		j.move(part, part.like(zeros))
	}
}
