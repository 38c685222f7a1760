package ops

import (
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/core/bridge"
	"github.com/sheaf/sheaf/tensor"
)

// read is the body of every gather.
func (c *call) read(f family, x, index *tensor.Tensor, axis int) error {
	var encoding device.Encoding
	table, dtype, err := c.table("x", x, &encoding)
	if err != nil {
		return err
	}
	ids, err := c.selecting(f, table.Shape(), index, axis)
	if err != nil {
		return err
	}
	if encoding.Format != tensor.Plain && c.selection.first != 0 {
		return fmt.Errorf("the option Decode reads whole rows, and so needs axis 0, not %d", axis)
	}
	if dtype, err = c.resultDType(dtype); err != nil {
		return err
	}
	out, err := c.output(dtype, c.selection.shape())
	if err != nil {
		return err
	}
	if table.Len() == 0 || out.Len() == 0 {
		return c.withoutData(out, table, ids, true)
	}
	k := &c.gather
	if k.Slice, err = c.lower(&k.Index, ids, &absent, table, out, false); err != nil {
		return err
	}
	k.Dst, k.Src = out.Operand, table.Operand
	if encoding.Format != tensor.Plain {
		k.Encoding, k.Slice = encoding, append(k.Slice[:0], device.Axis{Len: table.Shape()[1], Dst: out.Stride(out.Rank() - 1)})
	}
	return launchIndexed(c, k, &k.Index, checksAll)
}

// readGrad is the body of every gather's gradient.
func (c *call) readGrad(f family, xShape []int, index, grad *tensor.Tensor, axis int) error {
	terms, err := c.datum("grad", grad)
	if err != nil {
		return err
	}
	if _, err := core.Bytes(terms.DType, xShape); err != nil {
		return fmt.Errorf("xShape: %w", err)
	}
	ids, err := c.selecting(f, xShape, index, axis)
	if err != nil {
		return err
	}
	if err := checkGradShape(terms, c.selection.shape()); err != nil {
		return err
	}
	combine := Add
	if c.has(optOverwrite) && c.selection.first == 0 {
		combine = Assign
	}
	if err := checkCombiner(combine, "grad", terms.DType); err != nil {
		return err
	}
	var weights core.View
	if err := c.weighting(&weights, ids, terms.DType); err != nil {
		return err
	}
	dtype, err := c.resultDType(terms.DType)
	if err != nil {
		return err
	}
	out, err := c.output(dtype, xShape)
	if err != nil {
		return err
	}
	if c.has(optStep) {
		return c.trainRows(out, ids, &weights, terms)
	}
	return c.combine(out, ids, &weights, terms, combine, !c.has(optAccumulate))
}

// write is the body of every scatter.
func (c *call) write(f family, x, index, updates *tensor.Tensor, axis int, combine Combiner) error {
	table, err := c.datum("x", x)
	if err != nil {
		return err
	}
	ids, err := c.selecting(f, table.Shape(), index, axis)
	if err != nil {
		return err
	}
	terms, err := c.updating(updates, table.DType, combine)
	if err != nil {
		return err
	}
	var weights core.View
	if err := c.weighting(&weights, ids, terms.DType); err != nil {
		return err
	}
	inPlace := c.has(optInto) && core.Same(bridge.Core(c.into[0]), bridge.Core(x))
	if inPlace {
		c.permitOverlap("x")
	}
	out, err := c.output(table.DType, table.Shape())
	if err != nil {
		return err
	}
	if !inPlace {
		if err := c.Move(out, table, nil); err != nil {
			return err
		}
	}
	return c.combine(out, ids, &weights, &terms, combine, false)
}

// combine scatters terms, which have the selection's shape, into table.
func (c *call) combine(table, ids, weights, terms *core.View, combine Combiner, zero bool) (err error) {
	if table.Len() == 0 || terms.Len() == 0 {
		return c.withoutData(table, table, ids, zero)
	}
	k := &c.scatter
	if k.Slice, err = c.lower(&k.Index, ids, weights, table, terms, true); err != nil {
		return err
	}
	k.Dst, k.Src = table.Operand, terms.Operand
	k.Combiner, k.Clear, k.ExcludeSelf = combine, zero, c.has(optExcludeSelf) && combine != Assign
	use := checksAll
	if c.selection.family == slicesOf {
		use = sortsAll
	}
	return launchIndexed(c, k, &k.Index, use)
}

// selecting takes in the index and works out c.selection.
func (c *call) selecting(f family, table []int, index *tensor.Tensor, axis int) (*core.View, error) {
	ids, err := c.index(index)
	if err != nil {
		return nil, err
	}
	return ids, c.selection.choose(f, table, ids.Shape(), axis)
}

// updating takes in the updates and broadcasts them to the selection.
func (c *call) updating(updates *tensor.Tensor, dtype tensor.DType, combine Combiner) (core.View, error) {
	if err := checkCombiner(combine, "x", dtype); err != nil {
		return core.View{}, err
	}
	if c.has(optWeights) && combine != Add {
		return core.View{}, fmt.Errorf("the option Weights goes with Add, not with %v", combine)
	}
	given, err := c.datum("updates", updates)
	if err != nil {
		return core.View{}, err
	}
	terms, err := given.Expand(c.selection.shape())
	if err != nil {
		return core.View{}, fmt.Errorf("updates must broadcast to what the index selects: %w", err)
	}
	return terms, nil
}

func checkGradShape(grad *core.View, want []int) error {
	if !slices.Equal(grad.Shape(), want) {
		return fmt.Errorf("grad has shape %v, but the op's result has %s", grad.Shape(), core.Format(want))
	}
	return nil
}

// withoutData ends an op that moves no element. Its index must still be right.
func (c *call) withoutData(out, table, ids *core.View, zero bool) error {
	if ids.Len() > 0 {
		k := &c.gather
		c.describeSelection(&k.Index, ids, table)
		rank := ids.Rank()
		if c.selection.family == tuplesOf {
			rank--
		}
		k.Index.Entries = appendEntries(k.Index.Entries, ids, rank)
		if err := launchIndexed(c, k, &k.Index, checksAll); err != nil {
			return err
		}
	}
	return c.settle(out, zero)
}

// settle zeroes out, or leaves it as it is.
func (c *call) settle(out *core.View, zero bool) error {
	if zero {
		return c.Zero(out)
	}
	return c.Idle(out)
}
