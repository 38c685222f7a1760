//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"math"
	"math/bits"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// maxElements is the most in one tensor that the vendor's operators are known to take.
const maxElements = math.MaxInt32

// An array is what an operator takes: dense and aligned, or a few values on the host.
//
// Indices are always int64, because the vendor's int32 kernels for comparing,
// selecting and reducing pass through float32 on some chips.
type array struct {
	location
	dtype  device.DType
	shape  []int
	values []int64 // in place of a location
}

func scalar[T int | int64](value T) array {
	return array{dtype: device.Int64, values: []int64{int64(value)}}
}

func list(values ...int) array {
	x := array{dtype: device.Int64, shape: []int{len(values)}}
	for _, v := range values {
		x.values = append(x.values, int64(v))
	}
	return x
}

func (x array) len() int   { return product(x.shape...) }
func (x array) bytes() int { return product(x.len(), x.dtype.Size()) }

func (x array) reshape(shape ...int) array {
	x.shape = shape
	return x
}

// product saturates, so that an overflow is refused as too large.
func product(factors ...int) int {
	p := uint(1)
	for _, f := range factors {
		high, low := bits.Mul(p, uint(f))
		if p = low; high != 0 || low > math.MaxInt {
			return math.MaxInt
		}
	}
	return int(p)
}

// fits reports whether the job can go on with a tensor of this shape.
func (j *job) fits(shape ...int) bool {
	if product(shape...) > maxElements {
		j.unsupported("an operator on more than %d elements", maxElements)
	}
	return j.err == nil
}

// alloc returns a temporary array with unspecified contents.
func (j *job) alloc(dtype device.DType, shape ...int) array {
	x := array{dtype: dtype, shape: shape}
	j.fits(shape...)
	x.buffer = j.temporary(x.bytes())
	return x
}

// run queues an operator without attributes, and returns out.
func (j *job) run(name string, out array, inputs ...array) array {
	return j.launch(&acl.Operator{Name: name}, out, inputs...)
}

func (j *job) launch(op *acl.Operator, out array, inputs ...array) array {
	for _, x := range inputs {
		op.Inputs = append(op.Inputs, j.describe(x))
	}
	if op.Output = j.describe(out); j.err == nil {
		j.fail(j.stream.queue.Launch(op))
	}
	return out
}

func (j *job) describe(x array) acl.Tensor {
	t := acl.Tensor{DType: x.dtype, Shape: x.shape, Values: x.values}
	if j.fits(x.shape...) && x.values == nil {
		t.Address = x.address()
	}
	return t
}

// sequence returns the n integers from start.
func (j *job) sequence(start, n int) array {
	return j.run("Range", j.alloc(device.Int64, n), scalar(start), scalar(start+n), scalar(1))
}

// apply runs an elementwise operator whose result is like x.
func (j *job) apply(name string, x, y array) array {
	return j.run(name, j.alloc(x.dtype, x.shape...), x, y)
}

// compare runs Less or Equal on two vectors, or on a vector and a scalar.
func (j *job) compare(name string, x, y array) array {
	return j.run(name, j.alloc(device.Bool, max(x.len(), y.len())), x, y)
}

// where picks from the integers x and y, either of which may be a scalar.
func (j *job) where(condition, x, y array) array {
	return j.run("SelectV2", j.alloc(device.Int64, condition.shape...), condition, x, y)
}

// reduce runs ReduceMin or ReduceMax on a vector.
func (j *job) reduce(name string, x array) array {
	return j.run(name, j.alloc(x.dtype), x, list(0))
}

// runningSum returns a vector whose element i is the sum of x up to and with i.
func (j *job) runningSum(x array) array { return j.apply("Cumsum", x, scalar(0)) }

func (j *job) broadcast(x array, shape ...int) array {
	return j.run("BroadcastTo", j.alloc(x.dtype, shape...), x, list(shape...))
}

// cast converts x, unless it has the dtype already.
func (j *job) cast(x array, dtype device.DType) array {
	if x.dtype == dtype {
		return x
	}
	return j.castInto(j.alloc(dtype, x.shape...), x)
}

func (j *job) castInto(out, x array) array {
	return j.launch(&acl.Operator{Name: "Cast", Attributes: []acl.Attribute{{Name: "dst_type", Value: acl.DataType(out.dtype)}}}, out, x)
}

// pack makes the columns of a matrix from vectors.
func (j *job) pack(columns []array) array {
	op := &acl.Operator{Name: "Pack", Variadic: true, Attributes: []acl.Attribute{{Name: "axis", Value: 1}, {Name: "N", Value: len(columns)}}}
	return j.launch(op, j.alloc(device.Int64, columns[0].len(), len(columns)), columns...)
}

// column returns a vector as the one-coordinate indices of an Nd operator.
func column(x array) array { return x.reshape(x.len(), 1) }

// take returns the elements of the vector x at positions.
func (j *job) take(x, positions array) array {
	return j.run("GatherNd", j.alloc(x.dtype, positions.len()), x, column(positions))
}

// scatterSum makes out the sum of terms at their indices, and zero elsewhere.
func (j *job) scatterSum(out, indices, terms array) array {
	return j.run("ScatterNd", out, indices, terms, list(out.shape...))
}
