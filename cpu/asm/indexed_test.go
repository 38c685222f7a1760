package asm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// eachIndexedTable runs f on the assembly routines, and their twins.
// Package indexed holds the twins to a reference of its own.
func eachIndexedTable(t *testing.T, f func(t *testing.T, table, twin *routine.IndexedTable)) {
	t.Helper()
	isa := routine.Usable()[0]
	if isa == routine.Generic {
		t.Skip("this build or processor runs no assembly")
	}
	t.Parallel()
	f(t, &routine.Indexed[isa], &routine.Indexed[routine.Generic])
}

func fenceStores() { routine.Dense[routine.Usable()[0]].Fence() }

// someAlignments lists the places flush against each guard, and every alignment
// below align. A short run takes only a few of those, which change with salt.
func someAlignments(align, salt int) []guard.Place {
	if testing.Short() {
		return []guard.Place{{}, {AtEnd: true}, {Gap: 1 + salt%(align-1)}}
	}
	return guard.Places(align)
}

// guardedInts copies a list to the end of r.
func guardedInts(r guard.Region, list []int) []int {
	room := r.Slice(guard.Place{AtEnd: true}, len(list)*int(unsafe.Sizeof(0)))
	return append(unsafe.Slice((*int)(guard.Pointer(room)), len(list))[:0], list...)
}

func TestResolveRoutines(t *testing.T) {
	rules := []routine.Rule{
		{Bound: 100, Stride: 12},
		{Bound: 0, Stride: 4},
		{Bound: 100, Stride: 4, Wrap: 100},
		{Bound: 100, Stride: 1, Skip: -100, HasSkip: true},
		{Bound: 100, Stride: 1, Wrap: 100, Skip: -1, HasSkip: true},
		{Bound: math.MaxInt32, Stride: math.MaxInt >> 31, Wrap: math.MaxInt32},
		{Bound: math.MaxInt >> 31, Stride: 2},
		{Bound: math.MaxInt >> 20, Stride: 2, Wrap: math.MaxInt >> 20},
		{Bound: 100, Stride: math.MaxInt >> 20},
	}
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		r, memory, output, input := rand.New(rand.NewPCG(1, 2)), guard.New(t, 0), guard.New(t, 0), guard.New(t, 0)
		for size, pair := range map[int][2]routine.Resolver{4: {table.By32.Resolve, twin.By32.Resolve}, 8: {table.By64.Resolve, twin.By64.Resolve}} {
			for _, rule := range rules {
				bound := int64(rule.Bound)
				edges := []int64{0, -1, bound - 1, bound, -bound, -bound - 1, rule.Skip, 1 << 32, math.MinInt32, math.MinInt64, math.MaxInt64}
				for n := 1; n <= 19; n++ {
					for _, at := range guard.Places(32) {
						values, odd := guard.Pointer(memory.Slice(at, n*size)), r.IntN(n)
						for i := range n {
							v := r.Int64N(max(bound, 1))
							if i == odd {
								v = edges[r.IntN(len(edges))]
							}
							if size == 4 {
								scalar.Store(unsafe.Add(values, 4*i), int32(v))
							} else {
								scalar.Store(unsafe.Add(values, 8*i), v)
							}
						}
						starts, got, want := guardedInts(input, r.Perm(n)), guardedInts(output, make([]int, n)), make([]int, n)
						gotFound, wantFound := pair[0](got, starts, values, &rule), pair[1](want, starts, values, &rule)
						if (gotFound^wantFound)&routine.Bad != 0 || wantFound&routine.Bad == 0 && (gotFound != wantFound || !slices.Equal(got, want)) {
							t.Fatalf("%+v on %x gives %v, %v; want %v, %v", rule, scalar.Bytes(values, n*size), got, gotFound, want, wantFound)
						}
					}
				}
			}
		}
	})
}

// touchingEnds returns n random offsets of rows, among them the first and the last.
func touchingEnds(r *rand.Rand, n, rows, width int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = r.IntN(rows) * width
	}
	list[r.IntN(n)] = 0
	list[r.IntN(n)] = (rows - 1) * width
	return list
}

// someValues places n values in memory. Half the time they are all good.
func someValues[I int32 | int64](r *rand.Rand, memory guard.Region, at guard.Place, n, bound int) (values unsafe.Pointer, good bool) {
	size := int(unsafe.Sizeof(I(0)))
	least := I(-1) << (8*size - 1)
	values, bad := guard.Pointer(memory.Slice(at, n*size)), r.IntN(2*n)
	for i, v := range touchingEnds(r, n, bound, 1) {
		value := I(v)
		if i == bad {
			value = []I{I(bound), -1, least, least >> 1 & ^least}[r.IntN(4)]
		}
		scalar.Store(unsafe.Add(values, i*size), value)
	}
	return values, bad >= n
}

func TestTakeRowsRoutines(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		compareRowTakers[int32](t, &table.By32, &twin.By32)
		compareRowTakers[int64](t, &table.By64, &twin.By64)
	})
}

func compareRowTakers[I int32 | int64](t *testing.T, routines, twins *routine.ValueRoutines) {
	t.Helper()
	const bound = 9
	r, w, source, index := rand.New(rand.NewPCG(1, 2)), newWritePair(t), noisyRegion(t, 1, 0), guard.New(t, 0)
	for n := 1; n <= 19; n++ {
		eachPlacement(16, func(at, from guard.Place) {
			values, good := someValues[I](r, index, from, n, bound)
			width := routine.Line + r.IntN(2*routine.Line+1)
			stride := width + r.IntN(3)
			rows := guard.Pointer(source.Slice(from, (bound-1)*stride+width))
			w.check(t, at, n*width, func(data unsafe.Pointer) {
				require.Equal(t, good, routines.TakeRows(rows, data, values, n, bound, stride, width))
			}, func(data []byte) { twins.TakeRows(rows, guard.Pointer(data), values, n, bound, stride, width) })
		})
	}
}

func TestPickRoutines(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		const rows = 9
		r, w, source, list := rand.New(rand.NewPCG(1, 2)), newWritePair(t), noisyRegion(t, 1, 0), guard.New(t, 0)
		for size := 1; size <= 8; size *= 2 {
			for n := 1; n <= 19; n++ {
				eachPlacement(32, func(at, from guard.Place) {
					src, offsets := guard.Pointer(source.Slice(from, rows*size)), guardedInts(list, touchingEnds(r, n, rows, size))
					w.check(t, at, n*size,
						func(dst unsafe.Pointer) { table.Pick[size](dst, src, offsets, -1<<20, 1<<18) },
						func(dst []byte) { twin.Pick[size](guard.Pointer(dst), src, offsets, 0, 0) })
					if pick := table.StreamPick[size]; pick != nil && at.Gap%size == 0 {
						w.check(t, at, n*size,
							func(dst unsafe.Pointer) { pick(dst, src, offsets, 0, 64); fenceStores() },
							func(dst []byte) { twin.StreamPick[size](guard.Pointer(dst), src, offsets, 0, 0) })
					}
				})
			}
		}
	})
}

// A rowBench compares Combiners on guarded operands.
type rowBench struct {
	*rand.Rand
	writePair
	source, weights, to, from guard.Region
}

func newRowBench(t *testing.T) *rowBench {
	t.Helper()
	return &rowBench{rand.New(rand.NewPCG(1, 2)), newWritePair(t), noisyRegion(t, 1, 0), noisyRegion(t, 2, 0), guard.New(t, 0), guard.New(t, 0)}
}

// compare runs both on n entries. Rows of src have the given width and dtype.
func (b *rowBench) compare(t *testing.T, combine, twin routine.Combiner, dtype device.DType, at guard.Place, n, width int) {
	t.Helper()
	rows, wide := 1+b.IntN(3), dtype.Wide()
	dstWidth := width / dtype.Size() * wide.Size()
	side := guard.Place{AtEnd: b.IntN(2) == 0, Gap: at.Gap / 2}
	src, weights := guard.Pointer(b.source.Slice(side, 3*width)), guard.Pointer(b.weights.Slice(side, n*wide.Size()))
	to, from := guardedInts(b.to, touchingEnds(b.Rand, n, rows, dstWidth)), guardedInts(b.from, touchingEnds(b.Rand, n, 3, width))
	var got unsafe.Pointer
	b.check(t, at, rows*dstWidth, func(dst unsafe.Pointer) {
		got = dst
		combine(dst, src, to, from, weights, width)
		fenceStores()
	}, func(dst []byte) {
		twin(guard.Pointer(dst), src, to, from, weights, width)
		switch wide {
		case device.Float32:
			adoptNaNs[float32](got, dst)
		case device.Float64:
			adoptNaNs[float64](got, dst)
		}
	})
}

// adoptNaNs gives got the bits of want wherever both have a NaN.
func adoptNaNs[T float32 | float64](got unsafe.Pointer, want []byte) {
	size := int(unsafe.Sizeof(T(0)))
	for i := range len(want) / size {
		if math.IsNaN(float64(element[T](got, i))) && math.IsNaN(float64(element[T](guard.Pointer(want), i))) {
			copy(scalar.Bytes(unsafe.Add(got, i*size), size), want[i*size:])
		}
	}
}

func TestMoveRoutines(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		b := newRowBench(t)
		for width := 1; width <= 270; width++ {
			for _, at := range someAlignments(64, width) {
				b.compare(t, table.Move, twin.Move, device.Uint8, at, 1+b.IntN(20), width)
			}
		}
		for width := routine.StreamAlign; width <= 320; width += routine.StreamAlign {
			for n := 1; n <= 20; n++ {
				for _, at := range []guard.Place{{}, {AtEnd: true}, {Gap: routine.StreamAlign}} {
					b.compare(t, table.StreamRows, twin.StreamRows, device.Uint8, at, n, width)
				}
			}
		}
	})
}

func TestCombineRoutines(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		for _, dtype := range []device.DType{device.Int32, device.Uint32, device.Int64, device.Float16, device.BFloat16, device.Float32, device.Float64} {
			for op := range routine.Ops {
				if dtype.IsInteger() && op == routine.AddWeighted || dtype == device.Int64 && op == routine.Mul {
					continue // these are their own twins
				}
				t.Run(fmt.Sprint(dtype, "/", op), func(t *testing.T) {
					b, size := newRowBench(t), dtype.Size()
					// These widths take every set of panels, and the widest twice.
					for columns := 1; columns*dtype.Wide().Size() <= 540; columns++ {
						for _, at := range someAlignments(32, columns) {
							b.compare(t, table.Combine[op][dtype], twin.Combine[op][dtype], dtype, at, 1+b.IntN(4), columns*size)
						}
					}
					for n := 1; n <= 30; n++ {
						for _, at := range someAlignments(8, n) {
							b.compare(t, table.Combine[op][dtype], twin.Combine[op][dtype], dtype, at, n, size)
							b.compare(t, table.Combine[op][dtype], twin.Combine[op][dtype], dtype, at, n, 11*size)
						}
					}
				})
			}
		}
	})
}

// Random bits seldom give the pairs on which vector minima and maxima differ from Go's.
func TestCombineSpecialValues(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		combineSpecials[float32](t, table, twin, device.Float32, math.SmallestNonzeroFloat32)
		combineSpecials[float64](t, table, twin, device.Float64, math.SmallestNonzeroFloat64)
	})
}

func combineSpecials[T float32 | float64](t *testing.T, table, twin *routine.IndexedTable, dtype device.DType, least T) {
	t.Helper()
	specials := []T{0, T(math.Copysign(0, -1)), 1, -1, least, -least, T(math.Inf(1)), T(math.Inf(-1)), T(math.NaN()), -T(math.NaN())}
	for op := range routine.Ops {
		for _, old := range specials {
			got, want, weight := slices.Repeat([]T{old}, len(specials)), slices.Repeat([]T{old}, len(specials)), T(-1)
			for combine, dst := range map[*routine.IndexedTable][]T{table: got, twin: want} {
				combine.Combine[op][dtype](unsafe.Pointer(&dst[0]), unsafe.Pointer(&specials[0]),
					[]int{0}, []int{0}, unsafe.Pointer(&weight), len(specials)*dtype.Size())
			}
			require.Equal(t, fmt.Sprint(want), fmt.Sprint(got), "op %d on %v and %v", op, old, specials)
		}
	}
}

func TestDrainRoutines(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		w, tiles, noise := newWritePair(t), newWritePair(t), noisyRegion(t, 1, 0)
		for _, c := range []struct {
			drain, twin routine.Drainer
			growth      int
		}{{table.Drain, twin.Drain, 1}, {table.DrainFloat16, twin.DrainFloat16, 2}, {table.DrainBFloat16, twin.DrainBFloat16, 2}} {
			for n := routine.Line; n <= 4*routine.Line; n += routine.Line {
				eachPlacement(2*routine.Line, func(at, from guard.Place) {
					// Even turns have zeros but for one element, which comes to each lane of a line.
					contents := noise[at.Gap:][:n*c.growth]
					if at.Gap%2 == 0 {
						contents = make([]byte, len(contents))
						scalar.Store(unsafe.Pointer(&contents[at.Gap/2*4%len(contents)]), float32(1.5))
					}
					w.check(t, at, n, func(dst unsafe.Pointer) {
						tiles.check(t, from, len(contents), func(tile unsafe.Pointer) {
							copy(scalar.Bytes(tile, len(contents)), contents)
							c.drain(dst, tile, n, at.Gap%routine.Line == 0)
							fenceStores()
						}, func(tile []byte) { clear(tile) })
					}, func(dst []byte) { c.twin(guard.Pointer(dst), guard.Pointer(slices.Clone(contents)), n, false) })
				})
			}
		}
	})
}

func TestDivideRoutines(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		compareDivide(t, table.Divide32, twin.Divide32)
		compareDivide(t, table.Divide64, twin.Divide64)
	})
}

func compareDivide[T float32 | float64](t *testing.T, divide, twin func(unsafe.Pointer, int, T)) {
	t.Helper()
	w := newWritePair(t)
	for n := 1; n <= 35; n++ {
		for _, at := range guard.Places(32) {
			var got unsafe.Pointer
			w.check(t, at, n*int(unsafe.Sizeof(T(0))), func(row unsafe.Pointer) {
				got = row
				divide(row, n, T(n))
			}, func(row []byte) {
				twin(guard.Pointer(row), n, T(n))
				adoptNaNs[T](got, row)
			})
		}
	}
}
