package baggrad

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/segment"
	"github.com/sheaf/sheaf/device"
)

// Terms is the matrix with the row that each bag adds to the table, before any weight.
type Terms struct {
	device.Operand
	Rows   segment.BagRows
	Column int // the stride, in elements

	quotients *memory.Buffer
}

// TermsOf returns the terms for the gradient grad of some bags: grad itself or, for a mean
// that is not divided entry by entry, its rows divided by their counts, in the wide dtype.
// Unless it fails, the caller must call Free.
func TermsOf(e *engine.Engine, b *device.Bags, bags *index.Bags, grad *device.Operand) (Terms, error) {
	size := grad.DType.Size()
	t := Terms{Operand: *grad, Rows: segment.BagRows{Step: b.Rows.Src * size}, Column: b.Columns.Src}
	if bags.Tables > 1 {
		t.Rows.TableStep = b.Tables.Src * size
	}
	if b.Mode != device.BagMean {
		return t, nil
	}
	if dividesEachEntry(e, b, bags, grad.DType) {
		t.Rows.Divide = true
		return t, nil
	}
	wide := grad.DType.Wide()
	pitch := b.Columns.Len * wide.Size()
	quotients, err := e.Alloc(bags.Len, pitch)
	if err != nil {
		return t, err
	}
	d := division{
		Reader: index.Open(e, &b.Index, 0), bags: *bags, rows: t.Rows, columns: b.Columns.Len, quotients: quotients.Pointer(),
		grad: rowio.NewMatrix(e, grad, b.Columns.Len, b.Columns.Src, wide),
	}
	defer d.Close()
	engine.Ranges(e, bags.Len, engine.Traffic(bags.Len, pitch), d, division.run)
	return Terms{device.Operand{Buffer: quotients, DType: wide}, segment.BagRows{Step: pitch, TableStep: bags.PerTable * pitch}, 1, quotients}, nil
}

// dividesEachEntry reports whether a mean's rows are best divided as each entry reads them,
// which saves writing the quotients and passing them between cores. That way needs a prepared index.
func dividesEachEntry(e *engine.Engine, b *device.Bags, bags *index.Bags, dtype device.DType) bool {
	// In the cache, writing a row's quotients and reading them back costs as much as this many divisions.
	const repeats = 4
	width := b.Columns.Len * dtype.Size()
	if b.Index.Prepared.Buffer == nil || b.Index.Weights.Buffer != nil || dtype != device.Float32 || width < engine.Line {
		return false
	}
	return bags.Entries()/repeats <= bags.Len || engine.Traffic(bags.Len, width) >= float64(e.Stream)
}

// Free gives back any scratch space.
func (t *Terms) Free() {
	if t.quotients != nil {
		t.quotients.Free()
	}
}

// A division divides each bag's row of a gradient by its count.
type division struct {
	*index.Reader
	bags      index.Bags
	grad      rowio.Matrix
	rows      segment.BagRows
	columns   int
	quotients unsafe.Pointer
}

func (d division) run(w *engine.Worker, first, end int) bool {
	size := d.grad.Decoded(d.grad.Size)
	for each := d.RowsIn(d.Stage, d.columns*size); first < end; {
		table, bag := first/d.bags.PerTable, first%d.bags.PerTable
		places := w.Places[:min(each, end-first, d.bags.PerTable-bag)]
		for i := range places {
			places[i] = table*d.rows.TableStep + (bag+i)*d.rows.Step
		}
		counts := d.bags.Counts(d.Reader, w.Rows[:len(places)], first)
		for part := range (engine.Strip{Len: d.columns}).Pieces(d.Stage / size) {
			rows := unsafe.Add(d.quotients, (first*d.columns+part.First)*size)
			d.grad.Load(w, rows, places, part)
			rowio.DivideRows(d.Engine, rows, size, part.Len, counts)
		}
		first += len(places)
	}
	return true
}
