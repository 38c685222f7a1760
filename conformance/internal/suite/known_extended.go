package suite

import (
	"math"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
)

// casting returns a known cast of one value to the given bits.
func casting(name string, x *reference.Array, to device.DType, bits uint64) known {
	want := reference.New(to, x.Shape...)
	want.SetBits(0, bits)
	return known{"cast", name, x.DType, with(reference.Call{X: x, To: to}, want)}
}

// training returns a known step, in which row 1 of a table has the gradient 3, 4.
func training(name string, rule device.Rule, state, want *reference.Array) known {
	return known{"gather_grad", name, f32, func(op string) (*call, any) {
		c := newCall(op, reference.Call{
			Shape: dims{2, 2}, Index: int64s(dims{2}, 1, 1), Grad: floats32(dims{2, 2}, 1, 1, 2, 3),
			Start: floats32(dims{2, 2}, 1, 2, 30, 40), State: state, Rule: rule, Rate: 2,
		})
		c.target = c.Start
		return c, want
	}}
}

var knownExtensions = []known{
	casting("just-above-a-tie", reference.Of(device.Float64, dims{1}, 1+0x1p-11+0x1p-40), device.Float16, 0x3c01),
	casting("just-above-a-tie", reference.Of(device.Int64, dims{1}, int64(1<<60+1<<36+1)), f32, 0x5d800001),
	casting("just-above-a-tie", reference.Of(device.Int32, dims{1}, 1<<30+1<<22+1), device.BFloat16, 0x4e81),
	casting("2-to-the-31", floats32(dims{1}, 0x1p31), device.Int32, math.MaxInt32),
	casting("2-to-the-64", floats32(dims{1}, 0x1p64), device.Uint64, math.MaxUint64),
	casting("negative-to-unsigned", floats32(dims{1}, -1.5), device.Uint8, 0),
	casting("nan-to-integer", floats32(dims{1}, math.NaN()), device.Int64, 0),
	casting("nan-to-bool", floats32(dims{1}, math.NaN()), device.Bool, 1),
	casting("256-to-bool", int64s(dims{1}, 256), device.Bool, 1),

	{"group", "offsets", device.Int64, with(reference.Call{Index: int64s(dims{4}, 2, 0, 2, 9), Bound: 4, Skip: new(int64(9))}, int64s(dims{5}, 0, 1, 1, 3, 3))},
	{"unique", "count", device.Int64, with(reference.Call{Index: int64s(dims{4}, 2, 0, 2, -1), Bound: 3, FromEnd: true}, int64s(dims{}, 2))},
	{"gather", "2-to-the-63", f32, with(
		reference.Call{X: floats32(dims{3}), Index: reference.Of(device.Uint64, dims{1}, int64(math.MinInt64))},
		&device.IndexError{Value: math.MaxInt64, Bound: 3})},

	{"scatter", "mean-with-the-old-value", f32, with(
		reference.Call{X: floats32(dims{2}, 7, 3), Index: int64s(dims{2}, 1, 1), Updates: floats32(dims{2}, 4, 8), Combiner: device.Mean},
		floats32(dims{2}, 7, 5))},
	{"embedding_bag", "window", f32, with(
		reference.Call{X: floats32(dims{2, 1}, 2, 4), Index: int64s(dims{4}, 9, 0, 1, 9), Offsets: int64s(dims{2}, 1, 3), Mode: device.BagSum, Window: true},
		floats32(dims{1, 1}, 6))},
	{"embedding_bag", "two-tables", f32, with(
		reference.Call{X: floats32(dims{3, 1}, 1, 2, 3), Index: int64s(dims{4, 1}, 1, 0, 0, 0), FirstRows: int64s(dims{3}, 0, 2, 3), Mode: device.BagSum},
		floats32(dims{2, 2, 1}, 2, 3, 1, 3))},
	{"embedding_bag", "row-in-the-next-table", f32, with(
		reference.Call{X: floats32(dims{3, 1}), Index: int64s(dims{2, 1}, 2, 0), FirstRows: int64s(dims{3}, 0, 2, 3), Mode: device.BagSum},
		&device.IndexError{Value: 2, Bound: 2})},
	{"embedding_bag_weights_grad", "mean-with-padding", f32, with(
		reference.Call{X: floats32(dims{2, 2}, 1, 2, 3, 4), Index: int64s(dims{1, 3}, 1, 9, 0), Grad: floats32(dims{1, 2}, 10, 100), Mode: device.BagMean, Skip: new(int64(9))},
		floats32(dims{1, 3}, 215, 0, 105))},

	training("sgd", device.SGD, nil, floats32(dims{2, 2}, 1, 2, 24, 32)),
	training("adagrad", device.Adagrad, floats32(dims{2, 2}, 5, 6, 7, 9), floats32(dims{2, 2}, 5, 6, 16, 25)),
	training("row-adagrad", device.RowAdagrad, floats32(dims{2}, 5, 3.5), floats32(dims{2}, 5, 16)),

	// A fused multiply-add would give 2^-23.
	{"gather", "scale-then-bias", f32, with(
		reference.Call{
			X: reference.Of(device.Uint8, dims{1, 1}, 3), Index: int64s(dims{1}, 0), Encoding: device.Uint8Codes,
			Scale: floats32(dims{}, 1+0x1p-23), Bias: floats32(dims{}, -3-0x1p-22),
		}, floats32(dims{1, 1}, 0x1p-22))},
}
