package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
)

// A selection is the shape of what an index picks from a table, and where each of
// its axes comes from. A read, its gradient and its write share one.
type selection struct {
	rank    int // checked against MaxRank once the selection is whole
	lengths [2 * device.MaxRank]int
	sources [2 * device.MaxRank]source

	family        family
	first, coords int // the index chooses along these axes of the table
}

func (sel *selection) shape() []int { return sel.lengths[:sel.rank] }

// A source names the axes of the table and of the index that move with an axis
// of the selection.
type source struct{ table, index int8 }

// fixed stands for the axis of an operand that does not move.
const fixed = -1

// A family is a rule by which an index selects.
type family int

const (
	slicesOf   family = iota // Gather
	tuplesOf                 // GatherND: the index's last axis holds coordinates, and the axis is the number of batch axes
	elementsOf               // TakeAlongAxis
	samplesOf                // IndexSample
)

// choose applies a family's rule.
func (sel *selection) choose(f family, table, index []int, axis int) (err error) {
	sel.family, sel.rank, sel.coords = f, 0, 1
	switch f {
	case slicesOf:
		err = sel.chooseSlices(table, index, axis)
	case tuplesOf:
		err = sel.chooseTuples(table, index, axis)
	case elementsOf:
		err = sel.chooseElements(table, index, axis)
	case samplesOf:
		err = sel.chooseSamples(table, index)
	}
	if err == nil && sel.rank > device.MaxRank {
		return fmt.Errorf("the index selects shape %v, whose rank %d is above the limit of %d", sel.shape(), sel.rank, device.MaxRank)
	}
	return err
}

func (sel *selection) add(length, tableAxis, indexAxis int) {
	i := sel.rank
	sel.lengths[i], sel.sources[i], sel.rank = length, source{int8(tableAxis), int8(indexAxis)}, i+1
}

// keep adds the table's axes from start up to end.
func (sel *selection) keep(table []int, start, end int) {
	for axis := start; axis < end; axis++ {
		sel.add(table[axis], axis, fixed)
	}
}

func (sel *selection) setAxis(axis, rank int) (err error) {
	if sel.first, err = core.Axis(axis, rank); err != nil {
		return fmt.Errorf("x: %w", err)
	}
	return nil
}

func (sel *selection) chooseSlices(table, index []int, axis int) error {
	if err := sel.setAxis(axis, len(table)); err != nil {
		return err
	}
	sel.keep(table, 0, sel.first)
	for i, n := range index {
		sel.add(n, fixed, i)
	}
	sel.keep(table, sel.first+1, len(table))
	return nil
}

func (sel *selection) chooseTuples(table, index []int, batchDims int) error {
	if len(index) == 0 {
		return errors.New("index has rank 0, but needs a last axis to hold the coordinates")
	}
	entries, coords := index[:len(index)-1], index[len(index)-1]
	switch limit := max(min(len(table), len(index)), 1); {
	case batchDims < 0 || batchDims >= limit:
		return fmt.Errorf("BatchDims %d is out of range [0, %d) for x of rank %d and index of rank %d", batchDims, limit, len(table), len(index))
	case !slices.Equal(table[:batchDims], index[:batchDims]):
		return fmt.Errorf("x has shape %s and index has shape %v, but with BatchDims their first %d axes must be equal", core.Format(table), index, batchDims)
	case coords > len(table)-batchDims:
		return fmt.Errorf("index has shape %v, so %d coordinates, but x of shape %s has only %d axes to index", index, coords, core.Format(table), len(table)-batchDims)
	}
	sel.first, sel.coords = batchDims, coords
	for i, n := range entries {
		if i < batchDims {
			sel.add(n, i, i)
		} else {
			sel.add(n, fixed, i)
		}
	}
	sel.keep(table, batchDims+coords, len(table))
	return nil
}

func (sel *selection) chooseElements(table, index []int, axis int) error {
	if err := sel.setAxis(axis, len(table)); err != nil {
		return err
	}
	if len(index) != len(table) {
		return fmt.Errorf("index has rank %d, but must have the rank of x, %d", len(index), len(table))
	}
	for i, n := range index {
		switch {
		case i == sel.first || table[i] == 1:
			sel.add(n, fixed, i)
		case n == table[i]:
			sel.add(n, i, i)
		case n == 1:
			sel.add(table[i], i, fixed)
		default:
			return fmt.Errorf("index of shape %v and x of shape %s do not broadcast on axis %d: %d is neither 1 nor %d", index, core.Format(table), i, n, table[i])
		}
	}
	return nil
}

func (sel *selection) chooseSamples(table, index []int) error {
	switch {
	case len(table) != 2:
		return fmt.Errorf("x has shape %s, but must have rank 2", core.Format(table))
	case len(index) != 2:
		return fmt.Errorf("index has shape %v, but must have rank 2", index)
	case index[0] != table[0]:
		return fmt.Errorf("index has %d rows, but x has %d", index[0], table[0])
	}
	return sel.chooseElements(table, index, 1)
}
