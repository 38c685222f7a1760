package workload

// This file holds the plain arithmetic that the results of jobs are checked against.

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

// An array is a dense tensor in Go memory.
type array struct {
	dtype device.DType
	shape []int
	data  []byte
}

func randomArray(dtype device.DType, seed uint64, shape ...int) array {
	return array{dtype, shape, randomData(dtype, count(shape), seed, false)}
}

func zeros(shape ...int) array {
	return array{device.Float32, shape, view[byte](make([]float32, count(shape)))}
}

// integers returns values as an array of int32 or int64. Without a shape it is a vector.
func integers(dtype device.DType, values []int64, shape ...int) array {
	if shape == nil {
		shape = []int{len(values)}
	}
	if dtype == device.Int64 {
		return array{dtype, shape, view[byte](values)}
	}
	narrow := make([]int32, len(values))
	for i, v := range values {
		narrow[i] = int32(v)
	}
	return array{dtype, shape, view[byte](narrow)}
}

func (a array) width() int { return a.shape[len(a.shape)-1] }

// row returns the bytes of a row, counting along all axes but the last.
func (a array) row(i int64) []byte {
	size := a.width() * a.dtype.Size()
	return a.data[int(i)*size:][:size]
}

// load reads a row of floats.
func (a array) load(dst []float32, i int64) {
	if a.dtype == device.Float32 {
		copy(dst, view[float32](a.row(i)))
	} else {
		widen(dst, a.row(i), a.dtype)
	}
}

// store rounds values into a row of floats.
func (a array) store(i int64, values []float32) {
	if a.dtype == device.Float32 {
		copy(view[float32](a.row(i)), values)
	} else {
		round(a.row(i), values, a.dtype)
	}
}

// floats returns the elements of a vector.
func (a array) floats() []float32 {
	values := make([]float32, a.width())
	a.load(values, 0)
	return values
}

// Rows are read as float32, whatever their format.
type rows interface {
	width() int
	load(dst []float32, i int64)
}

// gatherRows sets row i of out to row ids[i] of table.
func gatherRows(out array, table rows, ids []int64) {
	parallel(len(ids), func(lo, hi int) {
		row := make([]float32, table.width())
		for i := lo; i < hi; i++ {
			table.load(row, ids[i])
			out.store(int64(i), row)
		}
	})
}

// bags is a sparse matrix in CSR form: bag b holds ids[offsets[b]:offsets[b+1]].
type bags struct {
	ids, offsets []int64
	weights      []float32 // nil if all are 1
}

// evenBags puts the same number of ids in each bag.
func evenBags(ids []int64, members int) bags {
	offsets := make([]int64, len(ids)/members+1)
	for b := range offsets {
		offsets[b] = int64(b * members)
	}
	return bags{ids: ids, offsets: offsets}
}

func (b bags) size(bag int64) int64 { return b.offsets[bag+1] - b.offsets[bag] }

// owners returns the bag of each entry.
func (b bags) owners() []int64 {
	owners := make([]int64, len(b.ids))
	for bag := range len(b.offsets) - 1 {
		for i := b.offsets[bag]; i < b.offsets[bag+1]; i++ {
			owners[i] = int64(bag)
		}
	}
	return owners
}

// transpose returns, for each of a table's n rows, the bags that hold it, in the
// order of the ids. Its sums over a gradient are the gradient of the table.
func (b bags) transpose(n int) bags {
	order, _, offsets := sortByValue(b.ids, n)
	t := bags{ids: pick(b.owners(), order), offsets: offsets}
	if b.weights != nil {
		t.weights = pick(b.weights, order)
	}
	return t
}

// eachSum calls f, from several goroutines, with the sum of each bag that is not empty.
func (b bags) eachSum(table rows, f func(bag int64, sum []float32)) {
	parallel(len(b.offsets)-1, func(lo, hi int) {
		sum, row := make([]float32, table.width()), make([]float32, table.width())
		for bag := int64(lo); bag < int64(hi); bag++ {
			if b.size(bag) == 0 {
				continue
			}
			clear(sum)
			for i := b.offsets[bag]; i < b.offsets[bag+1]; i++ {
				table.load(row, b.ids[i])
				if b.weights != nil {
					for c := range row {
						row[c] = float32(row[c] * b.weights[i])
					}
				}
				addRow(sum, row)
			}
			f(bag, sum)
		}
	})
}

// sums sets each row of out to the sum of its bag.
func (b bags) sums(out array, table rows) {
	clear(out.data)
	b.eachSum(table, out.store)
}

// dots sets out, which has an element for each entry, to the gradient of the weights.
func (b bags) dots(out array, table, grad rows) {
	owners, dots := b.owners(), make([]float32, len(b.ids))
	parallel(len(dots), func(lo, hi int) {
		row, above := make([]float32, table.width()), make([]float32, table.width())
		for i := lo; i < hi; i++ {
			table.load(row, b.ids[i])
			grad.load(above, owners[i])
			dots[i] = dot(row, above)
		}
	})
	array{out.dtype, []int{len(dots)}, out.data}.store(0, dots)
}

// sortByValue gives the results of ops.Group for ids that lie below n.
func sortByValue(ids []int64, n int) (order, place, offsets []int64) {
	order, place, offsets = make([]int64, len(ids)), make([]int64, len(ids)), make([]int64, n+1)
	for _, id := range ids {
		offsets[id+1]++
	}
	for v := range n {
		offsets[v+1] += offsets[v]
	}
	next := slices.Clone(offsets)
	for i, id := range ids {
		place[i], order[next[id]] = next[id], int64(i)
		next[id]++
	}
	return order, place, offsets
}

func pick[T any](values []T, at []int64) []T {
	picked := make([]T, len(at))
	gather(picked, values, at, len(values), 1)
	return picked
}
