package ops

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// table takes in a table that is only read, and may be quantised. It returns the view
// and the dtype of the table's values, and sets e if they have to be decoded.
//
// The view of a quantised table has the decoded shape, over the rows' bytes.
func (c *call) table(name string, t *tensor.Tensor, e *device.Encoding) (*core.View, tensor.DType, error) {
	if c.format == tensor.Plain && !c.has(optScales) {
		v, err := c.datum(name, t)
		if err != nil {
			return nil, 0, err
		}
		return v, v.DType, nil
	}
	rows, err := c.input(name, t)
	if err != nil {
		return nil, 0, err
	}
	decoded, err := c.keep(c.decoded(name, rows))
	if err != nil {
		return nil, 0, err
	}
	e.Format, c.data = c.format, datum{"the decoded table", tensor.Float32}
	return decoded, tensor.Float32, c.scaling(e, decoded)
}

func (c *call) decoded(name string, rows *core.View) (core.View, error) {
	switch {
	case c.has(optScales) && !c.format.TakesScales():
		return core.View{}, fmt.Errorf("the option Scales needs Decode with float8 or integer codes, not %v", c.format)
	case rows.DType != tensor.Uint8 && (rows.DType != tensor.Int8 || c.format != tensor.Int8Codes), rows.Rank() != 2:
		return core.View{}, fmt.Errorf("%s is %v%v, but a table in %v is a uint8 matrix with a row's bytes in each row", name, rows.DType, rows.Shape(), c.format)
	}
	width, err := c.format.Width(rows.Shape()[1])
	if err != nil {
		return core.View{}, fmt.Errorf("%s has shape %v: %w", name, rows.Shape(), err)
	}
	packed := *rows
	if rows.Shape()[1] > 1 && rows.Stride(1) != 1 { // decoders read a row's bytes side by side
		if packed, err = c.Packed(rows, rows.DType); err != nil {
			return core.View{}, err
		}
	}
	packed.DType = tensor.Uint8
	decoded, _, err := core.Strided(packed.Operand, []int{rows.Shape()[0], width}, []int{packed.Stride(0), 0})
	return decoded, err
}

// scaling takes in the scale and the bias of a decoded table, if there are any.
func (c *call) scaling(e *device.Encoding, table *core.View) error {
	if !c.has(optScales) {
		return nil
	}
	scale, err := c.factors("scale", c.scale)
	if err != nil {
		return err
	}
	bias := &absent
	if c.bias != nil {
		if bias, err = c.factors("bias", c.bias); err != nil {
			return err
		}
	}
	rows, width := table.Shape()[0], table.Shape()[1]
	if e.Groups = max(lastLength(scale), lastLength(bias)); width%e.Groups != 0 {
		return fmt.Errorf("the Scales have %d groups in a row, which do not divide its %d values", e.Groups, width)
	}
	e.Scale, err = broadcastMatrix("scale", scale, rows, e.Groups)
	if err == nil && c.bias != nil {
		e.Bias, err = broadcastMatrix("bias", bias, rows, e.Groups)
	}
	return err
}

// factors is input for a scale or a bias.
func (c *call) factors(name string, t *tensor.Tensor) (*core.View, error) {
	v, err := c.input(name, t)
	switch {
	case err != nil:
		return nil, err
	case v.DType.Wide() != tensor.Float32:
		return nil, fmt.Errorf("%s has dtype %v, but must be float16, bfloat16 or float32", name, v.DType)
	case v.Rank() == 1:
		return nil, fmt.Errorf("%s has shape %v, which is ambiguous: reshape it to [%d 1] for one in each row, or to [1 %[3]d] for one in each group of columns",
			name, v.Shape(), v.Len())
	case v.Rank() > 2:
		return nil, fmt.Errorf("%s has shape %v, but must be 0-D or a matrix", name, v.Shape())
	}
	return v, nil
}

// lastLength returns the groups that a scale or a bias asks for, at least 1.
func lastLength(v *core.View) int {
	if v.Rank() == 0 {
		return 1
	}
	return max(v.Shape()[1], 1)
}

func broadcastMatrix(name string, v *core.View, rows, groups int) (device.Matrix, error) {
	m, err := v.Expand([]int{rows, groups})
	if err != nil {
		return device.Matrix{}, fmt.Errorf("%s does not fit %d rows of %d groups: %w", name, rows, groups, err)
	}
	return device.Matrix{Operand: m.Operand, Row: m.Stride(0), Column: m.Stride(1)}, nil
}
