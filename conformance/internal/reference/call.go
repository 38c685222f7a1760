package reference

import (
	"cmp"

	"github.com/sheaf/sheaf/device"
)

// A Call holds the arguments and options of one op. Each op reads those it has.
type Call struct {
	X       *Array // also a bag's table
	Index   *Array
	Offsets *Array
	Updates *Array
	Grad    *Array
	Weights *Array
	Start   *Array   // the values that Accumulate or a training step starts from
	List    []*Array // the tensors or gradients of Concat and the broadcast ops

	FirstRows   *Array // of Tables
	State       *Array // of Adagrad
	Scale, Bias *Array

	Shape        []int   // of x, for the gradient of a gather
	Shapes       [][]int // of the results of BroadcastTo and the sums
	Shifts, Axes []int
	Axis         int
	BatchDims    int
	Combiner     device.Combiner
	Mode         device.BagMode
	As           device.DType // or 0
	Skip         *int64
	Bound        int           // of Group, Unique and Prepare
	To           device.DType  // of Cast
	Encoding     device.Format // of X

	Rule          device.Rule // of a training step, or 0
	Rate, Epsilon float64

	FromEnd, Overwrite, ExcludeSelf, Window bool
}

// A Func is the reference for an op. Its error is a *[device.IndexError] or a
// *[device.OffsetError], with no Op.
type Func func(*Call) ([]Result, error)

// A Result is one right output of an op, and says which others are right too.
type Result struct {
	*Array

	// Computed marks the scalars that came out of float arithmetic, where any NaN
	// stands for any other. It is nil if there are none.
	Computed []bool

	// Bounds returns the least and the greatest value that each computed scalar
	// takes over all orders of addition. It is nil unless they are float sums.
	Bounds func() (low, high *Array)
}

func moved(a *Array) []Result { return []Result{{Array: a}} }

// start returns the values to which a gradient is added, given the dtype that it usually has.
func (c *Call) start(usual device.DType, shape []int) *Array {
	switch {
	case c.Rule != 0:
		return New(c.Start.DType.Wide(), shape...)
	case c.Start != nil:
		return c.Start
	}
	return New(cmp.Or(c.As, usual), shape...)
}
