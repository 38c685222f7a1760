package rowio

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// A Decoder reads the rows of a quantised table as float32. It takes rows by number and
// not by offset, since their scales may lie elsewhere, and strips of whole blocks.
type Decoder struct {
	e       *engine.Engine
	format  *routine.Decoder // nil if the table is plain
	base    unsafe.Pointer
	stride  int
	block   int // the size of one
	trailer int // the offset in a row of what follows its blocks

	scale, bias factors
	groupLen    int // values that share a scale; 0 if there are no scales
}

// factors is a matrix of scales, or of biases.
type factors struct {
	Matrix
	rowStep int
}

const (
	floatSize = 4

	// maxDecoded is the most values that are decoded at once.
	maxDecoded = engine.MaxStage / floatSize
)

// NewDecoder returns the decoder of a table with the given number of columns, whose rows lie stride apart.
func NewDecoder(e *engine.Engine, table *device.Operand, how *device.Encoding, columns, stride int) Decoder {
	if how.Format == device.Plain {
		return Decoder{}
	}
	d := Decoder{e: e, format: &e.Routines.Decoders[how.Format], base: memory.Start(table), stride: stride}
	// The kernel is valid, so these lengths are whole blocks.
	empty, _ := how.Format.RowBytes(0)
	one, _ := how.Format.RowBytes(d.format.BlockLen)
	d.block = one - empty
	d.trailer = columns / d.format.BlockLen * d.block
	if how.Scale.Buffer != nil {
		d.groupLen = columns / how.Groups
		d.scale, d.bias = factorsOf(e, &how.Scale, how.Groups), factorsOf(e, &how.Bias, how.Groups)
	}
	return d
}

func factorsOf(e *engine.Engine, m *device.Matrix, groups int) factors {
	return factors{NewMatrix(e, &m.Operand, groups, m.Column, device.Float32), m.Row * m.DType.Size()}
}

// Decodes reports whether the table is quantised. If not, only BlockLen may be called.
func (d *Decoder) Decodes() bool { return d.format != nil }

// BlockLen returns the number of values that divides the ends of every strip.
func (d *Decoder) BlockLen() int {
	if d.format == nil {
		return 1
	}
	return d.format.BlockLen
}

// CodeBytes returns the size of a row without its trailer.
func (d *Decoder) CodeBytes() int { return d.trailer }

// StripLen returns the most values of a row that Decode takes: a power of two.
func (d *Decoder) StripLen() int { return max(d.e.Stage/floatSize, d.format.BlockLen) }

// Decode writes to dst a strip of each of the first n rows, side by side.
// It prefetches the rows that follow in the list.
func (d *Decoder) Decode(w *engine.Worker, dst unsafe.Pointer, rows []int, n int, columns engine.Strip) {
	// Prefetching this many bytes ahead covers the latency of memory, as do this many short rows.
	const bytesAhead, rowsAhead = 4 << 10, 32
	blockLen := d.format.BlockLen
	start, bytes := columns.First/blockLen*d.block, columns.Len/blockLen*d.block
	strip := routine.Strip{Len: columns.Len, Stride: d.stride, Trailer: d.trailer - start, Ahead: min(grid.CeilDiv(bytesAhead, bytes), rowsAhead)}
	if d.groupLen == 0 {
		d.format.Decode(dst, unsafe.Add(d.base, start), rows, n, strip)
		return
	}
	for first, each := 0, maxDecoded/columns.Len; first < n; first += each {
		values, some := unsafe.Add(dst, first*columns.Len*floatSize), min(each, n-first)
		d.format.Decode(values, unsafe.Add(d.base, start), rows[first:], some, strip)
		d.applyScales(w, values, rows[first:][:some], columns)
	}
}

// ScalesRows reports whether each row has one scale and no bias. Such a scale is to a
// row's codes as a weight is to a plain row.
func (d *Decoder) ScalesRows() bool {
	return d.groupLen == d.trailer/d.block*d.format.BlockLen && d.bias.Base == nil
}

// RowScales writes those scales of some rows to dst, and overwrites the list.
func (d *Decoder) RowScales(w *engine.Worker, dst unsafe.Pointer, rows []int) {
	d.scale.load(w, dst, rows, rows, engine.Strip{Len: 1})
}

// scaleScratch has room for a scale and a bias for each value that is decoded at once.
type scaleScratch struct {
	scales, biases [maxDecoded]float32
	places         [maxDecoded]int
}

var scaleScratches = sync.Pool{New: func() any { return new(scaleScratch) }}

// applyScales turns the codes of a strip of some rows into values.
func (d *Decoder) applyScales(w *engine.Worker, values unsafe.Pointer, rows []int, columns engine.Strip) {
	s := scaleScratches.Get().(*scaleScratch)
	defer scaleScratches.Put(s)
	for done := 0; done < columns.Len; {
		// A part is some whole groups, or what the strip has of one.
		first, left := columns.First+done, columns.Len-done
		groups, n := engine.Strip{First: first / d.groupLen, Len: 1}, min(d.groupLen-first%d.groupLen, left)
		if n == d.groupLen {
			groups.Len = left / n
		}
		scales, biases := unsafe.Pointer(&s.scales), unsafe.Pointer(&s.biases)
		d.scale.load(w, scales, s.places[:len(rows)], rows, groups)
		d.bias.load(w, biases, s.places[:len(rows)], rows, groups)
		if groups.Len*n == columns.Len {
			d.e.Routines.Scale(values, scales, biases, len(rows)*groups.Len, n)
			return
		}
		for i := range rows {
			at := i * groups.Len * floatSize
			d.e.Routines.Scale(unsafe.Add(values, (i*columns.Len+done)*floatSize), unsafe.Add(scales, at), unsafe.Add(biases, at), groups.Len, n)
		}
		done += groups.Len * n
	}
}

// load writes some groups' factors for each of the rows to dst, or if there are none,
// the -0 that changes no sum.
func (f *factors) load(w *engine.Worker, dst unsafe.Pointer, places, rows []int, groups engine.Strip) {
	if f.Base == nil {
		FillIdentity(dst, len(rows)*groups.Len*floatSize, device.Add, device.Float32)
		return
	}
	for i, row := range rows {
		places[i] = row * f.rowStep
	}
	f.Load(w, dst, places, groups)
}

// A decodedRows holds what is decoded at once. It is aligned to a cache line, as its size is.
type decodedRows [maxDecoded]float32

var decodedRowsPool = sync.Pool{New: func() any { return new(decodedRows) }}

// Combine is like [Source.Combine], with the numbers of rows in b.From and a join of float32.
func (d *Decoder) Combine(w *engine.Worker, join routine.Combiner, dst unsafe.Pointer, b *Batch, columns engine.Strip) {
	decoded := decodedRowsPool.Get().(*decodedRows)
	defer decodedRowsPool.Put(decoded)
	for part := range columns.Pieces(d.StripLen()) {
		to, width := unsafe.Add(dst, (part.First-columns.First)*floatSize), part.Len*floatSize
		for first, each := 0, d.e.RowsIn(d.e.Stage, width); first < len(b.To); first += each {
			n, weights := min(each, len(b.To)-first), b.Weights
			if weights != nil {
				weights = unsafe.Add(weights, first*floatSize)
			}
			d.Decode(w, unsafe.Pointer(decoded), b.From[first:], n, part)
			join(to, unsafe.Pointer(decoded), b.To[first:][:n], grid.Multiples(w.Spare[:n], width), weights, width)
		}
	}
}
