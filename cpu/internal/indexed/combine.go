package indexed

import (
	"iter"
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
)

// A strip is a range of a row's elements.
type strip struct{ first, len int }

// pieces cuts s into strips of at most the given length.
func (s strip) pieces(most int) iter.Seq[strip] {
	return func(yield func(strip) bool) {
		for done := 0; done < s.len && yield(strip{s.first + done, min(most, s.len-done)}); {
			done += min(most, s.len-done)
		}
	}
}

// A source is a matrix whose rows are combined into others.
type source struct {
	base     unsafe.Pointer
	size     int // of an element
	step     int // from one element of a row to the next
	wideSize int // of an element of the other rows
	join     routine.Combiner
}

// combine joins a strip of the rows of b to the rows at dst+b.to, which hold only that strip.
func (e *Engine) combine(w *worker, s *source, dst unsafe.Pointer, b *batch, columns strip) {
	if len(b.to) == 0 {
		return
	}
	packed, limit := s.step == s.size, e.Task
	if !packed {
		limit = e.Stage
	}
	for done := 0; done < columns.len; {
		n := columns.len - done
		if n*s.size > limit {
			n = limit / s.size
		}
		to, from := unsafe.Add(dst, done*s.wideSize), unsafe.Add(s.base, b.src+(columns.first+done)*s.step)
		if packed {
			s.join(to, from, b.to, b.from, b.weights, n*s.size)
		} else {
			e.combineStrided(w, s, to, from, b, n)
		}
		done += n
	}
}

// combineStrided packs rows of n elements into the staging area, to combine them from there.
func (e *Engine) combineStrided(w *worker, s *source, dst, src unsafe.Pointer, b *batch, n int) {
	// Up to so many columns, a pass for each beats a call for each row, unless rows repeat.
	const narrow = 16
	for first := 0; first < len(b.to); {
		var packed []int
		switch from := b.from[first:len(b.to)]; {
		case from[0] == from[len(from)-1]:
			packed = e.packRows(w, s, src, from, n)
		case s.step == 0 && s.size < wordPair:
			packed = e.packRepeats(w, s, src, from, n)
		case n <= narrow:
			packed = e.packColumns(w, s, src, from, n)
		default:
			packed = e.packRows(w, s, src, from, n)
		}
		weights := b.weights
		if weights != nil {
			weights = unsafe.Add(weights, first*s.wideSize)
		}
		s.join(dst, w.staging(), b.to[first:][:len(packed)], packed, weights, n*s.size)
		first += len(packed)
	}
}

// packRows stages as many of the rows at src+from as fit, and returns their offsets there.
func (e *Engine) packRows(w *worker, s *source, src unsafe.Pointer, from []int, n int) []int {
	width, used := n*s.size, 0
	for i, row := range from {
		// Broadcast rows repeat, and are packed once.
		if i == 0 || row != from[i-1] {
			if used+width > e.Stage {
				return w.kept[:i]
			}
			copyStrided(unsafe.Add(w.staging(), used), unsafe.Add(src, row), s.size, s.step, s.size, n)
			used += width
		}
		w.kept[i] = used - width
	}
	return w.kept[:len(from)]
}

// packColumns is like packRows, but goes a column at a time.
func (e *Engine) packColumns(w *worker, s *source, src unsafe.Pointer, from []int, n int) []int {
	packed := count(w.kept[:min(len(from), e.Stage/(n*s.size))], n*s.size)
	for column := range n {
		e.Routines.Move(unsafe.Add(w.staging(), column*s.size), unsafe.Add(src, column*s.step), packed, from, nil, s.size)
	}
	return packed
}

// packRepeats is like packRows, for rows that repeat one element of at most a word.
func (e *Engine) packRepeats(w *worker, s *source, src unsafe.Pointer, from []int, n int) []int {
	pitch := ceilDiv(n*s.size, wordPair) * wordPair
	packed := w.kept[:min(len(from), e.Stage/pitch)]
	switch s.size {
	case 1:
		repeatEach[uint8](w.staging(), src, packed, from, pitch)
	case 2:
		repeatEach[uint16](w.staging(), src, packed, from, pitch)
	case 4:
		repeatEach[uint32](w.staging(), src, packed, from, pitch)
	default:
		repeatEach[uint64](w.staging(), src, packed, from, pitch)
	}
	return packed
}

const wordPair = 16

// repeatEach fills a row of dst with each element at src+from, and sets packed to their offsets.
//
//go:noinline
func repeatEach[T uint8 | uint16 | uint32 | uint64](dst, src unsafe.Pointer, packed, from []int, pitch int) {
	ones, at := math.MaxUint64/uint64(^T(0)), 0
	for i, row := range from[:len(packed)] {
		packed[i] = at
		word := uint64(scalar.Load[T](unsafe.Add(src, row))) * ones
		for end := at + pitch; at < end; at += wordPair {
			scalar.Store(unsafe.Add(dst, at), word)
			scalar.Store(unsafe.Add(dst, at+8), word)
		}
	}
}

// copyStrided copies n elements of the given size.
func copyStrided(dst, src unsafe.Pointer, dstStep, srcStep, size, n int) {
	if srcStep == 0 && dstStep == size && n > line {
		copy(scalar.Bytes(dst, size), scalar.Bytes(src, size))
		repeat(scalar.Bytes(dst, n*size), size)
		return
	}
	switch size {
	case 1:
		copyEach[uint8](dst, src, dstStep, srcStep, n)
	case 2:
		copyEach[uint16](dst, src, dstStep, srcStep, n)
	case 4:
		copyEach[uint32](dst, src, dstStep, srcStep, n)
	case 8:
		copyEach[uint64](dst, src, dstStep, srcStep, n)
	default:
		copyEach[[2]uint64](dst, src, dstStep, srcStep, n)
	}
}

func copyEach[T any](dst, src unsafe.Pointer, dstStep, srcStep, n int) {
	for i := range n {
		scalar.Store(unsafe.Add(dst, i*dstStep), scalar.Load[T](unsafe.Add(src, i*srcStep)))
	}
}
