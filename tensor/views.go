package tensor

import "github.com/sheaf/sheaf/internal/core"

// Reshape returns a view of the same elements, in row-major order, with another
// shape. One length may be -1, and then follows from the others. Reshape never
// copies: where strides cannot express the shape, it fails.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	if err := t.core().Check(); err != nil {
		return result("Reshape", nil, err)
	}
	v, err := t.core().View().Reshape(shape)
	if err != nil {
		return result("Reshape", nil, err)
	}
	return export(t.core().WithShape(v)), nil
}

// Slice returns a view of the positions from start up to end along an axis.
// A negative axis counts from the end; start and end do not.
func (t *Tensor) Slice(axis, start, end int) (*Tensor, error) {
	return t.derive("Slice", func(v *core.View) (core.View, error) { return v.Slice(axis, start, end) })
}

// Select returns a view of position i along an axis, without that axis.
// A negative axis or i counts from the end.
func (t *Tensor) Select(axis, i int) (*Tensor, error) {
	return t.derive("Select", func(v *core.View) (core.View, error) { return v.Select(axis, i) })
}

// Step returns a view of positions 0, step, 2*step and so on along an axis.
// The step is at least 1.
func (t *Tensor) Step(axis, step int) (*Tensor, error) {
	return t.derive("Step", func(v *core.View) (core.View, error) { return v.Step(axis, step) })
}

// Permute returns a view whose axis i is axis axes[i] of t.
func (t *Tensor) Permute(axes ...int) (*Tensor, error) {
	return t.derive("Permute", func(v *core.View) (core.View, error) { return v.Permute(axes) })
}

// Expand returns a view of t broadcast to shape. A view that repeats elements
// may be read, but not written.
func (t *Tensor) Expand(shape ...int) (*Tensor, error) {
	return t.derive("Expand", func(v *core.View) (core.View, error) { return v.Expand(shape) })
}

// ReadOnly returns a view of t that nothing may write through, nor through its
// own views. It still sees what is written through t.
func (t *Tensor) ReadOnly() *Tensor {
	if t == nil {
		return nil
	}
	return export(t.core().ReadOnly())
}

func (t *Tensor) derive(name string, change func(*core.View) (core.View, error)) (*Tensor, error) {
	if err := t.core().Check(); err != nil {
		return result(name, nil, err)
	}
	v, err := change(t.core().View())
	if err != nil {
		return result(name, nil, err)
	}
	return export(t.core().WithView(v)), nil
}
