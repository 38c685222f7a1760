package workload

// This file holds the loops that a Go programmer would write without Sheaf: one
// goroutine, dense slices, and no unsafe code. They are both a contestant and,
// but for the sums over axes, the expected result.

type integer interface{ int32 | int64 }

// gather picks from the middle axis of x, whose last two are n by width.
func gather[T any, I integer](out, x []T, index []I, n, width int) {
	for ; len(out) > 0; out, x = out[len(index)*width:], x[n*width:] {
		if width == 1 {
			for i, at := range index {
				out[i] = x[at]
			}
			continue
		}
		for i, at := range index {
			copy(out[i*width:(i+1)*width], x[int(at)*width:])
		}
	}
}

func gatherGrad[I integer](out, grad []float32, index []I, n, width int) {
	clear(out)
	for ; len(out) > 0; out, grad = out[n*width:], grad[len(index)*width:] {
		scatterAdd(out, grad, index, width)
	}
}

func scatterAdd[I integer](x, updates []float32, index []I, width int) {
	if width == 1 {
		for i, at := range index {
			x[at] += updates[i]
		}
		return
	}
	for i, at := range index {
		addRow(x[int(at)*width:], updates[i*width:(i+1)*width])
	}
}

func scatterMax[I integer](x, updates []float32, index []I, width int) {
	for i, at := range index {
		row := x[int(at)*width:][:width]
		for c, v := range updates[i*width:][:width] {
			row[c] = max(row[c], v)
		}
	}
}

func gatherND[T any, I integer](out, x []T, index []I, bounds []int, width int) {
	for i := range len(out) / width {
		at := flatten(index[i*len(bounds):], bounds)
		if width == 1 {
			out[i] = x[at]
		} else {
			copy(out[i*width:(i+1)*width], x[at*width:])
		}
	}
}

func gatherNDGrad[I integer](out, grad []float32, index []I, bounds []int, width int) {
	clear(out)
	for i := range len(grad) / width {
		at := flatten(index[i*len(bounds):], bounds)
		if width == 1 {
			out[at] += grad[i]
		} else {
			addRow(out[at*width:], grad[i*width:(i+1)*width])
		}
	}
}

func flatten[I integer](coords []I, bounds []int) int {
	at := 0
	for c, bound := range bounds {
		at = at*bound + int(coords[c])
	}
	return at
}

// indexSample picks k elements from each row of n.
func indexSample[T any, I integer](out, x []T, index []I, n, k int) {
	for ; len(out) > 0; out, x, index = out[k:], x[n:], index[k:] {
		for i, at := range index[:k] {
			out[i] = x[at]
		}
	}
}

func indexSampleGrad[I integer](out, grad []float32, index []I, n, k int) {
	for ; len(out) > 0; out, grad, index = out[n:], grad[k:], index[k:] {
		clear(out[:n])
		for i, at := range index[:k] {
			out[at] += grad[i]
		}
	}
}

func sumBags[I integer](out, table []float32, index []I, members, width int) {
	for ; len(out) > 0; out, index = out[width:], index[members:] {
		clear(out[:width])
		for _, at := range index[:members] {
			addRow(out, table[int(at)*width:][:width])
		}
	}
}

func addRow(sum, row []float32) {
	sum = sum[:len(row)]
	for i, v := range row {
		sum[i] += v
	}
}

// A turn rotates each block of elements, as a roll does along one axis.
type turn struct{ block, by int }

// roll applies the turns, which go from the outermost axis inwards.
func roll[T any](out, x []T, turns []turn) {
	n, by := turns[0].block, turns[0].by
	for ; len(out) > 0; out, x = out[n:], x[n:] {
		if len(turns) == 1 {
			copy(out[by:n], x)
			copy(out[:by], x[n-by:])
		} else {
			roll(out[by:n], x, turns[1:])
			roll(out[:by], x[n-by:], turns[1:])
		}
	}
}

// A group is a run of axes along which a broadcast either repeats its input or
// does not. In a list the two kinds alternate, and there are at least two.
type group struct {
	n        int
	repeated bool
}

// eachMatrix calls f on every matrix that the last two groups span in full, with
// the part of x that is broadcast to it.
func eachMatrix[T any](full, x []T, groups []group, f func(matrix, x []T)) {
	if len(groups) == 2 {
		f(full, x)
		return
	}
	g := groups[0]
	for i := range g.n {
		part := x
		if !g.repeated {
			part = x[len(x)/g.n*i:][:len(x)/g.n]
		}
		eachMatrix(full[len(full)/g.n*i:][:len(full)/g.n], part, groups[1:], f)
	}
}

func broadcast[T any](out, x []T, groups []group) {
	last := groups[len(groups)-1]
	eachMatrix(out, x, groups, func(out, x []T) {
		if !last.repeated {
			for ; len(out) > 0; out = out[len(x):] {
				copy(out, x)
			}
			return
		}
		for i, v := range x {
			row := out[i*last.n : (i+1)*last.n]
			for j := range row {
				row[j] = v
			}
		}
	})
}

// sumTo adds from left to right, so its bits are not Sheaf's.
func sumTo(out, grad []float32, groups []group) {
	clear(out)
	last := groups[len(groups)-1]
	eachMatrix(grad, out, groups, func(grad, out []float32) {
		if !last.repeated {
			for ; len(grad) > 0; grad = grad[len(out):] {
				addRow(out, grad[:len(out)])
			}
			return
		}
		for i := range out {
			var sum float32
			for _, v := range grad[i*last.n : (i+1)*last.n] {
				sum += v
			}
			out[i] += sum
		}
	})
}
