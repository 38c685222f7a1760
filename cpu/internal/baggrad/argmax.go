package baggrad

import (
	"math"
	"sort"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// An argmax finds, for each element of some bags, the first row that has its maximum.
type argmax struct {
	*index.Reader
	bags          index.Bags
	first, end    int        // of the bags
	winners       index.List // the numbers of rows, or Nowhere for an empty bag
	table         unsafe.Pointer
	dtype         device.DType
	columns       int
	rowStep, step int
	vector        routine.Argmax // if it suits the work
}

// findWinners checks the entries of a range of the bags, and fills the given matrix.
func findWinners(e *engine.Engine, k *device.BagGrad, bags *index.Bags, first, end int, winners *device.Operand) error {
	size, columns := k.Table.DType.Size(), k.Bags.Columns.Len
	a := argmax{
		Reader: index.Open(e, &k.Bags.Index, 0), bags: *bags, first: first, end: end, winners: index.ListOf(winners),
		table: memory.Start(&k.Table), dtype: k.Table.DType, columns: columns, rowStep: k.TableRow * size, step: k.TableColumn * size,
	}
	defer a.Close()
	if winners.DType == device.Int32 && a.step == size && columns >= routine.ArgmaxColumns {
		a.vector = e.Routines.Argmax[a.dtype]
	}
	a.UseRowNumbers()
	a.PrepareBags(&a.bags, a.Block)
	work := a.work(end)
	return bags.Result(a.Reader, engine.Ranges(e, work, engine.Traffic(work, columns*size), a, argmax.run))
}

// work counts the bags and the entries before a bag. It stops at the largest int, since
// the entries of a broadcast index may come near that by themselves.
func (a *argmax) work(bag int) int {
	bags, entries := bag-a.first, a.bags.At(bag)-a.bags.At(a.first)
	return entries + min(bags, math.MaxInt-entries)
}

// bagAt returns the first bag before which the given amount of work is done.
func (a *argmax) bagAt(work int) int {
	if work == math.MaxInt {
		return a.end
	}
	return a.first + sort.Search(a.end-a.first, func(i int) bool { return a.work(a.first+i) >= work })
}

// run takes the bags that make a range of the work.
func (a argmax) run(w *engine.Worker, from, to int) bool {
	first, end := a.bagAt(from), a.bagAt(to)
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
			a.compare(w, a.winners.From((bag-a.first)*a.columns), rows, n, entry == a.bags.At(bag))
			entry, rows = entry+n, rows[n:]
			if entry < a.bags.At(bag+1) {
				break
			}
		}
	}
	return true
}

// compare lets the first n rows replace the winners of a bag, of which there are none yet if it is fresh.
func (a *argmax) compare(w *engine.Worker, winners index.List, rows []int, n int, fresh bool) {
	if a.vector != nil && n > 0 {
		a.compareVectors(w, winners, rows, n, fresh)
		return
	}
	if fresh {
		winners.Fill(0, a.columns, routine.Nowhere)
	}
	// The lines of this many rows stay in the first-level cache, whatever their stride.
	each := 8
	if a.columns <= each {
		each = n
	}
	for i := 0; i < n; i += each {
		for column := range a.columns {
			a.compareColumn(winners, column, rows[i:min(i+each, n)])
		}
	}
}

func (a *argmax) compareVectors(w *engine.Worker, winners index.List, rows []int, n int, fresh bool) {
	size := a.dtype.Size()
	each := max(min(a.Stage/winners.Size, a.Task/n/size), routine.ArgmaxColumns)
	for done := 0; done < a.columns; done += each {
		// A last strip that is too short overlaps the one before, which changes no winner.
		first := min(done, a.columns-routine.ArgmaxColumns)
		table, columns := unsafe.Add(a.table, first*size), min(each, a.columns-first)
		routine.SafePoint()
		if fresh {
			a.vector(winners.From(first).Start, table, rows, n, a.rowStep, columns)
			continue
		}
		challengers := index.List{Start: w.Staging(), Size: winners.Size}
		a.vector(challengers.Start, table, rows, n, a.rowStep, columns)
		for i := range columns {
			a.compareColumn(winners, first+i, []int{challengers.At(i)})
		}
	}
}

// compareColumn lets rows replace the winner of one column.
func (a *argmax) compareColumn(winners index.List, column int, rows []int) {
	elements, winner := unsafe.Add(a.table, column*a.step), winners.At(column)
	switch a.dtype {
	case device.Float16:
		winner = best[uint16](elements, a.rowStep, winner, rows, 0x1F<<10)
	case device.BFloat16:
		winner = best[uint16](elements, a.rowStep, winner, rows, 0xFF<<7)
	case device.Float32:
		winner = best[uint32](elements, a.rowStep, winner, rows, 0xFF<<23)
	default:
		winner = best[uint64](elements, a.rowStep, winner, rows, 0x7FF<<52)
	}
	winners.Set(column, winner)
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
