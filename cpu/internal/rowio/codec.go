// Package rowio reads the rows of a table into the dtype that a kernel works in,
// combines them there, and writes them back.
package rowio

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A Codec converts between the elements that a table stores and those that a kernel
// works on. Its lengths count stored bytes.
type Codec struct {
	e               *engine.Engine
	stored, working device.DType
	grow, shrink    uint8 // 1 if decoding doubles, or halves, the size of an element
}

// NewCodec returns the codec between two dtypes that are equal, or are Float32 and a half.
func NewCodec(e *engine.Engine, stored, working device.DType) Codec {
	c := Codec{e: e, stored: stored, working: working}
	switch {
	case stored == working:
	case working == device.Float32:
		c.grow = 1
	default:
		c.shrink = 1
	}
	return c
}

// Converts reports whether the two forms differ.
func (c Codec) Converts() bool { return c.stored != c.working }

// Decoded returns the size of some stored bytes once they are decoded.
func (c Codec) Decoded(bytes int) int { return bytes << (c.grow & 1) >> (c.shrink & 1) }

// Stored is the inverse of Decoded.
func (c Codec) Stored(bytes int) int { return bytes << (c.shrink & 1) >> (c.grow & 1) }

// Decode reads the stored bytes at src into dst. Like Encode, it rounds to nearest even.
func (c Codec) Decode(dst, src unsafe.Pointer, bytes int) {
	if c.Converts() {
		c.e.Dense.Convert[c.working][c.stored](dst, src, bytes>>(1+c.shrink))
	} else {
		copy(scalar.Bytes(dst, bytes), scalar.Bytes(src, bytes))
	}
}

// Encode fills the stored bytes at dst from src.
func (c Codec) Encode(dst, src unsafe.Pointer, bytes int) {
	if c.Converts() {
		c.e.Dense.Convert[c.stored][c.working](dst, src, bytes>>(1+c.shrink))
	} else {
		copy(scalar.Bytes(dst, bytes), scalar.Bytes(src, bytes))
	}
}

// Drain is like Encode, but reads a worker's tile and leaves zeros there.
// With stream it writes past the cache. The working dtype is not the narrower.
func (c Codec) Drain(w *engine.Worker, dst, tile unsafe.Pointer, bytes int, stream bool) {
	lines := c.e.Routines.Drain
	switch {
	case !c.Converts():
	case c.stored == device.Float16:
		lines = c.e.Routines.DrainFloat16
	default:
		lines = c.e.Routines.DrainBFloat16
	}
	head := int(-uintptr(dst) % engine.Line)
	if stream = stream && (!c.Converts() || head%2 == 0); !stream {
		head = 0
	}
	for done := 0; done < bytes; {
		to, from := unsafe.Add(dst, done), unsafe.Add(tile, c.Decoded(done))
		m := min(bytes-done, c.e.Task)
		if done < head {
			m = min(m, head)
		}
		if m >= engine.Line {
			m &^= engine.Line - 1
			routine.SafePoint()
			lines(to, from, m, stream)
		} else {
			c.drainRest(w, to, from, m, stream)
		}
		done += m
	}
}

// drainRest drains less than a line of dst.
func (c Codec) drainRest(w *engine.Worker, dst, tile unsafe.Pointer, bytes int, stream bool) {
	if stream {
		c.Encode(unsafe.Pointer(&w.Rest), tile, bytes)
		c.e.Dense.Stream(dst, unsafe.Pointer(&w.Rest), bytes)
	} else {
		c.Encode(dst, tile, bytes)
	}
	clear(scalar.Bytes(tile, c.Decoded(bytes)))
}
