package group_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/group"
	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

func TestGroup(t *testing.T) {
	kerneltest.Try(t, group.Run, func(d *kerneltest.Rand) *device.Group {
		x, n := d.Keys(false)
		dtype := kerneltest.OneOf(d, device.Int32, device.Int64)
		return &device.Group{Index: x, Order: d.List(dtype, n), Place: d.List(dtype, n), Offsets: d.List(dtype, x.Coords[0].Bound+1)}
	})
}

func TestUnique(t *testing.T) {
	kerneltest.Try(t, group.RunUnique, func(d *kerneltest.Rand) *device.Unique {
		dtype := kerneltest.OneOf(d, device.Int32, device.Int64)
		x, n := d.Keys(dtype == device.Int64 && d.OneIn(2))
		return &device.Unique{Index: x, Values: d.List(dtype, min(n, x.Coords[0].Bound)), Inverse: d.List(dtype, n), Count: d.List(dtype, 1)}
	})
}

func prepare(values []int64, bound int) *device.Prepare {
	n := group.PreparedBytes(len(values), bound)
	return &device.Prepare{
		Dst: device.Span{Buffer: device.Host(make([]byte, n)), Len: n},
		Index: device.Index{
			Values:  kerneltest.OperandOf(device.Int64, values),
			Entries: []device.Axis{{Len: len(values), Index: 1}},
			Coords:  []device.Coord{{Bound: bound}},
		},
	}
}

func TestListsThatAreInOrderOrNearly(t *testing.T) {
	const none = routine.Nowhere
	for _, c := range []struct{ keys, positions []int }{
		{[]int{0, 0, 3, 7}, []int{0, 1, 2, 3}},
		{[]int{0, 3, none, none}, []int{0, 1, 2, 3}},
		{[]int{none, 0, 3, 7}, []int{1, 2, 3, 0}},
		{[]int{0, 3, 7, 3}, []int{0, 1, 3, 2}},
	} {
		for _, largest := range []int{7, math.MaxInt} {
			n := len(c.keys)
			s, err := group.NewSorter(kerneltest.Tuned(1), n, largest)
			require.NoError(t, err)
			s.Set(0, c.keys, 0, group.Positions, 0)
			groups, positions := s.Sort(n), make([]int, n)
			groups.Read(0, make([]int, n), positions)
			assert.Equal(t, c.positions, positions, c.keys)
			s.Free()
		}
	}
}

func TestScratchIgnoresTheBound(t *testing.T) {
	k := prepare([]int64{math.MaxInt - 1, 0, 7}, math.MaxInt)
	assert.Less(t, kerneltest.Scratch(t, engine.Tuned, func(e *engine.Engine) error { return group.RunPrepare(e, k) }), 1<<20)
}

func TestStateOfAnotherIndexIsRefused(t *testing.T) {
	k := prepare([]int64{2, 0, 1}, 3)
	require.NoError(t, group.RunPrepare(kerneltest.Tuned(1), k))
	use := func(x device.Index) error {
		x.Prepared = k.Dst
		_, err := group.Prepared(&x)
		return err
	}
	require.NoError(t, use(k.Index))
	for name, other := range map[string]*device.Prepare{
		"shorter": prepare([]int64{0}, 3), "longer": prepare(make([]int64, 9), 3), "smaller bound": prepare(make([]int64, 3), 2),
	} {
		assert.ErrorContains(t, use(other.Index), "another index", name)
	}

	k.Index.Values = kerneltest.OperandOf(device.Int64, []int64{2, 3, 1})
	require.Error(t, group.RunPrepare(kerneltest.Tuned(1), k))
	assert.Error(t, use(k.Index), "after a failure")
}
