// Package walk steps through the positions of a kernel's axes.
package walk

import "github.com/sheaf/sheaf/device"

// Count returns the number of positions of axes.
func Count(axes []device.Axis) int {
	n := 1
	for i := range axes {
		n *= axes[i].Len
	}
	return n
}

// An Odometer visits positions in row-major order, and holds each operand's
// offset there in the unit of the axes' strides. It ignores shifts.
type Odometer struct {
	Dst, Src, Index, Weight int

	axes   []device.Axis
	digits [device.MaxRank]int
}

// Seek moves to the given position of axes, counted in row-major order.
func (o *Odometer) Seek(axes []device.Axis, position int) {
	o.Dst, o.Src, o.Index, o.Weight = 0, 0, 0, 0
	o.axes = axes
	for i := len(axes) - 1; i >= 0; i-- {
		digit := position
		if position < axes[i].Len {
			position = 0
		} else {
			position, digit = position/axes[i].Len, position%axes[i].Len
		}
		o.digits[i] = digit
		o.move(&axes[i], digit)
	}
}

// Next moves on by one position. After the last comes the first.
func (o *Odometer) Next() { o.Advance(1) }

// Run returns the number of positions, this one included, that are left on the
// last axis.
func (o *Odometer) Run() int {
	last := len(o.axes) - 1
	if last < 0 {
		return 1
	}
	return o.axes[last].Len - o.digits[last]
}

// Advance moves on by n positions, where n is at most [Odometer.Run].
func (o *Odometer) Advance(n int) {
	for i := len(o.axes) - 1; i >= 0; i-- {
		a := &o.axes[i]
		if o.digits[i]+n < a.Len {
			o.digits[i] += n
			o.move(a, n)
			return
		}
		o.move(a, -o.digits[i])
		o.digits[i], n = 0, 1
	}
}

func (o *Odometer) move(a *device.Axis, steps int) {
	o.Dst += steps * a.Dst
	o.Src += steps * a.Src
	o.Index += steps * a.Index
	o.Weight += steps * a.Weight
}
