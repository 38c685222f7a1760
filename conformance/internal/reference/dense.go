package reference

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// Roll is the reference for Roll.
func Roll(c *Call) ([]Result, error) { return moved(roll(c.X, c.Shifts, c.Axes, 1)), nil }

// RollGrad is the reference for RollGrad.
func RollGrad(c *Call) ([]Result, error) { return moved(roll(c.Grad, c.Shifts, c.Axes, -1)), nil }

func roll(x *Array, shifts, axes []int, direction int) *Array {
	if x.Len() == 0 || len(shifts) == 0 {
		return x
	}
	shape := x.Shape
	if len(axes) == 0 {
		shape, axes = []int{x.Len()}, []int{0}
	}
	totals := zeros(len(shape))
	for i := range max(len(shifts), len(axes)) { // a lone shift or axis serves for all
		axis := FromStart(axes[i%len(axes)], len(shape))
		n := shape[axis]
		totals[axis] = (totals[axis] + shifts[i%len(shifts)]%n*direction + n) % n
	}
	strides := Strides(shape)
	return x.Take(x.Shape, walkBy(shape, func(axis, i int) int {
		if i < totals[axis] {
			i += shape[axis]
		}
		return (i - totals[axis]) * strides[axis]
	}))
}

// Broadcast is the reference for BroadcastTo and BroadcastTensors.
func Broadcast(c *Call) ([]Result, error) {
	shapes := slices.Clone(c.Shapes)
	for _, x := range c.List {
		shapes = append(shapes, x.Shape)
	}
	var results []Result
	for _, x := range c.List {
		results = append(results, Result{Array: x.Broadcast(BroadcastShape(shapes...))})
	}
	return results, nil
}

// Concat is the reference for Concat.
func Concat(c *Call) ([]Result, error) {
	out := &Array{DType: c.List[0].DType, Shape: slices.Clone(c.List[0].Shape)}
	axis := FromStart(c.Axis, len(out.Shape))
	for _, x := range c.List[1:] {
		out.Shape[axis] += x.Shape[axis]
	}
	runs := Count(out.Shape[:axis])
	for run := range runs {
		for _, x := range c.List {
			size := len(x.Data) / runs
			out.Data = append(out.Data, x.Data[run*size:][:size]...)
		}
	}
	return moved(out), nil
}

// Sum is the reference for SumTo and BroadcastTensorsGrad.
func Sum(c *Call) ([]Result, error) {
	var results []Result
	for i, grad := range c.List {
		job := fold{
			start:       New(cmp.Or(c.As, grad.DType), c.Shapes[i]...),
			terms:       grad,
			places:      Walk(grad.Shape, broadcastStrides(c.Shapes[i], len(grad.Shape))),
			combiner:    device.Add,
			excludeSelf: true,
		}
		if grad.Len() > 0 {
			job.tree = append(groups(grad.Shape, c.Shapes[i]), group{length: grad.Lanes()})
		}
		results = append(results, job.run())
	}
	return results, nil
}

// A group is a run of neighbouring axes that are all summed or all kept.
type group struct {
	length int
	summed bool
}

func groups(from, to []int) []group {
	var list []group
	for axis, length := range padded(to, len(from)) {
		switch next := (group{from[axis], length == 1}); {
		case next.length == 1:
		case len(list) > 0 && list[len(list)-1].summed == next.summed:
			list[len(list)-1].length *= next.length
		default:
			list = append(list, next)
		}
	}
	return list
}

// sumGroups sums the summed groups from the innermost outwards.
func sumGroups[T number](values []T, list []group) []T {
	inner := 1
	for _, g := range slices.Backward(list) {
		if !g.summed {
			inner *= g.length
			continue
		}
		sums, run := make([]T, len(values)/g.length), make([]T, g.length)
		for i := range sums {
			first := i/inner*inner*g.length + i%inner
			for j := range run {
				run[j] = values[first+j*inner]
			}
			sums[i] = pairwise(run)
		}
		values = sums
	}
	return values
}

// pairwise adds neighbours until one term is left. It overwrites terms.
func pairwise[T number](terms []T) T {
	for n := len(terms); n > 1; n = (n + 1) / 2 {
		for i := range n / 2 {
			terms[i] = terms[2*i] + terms[2*i+1]
		}
		if n%2 == 1 {
			terms[n/2] = terms[n-1]
		}
	}
	return terms[0]
}
