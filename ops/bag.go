package ops

import (
	"errors"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// optBags is what every bag op takes.
const optBags = optFromEnd | optSkip | optAs | optWindow | optTables

// EmbeddingBag gathers rows of a matrix of real floats and reduces each bag of
// them to one row, in one pass. An empty bag gives zeros.
//
// A 2-D index has a bag in each row, and offsets is nil. For a 1-D index, offsets
// holds one more boundary than there are bags, from 0 to the index's length and
// never falling; a wrong one is a [*device.OffsetError].
//
// Options: [Into], [FromEnd], [Skip], [As], [Window], [Tables], [Decode], [Scales],
// and [Weights] with [BagSum] or [BagMean].
func EmbeddingBag(s device.Stream, table, index, offsets *tensor.Tensor, mode BagMode, opts ...Option) (*tensor.Tensor, error) {
	return run("EmbeddingBag", s, opts, optBags|optWeights|optEncoding, func(c *call) error {
		var in bagged
		if err := c.bagging(&in, table, index, offsets, mode); err != nil {
			return err
		}
		if err := c.weighting(&in.weights, in.ids, in.dtype); err != nil {
			return err
		}
		dtype, err := c.resultDType(in.dtype)
		if err != nil {
			return err
		}
		out, err := c.output(dtype, in.shape())
		if err != nil {
			return err
		}
		if in.isEmpty() {
			return c.withoutRows(out, &in, true)
		}
		k := &c.bag
		k.Dst, k.Src, k.Encoding = out.Operand, in.table.Operand, in.encoding
		c.describeReading(&k.Bags, &in, out)
		k.Bags.Index.Weights = in.weights.Operand
		return launchIndexed(c, k, &k.Bags.Index, in.use(checksAll))
	})
}

// EmbeddingBagGrad is the gradient of [EmbeddingBag] for its table. [BagMax] sends
// each element of grad to the first largest entry. The other modes do not read the
// table, so with [Accumulate] or a training step it may be [Into] itself.
//
// Options: [Into], [Accumulate], [FromEnd], [Skip], [As], [Window], [Tables], and
// with [BagSum] or [BagMean], [Weights] and [SGD] or [Adagrad].
func EmbeddingBagGrad(s device.Stream, table, index, offsets, grad *tensor.Tensor, mode BagMode, opts ...Option) (*tensor.Tensor, error) {
	return run("EmbeddingBagGrad", s, opts, optBags|optWeights|optInPlace, func(c *call) error {
		var in bagged
		terms, err := c.baggingBack(&in, table, index, offsets, grad, mode)
		if err != nil {
			return err
		}
		if err := c.weighting(&in.weights, in.ids, terms.DType); err != nil {
			return err
		}
		dtype, err := c.resultDType(in.dtype)
		if err != nil {
			return err
		}
		if c.has(optInPlace) && mode != BagMax {
			c.permitOverlap("table")
		}
		out, err := c.output(dtype, in.table.Shape())
		if err != nil {
			return err
		}
		if c.has(optStep) {
			return c.train(out, &in, terms)
		}
		return c.addToRows(out, &in, terms)
	})
}

// addToRows adds each bag's row of terms to its rows of out.
func (c *call) addToRows(out *core.View, in *bagged, terms *core.View) error {
	zero := !c.has(optAccumulate)
	if in.isEmpty() {
		return c.withoutRows(out, in, zero)
	}
	k := &c.bagGrad
	k.Dst, k.Src, k.Clear = out.Operand, terms.Operand, zero
	c.describeWriting(&k.Bags, in, out, terms)
	if in.mode == BagMax {
		k.Table, k.TableRow, k.TableColumn = in.table.Operand, in.table.Stride(0), in.table.Stride(1)
	}
	return launchIndexed(c, k, &k.Bags.Index, in.use(sortsAll))
}

// EmbeddingBagWeightsGrad is the gradient of [EmbeddingBag] for its [Weights], in the
// index's shape: the dot product of each entry's row and its bag's row of grad, for
// [BagMean] divided by the count. A skipped or ignored entry gets 0. [BagMax] has
// no weights.
//
// Options: [Into], [FromEnd], [Skip], [As], [Window], [Tables], [Decode], [Scales].
func EmbeddingBagWeightsGrad(s device.Stream, table, index, offsets, grad *tensor.Tensor, mode BagMode, opts ...Option) (*tensor.Tensor, error) {
	return run("EmbeddingBagWeightsGrad", s, opts, optBags|optEncoding, func(c *call) error {
		if mode == BagMax {
			return errors.New("BagMax takes no Weights, so they have no gradient")
		}
		var in bagged
		terms, err := c.baggingBack(&in, table, index, offsets, grad, mode)
		if err != nil {
			return err
		}
		dtype, err := c.resultDType(in.dtype)
		if err != nil {
			return err
		}
		out, err := c.output(dtype, in.ids.Shape())
		if err != nil {
			return err
		}
		if in.isEmpty() {
			return c.withoutRows(out, &in, true)
		}
		in.weights = *out // the kernel walks Dst by the entries' Weight strides
		k := &c.bagWeightsGrad
		k.Dst, k.Src, k.Grad, k.Encoding = out.Operand, in.table.Operand, terms.Operand, in.encoding
		c.describeReading(&k.Bags, &in, terms)
		return launchIndexed(c, k, &k.Bags.Index, in.use(checksAll))
	})
}
