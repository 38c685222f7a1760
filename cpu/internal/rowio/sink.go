package rowio

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/device"
)

// A Sink is an output whose rows are put together in a worker's tile, in its dtype's Wide.
type Sink struct {
	Matrix
	Stream bool // whole cache lines are written past the cache
}

// NewSink returns the sink for o, whose rows have so many columns at the given stride.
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

// Write drains such a strip from a tile, and so leaves zeros there.
func (s *Sink) Write(w *engine.Worker, tile unsafe.Pointer, offset, rowStep, rows int, columns engine.Strip) {
	dst, width := unsafe.Add(s.Base, offset+columns.First*s.Step), columns.Len*s.Size
	if s.Step == s.Size && (rows == 1 || rowStep == width) {
		s.Drain(w, dst, tile, rows*width, s.Stream)
		return
	}
	stream := s.Stream && (int(uintptr(dst))|rowStep|width)%engine.Line == 0
	for i := range rows {
		to, row := unsafe.Add(dst, i*rowStep), unsafe.Add(tile, s.Decoded(i*width))
		if s.Step == s.Size {
			s.Drain(w, to, row, width, stream)
			continue
		}
		for done, each := 0, s.e.Stage/s.Size; done < columns.Len; done += each {
			n := min(each, columns.Len-done)
			s.Drain(w, w.Staging(), unsafe.Add(row, s.Decoded(done*s.Size)), n*s.Size, false)
			CopyStrided(unsafe.Add(to, done*s.Step), w.Staging(), s.Step, s.Size, s.Size, n)
		}
	}
}
