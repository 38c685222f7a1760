package ops

import (
	"errors"
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// bagged holds the checked arguments that the bag ops share.
type bagged struct {
	table    *core.View
	dtype    tensor.DType // of the table's values
	encoding device.Encoding

	ids       *core.View
	offsets   *core.View // nil for a 2-D index
	firstRows *core.View // nil without Tables
	weights   core.View
	window    bool
	mode      BagMode

	bags    int
	lengths [3]int // of the bags' matrix
}

// shape returns that of the bags' matrix: [bags, D], or with Tables [B, T, D].
func (in *bagged) shape() []int {
	if in.firstRows == nil {
		return in.lengths[:2]
	}
	return in.lengths[:]
}

func (in *bagged) isEmpty() bool { return in.table.Len() == 0 || in.ids.Len() == 0 || in.bags == 0 }

// use returns what a kernel does with the index, given what it does with a plain one.
func (in *bagged) use(plain indexUse) indexUse {
	if in.window || in.firstRows != nil {
		return checksPart
	}
	return plain
}

// bagging takes in all the arguments of a bag op but its weights.
func (c *call) bagging(in *bagged, table, index, offsets *tensor.Tensor, mode BagMode) (err error) {
	if in.table, in.dtype, err = c.table("table", table, &in.encoding); err != nil {
		return err
	}
	switch {
	case mode < BagSum || mode > BagMax:
		return fmt.Errorf("%v is none of BagSum, BagMean and BagMax", mode)
	case mode == BagMax && c.has(optWeights|optStep):
		return fmt.Errorf("the option %s goes with BagSum or BagMean, not with BagMax", (c.given & (optWeights | optStep)).name())
	case in.table.Rank() != 2:
		return fmt.Errorf("table has shape %v, but must have rank 2", in.table.Shape())
	case !in.dtype.IsFloat():
		return fmt.Errorf("table has dtype %v, but must hold real floats, or be read with Decode", in.dtype)
	}
	if in.ids, err = c.index(index); err != nil {
		return err
	}
	if offsets != nil {
		if in.offsets, err = c.boundaries("offsets", offsets); err != nil {
			return err
		}
	}
	if in.bags, err = countBags(in.ids, in.offsets); err != nil {
		return err
	}
	in.mode, in.window = mode, c.has(optWindow) && offsets != nil
	in.lengths = [3]int{in.bags, in.table.Shape()[1]}
	if c.has(optTables) {
		return c.tabling(in)
	}
	return nil
}

// baggingBack is bagging for a gradient, whose grad it also takes in.
func (c *call) baggingBack(in *bagged, table, index, offsets, grad *tensor.Tensor, mode BagMode) (*core.View, error) {
	if err := c.bagging(in, table, index, offsets, mode); err != nil {
		return nil, err
	}
	terms, err := c.datum("grad", grad)
	if err != nil {
		return nil, err
	}
	return terms, checkGradShape(terms, in.shape())
}

func countBags(ids, offsets *core.View) (int, error) {
	switch {
	case ids.Rank() == 2 && offsets == nil:
		return ids.Shape()[0], nil
	case ids.Rank() == 2:
		return 0, errors.New("offsets must be nil with a 2-D index, whose rows are the bags")
	case ids.Rank() != 1:
		return 0, fmt.Errorf("index has shape %v, but must have rank 1 or 2", ids.Shape())
	case offsets == nil:
		return 0, errors.New("a 1-D index needs offsets, the boundaries of its bags")
	case offsets.Rank() != 1 || offsets.Len() == 0:
		return 0, fmt.Errorf("offsets has shape %v, but must be a vector of bags+1 boundaries", offsets.Shape())
	}
	return offsets.Len() - 1, nil
}

// tabling takes in the boundaries of the tables, and shares the bags among them.
func (c *call) tabling(in *bagged) (err error) {
	if in.firstRows, err = c.boundaries("firstRows", c.firstRows); err != nil {
		return err
	}
	tables := in.firstRows.Len() - 1
	switch {
	case in.firstRows.Rank() != 1 || tables < 1:
		return fmt.Errorf("firstRows has shape %v, but must be a vector of tables+1 boundaries, for at least one table", in.firstRows.Shape())
	case in.bags%tables != 0:
		return fmt.Errorf("there are %d bags, which %d tables cannot share equally", in.bags, tables)
	}
	in.lengths = [3]int{in.bags / tables, tables, in.table.Shape()[1]}
	return nil
}

// describeBags fills in all but the weights' operand and the strides of the bags' matrix.
func (c *call) describeBags(b *device.Bags, in *bagged, table *core.View) {
	c.describeIndex(&b.Index, in.ids, table, 0, 1)
	for axis, n := range in.ids.Shape() {
		b.Index.Entries = append(b.Index.Entries, device.Axis{Len: n, Index: in.ids.Stride(axis), Weight: in.weights.Stride(axis)})
	}
	b.Mode, b.Window, b.Rows.Len = in.mode, in.window, in.bags
	if in.offsets != nil {
		b.Offsets, b.Rows.Index = in.offsets.Operand, in.offsets.Stride(0)
	}
	if in.firstRows != nil {
		b.FirstRows, b.Tables = in.firstRows.Operand, device.Axis{Len: in.lengths[1], Index: in.firstRows.Stride(0)}
	}
}

// describeReading describes bags that read in.table, with the Dst strides of matrix.
func (c *call) describeReading(b *device.Bags, in *bagged, matrix *core.View) {
	c.describeBags(b, in, in.table)
	b.Rows.Dst, b.Tables.Dst, b.Columns.Dst = matrixStrides(matrix)
	b.Columns.Len, b.Columns.Src = in.table.Shape()[1], in.table.Stride(1)
}

// describeWriting describes bags that add weighted rows of matrix to table.
func (c *call) describeWriting(b *device.Bags, in *bagged, table, matrix *core.View) {
	c.describeBags(b, in, table)
	b.Index.Weights = in.weights.Operand
	b.Rows.Src, b.Tables.Src, b.Columns.Src = matrixStrides(matrix)
	b.Columns.Len, b.Columns.Dst = table.Shape()[1], table.Stride(1)
}

func matrixStrides(matrix *core.View) (row, table, column int) {
	if matrix.Rank() == 2 {
		return matrix.Stride(0), 0, matrix.Stride(1)
	}
	return matrix.Stride(0), matrix.Stride(1), matrix.Stride(2)
}

// withoutRows ends a bag op that moves no element. Its boundaries and index must still be right.
func (c *call) withoutRows(out *core.View, in *bagged, zero bool) error {
	if in.offsets != nil || in.firstRows != nil || in.ids.Len() > 0 {
		k := &c.bag
		c.describeBags(&k.Bags, in, in.table)
		if err := launchIndexed(c, k, &k.Bags.Index, in.use(checksAll)); err != nil {
			return err
		}
	}
	return c.settle(out, zero)
}
