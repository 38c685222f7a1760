package rowio

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/device"
)

// A Matrix is a table whose rows are copied out, to be worked on in a dense list, and back.
type Matrix struct {
	Codec // between the table and that list
	Base  unsafe.Pointer
	Size  int // of an element
	Step  int // from one element of a row to the next
}

// NewMatrix returns the table in o, whose rows have the given number of columns at the given stride,
// for work in its own dtype or that dtype's Wide.
func NewMatrix(e *engine.Engine, o *device.Operand, columns, stride int, working device.DType) Matrix {
	size := o.DType.Size()
	if columns == 1 {
		stride = 1
	}
	return Matrix{NewCodec(e, o.DType, working), memory.Start(o), size, stride * size}
}

// Direct reports whether the rows can be worked on where they lie.
func (m *Matrix) Direct() bool { return !m.Converts() && m.Step == m.Size }

// Load decodes a strip of the rows at the given offsets into the list.
func (m *Matrix) Load(w *engine.Worker, list unsafe.Pointer, places []int, columns engine.Strip) {
	m.exchange(w, list, places, columns, true)
}

// Store is the reverse of Load.
func (m *Matrix) Store(w *engine.Worker, list unsafe.Pointer, places []int, columns engine.Strip) {
	m.exchange(w, list, places, columns, false)
}

// exchange takes as many rows at a time as fit the staging area, or a piece of one.
func (m *Matrix) exchange(w *engine.Worker, list unsafe.Pointer, places []int, columns engine.Strip, load bool) {
	width, limit := columns.Len*m.Size, m.e.Task
	if m.Converts() {
		limit = m.e.Stage
	}
	for first, each := 0, m.e.RowsIn(limit, width); first < len(places); first += each {
		some := places[first:min(first+each, len(places))]
		for done := 0; done < columns.Len; done += limit / m.Size {
			n := min(limit/m.Size, columns.Len-done)
			table, rows := unsafe.Add(m.Base, (columns.First+done)*m.Step), unsafe.Add(list, m.Decoded(first*width+done*m.Size))
			switch bytes := len(some) * n * m.Size; {
			case !m.Converts():
				m.move(w, table, rows, some, n, load)
			case load:
				m.move(w, table, w.Staging(), some, n, true)
				m.Decode(rows, w.Staging(), bytes)
			default:
				m.Encode(w.Staging(), rows, bytes)
				m.move(w, table, w.Staging(), some, n, false)
			}
		}
	}
}

// move copies n elements of some rows, as they are stored, to a dense list or back.
func (m *Matrix) move(w *engine.Worker, table, list unsafe.Pointer, places []int, n int, load bool) {
	packed := grid.Multiples(w.Spare[:len(places)], n*m.Size)
	// Rows with gaps go a column at a time if that takes fewer calls.
	passes, width := 1, n*m.Size
	if m.Step != m.Size {
		passes, width = n, m.Size
	}
	if passes > len(places) {
		for i, place := range places {
			if row, dense := unsafe.Add(table, place), unsafe.Add(list, packed[i]); load {
				CopyStrided(dense, row, m.Size, m.Step, m.Size, n)
			} else {
				CopyStrided(row, dense, m.Step, m.Size, m.Size, n)
			}
		}
		return
	}
	for i := range passes {
		if column, dense := unsafe.Add(table, i*m.Step), unsafe.Add(list, i*m.Size); load {
			m.e.Routines.Move(dense, column, packed, places, nil, width)
		} else {
			m.e.Routines.Move(column, dense, places, packed, nil, width)
		}
	}
}
