package walk

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/device"
)

// With these strides, each offset spells the position in its own way.
var axes = []device.Axis{
	{Len: 2, Dst: 12, Src: 100, Index: 1},
	{Len: 3, Dst: 4, Src: 10, Weight: 1},
	{Len: 4, Dst: 1, Src: 1},
}

func assertAt(t *testing.T, o *Odometer, position int) {
	t.Helper()
	i, j, k := position/12, position/4%3, position%4
	assert.Equal(t, []int{position, 100*i + 10*j + k, i, j, 4 - k}, []int{o.Dst, o.Src, o.Index, o.Weight, o.Run()})
}

func TestOdometer(t *testing.T) {
	var o Odometer
	n := Count(axes)
	for position := range n {
		for step := 1; step <= 4-position%4; step++ {
			o.Seek(axes, position)
			assertAt(t, &o, position)
			o.Advance(step)
			assertAt(t, &o, (position+step)%n)
			o.Next()
			assertAt(t, &o, (position+step+1)%n)
		}
	}
}

func TestNoAxesAreOnePosition(t *testing.T) {
	var o Odometer
	o.Seek(nil, 0)
	o.Next()
	assert.Equal(t, []int{1, 1, 0}, []int{Count(nil), o.Run(), o.Dst})
}
