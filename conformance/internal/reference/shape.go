package reference

import "slices"

// Count returns the number of elements in a shape.
func Count(shape []int) int {
	n := 1
	for _, length := range shape {
		n *= length
	}
	return n
}

// Strides returns the strides of a dense row-major array.
func Strides(shape []int) []int {
	strides := make([]int, len(shape))
	for axis := range shape {
		strides[axis] = Count(shape[axis+1:])
	}
	return strides
}

// Coordinate returns the position of the element with row-major number i.
func Coordinate(shape []int, i int) []int {
	position := make([]int, len(shape))
	for axis, stride := range Strides(shape) {
		position[axis], i = i/stride, i%stride
	}
	return position
}

// Walk returns, for each position of shape in row-major order, the sum of its
// coordinates times strides.
func Walk(shape, strides []int) []int {
	return walkBy(shape, func(axis, i int) int { return i * strides[axis] })
}

// walkBy returns, for each position of shape in row-major order, the sum of step
// over its coordinates. Step is 0 on an axis of length 1.
func walkBy(shape []int, step func(axis, i int) int) []int {
	if Count(shape) == 0 {
		return nil
	}
	sums := []int{0}
	for axis, length := range shape {
		if length == 1 {
			continue
		}
		longer := make([]int, len(sums)*length)
		steps := longer[:length] // the first sum is added last
		for i := range steps {
			steps[i] = step(axis, i)
		}
		for j, sum := range slices.Backward(sums) {
			run := longer[j*length:][:length]
			for i := range run {
				run[i] = sum + steps[i]
			}
		}
		sums = longer
	}
	return sums
}

// padded returns shape with ones before it, up to rank.
func padded(shape []int, rank int) []int {
	return append(slices.Repeat([]int{1}, rank-len(shape)), shape...)
}

// broadcastStrides returns the strides that repeat a dense array along its axes
// of length 1, and along the leading axes that it lacks.
func broadcastStrides(shape []int, rank int) []int {
	shape = padded(shape, rank)
	strides := Strides(shape)
	for axis, length := range shape {
		if length == 1 {
			strides[axis] = 0
		}
	}
	return strides
}

// BroadcastShape returns the shape to which all of shapes broadcast.
func BroadcastShape(shapes ...[]int) []int {
	var full []int
	for _, shape := range shapes {
		full = padded(full, max(len(full), len(shape)))
		for axis, length := range padded(shape, len(full)) {
			if length != 1 {
				full[axis] = length
			}
		}
	}
	return full
}

// FromStart returns an axis that may count from the end as one that does not.
func FromStart(axis, rank int) int { return (axis + rank) % rank }

func zeros(n int) []int { return make([]int, n) }
