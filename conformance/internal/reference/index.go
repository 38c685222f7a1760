package reference

import (
	"cmp"
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// A Family is a way of reading x through an index. The read, its gradient and
// the matching write all visit the same places.
type Family func(c *Call, x, index []int) Route

// A Route leads from each element of a read to its entry of the index and to its
// place in x.
type Route struct {
	Shape  []int // of the read
	Bounds []int // by value of an entry: the length of the axis of x that it chooses along

	entryStrides []int // by axis of Shape
	placeStrides []int // by axis of Shape, before the entry's values are added
	valueStrides []int // by value of an entry
}

// ByAxis is the family of Gather: out[a, i, b] = x[a, index[i], b].
func ByAxis(c *Call, x, index []int) Route {
	axis, strides := FromStart(c.Axis, len(x)), Strides(x)
	return Route{
		Shape:        slices.Concat(x[:axis], index, x[axis+1:]),
		entryStrides: slices.Concat(zeros(axis), Strides(index), zeros(len(x)-axis-1)),
		placeStrides: slices.Concat(strides[:axis], zeros(len(index)), strides[axis+1:]),
		Bounds:       x[axis : axis+1],
		valueStrides: strides[axis : axis+1],
	}
}

// ByTuple is the family of GatherND: out[a, i, b] = x[a, index[a, i, :]..., b].
func ByTuple(c *Call, x, index []int) Route {
	entries, strides := index[:len(index)-1], Strides(x)
	first, end := c.BatchDims, c.BatchDims+index[len(index)-1]
	return Route{
		Shape:        slices.Concat(entries, x[end:]),
		entryStrides: slices.Concat(Strides(entries), zeros(len(x)-end)),
		placeStrides: slices.Concat(strides[:first], zeros(len(entries)-first), strides[end:]),
		Bounds:       x[first:end],
		valueStrides: strides[first:end],
	}
}

// AlongAxis is the family of TakeAlongAxis: out[a, i, b] = x[a, index[a, i, b], b],
// with x and the index broadcast against each other on a and b.
func AlongAxis(c *Call, x, index []int) Route {
	axis := FromStart(c.Axis, len(x))
	others := slices.Clone(x)
	others[axis] = 1
	placeStrides := broadcastStrides(x, len(x))
	placeStrides[axis] = 0
	return Route{
		Shape:        BroadcastShape(others, index),
		entryStrides: broadcastStrides(index, len(index)),
		placeStrides: placeStrides,
		Bounds:       x[axis : axis+1],
		valueStrides: Strides(x)[axis : axis+1],
	}
}

// BySample is the family of IndexSample: out[b, j] = x[b, index[b, j]].
func BySample(_ *Call, x, index []int) Route { return AlongAxis(&Call{Axis: 1}, x, index) }

// skipped stands for a value of the index, or a place, that the Skip option leaves out.
const skipped = -1

// resolve returns the values of the index, counted from the start of their axes.
func (c *Call) resolve(bounds []int) (values []int, err error) {
	values = make([]int, c.Index.Len())
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = c.resolveOne(i, bounds[i%len(bounds)])
	}
	return values, err
}

func (c *Call) resolveOne(i, bound int) (int, error) {
	v, fits := c.Index.position(i)
	fromEnd := c.FromEnd && c.Index.DType != device.Uint64
	switch n := int64(bound); {
	case fits && c.Skip != nil && v == *c.Skip:
		return skipped, nil
	case 0 <= v && v < n:
		return int(v), nil
	case fromEnd && -n <= v && v < 0:
		return int(v + n), nil
	}
	return 0, &device.IndexError{Position: i, Value: v, Bound: bound, FromEnd: fromEnd}
}

// position returns element i of an index or of boundaries. One that does not fit
// is returned as the largest int64.
func (a *Array) position(i int) (v int64, fits bool) {
	if signed(a.DType) {
		return a.Int(i), true
	}
	return int64(min(a.Bits(i), math.MaxInt64)), a.Bits(i) <= math.MaxInt64
}

// follow returns the place in x, and the entry, of each element of the read.
func (r Route) follow(c *Call) (places, entries []int, err error) {
	values, err := c.resolve(r.Bounds)
	if err != nil {
		return nil, nil, err
	}
	places, entries = Walk(r.Shape, r.placeStrides), Walk(r.Shape, r.entryStrides)
	for i, entry := range entries {
		for k, stride := range r.valueStrides {
			if v := values[entry*len(r.valueStrides)+k]; v == skipped {
				places[i] = skipped
			} else {
				places[i] += v * stride
			}
		}
	}
	return places, entries, nil
}

// Read is the reference for the family's gather.
func (f Family) Read(c *Call) ([]Result, error) {
	c = c.decoded()
	route := f(c, c.X.Shape, c.Index.Shape)
	places, _, err := route.follow(c)
	if err != nil {
		return nil, err
	}
	out := convert(c.X.Take(route.Shape, places), cmp.Or(c.As, c.X.DType))
	if c.Encoding != device.Plain {
		out.Computed = slices.Repeat([]bool{true}, out.Len())
	}
	return []Result{out}, nil
}

// Grad is the reference for the gradient of the family's gather.
func (f Family) Grad(c *Call) ([]Result, error) {
	combiner := device.Add
	if c.Overwrite && FromStart(c.Axis, len(c.Shape)) == 0 {
		combiner = device.Assign
	}
	return f.scatter(c, c.start(c.Grad.DType, c.Shape), c.Grad, combiner)
}

// Write is the reference for the family's scatter.
func (f Family) Write(c *Call) ([]Result, error) {
	return f.scatter(c, c.X, c.Updates, c.Combiner)
}

func (f Family) scatter(c *Call, x, updates *Array, combiner device.Combiner) ([]Result, error) {
	route := f(c, x.Shape, c.Index.Shape)
	places, entries, err := route.follow(c)
	if err != nil {
		return nil, err
	}
	updates = updates.Broadcast(route.Shape)
	if combiner == device.Assign {
		return []Result{assign(x, places, convert(updates, x.DType))}, nil
	}
	job := fold{start: x, places: places, terms: updates, combiner: combiner, excludeSelf: c.ExcludeSelf}
	if c.Weights != nil {
		job.factors = c.Weights.Broadcast(c.Index.Shape).Take(route.Shape, entries)
	}
	if combiner == device.Mean {
		job.combiner, job.counts = device.Add, termCounts(x.Len(), places, c.ExcludeSelf)
	}
	return c.train(job.run()), nil
}

// assign returns a copy of x with the updates in their places.
func assign(x *Array, places []int, updates Result) Result {
	out := Result{Array: x.Clone()}
	out.Put(places, updates.Array)
	if updates.Computed != nil {
		for _, count := range termCounts(x.Len(), places, true) {
			out.Computed = append(out.Computed, count > 0)
		}
	}
	return out
}

// termCounts returns how many terms meet in each of n places.
func termCounts(n int, places []int, excludeSelf bool) []int {
	counts := zeros(n)
	if !excludeSelf {
		counts = slices.Repeat([]int{1}, n)
	}
	for _, place := range places {
		if place != skipped {
			counts[place]++
		}
	}
	return counts
}
