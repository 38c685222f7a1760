package ops

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// A Combiner says how a write joins an update to the value in its place.
type Combiner = device.Combiner

// The combiners.
const (
	Assign = device.Assign // every dtype; the last entry wins, bit for bit
	Add    = device.Add    // every dtype but bool
	Mul    = device.Mul    // integers and real floats
	Min    = device.Min    // likewise; NaN wins, and -0 is below +0
	Max    = device.Max    // likewise
	Mean   = device.Mean   // real floats; Add's sum, divided by the number of terms, the old value among them
)

// A BagMode says how the rows of a bag are reduced to one.
type BagMode = device.BagMode

// The modes.
const (
	BagSum  = device.BagSum
	BagMean = device.BagMean // the sum, divided by the count
	BagMax  = device.BagMax  // NaN wins, and +0 is above -0
)

// checkCombiner reports why combine cannot join values of the operand called name.
func checkCombiner(combine Combiner, name string, dtype tensor.DType) error {
	switch {
	case combine.Takes(dtype):
		return nil
	case combine < Assign || combine > Mean:
		return fmt.Errorf("%v is none of Assign, Add, Mul, Min, Max and Mean", combine)
	case combine == Add:
		return fmt.Errorf("%s has dtype %v, which cannot be added", name, dtype)
	case combine == Mean:
		return fmt.Errorf("%s has dtype %v, but mean takes only real floats", name, dtype)
	}
	return fmt.Errorf("%s has dtype %v, but %v takes only integers and real floats", name, dtype, combine)
}
