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
}

// findWinners checks the index of k, and fills the given matrix.
func findWinners[R rowNumber](e *engine.Engine, k *device.BagGrad, bags index.Bags, winners unsafe.Pointer) error {
	size, columns := k.Table.DType.Size(), k.Bags.Columns.Len
	a := argmax[R]{
		index.Open(e, &k.Bags.Index, 0), bags, unsafe.Slice((*R)(winners), bags.Len*columns),
		memory.Start(&k.Table), k.Table.DType, columns, k.TableRow * size, k.TableColumn * size,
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
	for i := first * a.columns; i < end*a.columns; i++ {
		a.winners[i] = routine.Nowhere
	}
	for bag, entry, last := first, a.bags.At(first), a.bags.At(end); entry < last; {
		_, rows, found := a.bags.Resolve(a.Reader, w, entry, last)
		if found&routine.Bad != 0 {
			return false
		}
		switch a.dtype {
		case device.Float16:
			bag = compete[uint16](a, rows, entry, bag, 0x1F<<10)
		case device.BFloat16:
			bag = compete[uint16](a, rows, entry, bag, 0xFF<<7)
		case device.Float32:
			bag = compete[uint32](a, rows, entry, bag, 0xFF<<23)
		default:
			bag = compete[uint64](a, rows, entry, bag, 0x7FF<<52)
		}
		entry += len(rows)
	}
	return true
}

// compete lets the rows of the entries from first on replace the winners of their bags.
// It starts to look at the given bag, and returns the last.
func compete[U floatBits, R rowNumber](a *argmax[R], rows []int, first, bag int, infinity U) int {
	// The lines of so many rows stay in the first-level cache, whatever their stride.
	const together = 8
	for i := 0; ; bag++ {
		winners := a.winners[bag*a.columns:][:a.columns]
		for end := min(a.bags.At(bag+1)-first, len(rows)); i < end; {
			n := end - i
			if a.columns > 1 {
				n = min(n, together)
			}
			for column, winner := range winners {
				winners[column] = R(best(unsafe.Add(a.table, column*a.step), a.rowStep, int(winner), rows[i:i+n], infinity))
			}
			i += n
		}
		if i == len(rows) {
			return bag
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
