package baggrad

import (
	"math/bits"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/cpu/internal/scatter"
	"github.com/sheaf/sheaf/device"
)

// max finds the winning row for each element of each bag, and scatters by that index.
func (g *bagGrad) max() error {
	const size = bits.UintSize / 8
	rows, columns := &g.k.Bags.Rows, &g.k.Bags.Columns
	winners, err := g.Alloc(rows.Len*columns.Len, size)
	if err != nil {
		return err
	}
	defer winners.Free()
	g.scratch = winners.Pointer()
	g.Rules[0].Stride = 1 // so that places are the numbers of rows
	g.PrepareBags(&g.bags, g.Block)
	if !g.eachBag(engine.Traffic(g.bags.At(rows.Len), columns.Len*size)+engine.Traffic(rows.Len, columns.Len*size), (*bagGrad).findWinners) {
		return index.FirstBad(g.Source)
	}
	s := &g.lowered
	s.Index = device.Index{
		Values: device.Operand{Buffer: winners, DType: device.Int64},
		Entries: append(s.entries[:0],
			device.Axis{Len: rows.Len, Src: rows.Src, Index: columns.Len},
			device.Axis{Len: columns.Len, Dst: columns.Dst, Src: columns.Src, Index: 1}),
		Coords: s.Index.Coords,
		Skip:   routine.Nowhere, HasSkip: true,
	}
	if size == 4 {
		s.Index.Values.DType = device.Int32
	}
	return scatter.Run(g.Engine, &s.Scatter)
}

func (g *bagGrad) findWinners(w *engine.Worker, first, end int) bool {
	k, columns := g.k, g.k.Bags.Columns.Len
	size, winners := k.Table.DType.Size(), unsafe.Slice((*int)(g.scratch), g.bags.Len*columns)
	for i := first * columns; i < end*columns; i++ {
		winners[i] = routine.Nowhere
	}
	c := contest{&g.bags, winners, memory.Start(&k.Table), columns, k.TableRow * size, k.TableColumn * size}
	for bag, entry, last := first, g.bags.At(first), g.bags.At(end); entry < last; {
		at, n := g.bags.Block(g.Reader, entry, last)
		rows := w.Places[:n]
		if g.Resolve(w, rows, at[grid.InValues])&routine.Bad != 0 {
			return false
		}
		switch k.Table.DType {
		case device.Float16:
			bag = compete[uint16](&c, rows, entry, bag, 0x1F<<10)
		case device.BFloat16:
			bag = compete[uint16](&c, rows, entry, bag, 0xFF<<7)
		case device.Float32:
			bag = compete[uint32](&c, rows, entry, bag, 0xFF<<23)
		default:
			bag = compete[uint64](&c, rows, entry, bag, 0x7FF<<52)
		}
		entry += n
	}
	return true
}

// A contest keeps, for each element of each bag, the first row that has had its maximum.
type contest struct {
	bags          *index.Bags
	winners       []int
	table         unsafe.Pointer
	columns       int
	rowStep, step int
}

// floatBits holds a float of any dtype.
type floatBits interface{ uint16 | uint32 | uint64 }

// compete enters the rows of the entries from first on. It starts to look at the
// given bag, and returns the last.
func compete[U floatBits](c *contest, rows []int, first, bag int, infinity U) int {
	// The lines of so many rows stay in the first-level cache, whatever their stride.
	const together = 8
	for i := 0; ; bag++ {
		winners := c.winners[bag*c.columns:][:c.columns]
		for end := min(c.bags.At(bag+1)-first, len(rows)); i < end; {
			n := end - i
			if c.columns > 1 {
				n = min(n, together)
			}
			for column, winner := range winners {
				winners[column] = best(unsafe.Add(c.table, column*c.step), c.rowStep, winner, rows[i:i+n], infinity)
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

// rank orders floats as Go's max does: -0 below +0, and any NaN above all else. No rank is 0.
func rank[U floatBits](x, infinity U) U {
	sign := ^(^U(0) >> 1)
	r := x ^ (-(x / sign) | sign)
	if x&^sign > infinity {
		r = ^U(0)
	}
	return r
}
