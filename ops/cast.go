package ops

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// Cast returns x in another dtype. It takes bool, integers and real floats, and any
// dtype to itself, which keeps every bit.
//
// To a float it rounds once, to nearest even. Between integers it wraps. From a float
// to an integer it truncates and saturates, and NaN gives 0. To bool it is x != 0.
//
// Options: [Into].
func Cast(s device.Stream, x *tensor.Tensor, dtype tensor.DType, opts ...Option) (*tensor.Tensor, error) {
	return run("Cast", s, opts, 0, func(c *call) error {
		src, err := c.input("x", x)
		if err != nil {
			return err
		}
		if dtype != src.DType && (!isReal(dtype) || !isReal(src.DType)) {
			return fmt.Errorf("there is no cast from %v to %v; only bool, integers and real floats convert", src.DType, dtype)
		}
		dst, err := c.output(dtype, src.Shape())
		if err != nil {
			return err
		}
		return c.Convert(dst, src)
	})
}

func isReal(d tensor.DType) bool { return d == tensor.Bool || d.IsInteger() || d.IsFloat() }
