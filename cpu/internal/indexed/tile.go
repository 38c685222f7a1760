package indexed

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// tile lends n bytes of zeros, which the borrower must clear again.
func (w *worker) tile(n int) unsafe.Pointer {
	if len(w.zeroed) < n {
		room := make([]byte, max(n, 2*len(w.zeroed))+line)
		w.zeroed = room[-uintptr(unsafe.Pointer(&room[0]))%line:]
	}
	return unsafe.Pointer(&w.zeroed[0])
}

// drain writes n elements of a tile to dst, rounding them if the dtype is a half,
// and leaves zeros behind.
func (e *Engine) drain(w *worker, dtype device.DType, dst, tile unsafe.Pointer, n int, stream bool) {
	lines, growth := e.Routines.Drain, 1
	switch dtype {
	case device.Float16:
		lines, growth = e.Routines.DrainFloat16, 2
	case device.BFloat16:
		lines, growth = e.Routines.DrainBFloat16, 2
	}
	bytes, head := n*dtype.Size(), int(-uintptr(dst)%line)
	if stream = stream && head%growth == 0; !stream {
		head = 0
	}
	for done := 0; done < bytes; {
		to, from := unsafe.Add(dst, done), unsafe.Add(tile, done*growth)
		m := min(bytes-done, e.Task)
		if done < head {
			m = min(m, head)
		}
		if m >= line {
			m &^= line - 1
			lines(to, from, m, stream)
		} else {
			e.drainRest(w, dtype, to, from, m, stream)
		}
		done += m
	}
}

// drainRest drains less than a line of dst.
func (e *Engine) drainRest(w *worker, dtype device.DType, dst, tile unsafe.Pointer, bytes int, stream bool) {
	from, tileBytes := tile, bytes
	if dtype != dtype.Wide() {
		from, tileBytes = unsafe.Pointer(&w.rest), 2*bytes
		e.round(dtype, from, tile, bytes/2)
	}
	if stream {
		e.Dense.Stream(dst, from, bytes)
	} else {
		copy(scalar.Bytes(dst, bytes), scalar.Bytes(from, bytes))
	}
	clear(scalar.Bytes(tile, tileBytes))
}

// widen converts n halves to float32.
func (e *Engine) widen(dtype device.DType, dst, src unsafe.Pointer, n int) {
	if dtype == device.Float16 {
		e.Dense.WidenFloat16(dst, src, n)
	} else {
		e.Dense.WidenBFloat16(dst, src, n)
	}
}

// round converts n float32s to halves.
func (e *Engine) round(dtype device.DType, dst, src unsafe.Pointer, n int) {
	if dtype == device.Float16 {
		e.Dense.RoundFloat16(dst, src, n)
	} else {
		e.Dense.RoundBFloat16(dst, src, n)
	}
}
