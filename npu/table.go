//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

// A table is the rows that the entries of an index read, which may be quantised.
type table struct {
	rows  view // of bytes, if they are encoded
	dtype device.DType

	encoding    *device.Encoding
	width       int  // of a decoded row
	scale, bias view // the entries' rows of the encoding's matrices
}

func (j *job) tableOf(e *entries, src device.Operand, slice []device.Axis, encoding *device.Encoding) table {
	t := table{dtype: src.DType, encoding: encoding}
	if t.encoded() {
		t.width = slice[0].Len
		bytes, err := encoding.Format.RowBytes(t.width)
		j.fail(err)
		slice = []device.Axis{{Len: bytes, Src: 1}}
		t.scale, t.bias = e.rowsOf(encoding.Scale, encoding.Groups), e.rowsOf(encoding.Bias, encoding.Groups)
	}
	t.rows = j.places(e, src, srcSide, slice)
	return t
}

func (t table) encoded() bool { return t.encoding.Format != device.Plain }

// tileLimit raises the limit for a tile so far that it cuts no encoded row.
func (t table) tileLimit(limit int) int { return max(limit, t.width) }

// tile narrows the columns.
func (t table) tile(columns tile) table {
	if !t.encoded() {
		t.rows = t.rows.tile(columns)
	}
	return t
}

// someRows narrows the entries.
func (j *job) someRows(t table, entries span) table {
	t.rows, t.scale, t.bias = j.someEntries(t.rows, entries), j.someEntries(t.scale, entries), j.someEntries(t.bias, entries)
	return t
}

// readRows returns a row for each entry, decoded and widened.
func (j *job) readRows(t table) array {
	n := t.rows.entries
	if !t.encoded() {
		return j.loadRows(t.rows, t.dtype, n)
	}
	x := j.decode(t.encoding.Format, j.load(t.rows, device.Uint8), n)
	if scale := t.encoding.Scale; scale.Buffer != nil {
		x = j.scaled(x, j.loadRows(t.scale, scale.DType, n))
	}
	if bias := t.encoding.Bias; bias.Buffer != nil {
		x = j.biased(x, j.loadRows(t.bias, bias.DType, n))
	}
	return x.reshape(n, t.width)
}

// scaled multiplies each of as many equal groups of x as there are scales by its own.
func (j *job) scaled(x, scales array) array {
	return j.mul(x.reshape(scales.len(), x.len()/scales.len()), scales.column()).flat()
}

// biased is like scaled, but adds.
func (j *job) biased(x, biases array) array {
	return j.add(x.reshape(biases.len(), x.len()/biases.len()), biases.column()).flat()
}
