//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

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
func (j *job) scratch(v view) location { return location{buffer: j.temporary(v.bytes())} }

// move copies between two views of one shape that have no index.
func (j *job) move(dst, src view) {
	dst, src = inMemoryOrder(dst, src)
	if dst.dense() && src.dense() {
		j.copyBytes(dst.location, src.location, dst.bytes())
		return
	}
	if dst.dense() {
		j.fill(dst, func(out location) { j.read(out, src) })
		return
	}
	j.write(dst, j.stage(src))
}

// fill gives dst, which has no index, the elements that produce writes densely.
// They are written in place if whatever an operator spoils behind them is scratch.
func (j *job) fill(dst view, produce func(out location)) {
	if dst.dense() && dst.aligned() && dst.offset+dst.bytes() == dst.buffer.len {
		produce(dst.location)
		return
	}
	out := j.scratch(dst)
	produce(out)
	j.move(dst, dst.like(out))
}

// fillCast gives dst, whose elements are of dtype, the values of x.
func (j *job) fillCast(dst view, dtype device.DType, x array) {
	j.fill(dst, func(out location) { j.castInto(array{location: out, dtype: dtype, shape: x.shape}, x) })
}

// fillWide gives dst, whose elements are of dtype, the values that produce writes
// densely in dtype.Wide(), rounded.
func (j *job) fillWide(dst view, dtype device.DType, produce func(out location)) {
	if dtype == dtype.Wide() {
		j.fill(dst, produce)
		return
	}
	wide := j.alloc(dtype.Wide(), dst.len())
	produce(wide.location)
	j.fillCast(dst, dtype, wide)
}

// stage returns where an operator finds the elements of v: where they lie, if that
// is possible and out of the way of the job's output.
func (j *job) stage(v view) location {
	if v.dense() && v.aligned() && v.buffer != j.output {
		return v.location
	}
	out := j.scratch(v)
	j.read(out, v)
	return out
}

// load returns the elements of v as a vector of dtype, which may be part of one.
func (j *job) load(v view, dtype device.DType) array {
	return array{location: j.stage(v), dtype: dtype, shape: []int{v.bytes() / dtype.Size()}}
}

// read gathers the elements of src to out.
func (j *job) read(out location, src view) {
	if j.err == nil {
		a := j.address(src)
		j.run("GatherNd", a.pieces(out, a.carrier()), a.table(a.carrier()), a.indices)
	}
}

// write spreads the elements at src over dst, which has none twice.
func (j *job) write(dst view, src location) {
	if j.err == nil {
		j.update(j.addressFlat(dst, true), src)
	}
}

// update overwrites the pieces of a. Which of two equal indices wins is unknown,
// so their pieces must be equal too.
func (j *job) update(a addressing, src location) {
	table := a.table(a.carrier())
	j.run("ScatterNdUpdate", table, table, a.indices, a.pieces(src, table.dtype))
}

// zero clears dst, which has no index.
func (j *job) zero(dst view) {
	if dst, _ = inMemoryOrder(dst, dst); dst.dense() {
		j.zeroBytes(dst.location, dst.bytes())
		return
	}
	zeros := j.scratch(dst)
	j.zeroBytes(zeros, dst.bytes())
	j.write(dst, zeros)
}
