//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// An addressing presents a view in the terms of GatherNd and its kin, which know
// neither strides nor offsets: an aligned table, and a row of indices for each piece
// of the view, in the view's order. The indices are computed on the device.
type addressing struct {
	start   location
	bounds  []int // of the table's indexed axes
	piece   int   // the bytes that one row of indices names
	indices array
}

// table returns the table as an array of dtype.
func (a addressing) table(dtype device.DType) array {
	return array{location: a.start, dtype: dtype, shape: append(slices.Clone(a.bounds), a.piece/dtype.Size())}
}

// pieces returns the dense array at l that has a row for each piece.
func (a addressing) pieces(l location, dtype device.DType) array {
	return array{location: l, dtype: dtype, shape: []int{a.indices.shape[0], a.piece / dtype.Size()}}
}

// carrier returns the dtype in which pieces travel when only their bits matter.
// The widest keeps the counts of elements low. GatherNd has a fast kernel for
// float16 but not for int16.
func (a addressing) carrier() device.DType {
	switch gcd(a.piece, 8) {
	case 8:
		return device.Int64
	case 4:
		return device.Int32
	case 2:
		return device.Float16
	}
	return device.Int8
}

// address addresses v by its own coordinates if they index a dense table, as the
// (row, column) pairs of IndexSample do, and otherwise as a flat list of pieces.
func (j *job) address(v view) addressing {
	if len(v.picks) < 2 || len(v.picks) >= acl.MaxRank || !v.aligned() || !v.table().dense() {
		return j.addressFlat(v, false)
	}
	a := addressing{start: v.location}
	a.piece, _ = v.runs()
	var columns []array
	for _, p := range v.picks {
		a.bounds, columns = append(a.bounds, p.bound), append(columns, p.positions)
	}
	a.indices = j.pack(columns)
	return a
}

// addressFlat numbers the pieces into which cut divides the buffer of v.
func (j *job) addressFlat(v view, inPlace bool) addressing {
	a := cut(v, inPlace)
	j.fits(a.table(a.carrier()).shape...) // before memory is spent on indices
	run, outer := v.runs()
	axes := append(outer, axis{len: run / a.piece, stride: a.piece})
	a.indices = column(j.number(v, axes, a.piece, (v.offset-a.start.offset)/a.piece))
	return a
}

// cut returns an addressing, as yet without indices, that divides the buffer of v into
// the longest pieces of which v has only whole ones. An operator that works in place
// may spoil the bytes behind its table, so then the table runs to the end of the buffer.
func cut(v view, inPlace bool) addressing {
	run, outer := v.runs()
	piece, reach := run, run
	for _, a := range slices.Concat(v.table().axes[:len(v.picks)], outer) {
		piece, reach = gcd(piece, a.stride), reach+(a.len-1)*a.stride
	}
	lead := 0 // from the table's start to the view's
	if !v.aligned() {
		piece = gcd(piece, v.offset)
		lead = v.offset % (piece / gcd(piece, acl.Alignment) * acl.Alignment)
	}
	start, length := v.plus(-lead), lead+reach
	if inPlace {
		length = v.buffer.len - start.offset
		if room := v.buffer.block.size - start.offset; roundUp(length, piece) > room {
			piece = gcd(piece, room)
		}
	}
	return addressing{start: start, bounds: []int{roundUp(length, piece) / piece}, piece: piece}
}

// number returns, for each entry of v and each position of axes, the sum of first
// and the offset in units.
func (j *job) number(v view, axes []axis, unit, first int) array {
	var sum array
	for i, p := range v.picks {
		if term := j.times(p.positions, p.stride/unit); i == 0 {
			sum = term
		} else {
			sum = j.apply("Add", sum, term)
		}
	}
	if len(v.picks) == 0 && v.entries > 1 {
		axes = slices.Insert(axes, 0, axis{len: v.entries})
	}
	for _, a := range axes {
		if a.len > 1 {
			sum = j.outerSum(sum, j.times(j.positions(a), a.stride/unit))
		}
	}
	switch {
	case sum.buffer == nil:
		return j.sequence(first, 1)
	case first != 0:
		return j.apply("Add", sum, scalar(first))
	}
	return sum
}

// positions returns the position that each step along a reads.
func (j *job) positions(a axis) array {
	x := j.sequence(-a.shift, a.len)
	if a.shift != 0 {
		x = j.fromEnd(x, a.len)
	}
	return x
}

// fromEnd adds n to the negative elements of x.
func (j *job) fromEnd(x array, n int) array {
	return j.where(j.compare("Less", x, scalar(0)), j.apply("Add", x, scalar(n)), x)
}

func (j *job) times(x array, factor int) array {
	if factor == 1 {
		return x
	}
	return j.apply("Mul", x, scalar(factor))
}

// outerSum adds each element of y to each of x, which may be absent.
func (j *job) outerSum(x, y array) array {
	if x.buffer == nil {
		return y
	}
	sum := j.run("Add", j.alloc(device.Int64, x.len(), y.len()), column(x), y.reshape(1, y.len()))
	return sum.reshape(sum.len())
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
