package workload

import (
	"math/bits"
	"slices"
)

// sumToPairwise is sumTo in the order that Sheaf promises: each repeated group is
// summed pairwise, from the innermost outwards.
func sumToPairwise(out, grad []float32, groups []group) {
	width := 1
	for _, g := range slices.Backward(groups) {
		if !g.repeated {
			width *= g.n
			continue
		}
		sums := make([]float32, len(grad)/g.n)
		parallel(len(sums)/width, func(lo, hi int) {
			spare := make([]float32, bits.Len(uint(g.n))*width)
			for i := lo; i < hi; i++ {
				addTree(sums[i*width:][:width], grad[i*g.n*width:], g.n, spare)
			}
		})
		grad = sums
	}
	copy(out, grad)
}

// addTree sets sum to the pairwise sum of the first n rows.
// It needs a spare row for each level of the tree.
func addTree(sum, rows []float32, n int, spare []float32) {
	width := len(sum)
	switch n {
	case 1:
		copy(sum, rows)
	case 2:
		for i := range sum {
			sum[i] = rows[i] + rows[width+i]
		}
	default:
		left := 1 << (bits.Len(uint(n-1)) - 1)
		addTree(sum, rows, left, spare)
		addTree(spare[:width], rows[left*width:], n-left, spare[width:])
		addRow(sum, spare[:width])
	}
}

// dot returns the pairwise sum of the rounded products of a and b. It overwrites a.
func dot(a, b []float32) float32 {
	for i, v := range b {
		a[i] = float32(a[i] * v)
	}
	for n := len(a); n > 1; n = (n + 1) / 2 {
		for i := range n / 2 {
			a[i] = a[2*i] + a[2*i+1]
		}
		if n%2 == 1 {
			a[n/2] = a[n-1]
		}
	}
	return a[0]
}
