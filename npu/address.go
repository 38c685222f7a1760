//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// An addressing presents a view in the terms of GatherNd and its kin, which know
// no strides: a dense table, and a row of indices for each piece of the view, in the
// view's order. The indices are computed on the device.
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

// carrier returns the dtype in which pieces travel between the table and l.
// The widest keeps the counts of elements low.
func (a addressing) carrier(l location) device.DType {
	return carrierOf(gcd(8, a.piece, a.start.offset, l.offset))
}

// reaches reports whether an operator can start at v.
func (j *job) reaches(v view) bool {
	return v.aligned() || j.context.Views && v.offset%gcd(v.size, 8) == 0
}

// address addresses v by its own coordinates if they index a dense table, as the
// (row, column) pairs of IndexSample do, and otherwise as a flat list of pieces.
func (j *job) address(v view) addressing {
	if table := v.table(); len(v.picks) < 2 || len(v.picks) >= acl.MaxRank || !j.reaches(v) || !table.dense() || table.bytes() > j.slab {
		return j.addressFlat(v, false)
	}
	a := addressing{start: v.location}
	a.piece, _ = v.runs()
	var columns []array
	for _, p := range v.picks {
		a.bounds, columns = append(a.bounds, p.bound), append(columns, p.positions)
	}
	a.indices = j.run(acl.Pack, j.alloc(device.Int64, v.entries, len(columns)), columns...)
	return a
}

// addressFlat numbers the pieces into which cut divides the buffer of v.
func (j *job) addressFlat(v view, inPlace bool) addressing {
	a := j.cut(v, inPlace)
	run, outer := v.runs()
	axes := append(outer, axis{len: run / a.piece, stride: a.piece})
	a.indices = j.number(v, axes, a.piece, (v.offset-a.start.offset)/a.piece).column()
	return a
}

// cut returns an addressing, as yet without indices, that divides the buffer of v into
// the longest pieces of which v has only whole ones.
//
// Without Views the table must be aligned, and an operator that works in place may
// spoil the bytes behind it. So then it starts early, and runs to the end of the buffer.
func (j *job) cut(v view, inPlace bool) addressing {
	piece, outer := v.runs()
	for _, a := range slices.Concat(v.table().axes[:len(v.picks)], outer) {
		piece = gcd(piece, a.stride)
	}
	lead := 0 // from the table's start to the view's
	if !j.context.Views && !v.aligned() {
		piece = gcd(piece, v.offset)
		lead = v.offset % (piece / gcd(piece, acl.Alignment) * acl.Alignment)
	}
	start, length := v.plus(-lead), lead+v.table().reach()
	if inPlace && !j.context.Views && !v.buffer.borrowed {
		length = v.buffer.len - start.offset
		if room := v.buffer.block.size - start.offset; roundUp(length, piece) > room {
			piece = gcd(piece, room)
		}
	}
	return addressing{start: start, bounds: []int{roundUp(length, piece) / piece}, piece: piece}
}

// A slab is a part of a table that one operator can take, and the pieces that lie in it.
type slab struct {
	table, indices array
	pieces         array // their numbers; absent if the slab is the whole table
}

// slabs cuts the table of a. It takes Views, as a slab may start anywhere and has neighbours.
func (j *job) slabs(a addressing, dtype device.DType) []slab {
	table := a.table(dtype)
	if table.len() <= j.slab || !j.context.Views {
		return []slab{{table: table, indices: a.indices}}
	}
	var slabs []slab
	step, indices := max(j.slab/table.shape[1], 1), a.indices.flat()
	for start := 0; start < a.bounds[0] && j.err == nil; start += step {
		rows := span{start, min(step, a.bounds[0]-start)}
		if pieces, _ := j.find(j.flagsWithin(indices, rows)); pieces.len() > 0 {
			part := table.head(rows.len)
			part.location = table.plus(start * a.piece)
			slabs = append(slabs, slab{part, j.plus(j.take(indices, pieces), -start).column(), pieces})
		}
	}
	return slabs
}

// number returns, for each entry of v and each position of axes, the sum of first
// and the offset in units.
func (j *job) number(v view, axes []axis, unit, first int) array {
	var sum array
	for i, p := range v.picks {
		if term := j.times(p.positions, p.stride/unit); i == 0 {
			sum = term
		} else {
			sum = j.add(sum, term)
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
	if sum.buffer == nil {
		return j.sequence(first, 1)
	}
	return j.plus(sum, first)
}

// positions returns the position that each step along a reads.
func (j *job) positions(a axis) array {
	x := j.sequence(-a.shift, a.len)
	if a.shift != 0 {
		x = j.fromEnd(x, scalar(a.len))
	}
	return x
}

// fromEnd adds n to the negative elements of x.
func (j *job) fromEnd(x, n array) array { return j.where(j.less(x, scalar(0)), j.add(x, n), x) }

// outerSum adds each element of y to each of x, which may be absent.
func (j *job) outerSum(x, y array) array {
	if x.buffer == nil {
		return y
	}
	return j.add(x.column(), y.reshape(1, y.len())).flat()
}

func gcd(a int, others ...int) int {
	for _, b := range others {
		for b != 0 {
			a, b = b, a%b
		}
	}
	return a
}
