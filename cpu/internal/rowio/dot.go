package rowio

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// A Dot takes dot products of the rows of two matrices, in T, which is the dtype that
// both are worked in. Each product is rounded, and they are summed pairwise.
//
// One routine multiplies, and adds the first three levels of each row's tree. The levels
// above are too short to fill a vector, so the adders of Sum take several rows at once.
type Dot[T float32 | float64] struct {
	Left    Matrix
	Decoder Decoder // reads the left rows instead, if it decodes
	Right   Matrix
}

const (
	// dotRows is the most dot products that are taken at once. This many hide the cost of the calls.
	dotRows = 128

	// sumsBytes holds the first sums of the longest strip of two vectors' worth of rows.
	sumsBytes = 2 * engine.MaxStage
)

type dotScratch struct {
	left, right [engine.MaxStage]byte // rows that cannot be read where they lie
	sums        [sumsBytes + routine.Line]byte
	upper       [sumsBytes/routine.Fan + 2*dotRows*8]byte // the next level, and then each above it
	from, to    [dotRows]int                              // the offsets of those rows
	distinct    [dotRows]int
	block       routine.Block
}

var dotScratches = sync.Pool{New: func() any { return new(dotScratch) }}

// Rows sets out[i] to the dot product of the left row at left[i] and the right row at
// right[i], which have the given number of columns. It may prefetch the left rows beyond len(out).
func (d *Dot[T]) Rows(w *engine.Worker, out []T, left, right []int, columns int) {
	s := dotScratches.Get().(*dotScratch)
	defer dotScratches.Put(s)
	rowBytes := grid.CeilDiv(min(columns, d.stripLen()), routine.Fan) * d.size()
	for first, each := 0, min(sumsBytes/rowBytes&^(routine.Fan-1), dotRows); first < len(out); first += each {
		end := min(first+each, len(out))
		d.subtree(w, s, out[first:end], left[first:], right[first:end], engine.Strip{Len: columns})
	}
}

func (*Dot[T]) size() int { return int(unsafe.Sizeof(T(0))) }

// stripLen returns the most columns that are multiplied at once: a power of two.
func (d *Dot[T]) stripLen() int { return max(d.Right.e.Stage/d.size(), d.Decoder.BlockLen()) }

// subtree is Rows for a few rows, and the columns of one subtree of the sum.
func (d *Dot[T]) subtree(w *engine.Worker, s *dotScratch, out []T, left, right []int, columns engine.Strip) {
	if columns.Len <= d.stripLen() {
		d.multiply(w, s, left, right, columns)
		copy(out, d.addLevels(s, len(out), grid.CeilDiv(columns.Len, routine.Fan)))
		return
	}
	var rest [dotRows]T
	half := 1 << (bits.Len(uint(columns.Len-1)) - 1)
	d.subtree(w, s, out, left, right, engine.Strip{First: columns.First, Len: half})
	d.subtree(w, s, rest[:len(out)], left, right, engine.Strip{First: columns.First + half, Len: columns.Len - half})
	for i := range out {
		out[i] += rest[i]
	}
}

// multiply writes the first sums of each row to s.sums.
func (d *Dot[T]) multiply(w *engine.Worker, s *dotScratch, left, right []int, columns engine.Strip) {
	e, width := d.Right.e, columns.Len*d.size()
	fit, inPlace := max(e.Stage/width, 1), !d.Decoder.Decodes() && d.Left.Step == d.Left.Size
	for done := 0; done < len(right); {
		src, from, dtype := unsafe.Pointer(&s.left), left[done:], d.Right.working
		other, to := unsafe.Add(d.Right.Base, columns.First*d.Right.Step), right[done:]
		if !inPlace {
			to = to[:min(len(to), fit)]
		}
		if !d.Right.Direct() {
			other, to = unsafe.Pointer(&s.right), d.loadRight(w, s, to, fit, columns)
		}
		switch {
		case inPlace:
			src, dtype = unsafe.Add(d.Left.Base, columns.First*d.Left.Size), d.Left.stored
		case d.Decoder.Decodes():
			d.Decoder.Decode(w, src, from, len(to), columns)
		default:
			d.Left.Load(w, src, from[:len(to)], columns)
		}
		if !inPlace {
			from = grid.Multiples(s.from[:len(to)], width)
		}
		e.Routines.Multiply[dtype](unsafe.Pointer(&s.sums[done*grid.CeilDiv(columns.Len, routine.Fan)*d.size()]), src, other, to, from, columns.Len)
		done += len(to)
	}
}

// loadRight loads as many of the right rows as fit, and returns their offsets in s.right.
// Neighbours that are the same row, as in a bag, share one copy.
func (d *Dot[T]) loadRight(w *engine.Worker, s *dotScratch, right []int, fit int, columns engine.Strip) []int {
	distinct, to := s.distinct[:0], s.to[:0]
	for i, place := range right {
		if i == 0 || place != right[i-1] {
			if len(distinct) == fit {
				break
			}
			distinct = append(distinct, place)
		}
		to = append(to, (len(distinct)-1)*columns.Len*d.size())
	}
	d.Right.Load(w, unsafe.Pointer(&s.right), distinct, columns)
	return to
}

// addLevels adds up the n first sums of each of some rows, and returns the results.
func (d *Dot[T]) addLevels(s *dotScratch, rows, n int) []T {
	sums := unsafe.Pointer(&s.sums)
	adder, k := &d.Right.e.Dense.Adders[d.Right.working], &s.block
	// The surplus lanes add up whatever the scratch holds, and are never read.
	lanes := grid.CeilDiv(rows, adder.Lanes) * adder.Lanes
	*k = routine.Block{Batches: lanes, BatchStep: n * d.size(), TermStep: d.size(), Width: 1, GroupStep: lanes * d.size()}
	add := adder.Fold
	if add == nil {
		add = adder.AddRows
	}
	for ; n > 1; n = grid.CeilDiv(n, routine.Fan) {
		whole := n / routine.Fan
		k.Dst, k.Src, k.Groups, k.Terms = unsafe.Pointer(&s.upper), sums, whole, routine.Fan
		if whole > 0 {
			add(k)
		}
		k.Groups, k.Terms = 1, n%routine.Fan
		if k.Terms > 0 {
			k.Dst, k.Src = unsafe.Add(k.Dst, whole*k.GroupStep), unsafe.Add(sums, whole*routine.Fan*k.TermStep)
			add(k)
		}
		// From here on each row has a lane, and a level can replace the one below.
		sums, add = unsafe.Pointer(&s.upper), adder.AddRows
		k.Batches, k.Width, k.TermStep = 1, lanes, k.GroupStep
	}
	return unsafe.Slice((*T)(sums), rows)
}
