// Package step runs the Step kernel on the CPU. It sorts the entries by row, sums the
// gradients of a few rows in a tile, and updates those rows before it goes on, so no
// gradient ever reaches memory.
package step

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/baggrad"
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/cpu/internal/segment"
	"github.com/sheaf/sheaf/device"
)

type float interface{ float32 | float64 }

// A stepper applies a rule in the table's wide dtype, T.
type stepper[T float] struct {
	*engine.Engine
	rule          device.Rule
	rate, epsilon T
	columns       int
	table, state  rowio.Matrix
	stateStep     int // from one row of the state to the next

	addWeighted routine.Combiner
	adagrad     routine.Adagrad[T]
}

// Run runs k.
func Run(e *engine.Engine, k *device.Step) error {
	if k.Dst.DType == device.Float64 {
		return run(e, k, e.Routines.Adagrad64)
	}
	return run(e, k, e.Routines.Adagrad32)
}

func run[T float](e *engine.Engine, k *device.Step, adagrad routine.Adagrad[T]) error {
	b, wide := &k.Bags, k.Dst.DType.Wide()
	bags, err := index.BagsOf(b)
	if err != nil {
		return err
	}
	grad, err := baggrad.TermsOf(e, b, &bags, &k.Src)
	if err != nil {
		return err
	}
	defer grad.Free()
	terms := rowio.NewSource(e, &grad.Operand, device.Add, b.Index.Weights.Buffer != nil)
	if b.Columns.Len > 1 {
		terms.Step = grad.Column * terms.Size
	}
	var entries segment.Entries
	if err := entries.SortBags(e, &b.Index, bags, terms, grad.Rows, b.Index.Coords[0].Stride*k.Dst.DType.Size()); err != nil {
		return err
	}
	defer entries.Free()
	s := &stepper[T]{
		Engine: e, rule: k.Rule, rate: T(k.Rate), epsilon: T(k.Epsilon), columns: b.Columns.Len,
		table:       rowio.NewMatrix(e, &k.Dst, b.Columns.Len, b.Columns.Dst, wide),
		addWeighted: e.Routines.Combine[routine.AddWeighted][wide], adagrad: adagrad,
	}
	if k.Rule != device.SGD {
		s.state, s.stateStep = rowio.NewMatrix(e, &k.State.Operand, s.columns, k.State.Column, wide), k.State.Row*wide.Size()
	}
	return entries.Reduce(segment.Reduction{Columns: s.columns, WholeRows: k.Rule == device.RowAdagrad, End: s.update})
}

// update applies the rule to the rows whose gradients are in t. Each rule adds the
// negative of what it should subtract, which gives the same bits.
func (s *stepper[T]) update(w *engine.Worker, t *segment.Tile) {
	states := t.Keys
	for i := range states {
		states[i] *= s.stateStep
	}
	factors := unsafe.Slice((*T)(unsafe.Pointer(&w.Weights)), len(states))
	switch s.rule {
	case device.SGD:
		for i := range factors {
			factors[i] = -s.rate
		}
	case device.RowAdagrad:
		s.rowFactors(w, factors, t.Rows, states)
	}

	// Rows that cannot be updated where they lie go through a copy, a piece at a time.
	size, limit := int(unsafe.Sizeof(s.rate)), s.Task
	var room *copies
	if !s.table.Direct() || s.rule == device.Adagrad && !s.state.Direct() {
		room, limit = copyPool.Get().(*copies), s.Stage
		defer copyPool.Put(room)
	}
	pitch := t.Columns.Len * size
	for first, each := 0, s.RowsIn(limit, pitch); first < len(states); first += each {
		end := min(first+each, len(states))
		for columns := range t.Columns.Pieces(limit / size) {
			grad, width := unsafe.Add(t.Rows, first*pitch+(columns.First-t.Columns.First)*size), columns.Len*size
			table := open(w, &s.table, t.Places[first:end], columns, room, 0)
			if s.rule == device.Adagrad {
				state := open(w, &s.state, states[first:end], columns, room, 1)
				s.adagrad(table.base, state.base, grad, table.offsets, state.offsets, width, -s.rate, s.epsilon)
				state.close(w)
			} else {
				s.addWeighted(table.base, grad, table.offsets, grid.Multiples(w.Rows[:end-first], pitch), unsafe.Pointer(&factors[first]), width)
			}
			table.close(w)
		}
	}
}

// rowFactors adds the mean square of each of some dense gradients to its state, and sets
// factors to what the gradients are then multiplied by.
func (s *stepper[T]) rowFactors(w *engine.Worker, factors []T, grad unsafe.Pointer, states []int) {
	for i := range factors {
		factors[i] = sumSquares(unsafe.Slice((*T)(grad), len(factors)*s.columns)[i*s.columns:][:s.columns])
	}
	for i, state := range states {
		p := unsafe.Add(s.state.Base, state)
		h := scalar.Load[T](p) + factors[i]/T(s.columns)
		scalar.Store(p, h)
		// The root of a float32, taken in float64, is still correctly rounded.
		factors[i] = -s.rate / (T(math.Sqrt(float64(h))) + s.epsilon)
	}
}

func sumSquares[T float](row []T) T {
	if len(row) == 1 {
		return T(row[0] * row[0])
	}
	half := 1 << (bits.Len(uint(len(row)-1)) - 1)
	return sumSquares(row[:half]) + sumSquares(row[half:])
}
