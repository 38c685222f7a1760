package suite

import (
	"math"
	"slices"
	"strconv"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
)

func floats32(shape []int, values ...float64) *reference.Array {
	return reference.Of(device.Float32, shape, values...)
}

func int64s(shape []int, values ...int) *reference.Array {
	return reference.Of(device.Int64, shape, values...)
}

func newCall(op string, arguments reference.Call) *call {
	return &call{Call: arguments, op: operationNamed(op)}
}

// laid puts every operand and the output in one layout.
func (c *call) laid(l layout) *call {
	c.output, c.layouts = l, map[*reference.Array]layout{}
	for _, a := range c.operands() {
		c.layouts[a.Array] = l
	}
	return c
}

func (c *call) inPlace() *call {
	c.target = c.X
	return c
}

// A known is a small input of a kind that has broken other libraries, with its
// right answer written out: the last result, or the error.
type known struct {
	op, name string
	dtype    device.DType
	make     func(op string) (*call, any)
}

func knownCases() []*Case {
	var cases []*Case
	for _, k := range slices.Concat(knownFaults, knownResults, knownWidths()) {
		cases = append(cases, k.newCase(Short))
	}
	for _, k := range knownDuplicates {
		cases = append(cases, k.newCase(Quick))
	}
	for _, k := range knownExtensions {
		c := k.newCase(Short)
		c.Extended, cases = true, append(cases, c)
	}
	return cases
}

func (k known) newCase(tier Tier) *Case {
	return &Case{Name: k.op + "/" + k.dtype.String() + "/known/" + k.name, Tier: tier, op: k.op, dtype: k.dtype, stage: results, run: k.run}
}

func (k known) run(t *trial) {
	c, answer := k.make(k.op)
	want, fault := c.op.expect(&c.Call)
	switch answer := answer.(type) {
	case error:
		if describeFault(fault) != describeFault(answer) {
			t.failf("the suite is at fault: its reference gives %s", describeFault(fault))
		}
	case *reference.Array:
		if fault != nil || exactly(answer).difference(want[len(want)-1].Array, nil) != "" {
			t.failf("the suite is at fault: its reference misses the known answer")
		}
	}
	t.check(c)
}

// with returns the maker of a known case that is cheap to keep.
func with(arguments reference.Call, answer any) func(string) (*call, any) {
	return func(op string) (*call, any) { return newCall(op, arguments), answer }
}

const f32 = device.Float32

var knownFaults = []known{
	{"index_sample", "one-past-the-row", f32, with(
		reference.Call{X: floats32(dims{1, 3}, 1, 2, 3), Index: int64s(dims{1, 1}, 3)},
		&device.IndexError{Value: 3, Bound: 3})},
	{"scatter_nd", "column-in-the-next-row", f32, func(op string) (*call, any) {
		c := reference.Call{X: floats32(dims{2, 4}), Index: int64s(dims{2, 2}, 1, 1, 0, 4), Updates: floats32(dims{2}, 5, 6), Combiner: device.Assign}
		return newCall(op, c).inPlace(), &device.IndexError{Position: 3, Value: 4, Bound: 4}
	}},
	{"gather", "minus-one", f32, with(
		reference.Call{X: floats32(dims{3}, 10, 20, 30), Index: int64s(dims{1}, -1)},
		&device.IndexError{Value: -1, Bound: 3})},
	{"embedding_bag", "offset-past-the-index", f32, with(
		reference.Call{X: floats32(dims{3, 1}), Index: int64s(dims{3}, 0, 1, 2), Offsets: int64s(dims{3}, 0, 9, 3), Mode: device.BagSum},
		&device.OffsetError{Position: 1, Value: 9, Bags: 2, Entries: 3})},
	{"embedding_bag", "no-closing-offset", f32, with(
		reference.Call{X: floats32(dims{3, 1}), Index: int64s(dims{3}, 0, 1, 2), Offsets: int64s(dims{2}, 0, 2), Mode: device.BagSum},
		&device.OffsetError{Position: 1, Value: 2, Bags: 1, Entries: 3})},
}

func rolledBy(name string, shift int) known {
	return known{"roll", name, f32, with(
		reference.Call{X: floats32(dims{3}, 0, 1, 2), Shifts: dims{shift}, Axes: dims{-1}}, floats32(dims{3}, 2, 0, 1))}
}

var knownResults = []known{
	{"gather", "65536-entries", f32, func(op string) (*call, any) {
		c := reference.Call{X: floats32(dims{2, 1}, 1, 2), Index: int64s(dims{65536}, slices.Repeat([]int{0, 1}, 32768)...)}
		return newCall(op, c), floats32(dims{65536, 1}, slices.Repeat([]float64{1, 2}, 32768)...)
	}},
	{"gather_grad", "65537-rows", f32, func(op string) (*call, any) {
		c := reference.Call{Shape: dims{65537, 1}, Index: int64s(dims{1}, 65536), Grad: floats32(dims{1, 1}, 5)}
		return newCall(op, c), floats32(dims{65537, 1}, append(make([]float64, 65536), 5)...)
	}},
	{"gather", "minus-one-from-end", f32, with(
		reference.Call{X: floats32(dims{3}, 10, 20, 30), Index: int64s(dims{1}, -1), FromEnd: true}, floats32(dims{1}, 30))},
	{"embedding_bag", "mean-of-empty-bags", f32, with(
		reference.Call{X: floats32(dims{2, 1}, 2, 4), Index: int64s(dims{2}, 0, 1), Offsets: int64s(dims{4}, 0, 0, 2, 2), Mode: device.BagMean},
		floats32(dims{3, 1}, 0, 3, 0))},
	{"roll", "empty-axis", f32, with(reference.Call{X: floats32(dims{3, 0}), Shifts: dims{2}, Axes: dims{1}}, floats32(dims{3, 0}))},
	{"roll", "empty-flat", f32, with(reference.Call{X: floats32(dims{3, 0}), Shifts: dims{2}}, floats32(dims{3, 0}))},
	rolledBy("by-1", 1), rolledBy("by-7", 7), rolledBy("by-the-smallest-int", math.MinInt),
	{"broadcast_tensors", "0-against-1", f32, with(
		reference.Call{List: []*reference.Array{floats32(dims{0, 2}), floats32(dims{1, 2}, 1, 2)}}, floats32(dims{0, 2}))},
	{"broadcast_tensors_grad", "0-against-1", f32, with(
		reference.Call{List: []*reference.Array{floats32(dims{0, 2}), floats32(dims{0, 2})}, Shapes: [][]int{{0, 2}, {1, 2}}},
		floats32(dims{1, 2}, 0, 0))},
	{"gather_grad", "duplicates", f32, with(
		reference.Call{Shape: dims{2}, Index: int64s(dims{2}, 1, 1), Grad: floats32(dims{2}, 3, 4)}, floats32(dims{2}, 0, 7))},
	{"gather_grad", "duplicates-overwrite", f32, with(
		reference.Call{Shape: dims{2}, Index: int64s(dims{2}, 1, 1), Grad: floats32(dims{2}, 3, 4), Overwrite: true}, floats32(dims{2}, 0, 4))},
	{"embedding_bag_grad", "padding", f32, func(op string) (*call, any) {
		index := int64s(dims{1, 8192}, slices.Repeat([]int{0, 1}, 4096)...)
		c := reference.Call{X: floats32(dims{2, 1}), Index: index, Grad: floats32(dims{1, 1}, 1), Mode: device.BagSum, Skip: new(int64)}
		return newCall(op, c), floats32(dims{2, 1}, 0, 4096)
	}},
	{"embedding_bag", "column-range", f32, func(op string) (*call, any) {
		c := reference.Call{X: floats32(dims{2, 2}, 0, 1, 3, 4), Index: int64s(dims{1, 1}, 1), Mode: device.BagSum}
		return newCall(op, c).laid(columns), floats32(dims{1, 2}, 3, 4)
	}},
	{"scatter", "last-of-6-bytes", device.Float16, func(op string) (*call, any) {
		const f16 = device.Float16
		c := reference.Call{X: reference.New(f16, 3), Index: int64s(dims{1}, 2), Updates: reference.Of(f16, dims{1}, 1), Combiner: device.Add}
		return newCall(op, c).laid(exact).inPlace(), reference.Of(f16, dims{3}, 0, 0, 1)
	}},
	{"scatter", "1000-ones", device.BFloat16, func(op string) (*call, any) {
		const bf16 = device.BFloat16
		c := reference.Call{X: reference.New(bf16, 1), Index: int64s(dims{1000}), Updates: reference.Of(bf16, nil, 1), Combiner: device.Add}
		return newCall(op, c), reference.Of(bf16, dims{1}, 1000)
	}},
}

// knownDuplicates take too long for the short tier.
var knownDuplicates = []known{
	{"scatter_nd", "100000-duplicates", f32, func(op string) (*call, any) {
		const n = 100000
		c := newCall(op, reference.Call{X: floats32(dims{1}), Index: int64s(dims{n, 1}), Updates: floats32(nil, 1).Broadcast(dims{n}), Combiner: device.Add})
		c.runs = 20
		return c, floats32(dims{1}, n)
	}},
	{"gather_grad", "4194304-duplicates", f32, func(op string) (*call, any) {
		const n = 1 << 22
		c := reference.Call{Shape: dims{1024, 1}, Index: int64s(nil, 7).Broadcast(dims{n}), Grad: floats32(nil, 1).Broadcast(dims{n, 1})}
		return newCall(op, c), floats32(dims{1024, 1}, 0, 0, 0, 0, 0, 0, 0, n)
	}},
}

// knownWidths gathers rows of every number of bytes up to two cache lines and a bit.
func knownWidths() []known {
	var list []known
	for _, width := range upTo(130) {
		list = append(list, known{"gather", "width-" + strconv.Itoa(width), device.Uint8, func(op string) (*call, any) {
			x, want := reference.Of(device.Uint8, dims{3, width}, upTo(3*width)...), reference.New(device.Uint8, 3, width)
			want.Data = slices.Concat(x.Data[2*width:], x.Data[:2*width])
			return newCall(op, reference.Call{X: x, Index: int64s(dims{3}, 2, 0, 1)}), want
		}})
	}
	return list
}
