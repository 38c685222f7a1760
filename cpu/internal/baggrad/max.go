package baggrad

import (
	"math"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scatter"
	"github.com/sheaf/sheaf/device"
)

// addToWinners finds the winning row for each element of each bag, and scatters by that index.
func (s *lowering) addToWinners(e *engine.Engine, k *device.BagGrad, bags *index.Bags) error {
	b := &k.Bags
	if round := max(1, e.MaxRound/b.Columns.Len); round < bags.Len {
		if ran, err := s.addInRounds(e, k, bags, round); ran {
			return err
		}
	}
	return s.addRounds(e, k, bags, bags.Len)
}

// addInRounds bounds the winners that are kept at once, and reports whether it could.
// Halves must be rounded only once, and a failure must change nothing in place, so then
// it needs a copy of the table, which pays only if the winners would be the larger.
func (s *lowering) addInRounds(e *engine.Engine, k *device.BagGrad, bags *index.Bags, round int) (ran bool, err error) {
	switch {
	case k.Clear && k.Dst.DType == k.Dst.DType.Wide():
		return true, s.addRounds(e, k, bags, round)
	case k.Bags.Index.Coords[0].Bound >= bags.Len:
		return false, nil
	}
	s.Slice = append(s.slice[:0], k.Bags.Columns)
	return scatter.WithCopy(e, &s.Scatter, func(table device.Operand) error {
		s.Dst = table
		return s.addRounds(e, k, bags, round)
	})
}

// addRounds takes up to round bags at a time: some of one table's, or all those of several.
func (s *lowering) addRounds(e *engine.Engine, k *device.BagGrad, bags *index.Bags, round int) error {
	b, dtype := &k.Bags, device.Int32
	if b.Index.Coords[0].Bound > math.MaxInt32 {
		dtype = device.Int64
	}
	winners, err := e.Alloc(round, b.Columns.Len*dtype.Size())
	if err != nil {
		return err
	}
	defer winners.Free()
	s.Slice = nil
	s.Index = device.Index{
		Values: device.Operand{Buffer: winners, DType: dtype}, Entries: s.entries[:], Coords: b.Index.Coords,
		Skip: routine.Nowhere, HasSkip: true,
	}
	for first := 0; first < bags.Len; s.Clear = false {
		table, bag := first/bags.PerTable, first%bags.PerTable
		tables, each := min(max(1, round/bags.PerTable), bags.Tables-table), min(round, bags.PerTable-bag)
		if err := findWinners(e, k, bags, first, first+tables*each, &s.Index.Values); err != nil {
			return err
		}
		s.Src.Offset = k.Src.Offset + (table*b.Tables.Src+bag*b.Rows.Src)*k.Src.DType.Size()
		s.entries = [...]device.Axis{
			{Len: tables, Src: b.Tables.Src, Index: each * b.Columns.Len},
			{Len: each, Src: b.Rows.Src, Index: b.Columns.Len},
			{Len: b.Columns.Len, Dst: b.Columns.Dst, Src: b.Columns.Src, Index: 1},
		}
		if err := scatter.Run(e, &s.Scatter); err != nil {
			return err
		}
		first += tables * each
	}
	return nil
}
