package dense

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// A word is what the processor moves at once.
type word interface {
	uint8 | uint16 | uint32 | uint64 | [16]byte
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
	switch size {
	case 1:
		fillRowsOf[uint8](m, dst, src, rows, n)
	case 2:
		fillRowsOf[uint16](m, dst, src, rows, n)
	case 4:
		fillRowsOf[uint32](m, dst, src, rows, n)
	case 8:
		fillRowsOf[uint64](m, dst, src, rows, n)
	default:
		if n < routine.Line {
			fillColumns(dst, src, rows, n, size)
			return
		}
		for i := range rows.len {
			m.routines.Fill(unsafe.Add(dst, i*rows.dst), n, scalar.Load[[2]uint64](unsafe.Add(src, i*rows.src)))
		}
	}
}

func fillRowsOf[E uint8 | uint16 | uint32 | uint64](m *mover, dst, src unsafe.Pointer, rows axis, n int) {
	const wordSize = 8
	if n < wordSize {
		fillColumns(dst, src, rows, n, int(unsafe.Sizeof(E(0))))
		return
	}
	spread := ^uint64(0) / uint64(^E(0)) // a 1 in each element of a word
	pattern := func(i int) uint64 { return uint64(scalar.Load[E](unsafe.Add(src, i*rows.src))) * spread }
	if n >= routine.Line {
		for i := range rows.len {
			w := pattern(i)
			m.routines.Fill(unsafe.Add(dst, i*rows.dst), n, [2]uint64{w, w})
		}
		return
	}
	for i := range rows.len {
		w, row := pattern(i), unsafe.Add(dst, i*rows.dst)
		for at := 0; at < n-wordSize; at += wordSize {
			scalar.Store(unsafe.Add(row, at), w)
		}
		scalar.Store(unsafe.Add(row, n-wordSize), w)
	}
}

// fillColumns is fillRows for rows of very few elements.
func fillColumns(dst, src unsafe.Pointer, rows axis, n, size int) {
	for at := 0; at < n; at += size {
		copyRows(unsafe.Add(dst, at), src, rows, size)
	}
}
