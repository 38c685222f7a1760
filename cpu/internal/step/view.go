package step

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
)

// copies has room for a piece of some rows of the table, and of their state.
type copies [2][engine.MaxStage]byte

var copyPool = sync.Pool{New: func() any { return new(copies) }}

// A view is a strip of some rows of a matrix, dense and in the wide dtype, at base+offsets.
type view struct {
	base    unsafe.Pointer
	offsets []int

	matrix  *rowio.Matrix // if the view is of a copy
	places  []int
	columns engine.Strip
}

// open returns a view of the rows at the given places. If they are not direct, it is of
// copy i, and its offsets lie in w.Places.
func open(w *engine.Worker, m *rowio.Matrix, places []int, columns engine.Strip, room *copies, i int) view {
	if m.Direct() {
		return view{base: unsafe.Add(m.Base, columns.First*m.Size), offsets: places}
	}
	base := unsafe.Pointer(&room[i])
	m.Load(w, base, places, columns)
	return view{base, grid.Multiples(w.Places[:len(places)], m.Decoded(columns.Len*m.Size)), m, places, columns}
}

// close writes a copy back.
func (v *view) close(w *engine.Worker) {
	if v.matrix != nil {
		v.matrix.Store(w, v.base, v.places, v.columns)
	}
}
