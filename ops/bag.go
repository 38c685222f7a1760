package ops

import (
	"errors"
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// EmbeddingBag gathers rows of a matrix of real floats and reduces each bag of
// them to one row, in one pass. An empty bag gives zeros.
//
// A 2-D index has a bag in each row, and offsets is nil. For a 1-D index, offsets
// holds one more boundary than there are bags, from 0 to the index's length and
// never falling; a wrong one is a [*device.OffsetError].
//
// Options: [Into], [FromEnd], [Skip], [As], and [Weights] with [BagSum].
func EmbeddingBag(s device.Stream, table, index, offsets *tensor.Tensor, mode BagMode, opts ...Option) (*tensor.Tensor, error) {
	return run("EmbeddingBag", s, opts, optFromEnd|optSkip|optAs|optWeights, func(c *call) error {
		in, err := c.bagging(table, index, offsets, mode)
		if err != nil {
			return err
		}
		dtype, err := c.resultDType(in.table.DType)
		if err != nil {
			return err
		}
		out, err := c.output(dtype, in.shape[:])
		if err != nil {
			return err
		}
		if in.isEmpty() {
			return c.withoutRows(out, &in, true)
		}
		k := &c.bag
		k.Dst, k.Src = out.Operand, in.table.Operand
		c.describeBags(&k.Bags, &in, in.table)
		k.Bags.Index.Weights = in.weights.Operand
		k.Bags.Rows.Dst, k.Bags.Columns = out.Stride(0), core.Pair(out, in.table, 1)
		return launch(c, k)
	})
}

// EmbeddingBagGrad is the gradient of [EmbeddingBag] for its table. [BagMax] sends
// each element of grad to the first largest entry. The other modes do not read the
// table, so with [Accumulate] it may be [Into] itself.
//
// Options: [Into], [Accumulate], [FromEnd], [Skip], and [Weights] with [BagSum].
func EmbeddingBagGrad(s device.Stream, table, index, offsets, grad *tensor.Tensor, mode BagMode, opts ...Option) (*tensor.Tensor, error) {
	return run("EmbeddingBagGrad", s, opts, optAccumulate|optFromEnd|optSkip|optWeights, func(c *call) error {
		in, err := c.bagging(table, index, offsets, mode)
		if err != nil {
			return err
		}
		terms, err := c.input("grad", grad)
		if err != nil {
			return err
		}
		if terms.DType != in.table.DType {
			return fmt.Errorf("grad has dtype %v, but table has %v", terms.DType, in.table.DType)
		}
		if err := checkGradShape(terms, in.shape[:]); err != nil {
			return err
		}
		if c.has(optAccumulate) && mode != BagMax {
			c.permitOverlap("table")
		}
		out, err := c.output(terms.DType, in.table.Shape())
		if err != nil {
			return err
		}
		return c.spread(out, &in, terms)
	})
}

// spread adds each bag's row of terms to its rows of out.
func (c *call) spread(out *core.View, in *bagged, terms *core.View) error {
	zero := !c.has(optAccumulate)
	if in.isEmpty() {
		return c.withoutRows(out, in, zero)
	}
	k := &c.bagGrad
	k.Dst, k.Src, k.Clear = out.Operand, terms.Operand, zero
	c.describeBags(&k.Bags, in, out)
	k.Bags.Index.Weights = in.weights.Operand
	k.Bags.Rows.Src, k.Bags.Columns = terms.Stride(0), core.Pair(out, terms, 1)
	if in.mode == BagMax {
		k.Table, k.TableRow, k.TableColumn = in.table.Operand, in.table.Stride(0), in.table.Stride(1)
	}
	return launch(c, k)
}

// bagged holds the checked arguments that the two bag ops share.
type bagged struct {
	table, ids *core.View
	offsets    *core.View // nil for a 2-D index
	weights    core.View
	mode       BagMode
	shape      [2]int // bags by columns
}

func (in *bagged) isEmpty() bool { return in.table.Len() == 0 || in.ids.Len() == 0 || in.shape[0] == 0 }

func (c *call) bagging(table, index, offsets *tensor.Tensor, mode BagMode) (in bagged, err error) {
	if in.table, err = c.input("table", table); err != nil {
		return in, err
	}
	switch {
	case mode < BagSum || mode > BagMax:
		return in, fmt.Errorf("%v is none of BagSum, BagMean and BagMax", mode)
	case c.has(optWeights) && mode != BagSum:
		return in, fmt.Errorf("the option Weights goes with BagSum, not with %v", mode)
	case in.table.Rank() != 2:
		return in, fmt.Errorf("table has shape %v, but must have rank 2", in.table.Shape())
	case !in.table.DType.IsFloat():
		return in, fmt.Errorf("table has dtype %v, but must hold real floats", in.table.DType)
	}
	if in.ids, err = c.integers("index", index); err != nil {
		return in, err
	}
	if offsets != nil {
		if in.offsets, err = c.integers("offsets", offsets); err != nil {
			return in, err
		}
	}
	bags, err := countBags(in.ids, in.offsets)
	if err != nil {
		return in, err
	}
	in.mode, in.shape = mode, [2]int{bags, in.table.Shape()[1]}
	in.weights, err = c.weighting(in.ids, in.table.DType)
	return in, err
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

// describeBags fills in what does not depend on the direction, except the weights.
func (c *call) describeBags(b *device.Bags, in *bagged, table *core.View) {
	c.describeIndex(&b.Index, in.ids, table, 0, 1)
	for axis, n := range in.ids.Shape() {
		b.Index.Entries = append(b.Index.Entries, device.Axis{Len: n, Index: in.ids.Stride(axis), Weight: in.weights.Stride(axis)})
	}
	b.Mode, b.Rows.Len = in.mode, in.shape[0]
	if in.offsets != nil {
		b.Offsets, b.Rows.Index = in.offsets.Operand, in.offsets.Stride(0)
	}
}

// withoutRows ends a bag op that moves no element. Its offsets and index must still be right.
func (c *call) withoutRows(out *core.View, in *bagged, zero bool) error {
	if in.offsets != nil || in.ids.Len() > 0 {
		c.describeBags(&c.bag.Bags, in, in.table)
		if err := launch(c, &c.bag); err != nil {
			return err
		}
	}
	return c.settle(out, zero)
}
