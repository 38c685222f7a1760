package rowio

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A Source is a matrix whose rows are combined into others.
type Source struct {
	e        *engine.Engine
	Base     unsafe.Pointer
	Size     int // of an element
	Step     int // from one element of a row to the next
	WideSize int // of an element of the other rows
	Join     routine.Combiner
}

// NewSource returns the source that joins the dense rows of o with c, after multiplying them by
// their weights if they are weighted. The other rows have the Wide of its dtype, unless c is Assign.
func NewSource(e *engine.Engine, o *device.Operand, c device.Combiner, weighted bool) Source {
	size := o.DType.Size()
	s := Source{e: e, Base: memory.Start(o), Size: size, Step: size, WideSize: o.DType.Wide().Size()}
	switch {
	case c == device.Assign:
		s.Join, s.WideSize = e.Routines.Move, size
	case weighted:
		s.Join = e.Routines.Combine[routine.AddWeighted][o.DType]
	default:
		s.Join = e.Routines.Combine[Ops[c]][ScalarOf(o.DType)]
	}
	return s
}

// Ops holds the arithmetic by which the combiners join two terms.
var Ops = [...]routine.Op{device.Add: routine.Add, device.Mean: routine.Add, device.Mul: routine.Mul, device.Min: routine.Min, device.Max: routine.Max}

// Combine joins a strip of the rows of b to the rows at dst+b.To, which hold only that strip.
func (s *Source) Combine(w *engine.Worker, dst unsafe.Pointer, b *Batch, columns engine.Strip) {
	if len(b.To) == 0 {
		return
	}
	packed, limit := s.Step == s.Size, s.e.Task
	if !packed {
		limit = s.e.Stage
	}
	for done := 0; done < columns.Len; {
		n := columns.Len - done
		if n*s.Size > limit {
			n = limit / s.Size
		}
		to, from := unsafe.Add(dst, done*s.WideSize), unsafe.Add(s.Base, b.Src+(columns.First+done)*s.Step)
		if packed {
			routine.SafePoint()
			s.Join(to, from, b.To, b.From, b.Weights, n*s.Size)
		} else {
			s.combineStrided(w, to, from, b, n)
		}
		done += n
	}
}

// combineStrided packs rows of n elements into the staging area, to combine them from there.
func (s *Source) combineStrided(w *engine.Worker, dst, src unsafe.Pointer, b *Batch, n int) {
	// Up to this many columns, a pass for each beats a call for each row, unless rows repeat.
	const narrow = 16
	for first := 0; first < len(b.To); {
		var packed []int
		switch from := b.From[first:len(b.To)]; {
		case from[0] == from[len(from)-1]:
			packed = s.packRows(w, src, from, n)
		case s.Step == 0 && s.Size < wordPair:
			packed = s.packRepeats(w, src, from, n)
		case n <= narrow:
			packed = s.packColumns(w, src, from, n)
		default:
			packed = s.packRows(w, src, from, n)
		}
		weights := b.Weights
		if weights != nil {
			weights = unsafe.Add(weights, first*s.WideSize)
		}
		s.Join(dst, w.Staging(), b.To[first:][:len(packed)], packed, weights, n*s.Size)
		first += len(packed)
	}
}

// packRows stages as many of the rows at src+from as fit, and returns their offsets there.
func (s *Source) packRows(w *engine.Worker, src unsafe.Pointer, from []int, n int) []int {
	width, used := n*s.Size, 0
	for i, row := range from {
		// Broadcast rows repeat, and are packed once.
		if i == 0 || row != from[i-1] {
			if used+width > s.e.Stage {
				return w.Spare[:i]
			}
			CopyStrided(unsafe.Add(w.Staging(), used), unsafe.Add(src, row), s.Size, s.Step, s.Size, n)
			used += width
		}
		w.Spare[i] = used - width
	}
	return w.Spare[:len(from)]
}

// packColumns is like packRows, but goes a column at a time.
func (s *Source) packColumns(w *engine.Worker, src unsafe.Pointer, from []int, n int) []int {
	packed := grid.Multiples(w.Spare[:min(len(from), s.e.Stage/(n*s.Size))], n*s.Size)
	for column := range n {
		s.e.Routines.Move(unsafe.Add(w.Staging(), column*s.Size), unsafe.Add(src, column*s.Step), packed, from, nil, s.Size)
	}
	return packed
}

// packRepeats is like packRows, for rows that repeat one element of at most a word.
func (s *Source) packRepeats(w *engine.Worker, src unsafe.Pointer, from []int, n int) []int {
	pitch := grid.CeilDiv(n*s.Size, wordPair) * wordPair
	packed := w.Spare[:min(len(from), s.e.Stage/pitch)]
	switch s.Size {
	case 1:
		repeatEach[uint8](w.Staging(), src, packed, from, pitch)
	case 2:
		repeatEach[uint16](w.Staging(), src, packed, from, pitch)
	case 4:
		repeatEach[uint32](w.Staging(), src, packed, from, pitch)
	default:
		repeatEach[uint64](w.Staging(), src, packed, from, pitch)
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

// CopyStrided copies n elements of the given size.
func CopyStrided(dst, src unsafe.Pointer, dstStep, srcStep, size, n int) {
	if srcStep == 0 && dstStep == size && n > engine.Line {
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

// A Batch is a list of rows to combine, in order.
type Batch struct {
	Dst, Src int // offsets that are added to all of to, and of from
	To, From []int
	Weights  unsafe.Pointer
}
