package dense

import (
	"math/bits"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

type integer interface {
	uint8 | uint16 | uint32 | uint64
}

// A word is what the processor moves at once.
type word interface {
	integer | [16]byte
}

// copyRows copies n bytes at each position of rows. Short rows go as words, of
// which the last may overlap the one before, since a call would cost more.
func copyRows(dst, src unsafe.Pointer, rows axis, n int) {
	switch {
	case n < 2:
		copyWords[uint8](dst, src, rows, n)
	case n < 4:
		copyWords[uint16](dst, src, rows, n)
	case n < 8:
		copyWords[uint32](dst, src, rows, n)
	case n < 16:
		copyWords[uint64](dst, src, rows, n)
	case n <= routine.Line:
		copyWords[[16]byte](dst, src, rows, n)
	default:
		for i := range rows.len {
			copyBytes(unsafe.Add(dst, i*rows.dst), unsafe.Add(src, i*rows.src), n)
		}
	}
}

// copyWords is copyRows for rows of one to four words.
func copyWords[W word](dst, src unsafe.Pointer, rows axis, n int) {
	var w W
	size := int(unsafe.Sizeof(w))
	last := n - size
	move := func(to, from int) { scalar.Store(unsafe.Add(dst, to), scalar.Load[W](unsafe.Add(src, from))) }
	switch i, to, from := rows.len, 0, 0; {
	case last == 0:
		for ; i >= 4; i, to, from = i-4, to+4*rows.dst, from+4*rows.src {
			move(to, from)
			move(to+rows.dst, from+rows.src)
			move(to+2*rows.dst, from+2*rows.src)
			move(to+3*rows.dst, from+3*rows.src)
		}
		for ; i > 0; i, to, from = i-1, to+rows.dst, from+rows.src {
			move(to, from)
		}
	case last <= size:
		for ; i > 0; i, to, from = i-1, to+rows.dst, from+rows.src {
			move(to, from)
			move(to+last, from+last)
		}
	default:
		for ; i > 0; i, to, from = i-1, to+rows.dst, from+rows.src {
			move(to, from)
			move(to+size, from+size)
			move(to+last-size, from+last-size)
			move(to+last, from+last)
		}
	}
}

// fillRows repeats, at each position of rows, one element of src over n bytes.
func (m *mover) fillRows(dst, src unsafe.Pointer, rows axis, n, size int) {
	switch {
	case n >= routine.Vector:
		m.routines.FillRows[bits.TrailingZeros(uint(size))](dst, src, n, rows.len, rows.dst, rows.src)
	case size == 1:
		fillShort[uint8](dst, src, rows, n)
	case size == 2:
		fillShort[uint16](dst, src, rows, n)
	case size == 4:
		fillShort[uint32](dst, src, rows, n)
	default:
		fillWords[uint64, uint64](dst, src, rows, n)
	}
}

// fillShort is fillRows for several elements that are less than a vector together.
func fillShort[E integer](dst, src unsafe.Pointer, rows axis, n int) {
	switch {
	case n < 4:
		fillWords[E, uint16](dst, src, rows, n)
	case n < 8:
		fillWords[E, uint32](dst, src, rows, n)
	default:
		fillWords[E, uint64](dst, src, rows, n)
	}
}

// fillWords is fillRows for rows of one to four words.
func fillWords[E, W integer](dst, src unsafe.Pointer, rows axis, n int) {
	size := int(unsafe.Sizeof(W(0)))
	last := n - size
	ones := ^W(0) / W(^E(0)) // a 1 in each element of a word
	for i, to, from := rows.len, 0, 0; i > 0; i, to, from = i-1, to+rows.dst, from+rows.src {
		w, row := W(scalar.Load[E](unsafe.Add(src, from)))*ones, unsafe.Add(dst, to)
		scalar.Store(row, w)
		scalar.Store(unsafe.Add(row, last), w)
		if last > size {
			scalar.Store(unsafe.Add(row, size), w)
			scalar.Store(unsafe.Add(row, last-size), w)
		}
	}
}
