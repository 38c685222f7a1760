package tensor

import "github.com/sheaf/sheaf/internal/core"

// Reshape returns a view of the same elements, in row-major order, with another
// shape. It never copies: where strides cannot express the shape, it fails.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	return t.derive("Reshape", func(v *core.View) (core.View, error) { return v.Reshape(shape) })
}

// Slice returns a view of the positions from start up to end along an axis.
// A negative axis counts from the end; start and end do not.
func (t *Tensor) Slice(axis, start, end int) (*Tensor, error) {
	return t.derive("Slice", func(v *core.View) (core.View, error) { return v.Slice(axis, start, end) })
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

func (t *Tensor) derive(name string, change func(*core.View) (core.View, error)) (*Tensor, error) {
	if err := t.core().Check(); err != nil {
		return result(name, nil, err)
	}
	v, err := change(t.core().View())
	if err != nil {
		return result(name, nil, err)
	}
	return (*Tensor)(t.core().WithView(v)), nil
}
