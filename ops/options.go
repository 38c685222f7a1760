package ops

import "github.com/sheaf/sheaf/tensor"

// An Option changes what an op does. Each op lists the options that it takes.
// Any other, one given twice, and the zero Option are errors.
type Option struct {
	kind          optionSet
	number        int64
	rate, epsilon float64

	// A call copies the tensors and never keeps the list, which can thus stay on the
	// caller's stack. A pointer field beside it would move it to the heap.
	tensors []*tensor.Tensor
}

// Into makes an op write to out and return it. It has the result's dtype and
// shape, and may be any view that does not repeat elements. An op with several
// results takes a tensor for each, and one that returns a slice returns out itself.
//
// Out must not overlap an input, except that a write into exactly x is done in place.
func Into(out ...*tensor.Tensor) Option { return Option{kind: optInto, tensors: out} }

// Accumulate makes the gradient of a gather or a bag start from the values of
// [Into], whose dtype it takes, and touch only the indexed elements.
func Accumulate() Option { return Option{kind: optAccumulate} }

// FromEnd lets an index in [-n, -1] count from the end of an axis of length n.
func FromEnd() Option { return Option{kind: optFromEnd} }

// Skip marks the entries of the index that equal value as padding. They read as
// zero, write nothing and do not count in a mean. It is tested before [FromEnd].
func Skip(value int64) Option { return Option{kind: optSkip, number: value} }

// BatchDims says that x and the index of an ND op share their first n axes, as in ONNX.
func BatchDims(n int) Option { return Option{kind: optBatchDims, number: int64(n)} }

// Overwrite makes [GatherGrad] act as in PaddlePaddle: on axis 0 the last duplicate
// wins, and on other axes duplicates are still summed. It does not go with
// [Weights] or [Accumulate].
func Overwrite() Option { return Option{kind: optOverwrite} }

// ExcludeSelf makes a write forget the old value wherever it writes.
func ExcludeSelf() Option { return Option{kind: optExcludeSelf} }

// Weights gives a factor for each entry of the index, to whose shape w broadcasts.
// The data are real floats, and w has their dtype or meets it as float32 meets a
// half. Each product is rounded before it is added.
func Weights(w *tensor.Tensor) Option {
	return Option{kind: optWeights, tensors: []*tensor.Tensor{w}}
}

// As sets the result's dtype. On gathers, bags, their gradients and [SumTo] it
// converts either way between float32 and a half, rounding once at the end.
// On [Group] and [Unique] it chooses int32 or int64.
func As(dtype tensor.DType) Option { return Option{kind: optAs, number: int64(dtype)} }

// Window lets the offsets of a bag op start above 0 and end below the index's
// length, as those of a slice of an Arrow list do. Entries outside are ignored and
// not checked. Positions in errors still count from the index's start.
func Window() Option { return Option{kind: optWindow} }

// Tables makes a bag op work on T tables that lie end to end in one matrix.
// FirstRows holds their T+1 boundaries, from 0 to the matrix's rows and never
// falling; a wrong one is a [*device.OffsetError].
//
// There are T·B bags, the first table's B first. Each entry counts, and is checked,
// within its own table. The result, and its gradient, have the shape [B, T, D].
func Tables(firstRows *tensor.Tensor) Option {
	return Option{kind: optTables, tensors: []*tensor.Tensor{firstRows}}
}

// SGD turns a gradient into a training step on the table in [Into], a matrix of
// real floats: w -= rate*g, for each row w that some entry names and its gradient g.
// No dense gradient is made, other rows are not touched, and a failure changes nothing.
func SGD(rate float64) Option { return Option{kind: optSGD, rate: rate} }

// Adagrad is like [SGD], but also updates state in place, which has the table's
// dtype, or float32 beside a half. State has the table's shape [V, D], for
//
//	h += g*g; w -= (rate*g) / (sqrt(h) + epsilon)
//
// or the shape [V], for the row-wise rule
//
//	h += sum(g*g) / D; w -= (rate / (sqrt(h) + epsilon)) * g
func Adagrad(state *tensor.Tensor, rate, epsilon float64) Option {
	return Option{kind: optAdagrad, rate: rate, epsilon: epsilon, tensors: []*tensor.Tensor{state}}
}

// Decode says that the table is a uint8 matrix whose rows are in a quantised format.
// The op decodes only the rows that it reads, and goes on as on a float32 table.
// With [tensor.Plain] it does nothing, so one call serves any checkpoint.
func Decode(format tensor.Format) Option { return Option{kind: optDecode, number: int64(format)} }

// Scales gives the factors of a table that [Decode] reads as float8 or integer codes:
// a value is code*scale, rounded, plus bias, rounded. Bias may be nil.
//
// Each is float16, bfloat16 or float32, and is 0-D or a matrix that broadcasts to
// [V, G]. G, the larger of their last lengths, counts equal groups of columns.
func Scales(scale, bias *tensor.Tensor) Option {
	return Option{kind: optScales, tensors: []*tensor.Tensor{scale, bias}}
}
