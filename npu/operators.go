//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// maxElements is the most in one tensor that the vendor's operators are known to take.
const maxElements = math.MaxInt32

// fits reports whether the job can go on with a tensor of this shape.
func (j *job) fits(shape ...int) bool {
	if product(shape...) > maxElements {
		j.unsupported("work that needs one operator on more than %d elements", maxElements)
	}
	return j.err == nil
}

// alloc returns a temporary array with unspecified contents.
func (j *job) alloc(dtype device.DType, shape ...int) array {
	x := array{dtype: dtype, shape: shape}
	j.fits(shape...)
	x.buffer = j.temporary(x.bytes(), j.stream)
	return x
}

// constant returns a vector of numbers that do not depend on any operand.
func (j *job) constant(values []float32) array {
	data, _ := binary.Append(nil, binary.NativeEndian, values) // a slice of numbers cannot fail
	x := array{dtype: device.Float32, shape: []int{len(values)}}
	if x.buffer = j.temporary(len(data), nil); j.err == nil {
		j.fail(j.context.Upload(x.address(), data))
	}
	return x
}

// run queues an operator, and returns out.
func (j *job) run(op acl.Operator, out array, inputs ...array) array {
	j.launch(op, []array{out}, inputs)
	return out
}

// launch is the one way to an operator.
func (j *job) launch(op acl.Operator, outputs, inputs []array) {
	isFloat := func(x array) bool { return x.dtype.IsFloat() }
	moves := op == acl.GatherNd || op == acl.ScatterNdUpdate || op == acl.Copy
	if j.refusesFloats && !moves && (isFloat(outputs[0]) || slices.ContainsFunc(inputs, isFloat)) {
		j.fail(fmt.Errorf("float arithmetic is %w, which saturates: infinity becomes the largest number, and NaN 0; set %s=accept to allow it",
			device.ErrUnsupported, saturationVariable))
	}
	out, in := j.describe(outputs), j.describe(inputs)
	if j.err != nil {
		return
	}
	j.scope(func() {
		j.fail(j.stream.queue.Launch(op, out, in, func(bytes int) (acl.Address, error) {
			return j.temporary(bytes, j.stream).block.address, j.err
		}))
	})
}

func (j *job) describe(arrays []array) []acl.Tensor {
	tensors := make([]acl.Tensor, len(arrays))
	for i, x := range arrays {
		tensors[i] = acl.Tensor{DType: x.dtype, Shape: x.shape, Strides: x.strides, Bits: x.bits}
		if j.fits(x.shape...) && x.buffer != nil {
			tensors[i].Address = x.address()
		}
	}
	return tensors
}

// apply runs an elementwise operator. The inputs are scalars, or have one rank.
func (j *job) apply(op acl.Operator, dtype device.DType, inputs ...array) array {
	var shape []int
	for _, x := range inputs {
		if shape == nil {
			shape = slices.Clone(x.shape)
		}
		for i, n := range x.shape {
			shape[i] = max(shape[i], n)
		}
	}
	return j.run(op, j.alloc(dtype, shape...), inputs...)
}

func (j *job) add(x, y array) array  { return j.apply(acl.Add, x.dtype, x, y) }
func (j *job) mul(x, y array) array  { return j.apply(acl.Mul, x.dtype, x, y) }
func (j *job) less(x, y array) array { return j.apply(acl.Less, device.Bool, x, y) }

// equal takes only integers. The AI CPU compares floats within a tolerance, by which
// an infinity equals 0 and does not equal itself.
func (j *job) equal(x, y array) array { return j.apply(acl.Equal, device.Bool, x, y) }

// where picks from x if the condition holds, and otherwise from y.
func (j *job) where(condition, x, y array) array {
	return j.apply(acl.Select, x.dtype, condition, x, y)
}

func (j *job) least(x, y array) array    { return j.where(j.less(y, x), y, x) }
func (j *job) greatest(x, y array) array { return j.where(j.less(x, y), y, x) }

// plus and times do arithmetic on int64.
func (j *job) plus(x array, n int) array {
	if n == 0 {
		return x
	}
	return j.add(x, scalar(n))
}

func (j *job) times(x array, n int) array {
	if n == 1 {
		return x
	}
	return j.mul(x, scalar(n))
}

// cast converts x as the vendor does, unless it has the dtype already. That is
// trusted where the value fits, between float32 and a half, and from float64 to float32.
func (j *job) cast(x array, dtype device.DType) array {
	if x.dtype == dtype {
		return x
	}
	return j.apply(acl.Cast, dtype, x)
}

// The AI Core's rounding of quotients and roots is not published. Those of float64 run
// on the AI CPU, by IEEE 754, and rounding one again to float32 gives the right float32.
func (j *job) quotient(x, y array) array {
	return j.cast(j.apply(acl.Div, device.Float64, j.cast(x, device.Float64), j.cast(y, device.Float64)), x.dtype)
}

func (j *job) root(x array) array {
	return j.cast(j.apply(acl.Sqrt, device.Float64, j.cast(x, device.Float64)), x.dtype)
}

// mean divides each row of sums by its count, an int64 that is first rounded to their dtype.
func (j *job) mean(sums, counts array) array {
	return j.quotient(sums, j.cast(j.cast(counts, device.Float64), sums.dtype).column())
}

// rowSums returns the sum of each row of a matrix, as a column.
func (j *job) rowSums(x array) array {
	return j.run(acl.ReduceSum, j.alloc(x.dtype, x.shape[0]), x).column()
}

// reduce runs ReduceMin or ReduceMax on a vector.
func (j *job) reduce(op acl.Operator, x array) array { return j.run(op, j.alloc(x.dtype), x) }

// runningSum returns a vector whose element i is the sum of x up to and with i.
func (j *job) runningSum(x array) array { return j.apply(acl.Cumsum, x.dtype, x) }

// sequence returns the n integers from start.
func (j *job) sequence(start, n int) array {
	return j.run(acl.Range, j.alloc(device.Int64, n), scalar(start))
}

// broadcast repeats int64s, or a scalar of 4 or 8 bytes, in a new array.
func (j *job) broadcast(x array, shape ...int) array {
	integer := integerOf(x.dtype.Size())
	return j.run(acl.BroadcastTo, j.alloc(integer, shape...), x.as(integer)).as(x.dtype)
}

func (j *job) zeros(dtype device.DType, shape ...int) array {
	x := j.alloc(dtype, shape...)
	j.zeroBytes(x.location, x.bytes())
	return x
}

// assign copies x to the start of dst.
func (j *job) assign(dst, x array) { j.copyBytes(dst.location, x.location, x.bytes()) }

func (j *job) clone(x array) array {
	out := j.alloc(x.dtype, x.shape...)
	j.assign(out, x)
	return out
}

// slice returns some neighbouring rows of x.
func (j *job) slice(x array, rows span) array {
	part := x.head(rows.len)
	part.location = x.plus(rows.start * x.head(1).bytes())
	part.location = j.stage(part.view())
	return part
}

// take returns the rows of x at positions, in their shape.
func (j *job) take(x, positions array) array {
	carrier := carrierOf(x.dtype.Size())
	out := j.run(acl.GatherNd, j.alloc(carrier, x.withRows(positions.len())...), x.as(carrier), positions.column())
	return out.as(x.dtype).reshape(slices.Concat(positions.shape, x.shape[1:])...)
}

// put overwrites the rows of the temporary x at positions, and returns x.
func (j *job) put(x, positions, rows array) array {
	carrier := carrierOf(x.dtype.Size())
	j.run(acl.ScatterNdUpdate, x.as(carrier), positions.column(), rows.as(carrier))
	return x
}

// addRows adds terms to the rows of the temporary sums at positions, and returns sums.
func (j *job) addRows(sums, positions, terms array) array {
	return j.run(acl.ScatterNdAdd, sums, positions.column(), terms)
}
