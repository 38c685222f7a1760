package suite

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/conformance/internal/reference"
)

// reversed returns a with every axis reversed.
func reversed(a *reference.Array) *reference.Array {
	if a == nil {
		return nil
	}
	places := reference.Walk(dims{a.Len()}, dims{1})
	slices.Reverse(places)
	return a.Take(a.Shape, places)
}

// mirrored returns the call with every axis reversed. Its results are mirrored too,
// and each of its sums is taken from the other end.
func mirrored(c reference.Call, rows int) *reference.Call {
	for _, a := range []**reference.Array{&c.X, &c.Index, &c.Updates, &c.Grad, &c.Weights, &c.Start, &c.State} {
		*a = reversed(*a)
	}
	for i := range c.Index.Len() {
		c.Index.SetBits(i, uint64(int64(rows-1)-c.Index.Int(i)))
	}
	return &c
}

func TestBoundsHoldTheOppositeOrder(t *testing.T) {
	rows, bags := traits{shaped("rows", geometry{x: dims{7, 19}, index: dims{53}})}, usualBags[1:]
	for name, ways := range map[string]traits{
		"scatter":                    rows.and(averaging[0], averaging[0].and(excluding), combiners[1].and(otherUpdates[2])),
		"gather_grad":                slices.Concat(rows.and(rules...), rows.and(rules...).and(firstStep, weighted[0], otherGrads[2])),
		"embedding_bag":              bags.and(weightedMeans[0]),
		"embedding_bag_grad":         bags.and(weightedMeans[0]).and(rules...),
		"embedding_bag_weights_grad": bags.and(sumAndMean...),
	} {
		op, differ := operationNamed(name), 0
		cross(whole, floats, ways, optional(oddValues...)).each([]byte(name), nil, func(name []byte, chosen traits) {
			r := op.recipe(chosen, true)
			if !r.valid() {
				return
			}
			c := op.newCall(*r, newSource(string(name)))
			want, err := op.expect(&c.Call)
			require.NoError(t, err)
			other, err := op.expect(mirrored(c.Call, r.x[0]))
			require.NoError(t, err)
			for i, w := range want {
				got, within := reversed(other[i].Array), comparison{want: w}
				if within.difference(got, nil) != "" {
					differ++
				}
				within.low, within.high = w.Bounds()
				assert.Empty(t, within.difference(got, nil), "%s", name)
			}
		})
		assert.Positive(t, differ, "the order of %s never mattered", name)
	}
}
