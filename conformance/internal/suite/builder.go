package suite

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
)

// A builder draws the operands of a call from a recipe.
type builder struct {
	*call
	r   recipe
	src *source

	entryBounds []int // for each entry of the index, if they differ
}

func (op *operation) newCall(r recipe, src *source) *call {
	c := &call{op: op, layouts: map[*reference.Array]layout{}, output: r.layout.choose(src).writable()}
	c.Axis, c.BatchDims, c.Shifts, c.Axes = r.axis, r.batch, r.shifts, r.axes
	c.Mode, c.FromEnd, c.Skip, c.Overwrite, c.ExcludeSelf = r.mode, r.fromEnd, r.skip, r.overwrite, r.excludeSelf
	c.As, c.Window, c.Encoding = r.as, r.window != nil, r.format
	if r.format != device.Plain {
		r.geometry = r.fitBlocks(r.format)
	}
	if r.combiner == device.Mul && r.values == ordinary {
		r.values = nearOne
	}
	op.draw(&builder{call: c, r: r, src: src})
	return c
}

// input gives an operand that is only read its layout.
func (b *builder) input(a *reference.Array) *reference.Array {
	l := b.r.layout.choose(b.src)
	a = l.repeat(a)
	b.layouts[a] = l
	return a
}

// inPlace makes a the call's output.
func (b *builder) inPlace(a *reference.Array) *reference.Array {
	b.target, b.layouts[a] = a, b.output
	return a
}

func (b *builder) array(dtype device.DType, shape []int) *reference.Array {
	if b.r.onlyMoves() {
		return b.src.bits(dtype, shape)
	}
	return b.src.numbers(dtype, shape, b.r.values)
}

func (b *builder) data(shape []int) *reference.Array { return b.input(b.array(b.r.dtype, shape)) }

// terms draws updates or a gradient.
func (b *builder) terms(shape []int) *reference.Array {
	return b.input(b.array(cmp.Or(b.r.termType, b.r.dtype), shape))
}

// integerType returns the dtype of an index or of boundaries.
func (b *builder) integerType() device.DType {
	if b.r.anyIntegers {
		return pick(b.src, integerTypes...)
	}
	return cmp.Or(b.r.indexType, pick(b.src, device.Int32, device.Int64))
}

// index draws the index, whose entries have a value for each of bounds, and its weights.
func (b *builder) index(bounds []int) {
	index, width := reference.New(b.integerType(), b.r.index...), len(bounds)
	strides := reference.Strides(bounds)
	boundOf := func(i int) int { return bounds[i%width] }
	if b.entryBounds != nil {
		boundOf = func(i int) int { return b.entryBounds[i] }
	}
	for entry, place := range b.src.places(index.Len()/max(width, 1), reference.Count(bounds), b.r.distribution) {
		for k, stride := range strides {
			i := entry*width + k
			index.SetBits(i, uint64(b.indexValue(place/max(stride, 1), boundOf(i), index.DType)))
		}
	}
	if b.r.badValue != nil && index.Len() > 0 {
		for _, i := range b.r.badPlaces(index.Len()) {
			index.SetBits(i, uint64(b.r.badValue(int64(boundOf(i)), index.DType)))
		}
	}
	// A repeated value would not suit other bounds than its own.
	b.Index = b.input(index)
	if width > 1 && (len(index.Shape) == 1 || b.layouts[b.Index] == repeatedColumns) || b.entryBounds != nil && b.Index != index {
		b.Index, b.layouts[index] = index, columns
	}
	b.weights()
	if b.r.prepare != nil {
		b.prepare(bounds)
	}
}

// indexValue returns a value of the dtype that picks a place, or is skipped.
// Outside a window the bound is 0, and the value is one that must not be checked or used.
func (b *builder) indexValue(place, bound int, dtype device.DType) int64 {
	if bound == 0 && b.Window && b.r.prepare == nil {
		return pick(b.src, largest(dtype), smallest(dtype), -1)
	}
	value := int64(place%max(bound, 1)) & largest(dtype)
	if b.r.fromEnd && b.src.oneIn(2) && value-int64(bound) >= smallest(dtype) {
		value -= int64(bound)
	}
	if b.r.skip != nil && b.src.oneIn(3) && *b.r.skip >= smallest(dtype) {
		value = *b.r.skip
	}
	return value
}

func (b *builder) weights() {
	dtype, shape := cmp.Or(b.r.weightType, b.r.dtype), b.r.index
	switch b.r.weights {
	case noWeights:
		return
	case wideWeights:
		dtype = dtype.Wide()
	case broadcastWeights:
		shape = b.src.narrowed(shape)
	case sameWeights:
	}
	kind := ordinary
	if b.r.values == special || b.r.values == zeroes {
		kind = b.r.values
	}
	b.Weights = b.input(b.src.numbers(dtype, shape, kind))
}

// route draws the index of a family, and returns the shape of its read.
func (b *builder) route(f reference.Family) []int {
	route := f(&b.Call, b.r.x, b.r.index)
	b.index(route.Bounds)
	return route.Shape
}

func drawRead(f reference.Family) func(*builder) {
	return func(b *builder) {
		b.route(f)
		b.X = b.table()
	}
}

func drawGrad(f reference.Family) func(*builder) {
	return func(b *builder) {
		b.Shape, b.Grad = b.r.x, b.terms(b.route(f))
		b.accumulate()
	}
}

// accumulate draws the table that a gradient updates, if there is one, and its optimizer's state.
func (b *builder) accumulate() {
	if b.r.inPlace || b.r.rule != 0 {
		b.Start = b.inPlace(b.array(cmp.Or(b.r.as, b.r.dtype), b.r.x))
	}
	if b.Rule = b.r.rule; b.Rule == 0 {
		return
	}
	b.Rate = 0.1 // no float holds it, so it shows to which dtype it is rounded
	if b.Rule == device.SGD {
		return
	}
	shape, dtype := b.r.x, b.r.dtype.Wide()
	if b.Rule == device.RowAdagrad {
		shape = shape[:1]
	}
	b.State = reference.New(dtype, shape...)
	b.layouts[b.State] = b.r.layout.choose(b.src).writable()
	if !b.r.firstStep {
		b.Epsilon = 0.003
		format := reference.FormatOf(dtype)
		for i := range b.State.Len() {
			b.State.SetBits(i, b.src.float(format, b.r.values)&^format.Sign())
		}
	}
}

func drawWrite(f reference.Family) func(*builder) {
	return func(b *builder) {
		shape := b.route(f)
		if b.r.broadcastUpdates {
			shape = b.src.narrowed(shape)
		}
		b.Combiner, b.Updates = b.r.combiner, b.terms(shape)
		if b.r.inPlace {
			b.X = b.inPlace(b.array(b.r.dtype, b.r.x))
		} else {
			b.X = b.data(b.r.x)
		}
	}
}

func drawRoll(b *builder)     { b.X = b.data(b.r.x) }
func drawRollGrad(b *builder) { b.Grad = b.data(b.r.x) }

func drawBroadcastTo(b *builder) {
	b.List, b.Shapes = []*reference.Array{b.data(b.r.x)}, [][]int{b.r.full}
}

func drawSumTo(b *builder) {
	b.List, b.Shapes = []*reference.Array{b.data(b.r.full)}, [][]int{b.r.x}
}

// companions returns x's shape and one or two more, which together broadcast to the full one.
func (b *builder) companions() [][]int {
	other := slices.Clone(b.r.full)
	for i, length := range b.r.x {
		if length != 1 {
			other[len(other)-len(b.r.x)+i] = 1
		}
	}
	return [][]int{b.r.x, other, b.src.narrowed(b.r.full)}[:pick(b.src, 2, 3)]
}

func drawBroadcastTensors(b *builder) {
	for _, shape := range b.companions() {
		b.List = append(b.List, b.data(shape))
		b.r.dtype = pick(b.src, b.r.dtype, device.Uint8, device.Float64) // each tensor keeps its own
	}
}

func drawBroadcastTensorsGrad(b *builder) {
	b.Shapes = b.companions()
	for range b.Shapes {
		b.List = append(b.List, b.data(b.r.full))
	}
}

func drawConcat(b *builder) {
	for _, length := range b.r.parts {
		shape := slices.Clone(b.r.x)
		shape[reference.FromStart(b.Axis, len(shape))] = length
		b.List = append(b.List, b.data(shape))
	}
}

func drawCast(b *builder) {
	b.To = b.r.castTo
	switch {
	case b.r.values == everyPattern:
		b.X = b.src.patterns(b.r.dtype, b.r.x)
	case b.To == b.r.dtype || b.r.dtype == device.Bool:
		b.X = b.src.bits(b.r.dtype, b.r.x)
	default:
		b.X = b.src.numbers(b.r.dtype, b.r.x, rounding)
	}
	b.X = b.input(b.X)
}

// drawKeys draws an index that is only sorted. It has the recipe's dtype, and x is its bound.
func drawKeys(b *builder) {
	b.Bound, b.r.indexType = b.r.x[0], b.r.dtype
	if b.r.narrow {
		b.As = device.Int32
	}
	b.index(b.r.x)
}
