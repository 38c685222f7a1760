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
}

func (op *operation) newCall(r recipe, src *source) *call {
	c := &call{op: op, layouts: map[*reference.Array]layout{}, output: r.layout.choose(src).writable()}
	c.Axis, c.BatchDims, c.Shifts, c.Axes = r.axis, r.batch, r.shifts, r.axes
	c.Mode, c.FromEnd, c.Skip, c.Overwrite, c.ExcludeSelf = r.mode, r.fromEnd, r.skip, r.overwrite, r.excludeSelf
	if r.widen {
		c.As = device.Float32
	}
	if r.combiner == device.Mul && r.values == ordinary {
		r.values = nearOne
	}
	op.draw(&builder{c, r, src})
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

func (b *builder) array(shape []int) *reference.Array {
	if b.r.combiner == device.Assign && !b.r.widen {
		return b.src.bits(b.r.dtype, shape)
	}
	return b.src.numbers(b.r.dtype, shape, b.r.values)
}

func (b *builder) data(shape []int) *reference.Array { return b.input(b.array(shape)) }

func (b *builder) integers(shape []int) *reference.Array {
	return reference.New(cmp.Or(b.r.indexType, pick(b.src, device.Int32, device.Int64)), shape...)
}

// index draws the index, whose entries have a value for each of bounds, and its weights.
func (b *builder) index(bounds []int) {
	index, width := b.integers(b.r.index), len(bounds)
	strides := reference.Strides(bounds)
	for entry, place := range b.src.places(index.Len()/max(width, 1), reference.Count(bounds), b.r.distribution) {
		for k, bound := range bounds {
			value := int64(place / max(strides[k], 1) % max(bound, 1))
			if b.r.fromEnd && b.src.oneIn(2) {
				value -= int64(bound)
			}
			if b.r.skip != nil && b.src.oneIn(3) {
				value = *b.r.skip
			}
			index.SetBits(entry*width+k, uint64(value))
		}
	}
	if b.r.badValue != nil && index.Len() > 0 {
		for _, i := range b.r.badPlaces(index.Len()) {
			index.SetBits(i, uint64(b.r.badValue(int64(bounds[i%width]), index.DType)))
		}
	}
	if b.Index = b.input(index); width > 1 && (len(index.Shape) == 1 || b.layouts[b.Index] == repeatedColumns) {
		b.Index, b.layouts[index] = index, columns // one coordinate repeated would not suit the other bounds
	}
	b.weights()
}

func (b *builder) weights() {
	dtype, shape := b.r.dtype, b.r.index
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
		b.X = b.data(b.r.x)
	}
}

func drawGrad(f reference.Family) func(*builder) {
	return func(b *builder) {
		b.Shape, b.Grad = b.r.x, b.data(b.route(f))
		b.accumulate()
	}
}

func (b *builder) accumulate() {
	if b.r.inPlace {
		b.Start = b.inPlace(b.array(b.r.x))
	}
}

func drawWrite(f reference.Family) func(*builder) {
	return func(b *builder) {
		shape := b.route(f)
		if b.r.broadcastUpdates {
			shape = b.src.narrowed(shape)
		}
		b.Combiner, b.Updates = b.r.combiner, b.data(shape)
		if b.r.inPlace {
			b.X = b.inPlace(b.array(b.r.x))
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

func drawBag(b *builder) {
	b.index(b.r.x[:1])
	b.X = b.data(b.r.x)
	if len(b.r.index) == 2 {
		return
	}
	entries := b.r.index[0]
	boundaries := b.src.places(b.r.bags+1, entries+1, pick(b.src, uniform, uniform, heavyTailed))
	slices.Sort(boundaries)
	boundaries[0], boundaries[b.r.bags] = 0, entries
	b.Offsets = b.integers([]int{len(boundaries)})
	for i, boundary := range boundaries {
		b.Offsets.SetBits(i, uint64(boundary))
	}
	if b.r.badOffsets != nil {
		position, value := b.r.badOffsets(b.Offsets)
		b.Offsets.SetBits(position, uint64(value))
	}
	b.layouts[b.Offsets] = b.r.layout.choose(b.src).writable()
}

func drawBagGrad(b *builder) {
	drawBag(b)
	bags := b.r.bags
	if b.Offsets == nil {
		bags = b.r.index[0]
	}
	if b.r.values == ties { // they choose the row; the gradient must tell the rows apart
		b.r.values = ordinary
	}
	b.Grad = b.data([]int{bags, b.r.x[1]})
	if b.accumulate(); b.r.intoTable {
		b.X = b.Start
	}
}
