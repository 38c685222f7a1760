package indexed

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// max finds the winning row for each element of each bag, and scatters by that index.
func (g *bagGrad) max() error {
	const size = bits.UintSize / 8
	rows, columns := &g.k.Bags.Rows, &g.k.Bags.Columns
	winners, err := g.alloc(rows.Len*columns.Len, size)
	if err != nil {
		return err
	}
	defer winners.Free()
	g.scratch = winners.Pointer()
	g.rules[0].Stride = 1 // so that places are the numbers of rows
	g.prepareBags(&g.bags, g.Block)
	if !g.eachBag(traffic(g.bags.at(rows.Len), columns.Len*size)+traffic(rows.Len, columns.Len*size), (*bagGrad).findWinners) {
		return firstBad(g.source)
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
	return g.Scatter(&s.Scatter)
}

func (g *bagGrad) findWinners(w *worker, first, end int) bool {
	k, columns := g.k, g.k.Bags.Columns.Len
	size, wide := k.Table.DType.Size(), k.Table.DType.Wide()
	table := source{start(&k.Table), size, k.TableColumn * size, wide.Size(), g.Routines.Combine[routine.Max][k.Table.DType]}
	winners := unsafe.Slice((*int)(g.scratch), g.bags.len*columns)
	for bag := first; bag < end; bag++ {
		for part := range (strip{0, columns}).pieces(g.Block) {
			fillIdentity(unsafe.Pointer(&w.maxima), part.len*wide.Size(), device.Max, wide)
			if !g.findMaxima(w, &table, bag, part) {
				return false
			}
			g.match(w, &table, bag, part, winners[bag*columns+part.first:][:part.len])
		}
	}
	return true
}

// members returns the rows that a block of a bag picks, from the given entry on.
func (g *bagGrad) members(w *worker, bag, entry int) (rows []int, ok bool) {
	rows = w.places[:min(g.blockLen(), g.bags.at(bag+1)-entry)]
	found := g.resolve(w, rows, g.bags.locate(&g.index, bag, entry)[inValues])
	return keep(rows, rows, rows), found&routine.Bad == 0
}

func (g *bagGrad) findMaxima(w *worker, table *source, bag int, columns strip) bool {
	for entry := g.bags.at(bag); entry < g.bags.at(bag+1); entry += g.blockLen() {
		rows, ok := g.members(w, bag, entry)
		if !ok {
			return false
		}
		for i := range rows {
			rows[i] *= g.k.TableRow * table.size
		}
		g.combine(w, table, unsafe.Pointer(&w.maxima), &batch{to: zeros[:len(rows)], from: rows}, columns)
	}
	return true
}

// match sets each of winners to the bag's first row that has its column's maximum.
func (g *bagGrad) match(w *worker, table *source, bag int, columns strip, winners []int) {
	for i := range winners {
		winners[i] = routine.Nowhere
	}
	row, maxima := unsafe.Pointer(&w.weights), unsafe.Pointer(&w.maxima)
	for entry := g.bags.at(bag); entry < g.bags.at(bag+1); entry += g.blockLen() {
		rows, _ := g.members(w, bag, entry) // findMaxima has checked them
		for _, r := range rows {
			g.load(w, row, unsafe.Add(table.base, r*g.k.TableRow*table.size+columns.first*table.step), g.k.TableColumn, columns.len)
			if table.wideSize == 8 {
				claim(winners, (*[maxBlock]float64)(row), (*[maxBlock]float64)(maxima), r)
			} else {
				claim(winners, (*[maxBlock]float32)(row), (*[maxBlock]float32)(maxima), r)
			}
		}
	}
}

// claim gives to row r each column that has no winner yet, and whose maximum is in it.
//
//go:noinline
func claim[T float32 | float64](winners []int, row, maxima *[maxBlock]T, r int) {
	for i, v := range row[:len(winners)] {
		if v < maxima[i] || winners[i] != routine.Nowhere {
			continue
		}
		if x, top := float64(v), float64(maxima[i]); math.IsNaN(x) || math.Float64bits(x) == math.Float64bits(top) {
			winners[i] = r
		}
	}
}
