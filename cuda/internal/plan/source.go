package plan

import "github.com/sheaf/sheaf/device"

// A floatArray is an operand whose type a kernel learns at run time. See floats.cuh.
type floatArray struct {
	values   uint64
	dtype, _ uint32
}

func (p *Planner) floatArray(o *device.Operand) floatArray {
	if o.Buffer == nil {
		return floatArray{}
	}
	return floatArray{values: p.queue.Address(o), dtype: uint32(o.DType)}
}

// unitLen returns the most elements of a row that move at once, given the stride
// between them, and the strides between rows or-ed together.
func (f floatArray) unitLen(step, strides int64) int64 {
	if step != 1 {
		return 1
	}
	return unitLen(int64(device.DType(f.dtype).Size()), strides, f.values)
}

// factors are the scales or the biases of a table.
type factors struct {
	array                  floatArray
	rowStride, groupStride int64
}

func (p *Planner) factors(m *device.Matrix) factors {
	return factors{p.floatArray(&m.Operand), int64(m.Row), int64(m.Column)}
}

func (f *factors) reach(rows, groups int64) int64 {
	return (rows-1)*f.rowStride + (groups-1)*f.groupStride
}

// A source is a table whose rows a kernel reads as numbers. See readers.cuh.
type source struct {
	start            uint64
	pitch, step      int64 // in bytes
	pieces           int64
	format, rowBytes int64
	group            divisor
	scale, bias      factors
}

// The kinds of reader, from the fastest to the one that takes anything.
const (
	vectorReader = iota
	scalarReader
	wideReader
)

// A reader names the variant of the bag, dot and decoding kernels that can read a source.
// Its sizes mirror kColumns and kPieces in readers.cuh.
type reader struct {
	kind    int
	variant string
	columns int64 // in a piece
	pieces  int64 // for each thread of a bag
}

// quad is the number of columns in a vector reader's piece. That of float64 has two.
const quad = 4

// setSource describes a table whose rows an index picks, and returns its reader. The kernel's
// other operands move at most `unit` columns at once, and narrow says that it may count in 32 bits.
func (p *Planner) setSource(s *source, table *device.Operand, e *device.Encoding, x *device.Index, columns device.Axis, unit int64, narrow bool) reader {
	size, rows, width, groups := int64(table.DType.Size()), int64(x.Coords[0].Bound), int64(columns.Len), int64(1)
	s.start, s.pitch, s.step = p.queue.Address(table), int64(x.Coords[0].Stride)*size, int64(columns.Src)*size
	s.scale, s.bias = p.factors(&e.Scale), p.factors(&e.Bias)
	if e.Scale.Buffer != nil {
		groups = int64(e.Groups)
	}
	narrow = narrow && p.fits(max(rows, width), offsets{src: s.pitch, extra: max(s.scale.reach(rows, groups), s.bias.reach(rows, groups))})
	var r reader
	if e.Format == device.Plain {
		r = s.plainReader(table.DType, min(unit, width&-width), narrow)
	} else {
		rowBytes, _ := e.Format.RowBytes(columns.Len) // the kernel is valid
		s.format, s.rowBytes = int64(e.Format), int64(rowBytes)
		r = s.decoder(e.Format, narrow && unit >= quad && width/groups%quad == 0)
	}
	s.pieces = width / r.columns
	s.group = newDivisor(s.pieces / groups)
	return r
}

func (s *source) plainReader(dtype device.DType, unit int64, narrow bool) reader {
	n, _ := numberOf(dtype)
	vector := min(quad, vectorBytes/n.size)
	switch {
	case !narrow:
		return reader{wideReader, n.name, 1, 1}
	case s.step == n.size && min(unit, unitLen(n.size, s.pitch/n.size, s.start)) >= vector:
		return reader{vectorReader, n.name, vector, 2}
	}
	return reader{scalarReader, n.name, 1, vector}
}

// decoder returns a format's own reader if the kernel takes quads and the rows are aligned for it.
func (s *source) decoder(format device.Format, quads bool) reader {
	switch {
	case !quads || (int64(s.start)|s.pitch)%blockAlignments[format] != 0:
		return reader{wideReader, "encoded", 1, 1}
	case format == device.Rowwise8 || format == device.Rowwise4:
		return reader{vectorReader, format.String(), quad, 4}
	}
	return reader{vectorReader, format.String(), quad, 2}
}

// blockAlignments has what the rows of each format must be aligned to for a vector reader:
// 4 bytes if the shortest row of whole quads is a multiple of that, and else 2.
var blockAlignments = func() (alignments [device.Uint4Codes + 1]int64) {
	const maxBlock = 256
	for format := range alignments {
		for width := maxBlock; width >= quad; width /= 2 {
			if bytes, err := device.Format(format).RowBytes(width); err == nil {
				alignments[format] = int64(min(bytes&-bytes, 4))
			}
		}
	}
	return alignments
}()
