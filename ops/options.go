package ops

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/sheaf/sheaf/tensor"
)

// An Option changes what an op does. Each op lists the options that it takes.
// Any other, one given twice, and the zero Option are errors.
type Option struct {
	kind   optionSet
	number int64

	// A call copies the tensors and never keeps the list, which can thus stay on the
	// caller's stack. A pointer field beside it would move it to the heap.
	tensors []*tensor.Tensor
}

// Into makes an op write to out and return it. It has the result's dtype and
// shape, and may be any view that does not repeat elements. The two ops that
// return a slice take one tensor for each result, and return the list out itself.
//
// Out must not overlap an input, except that a write into exactly x is done in place.
func Into(out ...*tensor.Tensor) Option { return Option{kind: optInto, tensors: out} }

// Accumulate makes the gradient of a gather or a bag start from the values of
// [Into], and touch only the indexed elements. With [Weights] that is a training
// step on a table of any size.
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
// The data are real floats, and w has their dtype, or float32 beside float16 or
// bfloat16. Each product is rounded before it is added.
func Weights(w *tensor.Tensor) Option {
	return Option{kind: optWeights, tensors: []*tensor.Tensor{w}}
}

// As sets the result's dtype: that of the table, or float32 from a float16 or
// bfloat16 table.
func As(dtype tensor.DType) Option { return Option{kind: optAs, number: int64(dtype)} }

type optionSet uint16

const (
	optInto optionSet = 1 << iota
	optAccumulate
	optFromEnd
	optSkip
	optBatchDims
	optOverwrite
	optExcludeSelf
	optWeights
	optAs
)

// name returns the name of the first option in the set.
func (s optionSet) name() string {
	names := [...]string{"Into", "Accumulate", "FromEnd", "Skip", "BatchDims", "Overwrite", "ExcludeSelf", "Weights", "As"}
	return names[bits.TrailingZeros16(uint16(s))]
}

// options is what a call was given.
type options struct {
	given     optionSet
	into      []*tensor.Tensor // a copy, whose room is kept from call to call
	weights   *tensor.Tensor
	skip      int64
	batchDims int
	as        tensor.DType
}

func (o *options) has(s optionSet) bool { return o.given&s != 0 }

// parse takes in opts. Every op allows Into.
func (o *options) parse(opts []Option, allowed optionSet) error {
	for i := range opts {
		opt := &opts[i]
		switch {
		case opt.kind == 0:
			return fmt.Errorf("option %d is the zero Option", i)
		case opt.kind&(allowed|optInto) == 0:
			return fmt.Errorf("the option %s does not apply to this op", opt.kind.name())
		case o.has(opt.kind):
			return fmt.Errorf("the option %s is given twice", opt.kind.name())
		}
		o.given |= opt.kind
		o.set(opt)
	}
	switch {
	case o.has(optAccumulate) && !o.has(optInto):
		return errors.New("the option Accumulate needs Into, whose values it starts from")
	case o.has(optOverwrite) && o.has(optWeights|optAccumulate):
		return fmt.Errorf("the option Overwrite does not go with %s", (o.given & (optWeights | optAccumulate)).name())
	}
	return nil
}

func (o *options) set(opt *Option) {
	switch opt.kind {
	case optInto:
		for _, out := range opt.tensors { //nolint:staticcheck // for one tensor, faster than a bulk copy
			o.into = append(o.into, out)
		}
	case optWeights:
		o.weights = opt.tensors[0]
	case optSkip:
		o.skip = opt.number
	case optBatchDims:
		o.batchDims = int(opt.number)
	case optAs:
		o.as = tensor.DType(opt.number)
	}
}

// reset forgets the options and their tensors.
func (o *options) reset() {
	into := o.into
	for i := 0; i < len(into); i++ { //nolint:intrange // as a range loop it would be a slower call
		into[i] = nil
	}
	*o = options{into: into[:0]}
}

// resultDType applies As to the dtype of a table.
func (o *options) resultDType(table tensor.DType) (tensor.DType, error) {
	if !o.has(optAs) {
		return table, nil
	}
	if o.as != table && o.as != table.Wide() {
		return 0, fmt.Errorf("the option As cannot make %v from %v; it makes float32 from float16 or bfloat16", o.as, table)
	}
	return o.as, nil
}
