// Package step runs the Step kernel on the CPU. It sorts the entries by row, sums the
// gradients of a few rows in a tile, and updates those rows before it goes on, so no
// gradient ever reaches memory.
package step

import (
	"math"
	"sync"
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
// It is pooled, so that a small kernel allocates nothing.
type stepper[T float] struct {
	*engine.Engine
	rule          device.Rule
	rate, epsilon T
	columns       int
	table, state  rowio.Matrix
	grad          rowio.Matrix // describes a tile, but for its Base
	stateStep     int          // from one row of the state to the next

	addWeighted routine.Combiner
	adagrad     routine.Adagrad[T]
}

var steppers32, steppers64 = poolOf[float32](), poolOf[float64]()

func poolOf[T float]() *sync.Pool { return &sync.Pool{New: func() any { return new(stepper[T]) }} }

// Run runs k.
func Run(e *engine.Engine, k *device.Step) error {
	bags, err := index.BagsOf(&k.Bags)
	if err != nil {
		return err
	}
	grad, err := baggrad.TermsOf(e, &k.Bags, &bags, &k.Src)
	if err != nil {
		return err
	}
	defer grad.Free()
	x := &k.Bags.Index
	shape := segment.Shape{
		Terms:   rowio.NewSource(e, &grad.Operand, device.Add, x.Weights.Buffer != nil),
		Columns: k.Bags.Columns.Len, KeyStride: x.Coords[0].Stride * k.Dst.DType.Size(),
	}
	if shape.Columns > 1 {
		shape.Terms.Step = grad.Column * shape.Terms.Size
	}
	entries, err := segment.OfBags(e, x, &bags, grad.Rows, shape)
	if err != nil {
		return err
	}
	defer entries.Free()
	if k.Dst.DType == device.Float64 {
		return apply(steppers64, e.Routines.Adagrad64, k, entries)
	}
	return apply(steppers32, e.Routines.Adagrad32, k, entries)
}

func apply[T float](pool *sync.Pool, adagrad routine.Adagrad[T], k *device.Step, entries *segment.Entries) error {
	s, e, wide := pool.Get().(*stepper[T]), entries.Engine, k.Dst.DType.Wide()
	defer func() {
		*s = stepper[T]{}
		pool.Put(s)
	}()
	s.Engine, s.rule, s.rate, s.epsilon, s.columns = e, k.Rule, T(k.Rate), T(k.Epsilon), k.Bags.Columns.Len
	s.table = rowio.NewMatrix(e, &k.Dst, s.columns, k.Bags.Columns.Dst, wide)
	s.addWeighted, s.adagrad = e.Routines.Combine[routine.AddWeighted][wide], adagrad
	if k.Rule != device.SGD {
		s.state, s.stateStep = rowio.NewMatrix(e, &k.State.Operand, s.columns, k.State.Column, wide), k.State.Row*wide.Size()
	}
	if k.Rule == device.RowAdagrad {
		s.grad = rowio.NewMatrix(e, &device.Operand{DType: wide}, s.columns, 1, wide)
		return entries.ReduceRows(s)
	}
	entries.Reduce(s)
	return nil
}

// Begin leaves the gradients to start from zero.
func (*stepper[T]) Begin(*engine.Worker, *segment.Tile) {}

// End applies the rule to the rows whose gradients are in t. Each rule adds the
// negative of what it should subtract, which gives the same bits.
func (s *stepper[T]) End(w *engine.Worker, t *segment.Tile) {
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
	// In a pass of their own, the loads of the states wait for memory together.
	size := s.grad.Size
	old := unsafe.Slice((*T)(unsafe.Pointer(&w.Places)), len(states))
	s.Routines.Pick[size](unsafe.Pointer(&old[0]), s.state.Base, states, 0, 0)
	squares := rowio.Dot[T]{Left: s.grad, Right: s.grad}
	squares.Left.Base, squares.Right.Base = grad, grad
	rows := grid.Multiples(w.Rows[:len(states)], s.columns*size)
	squares.Rows(w, factors, rows, rows, s.columns)
	for i, state := range states {
		h := old[i] + factors[i]/T(s.columns)
		scalar.Store(unsafe.Add(s.state.Base, state), h)
		// The root of a float32, taken in float64, is still correctly rounded.
		factors[i] = -s.rate / (T(math.Sqrt(float64(h))) + s.epsilon)
	}
}
