package suite

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/check/reference"
)

// A draft is a call while its operands are drawn from a recipe.
type draft struct {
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
	op.draw(&draft{c, r, src})
	return c
}

// input gives an operand that is only read its layout.
func (d *draft) input(a *reference.Array) *reference.Array {
	l := d.r.layout.choose(d.src)
	a = l.repeat(a)
	d.layouts[a] = l
	return a
}

// inPlace makes a the call's output.
func (d *draft) inPlace(a *reference.Array) *reference.Array {
	d.target, d.layouts[a] = a, d.output
	return a
}

func (d *draft) array(shape []int) *reference.Array {
	if d.r.combiner == device.Assign && !d.r.widen {
		return d.src.bits(d.r.dtype, shape)
	}
	return d.src.numbers(d.r.dtype, shape, d.r.values)
}

func (d *draft) data(shape []int) *reference.Array { return d.input(d.array(shape)) }

func (d *draft) integers(shape []int) *reference.Array {
	return reference.New(cmp.Or(d.r.indexType, pick(d.src, device.Int32, device.Int64)), shape...)
}

// index draws the index, whose entries have a value for each of bounds, and its weights.
func (d *draft) index(bounds []int) {
	index, width := d.integers(d.r.index), len(bounds)
	strides := reference.Strides(bounds)
	for entry, place := range d.src.places(index.Len()/max(width, 1), reference.Count(bounds), d.r.spread) {
		for k, bound := range bounds {
			value := int64(place / max(strides[k], 1) % max(bound, 1))
			if d.r.fromEnd && d.src.oneIn(2) {
				value -= int64(bound)
			}
			if d.r.skip != nil && d.src.oneIn(3) {
				value = *d.r.skip
			}
			index.SetBits(entry*width+k, uint64(value))
		}
	}
	if d.r.badValue != nil && index.Len() > 0 {
		for _, i := range d.r.badPlaces(index.Len()) {
			index.SetBits(i, uint64(d.r.badValue(int64(bounds[i%width]), index.DType)))
		}
	}
	if d.Index = d.input(index); width > 1 && (len(index.Shape) == 1 || d.layouts[d.Index] == repeatedColumns) {
		d.Index, d.layouts[index] = index, columns // one coordinate repeated would not suit the other bounds
	}
	d.weights()
}

func (d *draft) weights() {
	dtype, shape := d.r.dtype, d.r.index
	switch d.r.weights {
	case noWeights:
		return
	case wideWeights:
		dtype = dtype.Wide()
	case fewWeights:
		shape = d.src.narrowed(shape)
	case sameWeights:
	}
	kind := ordinary
	if d.r.values == special || d.r.values == zeroes {
		kind = d.r.values
	}
	d.Weights = d.input(d.src.numbers(dtype, shape, kind))
}

// route draws the index of a family, and returns the shape of its read.
func (d *draft) route(f reference.Family) []int {
	route := f(&d.Call, d.r.x, d.r.index)
	d.index(route.Bounds)
	return route.Shape
}

func drawRead(f reference.Family) func(*draft) {
	return func(d *draft) {
		d.route(f)
		d.X = d.data(d.r.x)
	}
}

func drawGrad(f reference.Family) func(*draft) {
	return func(d *draft) {
		d.Shape, d.Grad = d.r.x, d.data(d.route(f))
		d.accumulate()
	}
}

func (d *draft) accumulate() {
	if d.r.inPlace {
		d.Start = d.inPlace(d.array(d.r.x))
	}
}

func drawWrite(f reference.Family) func(*draft) {
	return func(d *draft) {
		shape := d.route(f)
		if d.r.fewUpdates {
			shape = d.src.narrowed(shape)
		}
		d.Combiner, d.Updates = d.r.combiner, d.data(shape)
		if d.r.inPlace {
			d.X = d.inPlace(d.array(d.r.x))
		} else {
			d.X = d.data(d.r.x)
		}
	}
}

func drawRoll(d *draft)     { d.X = d.data(d.r.x) }
func drawRollGrad(d *draft) { d.Grad = d.data(d.r.x) }

func drawBroadcastTo(d *draft) {
	d.List, d.Shapes = []*reference.Array{d.data(d.r.x)}, [][]int{d.r.full}
}

func drawSumTo(d *draft) {
	d.List, d.Shapes = []*reference.Array{d.data(d.r.full)}, [][]int{d.r.x}
}

// companions returns x's shape and one or two more, which together broadcast to the full one.
func (d *draft) companions() [][]int {
	other := slices.Clone(d.r.full)
	for i, length := range d.r.x {
		if length != 1 {
			other[len(other)-len(d.r.x)+i] = 1
		}
	}
	return [][]int{d.r.x, other, d.src.narrowed(d.r.full)}[:pick(d.src, 2, 3)]
}

func drawBroadcastTensors(d *draft) {
	for _, shape := range d.companions() {
		d.List = append(d.List, d.data(shape))
		d.r.dtype = pick(d.src, d.r.dtype, device.Uint8, device.Float64) // each tensor keeps its own
	}
}

func drawBroadcastTensorsGrad(d *draft) {
	d.Shapes = d.companions()
	for range d.Shapes {
		d.List = append(d.List, d.data(d.r.full))
	}
}

func drawBag(d *draft) {
	d.index(d.r.x[:1])
	d.X = d.data(d.r.x)
	if len(d.r.index) == 2 {
		return
	}
	entries := d.r.index[0]
	boundaries := d.src.places(d.r.bags+1, entries+1, pick(d.src, uniform, uniform, crowded))
	slices.Sort(boundaries)
	boundaries[0], boundaries[d.r.bags] = 0, entries
	d.Offsets = d.integers([]int{len(boundaries)})
	for i, b := range boundaries {
		d.Offsets.SetBits(i, uint64(b))
	}
	if d.r.badOffsets != nil {
		position, value := d.r.badOffsets(d.Offsets)
		d.Offsets.SetBits(position, uint64(value))
	}
	d.layouts[d.Offsets] = d.r.layout.choose(d.src).writable()
}

func drawBagGrad(d *draft) {
	drawBag(d)
	bags := d.r.bags
	if d.Offsets == nil {
		bags = d.r.index[0]
	}
	if d.r.values == ties { // they choose the row; the gradient must tell the rows apart
		d.r.values = ordinary
	}
	d.Grad = d.data([]int{bags, d.r.x[1]})
	if d.accumulate(); d.r.intoTable {
		d.X = d.Start
	}
}
