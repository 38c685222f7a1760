package ops

import (
	"fmt"

	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// A datum names an operand that holds data, as opposed to positions, with its dtype.
//
// All the data of a call share a dtype, except that float32 may meet one half type.
type datum struct {
	name  string
	dtype tensor.DType
}

// meets reports whether dtype may join the call's data. It notes the narrowest so far.
func (c *call) meets(name string, dtype tensor.DType) bool {
	switch known := c.data.dtype; {
	case known == 0 || known != dtype && known == dtype.Wide():
		c.data = datum{name, dtype}
	case dtype != known && dtype != known.Wide():
		return false
	}
	return true
}

// meet is meets with an error.
func (c *call) meet(name string, dtype tensor.DType) error {
	if !c.meets(name, dtype) {
		return fmt.Errorf("%s has dtype %v, but %s has %v; %s", name, dtype, c.data.name, c.data.dtype, meetingRule)
	}
	return nil
}

const meetingRule = "only float32 and one of float16 and bfloat16 may meet in a call, and Cast converts the rest"

// datum is input for an operand that holds data.
func (c *call) datum(name string, t *tensor.Tensor) (*core.View, error) {
	v, err := c.input(name, t)
	if err != nil {
		return nil, err
	}
	return v, c.meet(name, v.DType)
}

// resultDType returns the dtype that As asks for, or else that of a table which is
// updated in place, or else the usual one.
func (c *call) resultDType(usual tensor.DType) (tensor.DType, error) {
	switch {
	case c.has(optAs) && !c.meets("As", c.as):
		return 0, fmt.Errorf("the option As cannot make %v from %v, the dtype of %s; %s", c.as, c.data.dtype, c.data.name, meetingRule)
	case c.has(optAs):
		return c.as, nil
	case c.has(optInPlace) && c.into[0].DType() != 0: // output reports a nil tensor
		return c.into[0].DType(), c.meet("Into", c.into[0].DType())
	}
	return usual, nil
}

// weighting takes in the weights, if there are any, and sets w to their broadcast
// to the index. They scale data of the given dtype.
func (c *call) weighting(w, ids *core.View, data tensor.DType) error {
	if !c.has(optWeights) {
		return nil
	}
	if !data.IsFloat() {
		return fmt.Errorf("the option Weights needs real floats, but the data has dtype %v", data)
	}
	given, err := c.datum("Weights", c.weights)
	if err != nil {
		return err
	}
	if *w, err = given.Expand(ids.Shape()); err != nil {
		return fmt.Errorf("the Weights must broadcast to the index: %w", err)
	}
	if w.DType != data && w.DType != data.Wide() { // kernels take no weights that are narrower than their data
		*w, err = c.Converted(w, data)
	}
	return err
}
