package kerneltest

import (
	"math"
	"math/bits"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// naiveStep takes its gradient from naiveBagGrad.
func naiveStep(k *device.Step) error {
	bags, err := membersOf(&k.Bags)
	if err != nil {
		return err
	}
	wide, rows, columns := k.Dst.DType.Wide(), k.Bags.Index.Coords[0], k.Bags.Columns
	whole := device.BagGrad{Dst: Zeroed(wide, rows.Bound*columns.Len), Src: k.Src, Bags: k.Bags}
	whole.Bags.Index.Coords, whole.Bags.Columns.Dst = []device.Coord{{Bound: rows.Bound, Stride: columns.Len}}, 1
	if err := naiveBagGrad(&whole); err != nil {
		return err
	}
	named := map[int]bool{}
	for _, e := range slices.Concat(bags...) {
		named[e.row] = true
	}
	r := func(x float64) float64 { return rounded(wide, x) }
	// grow adds to an element of the state, and returns what the rule divides by.
	grow := func(i int, by float64) float64 {
		h := r(Get(k.State.Operand, i).Re + by)
		Put(k.State.Operand, i, Value{Re: h})
		return r(r(math.Sqrt(h)) + r(k.Epsilon))
	}
	for row := range named {
		grad, squares := make([]float64, columns.Len), make([]float64, columns.Len)
		for c := range grad {
			grad[c] = Get(whole.Dst, row*columns.Len+c).Re
			squares[c] = r(grad[c] * grad[c])
		}
		rate := r(k.Rate)
		if k.Rule == device.RowAdagrad {
			rate = r(rate / grow(row*k.State.Row, r(sumInPairs(wide, squares)/float64(columns.Len))))
		}
		for c, g := range grad {
			change, i := r(rate*g), row*rows.Stride+c*columns.Dst
			if k.Rule == device.Adagrad {
				change = r(change / grow(row*k.State.Row+c*k.State.Column, squares[c]))
			}
			Put(k.Dst, i, Value{Re: r(Get(k.Dst, i).Re - change)})
		}
	}
	return nil
}

// sumInPairs adds terms pairwise, as a Sum does.
func sumInPairs(dtype device.DType, terms []float64) float64 {
	if len(terms) == 1 {
		return terms[0]
	}
	half := 1 << (bits.Len(uint(len(terms)-1)) - 1)
	return rounded(dtype, sumInPairs(dtype, terms[:half])+sumInPairs(dtype, terms[half:]))
}
