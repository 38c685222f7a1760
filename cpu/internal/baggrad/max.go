package baggrad

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/cpu/internal/scatter"
	"github.com/sheaf/sheaf/device"
)

// addToWinners finds the winning row for each element of each bag, and scatters by that index.
func (s *lowering) addToWinners(e *engine.Engine, k *device.BagGrad, bags *index.Bags) error {
	b, find, dtype := &k.Bags, findWinners[int32], device.Int32
	if b.Index.Coords[0].Bound > math.MaxInt32 {
		find, dtype = findWinners[int64], device.Int64
	}
	winners, err := e.Alloc(bags.Len, b.Columns.Len*dtype.Size())
	if err != nil {
		return err
	}
	defer winners.Free()
	if err := find(e, k, *bags, winners.Pointer()); err != nil {
		return err
	}
	entries := s.entries[:0]
	if bags.Tables > 1 {
		entries = append(entries, device.Axis{Len: bags.Tables, Src: b.Tables.Src, Index: bags.PerTable * b.Columns.Len})
	}
	s.Index = device.Index{
		Values: device.Operand{Buffer: winners, DType: dtype},
		Entries: append(entries,
			device.Axis{Len: bags.PerTable, Src: b.Rows.Src, Index: b.Columns.Len},
			device.Axis{Len: b.Columns.Len, Dst: b.Columns.Dst, Src: b.Columns.Src, Index: 1}),
		Coords: s.Index.Coords,
		Skip:   routine.Nowhere, HasSkip: true,
	}
	return scatter.Run(e, &s.Scatter)
}

// rowNumber is as narrow as the table allows, since there is one for each element of the gradient.
type rowNumber interface{ int32 | int64 }

// An argmax finds, for each element of each bag, the first row that has its maximum.
type argmax[R rowNumber] struct {
	*index.Reader
	bags          index.Bags
	winners       []R // Nowhere for an empty bag
	table         unsafe.Pointer
	dtype         device.DType
	columns       int
	rowStep, step int
	vector        routine.Argmax // if it suits the work
}

// findWinners checks the index of k, and fills the given matrix.
func findWinners[R rowNumber](e *engine.Engine, k *device.BagGrad, bags index.Bags, winners unsafe.Pointer) error {
	size, columns := k.Table.DType.Size(), k.Bags.Columns.Len
	a := argmax[R]{
		index.Open(e, &k.Bags.Index, 0), bags, unsafe.Slice((*R)(winners), bags.Len*columns),
		memory.Start(&k.Table), k.Table.DType, columns, k.TableRow * size, k.TableColumn * size, nil,
	}
	if unsafe.Sizeof(R(0)) == 4 && a.step == size && columns >= routine.ArgmaxColumns {
		a.vector = e.Routines.Argmax[a.dtype]
	}
	defer a.Close()
	a.Rules[0].Stride = 1 // so that places are the numbers of rows
	a.PrepareBags(&a.bags, a.Block)
	if load := engine.Traffic(bags.Entries(), columns*size) + engine.Traffic(bags.Len, columns*size); !e.Small(load) {
		return a.bags.Result(a.Reader, a.parallel(load))
	}
	return a.bags.Result(a.Reader, a.run(&a.Own, 0, bags.Len))
}

// parallel has a copy for its receiver, so that a small argmax's stays on the stack.
func (a argmax[R]) parallel(load float64) bool {
	cuts := a.bags.Split(a.Tasks(load))
	return a.RunTasks(len(cuts)-1, func(w *engine.Worker, i int) bool { return a.run(w, cuts[i], cuts[i+1]) })
}

func (a *argmax[R]) run(w *engine.Worker, first, end int) bool {
	for bag, entry, last := first, a.bags.At(first), a.bags.At(end); bag < end; {
		var rows []int
		if entry < last {
			var found routine.Finding
			if _, rows, found = a.bags.Resolve(a.Reader, w, entry, last); found&routine.Bad != 0 {
				return false
			}
		}
		// The block's last bag may go on in the next.
		for ; bag < end; bag++ {
			n := min(a.bags.At(bag+1)-entry, len(rows))
			a.compare(w, a.winners[bag*a.columns:][:a.columns], rows, n, entry == a.bags.At(bag))
			if entry, rows = entry+n, rows[n:]; entry < a.bags.At(bag+1) {
				break
			}
		}
	}
	return true
}

// compare lets the first n rows replace the winners of a bag, of which there are none yet if it is fresh.
func (a *argmax[R]) compare(w *engine.Worker, winners []R, rows []int, n int, fresh bool) {
	if a.vector == nil || n == 0 {
		for i := 0; i < len(winners) && fresh; i++ {
			winners[i] = routine.Nowhere
		}
		// The lines of so many rows stay in the first-level cache, whatever their stride.
		each := 8
		if a.columns == 1 {
			each = max(n, 1)
		}
		for i := 0; i < n; i += each {
			a.compareScalars(winners, 0, rows[i:min(i+each, n)])
		}
		return
	}
	size := a.dtype.Size()
	each := max(min(a.Stage/4, a.Task/n/size), routine.ArgmaxColumns)
	for first := 0; first < a.columns; first += each {
		// A last strip that is too short overlaps the one before, which changes no winner.
		first := min(first, a.columns-routine.ArgmaxColumns)
		strip := winners[first:min(first+each, a.columns)]
		routine.SafePoint()
		if table := unsafe.Add(a.table, first*size); fresh {
			a.vector(unsafe.Pointer(&strip[0]), table, rows, n, a.rowStep, len(strip))
		} else {
			a.vector(w.Staging(), table, rows, n, a.rowStep, len(strip))
			for i, row := range unsafe.Slice((*int32)(w.Staging()), len(strip)) {
				w.Spare[0] = int(row)
				a.compareScalars(strip[i:i+1], first+i, w.Spare[:1])
			}
		}
	}
}

// compareScalars lets rows replace the winners of the columns from first on.
func (a *argmax[R]) compareScalars(winners []R, first int, rows []int) {
	for i, winner := range winners {
		switch column, old := unsafe.Add(a.table, (first+i)*a.step), int(winner); a.dtype {
		case device.Float16:
			winners[i] = R(best[uint16](column, a.rowStep, old, rows, 0x1F<<10))
		case device.BFloat16:
			winners[i] = R(best[uint16](column, a.rowStep, old, rows, 0xFF<<7))
		case device.Float32:
			winners[i] = R(best[uint32](column, a.rowStep, old, rows, 0xFF<<23))
		default:
			winners[i] = R(best[uint64](column, a.rowStep, old, rows, 0x7FF<<52))
		}
	}
}

// best returns the first of winner and rows that has the greatest element of a column.
//
//go:noinline
func best[U floatBits](column unsafe.Pointer, step, winner int, rows []int, infinity U) int {
	var top U
	if winner != routine.Nowhere {
		top = rank(scalar.Load[U](unsafe.Add(column, winner*step)), infinity)
	}
	for _, row := range rows {
		if row == routine.Nowhere {
			continue
		}
		if r := rank(scalar.Load[U](unsafe.Add(column, row*step)), infinity); r > top {
			top, winner = r, row
		}
	}
	return winner
}

// floatBits holds a float of any dtype.
type floatBits interface{ uint16 | uint32 | uint64 }

// rank orders floats as Go's max does: -0 below +0, and any NaN above all else. No rank is 0.
func rank[U floatBits](x, infinity U) U {
	sign := ^(^U(0) >> 1)
	r := x ^ (-(x / sign) | sign)
	if x&^sign > infinity {
		r = ^U(0)
	}
	return r
}
