package asm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/cpu/internal/ggml"
	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// checkFloats is writePair.check for float32, of which any NaN matches any other.
func checkFloats(t *testing.T, w writePair, at guard.Place, n int, run, twin func(dst unsafe.Pointer)) {
	t.Helper()
	var got unsafe.Pointer
	w.check(t, at, 4*n, func(dst unsafe.Pointer) { got = dst; run(dst) }, func(want []byte) {
		twin(guard.Pointer(want))
		adoptNaNs[float32](got, want)
	})
}

// Every bit of a block belongs to exactly one field.
func TestBlocksAreDescribedWhole(t *testing.T) {
	for _, b := range ggml.Blocks {
		uses := make([]int, 8*b.Bytes())
		use := func(bits ggml.Bits) {
			for i := range bits.Len {
				uses[8*bits.At+bits.Shift+i]++
			}
		}
		use(ggml.Bits{At: b.ScaleAt, Len: 16})
		if b.HasBias {
			use(ggml.Bits{At: b.BiasAt, Len: 16})
		}
		for list, n := range map[*ggml.Integers]int{&b.Codes: b.Len, &b.Scales: b.Len / b.Group, &b.Biases: b.Len / b.Group} {
			for _, field := range list.Fields {
				for i := range n {
					use(field(i))
				}
			}
		}
		assert.Equal(t, slices.Repeat([]int{1}, len(uses)), uses, "%v", b.Format)
	}
}

func TestFloat8(t *testing.T) {
	for code, want := range map[uint8]float32{0x01: 0x1p-9, 0x08: 0x1p-6, 0x38: 1, 0x78: 256, 0xFE: -448} {
		assert.Equal(t, want, widenE4M3(code))
	}
	assert.True(t, math.IsNaN(float64(widenE4M3(0xFF))))
}

func TestDecoders(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		r, source, list := rand.New(rand.NewPCG(1, 2)), noisyRegion(t, 1, 0), guard.New(t, 0)
		w := writePair{noisyRegion(t, 0, 8<<10), noisyRegion(t, 0, 8<<10), noisyRegion(t, 0, 8<<10)}
		for f := device.Q8_0; f < routine.Formats; f++ {
			block := twin.Decoders[f].BlockLen
			for n := block; n <= max(80, 3*block); n += block {
				for _, at := range someAlignments(8, n) {
					bytes, _ := f.RowBytes(n)
					trailer, _ := f.RowBytes(0)
					s := routine.Strip{Len: n, Stride: bytes + r.IntN(2), Trailer: bytes - trailer, Ahead: r.IntN(4)}
					src, count := guard.Pointer(source.Slice(at, 2*s.Stride+bytes)), 1+r.IntN(3)
					rows := guardedInts(list, []int{2, 0, 1, -1, 1 << 20}[:count+r.IntN(3)])
					checkFloats(t, w, at, count*n,
						func(dst unsafe.Pointer) { table.Decoders[f].Decode(dst, src, rows, count, s) },
						func(dst unsafe.Pointer) { twin.Decoders[f].Decode(dst, src, rows, count, s) })
				}
			}
		}
	})
}

func TestScaleRoutines(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		w, source := newWritePair(t), noisyRegion(t, 1, 0)
		for groups := 1; groups <= 18; groups++ {
			for n := 1; n <= 18; n++ {
				scales, biases := guard.Pointer(source.Slice(guard.Place{}, 4*groups)), guard.Pointer(source.Slice(guard.Place{AtEnd: true}, 4*groups))
				checkFloats(t, w, guard.Place{AtEnd: n%2 == 0}, groups*n,
					func(dst unsafe.Pointer) { table.Scale(dst, scales, biases, groups, n) },
					func(dst unsafe.Pointer) { twin.Scale(dst, scales, biases, groups, n) })
			}
		}
	})
}

func TestMultipliers(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		r, w, left, right := rand.New(rand.NewPCG(1, 2)), newWritePair(t), guard.New(t, 0), guard.New(t, 0)
		for _, dtype := range []device.DType{device.Float16, device.BFloat16, device.Float32} {
			for n := 1; n <= 110; n++ {
				at, size := guard.Place{AtEnd: n%3 > 0}, dtype.Size()
				src, other := guard.Pointer(left.Slice(at, 2*n*size)), guard.Pointer(right.Slice(at, 2*n*4))
				for i := range 2 * n {
					// The products of the first rows are all -0, which shows a wrong padding.
					storeTerm(unsafe.Add(src, i*size), dtype, -r.ExpFloat64(), 0)
					setElement(other, i, float32(i/n)*float32(r.ExpFloat64()))
				}
				to, from, sums := []int{0, 4 * n, 4 * n}, []int{n * size, 0, n * size, 0}, 3*((n+routine.Fan-1)/routine.Fan)
				var got unsafe.Pointer
				w.check(t, at, 4*sums+routine.Line, func(dst unsafe.Pointer) {
					got = dst
					table.Multiply[dtype](dst, src, other, to, from, n)
				}, func(want []byte) {
					twin.Multiply[dtype](guard.Pointer(want), src, other, to, from, n)
					copy(want[4*sums:], scalar.Bytes(unsafe.Add(got, 4*sums), routine.Line))
				})
			}
		}
	})
}
