package ops

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/sheaf/sheaf/tensor"
)

type optionSet uint32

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
	optWindow
	optTables
	optSGD
	optAdagrad
	optDecode
	optScales

	optStep     = optSGD | optAdagrad
	optEncoding = optDecode | optScales
	optInPlace  = optAccumulate | optStep // Into is read as well as written
)

// name returns the name of the first option in the set.
func (s optionSet) name() string {
	names := [...]string{
		"Into", "Accumulate", "FromEnd", "Skip", "BatchDims", "Overwrite", "ExcludeSelf", "Weights", "As",
		"Window", "Tables", "SGD", "Adagrad", "Decode", "Scales",
	}
	return names[bits.TrailingZeros32(uint32(s))]
}

// options is what a call was given.
type options struct {
	allowed, given optionSet

	into []*tensor.Tensor // a copy, whose room is kept from call to call

	weights, firstRows, state, scale, bias *tensor.Tensor

	rate, epsilon float64
	skip          int64
	batchDims     int
	as            tensor.DType
	format        tensor.Format
}

func (o *options) has(s optionSet) bool { return o.given&s != 0 }

// parse takes in opts. Every op allows Into.
func (o *options) parse(opts []Option, allowed optionSet) error {
	o.allowed = allowed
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
	case !o.has(optInPlace | optOverwrite):
		return nil
	case o.has(optInPlace) && !o.has(optInto):
		return fmt.Errorf("the option %s needs Into, whose values it starts from", (o.given & optInPlace).name())
	}
	return cmp.Or(o.exclude(optOverwrite, optWeights|optInPlace), o.exclude(optAccumulate, optStep), o.exclude(optSGD, optAdagrad))
}

// exclude refuses an option beside any of some others.
func (o *options) exclude(one, others optionSet) error {
	if o.has(one) && o.has(others) {
		return fmt.Errorf("the option %s does not go with %s", one.name(), (o.given & others).name())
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
	case optTables:
		o.firstRows = opt.tensors[0]
	case optSGD:
		o.rate = opt.rate
	case optAdagrad:
		o.state, o.rate, o.epsilon = opt.tensors[0], opt.rate, opt.epsilon
	case optDecode:
		o.format = tensor.Format(opt.number)
	case optScales:
		o.scale, o.bias = opt.tensors[0], opt.tensors[1]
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
