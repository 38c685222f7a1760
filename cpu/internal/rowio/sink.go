package rowio

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A Sink is an output whose rows are put together in a worker's tile, in its dtype's Wide.
type Sink struct {
	Matrix
	Stream bool // whole cache lines are written past the cache
}

// NewSink returns the sink for o, whose rows have the given number of columns at the given stride.
func NewSink(e *engine.Engine, o *device.Operand, columns, stride int) Sink {
	return Sink{Matrix: NewMatrix(e, o, columns, stride, o.DType.Wide())}
}

// InPlace returns the address of a strip of some rows if it can serve as their tile, and
// otherwise nil. The first row has the given offset, and the others follow at rowStep.
func (s *Sink) InPlace(offset, rowStep, rows int, columns engine.Strip) unsafe.Pointer {
	if !s.Direct() || s.Stream || rows > 1 && rowStep != columns.Len*s.Size {
		return nil
	}
	return unsafe.Add(s.Base, offset+columns.First*s.Size)
}

// Write drains such a strip from a tile, and so leaves zeros there. It overwrites w.Rows.
func (s *Sink) Write(w *engine.Worker, tile unsafe.Pointer, offset, rowStep, rows int, columns engine.Strip) {
	dst, width := unsafe.Add(s.Base, offset+columns.First*s.Step), columns.Len*s.Size
	if s.Step == s.Size && (rows == 1 || rowStep == width) {
		s.Drain(w, dst, tile, rows*width, s.Stream)
		return
	}
	places := grid.Multiples(w.Rows[:rows], rowStep)
	if s.Stream && s.Direct() && (int(uintptr(dst))|rowStep|width)%engine.Line == 0 {
		s.e.Routines.StreamRows(dst, tile, places, grid.Multiples(w.Spare[:rows], width), nil, width)
	} else {
		from := s.Matrix
		from.Base = unsafe.Add(s.Base, offset)
		from.Store(w, tile, places, columns)
	}
	clear(scalar.Bytes(tile, s.Decoded(rows*width)))
}
