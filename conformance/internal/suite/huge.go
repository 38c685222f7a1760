package suite

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// A huge tensor has 65537 rows of 65536 elements, just over 2**32. It is zero but
// for the probes: the rows on both sides of 2**31 and 2**32, and those onto which
// a 32-bit offset would fold them. The reference sees only the probes, so that in
// its arrays a first axis of probeRows stands for one of hugeRows.
const (
	hugeRows  = 65537
	hugeWidth = 65536
	probeRows = 6
)

var probes = [probeRows]int{0, 1, 32767, 32768, 65535, 65536}

// stretch returns how many positions of the first axis make one probe, or 0 if
// the shape does not stand for a huge one.
func stretch(shape []int) int {
	if len(shape) > 0 && (shape[0] == probeRows || shape[0] == probeRows*hugeWidth) {
		return shape[0] / probeRows
	}
	return 0
}

func stretched(shape []int) []int {
	if stretch(shape) == 0 {
		return shape
	}
	return append([]int{stretch(shape) * hugeRows}, shape[1:]...)
}

func hugeCases() []*Case {
	matrix, vector := dims{probeRows, hugeWidth}, dims{probeRows * hugeWidth}
	u8, f16 := typed(device.Uint8)[0], halves[0]
	rows := shaped("rows", geometry{x: matrix, index: dims{13}}).and(indexTypes[0])
	elements := shaped("elements", geometry{x: vector, index: dims{1009}}).and(indexTypes[1])
	entries := shaped("entries", geometry{x: dims{3, hugeWidth}, index: dims{probeRows}})
	lastAxis := shaped("last-axis", geometry{x: matrix, index: dims{5}, axis: 1})
	points := shaped("points", geometry{x: matrix, index: dims{1009, 2}}).and(indexTypes[0])
	samples := shaped("samples", sampling(probeRows, hugeWidth, 5))
	bags := shaped("bags", ragged(probeRows, hugeWidth, 13, 3))
	sums := traits{broadcasting("leading", dims{hugeWidth}, matrix), broadcasting("trailing", dims{probeRows, 1}, matrix), broadcasting("scalar", dims{}, matrix)}

	cases := []*Case{newHugeCase("gather", device.Uint8, "last-row", lastRow)}
	cases = append(cases, hugeVariants(false, []hugeGroup{
		{"gather", u8, traits{rows, elements, entries, lastAxis}},
		{"gather_grad", u8, traits{rows, elements.and(accumulating), entries}},
		{"gather_grad", f16, traits{rows.and(accumulating)}},
		{"scatter", u8, traits{rows.and(combiners[0]).and(inPlace), elements.and(combiners[1]).and(inPlace), lastAxis.and(combiners[1]).and(inPlace)}},
		{"gather_nd", u8, traits{points}},
		{"scatter_nd", u8, traits{points.and(combiners[4]).and(inPlace)}},
		{"take_along_axis", u8, traits{shaped("first-axis", geometry{x: matrix, index: dims{2, hugeWidth}})}},
		{"index_sample", u8, traits{samples}},
		{"index_sample_grad", u8, traits{samples}},
		{"roll", u8, traits{rolling("last-axis", matrix, dims{1001}, dims{1})}},
		{"broadcast_to", u8, sums[:2]},
		{"sum_to", u8, sums},
		{"embedding_bag", f16, traits{bags}},
		{"embedding_bag_grad", f16, traits{bags.and(intoTable)}},
	})...)
	decoded := encoded(device.Uint8Codes, device.Uint8Codes)[0]
	return append(cases, hugeVariants(true, []hugeGroup{
		{"gather", single[0], traits{rows.and(decoded), rows.and(decoded).and(scalings[0])}},
		{"gather_grad", f16, traits{rows.and(rules[1]), rows.and(rules[1]).and(otherGrads[2])}},
		{"scatter", f16, traits{rows.and(averaging[0]).and(inPlace)}},
		{"embedding_bag", single[0], traits{bags.and(decoded)}},
		{"embedding_bag_grad", f16, traits{bags.and(rules[1])}},
		{"embedding_bag_weights_grad", f16, traits{bags}},
		{"cast", u8, traits{shaped("matrix", geometry{x: matrix}).and(castingTo(device.Bool)[0])}},
	})...)
}

// A hugeGroup is the huge cases of one op and dtype.
type hugeGroup struct {
	op       string
	dtype    trait
	variants traits
}

func hugeVariants(extended bool, groups []hugeGroup) []*Case {
	var cases []*Case
	for _, g := range groups {
		for _, variant := range g.variants {
			op := operationNamed(g.op)
			r := op.recipe(traits{g.dtype, variant}, extended)
			r.distribution = unique // so that every probe is indexed
			c := newHugeCase(g.op, r.dtype, variant.name, func(src *source) *call { return op.newCall(*r, src) })
			c.Extended, cases = extended, append(cases, c)
		}
	}
	return cases
}

// lastRow has a tiny result at an offset that is not.
func lastRow(*source) *call {
	x := reference.New(device.Uint8, probeRows, hugeWidth)
	copy(x.Data[(probeRows-1)*hugeWidth:], bytes.Repeat([]byte{7}, hugeWidth))
	return newCall("gather", reference.Call{X: x, Index: reference.Of(device.Int32, dims{1}, probeRows-1)})
}

func newHugeCase(op string, dtype device.DType, variant string, draw func(*source) *call) *Case {
	return &Case{
		Name: op + "/" + dtype.String() + "/huge/" + variant, Tier: Full, op: op, dtype: dtype, stage: huge,
		run: func(t *trial) { t.checkHuge(draw(t.src)) },
	}
}

func (t *trial) checkHuge(c *call) {
	if strconv.IntSize < 64 {
		t.skipf("an int cannot count 2^32 elements on this host")
	}
	results, fault := c.op.expect(&c.Call)
	t.must(fault)
	want, start := results[0], c.target
	if start == nil {
		start = poisoned(want.Array)
	}
	arrays := []*reference.Array{start}
	c.stretchArguments()
	for _, a := range c.operands() {
		if a.Array != c.target {
			arrays = append(arrays, a.Array)
		}
	}
	t.needMemory(arrays)
	tensors := map[*reference.Array]*tensor.Tensor{}
	for _, a := range arrays {
		tensors[a] = t.placeHuge(a)
	}
	_, err := c.op.invoke(c.bind(t.s, tensors, []*tensor.Tensor{tensors[start]}))
	t.must(err)
	t.must(t.s.Sync())
	t.compare("the result, at rows 0, 1, 32767, 32768, 65535 and 65536 if it is huge,", t.fetchHuge(tensors[start], start), want, nil)
	for _, a := range arrays[1:] {
		if diff := exactly(a).difference(t.fetchHuge(tensors[a], a), nil); diff != "" {
			t.failf("an input was changed: %s", diff)
		}
	}
	t.worked = true
}

// stretchArguments makes the call's shapes huge, and has an index into a huge axis choose the probes.
func (c *call) stretchArguments() {
	x := c.Shape
	if c.X != nil {
		x = c.X.Shape
	}
	c.Shape, c.Shapes = stretched(c.Shape), slices.Clone(c.Shapes)
	for i, shape := range c.Shapes {
		c.Shapes[i] = stretched(shape)
	}
	unit := stretch(x)
	if c.Index == nil || unit == 0 || c.Axis != 0 || stretch(c.Index.Shape) != 0 {
		return
	}
	step := 1
	if c.op.name == "gather_nd" || c.op.name == "scatter_nd" {
		step = c.Index.Shape[1]
	}
	for i := 0; i < c.Index.Len(); i += step {
		value := int(c.Index.Int(i))
		c.Index.SetBits(i, uint64(probes[value/unit]*unit+value%unit))
	}
}

// needMemory skips the case unless its operands leave a third of the memory free.
func (t *trial) needMemory(arrays []*reference.Array) {
	var need int64
	for _, a := range arrays {
		need += int64(reference.Count(stretched(a.Shape)) * a.DType.Size())
	}
	if need += need / 2; t.info.Memory < need {
		t.skipf("they need %d GiB, and the device reports %d", need>>30, t.info.Memory>>30)
	}
}

// eachProbe pairs the parts of a with the parts of x that they stand for.
func (t *trial) eachProbe(x *tensor.Tensor, a *reference.Array, visit func(part *tensor.Tensor, data []byte)) {
	unit, size := stretch(a.Shape), len(a.Data)/probeRows
	if unit == 0 {
		visit(x, a.Data)
		return
	}
	for i, row := range probes {
		visit(t.tensor(x.Slice(0, row*unit, (row+1)*unit)), a.Data[i*size:][:size])
	}
}

func (t *trial) placeHuge(a *reference.Array) *tensor.Tensor {
	var x *tensor.Tensor
	if shape := stretched(a.Shape); t.info.HostMemory {
		x = t.owned(tensor.FromBytes(a.DType, t.fenced(reference.Count(shape)*a.DType.Size(), true), shape...))
	} else {
		x = t.owned(tensor.Zeros(t.s, a.DType, shape...))
	}
	t.eachProbe(x, a, func(part *tensor.Tensor, data []byte) {
		t.must(tensor.Copy(t.s, part, t.tensor(tensor.FromBytes(a.DType, data, part.Shape()...))))
	})
	return x
}

func (t *trial) fetchHuge(x *tensor.Tensor, like *reference.Array) *reference.Array {
	got := reference.New(like.DType, like.Shape...)
	t.eachProbe(x, got, func(part *tensor.Tensor, data []byte) { copy(data, t.download(part).Data) })
	return got
}
