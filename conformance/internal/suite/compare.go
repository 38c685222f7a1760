package suite

import (
	"bytes"
	"crypto/subtle"
	"fmt"
	"math"
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
)

// canonical returns got with one NaN in place of every NaN that came out of arithmetic.
func canonical(got *reference.Array, computed []bool) *reference.Array {
	format, out := reference.FormatOf(got.Scalar()), got
	for i, isComputed := range computed {
		if isComputed && format.IsNaN(got.Bits(i)) {
			if out == got {
				out = got.Clone()
			}
			out.SetBits(i, format.NaN())
		}
	}
	return out
}

// A comparison holds an array to a result: bit for bit or, if bounds are given,
// with each computed scalar between them.
type comparison struct {
	want      reference.Result
	low, high *reference.Array
}

func exactly(a *reference.Array) *comparison { return &comparison{want: reference.Result{Array: a}} }

func (c *comparison) accepts(got *reference.Array, i int) bool {
	switch {
	case got.Bits(i) == c.want.Bits(i):
		return true
	case c.want.Computed == nil || !c.want.Computed[i]:
		return false
	case math.IsNaN(got.Float(i)) && math.IsNaN(c.want.Float(i)):
		return true
	case c.low == nil:
		return false
	}
	low, high := c.low.Float(i), c.high.Float(i)
	overflows := math.IsInf(low, -1) && math.IsInf(high, 1) // infinities of both signs may meet
	return overflows || low <= got.Float(i) && got.Float(i) <= high
}

// difference describes how got falls short, or returns "". If it is known, poison
// is what got held before it was written.
func (c *comparison) difference(got, poison *reference.Array) string {
	if got.DType != c.want.DType || !slices.Equal(got.Shape, c.want.Shape) {
		return fmt.Sprintf("it is %v%v, want %v%v", got.DType, got.Shape, c.want.DType, c.want.Shape)
	}
	if bytes.Equal(got.Data, c.want.Data) {
		return ""
	}
	first, count, lanes := 0, 0, got.Lanes()
	for i, previous := 0, -1; i < got.Scalars(); i++ {
		if i/lanes == previous || c.accepts(got, i) {
			continue
		}
		if count == 0 {
			first = i
		}
		count, previous = count+1, i/lanes
	}
	if count == 0 {
		return ""
	}
	text := fmt.Sprintf("%d of %d elements differ; at %v", count, got.Len(), reference.Coordinate(got.Shape, first/lanes))
	if lanes > 1 {
		text += [...]string{" (real part)", " (imaginary part)"}[first%lanes]
	}
	text += fmt.Sprintf(" got %s, want %s", got.Format(first), c.want.Format(first))
	if c.low != nil && c.want.Computed[first] {
		text += fmt.Sprintf(" or from %s to %s", c.low.Format(first), c.high.Format(first))
	}
	if poison != nil && got.Bits(first) == poison.Bits(first) {
		text += "; it was never written"
	}
	return text
}

// poisoned returns an array that differs from a in every bit.
func poisoned(a *reference.Array) *reference.Array {
	data := bytes.Repeat([]byte{0xff}, len(a.Data))
	subtle.XORBytes(data, data, a.Data)
	return &reference.Array{DType: a.DType, Shape: a.Shape, Data: data}
}
