package reference

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// Prepare is the reference for Prepare, whose result holds the index's own values.
func Prepare(c *Call) ([]Result, error) {
	if _, err := c.resolve([]int{c.Bound}); err != nil {
		return nil, err
	}
	return moved(c.Index), nil
}

// Group is the reference for Group.
func Group(c *Call) ([]Result, error) {
	values, err := c.resolve([]int{c.Bound})
	if err != nil {
		return nil, err
	}
	offsets := zeros(c.Bound + 1)
	for _, v := range values {
		if v != skipped {
			offsets[v+1]++
		}
	}
	for v := range c.Bound {
		offsets[v+1] += offsets[v]
	}
	order, place, next := minusOnes(len(values)), minusOnes(len(values)), slices.Clone(offsets)
	for entry, v := range values {
		if v != skipped {
			order[next[v]], place[entry] = entry, next[v]
			next[v]++
		}
	}
	return []Result{c.positions(order, len(order)), c.positions(place, c.Index.Shape...), c.positions(offsets, len(offsets))}, nil
}

// Unique is the reference for Unique.
func Unique(c *Call) ([]Result, error) {
	values, err := c.resolve([]int{c.Bound})
	if err != nil {
		return nil, err
	}
	distinct := slices.DeleteFunc(slices.Clone(values), func(v int) bool { return v == skipped })
	slices.Sort(distinct)
	distinct = slices.Compact(distinct)
	padded, inverse := minusOnes(min(len(values), c.Bound)), minusOnes(len(values))
	copy(padded, distinct)
	for entry, v := range values {
		if v != skipped {
			inverse[entry], _ = slices.BinarySearch(distinct, v)
		}
	}
	return []Result{c.positions(padded, len(padded)), c.positions(inverse, c.Index.Shape...), c.positions([]int{len(distinct)})}, nil
}

func (c *Call) positions(list []int, shape ...int) Result {
	return Result{Array: Of(cmp.Or(c.As, device.Int64), shape, list...)}
}

func minusOnes(n int) []int { return slices.Repeat([]int{-1}, n) }
