package asm

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

func TestBagRoutines(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		for _, dtype := range []device.DType{device.Float16, device.BFloat16, device.Float32, device.Float64} {
			t.Run(dtype.String(), func(t *testing.T) {
				compareSummers[int32](t, table.By32.SumBags[dtype], twin.By32.SumBags[dtype], dtype)
				compareSummers[int64](t, table.By64.SumBags[dtype], twin.By64.SumBags[dtype], dtype)
			})
		}
		t.Run("weighted", func(t *testing.T) {
			compareSummers[int32](t, table.By32.WeighBags, twin.By32.WeighBags, device.Float32)
			compareSummers[int64](t, table.By64.WeighBags, twin.By64.WeighBags, device.Float32)
		})
	})
}

func compareSummers[I int32 | int64](t *testing.T, sum, twin routine.BagSummer, dtype device.DType) {
	t.Helper()
	const bound = 3
	r, w, source, index, list := rand.New(rand.NewPCG(1, 2)), newWritePair(t), noisyRegion(t, 1, 0), guard.New(t, 0), guard.New(t, 0)
	valueSize := int(unsafe.Sizeof(I(0)))
	least := I(-1) << (8*valueSize - 1)
	wild := []I{bound, -1, least, ^least}
	// These widths take every set of panels, and the widest twice.
	for columns := 1; columns*dtype.Wide().Size() <= 540; columns++ {
		for _, at := range someAlignments(32, columns) {
			ends, n := make([]int, 1+r.IntN(3)), 0
			for i := range ends {
				n += r.IntN(5)
				ends[i] = n
			}
			// The values beyond the bags may be read, but mean nothing.
			readable, side := n+r.IntN(2)*r.IntN(40)+1, guard.Place{AtEnd: r.IntN(2) == 0}
			values, bad := guard.Pointer(index.Slice(side, readable*valueSize)), r.IntN(8*n+1)
			for i := range readable {
				v := I(r.IntN(bound))
				if i >= n || i == bad {
					v = wild[r.IntN(len(wild))]
				}
				scalar.Store(unsafe.Add(values, i*valueSize), v)
			}
			width := columns * dtype.Size()
			stride := width + r.IntN(3)
			rows, bytes := guard.Pointer(source.Slice(side, (bound-1)*stride+width)), len(ends)*columns*dtype.Wide().Size()
			weights := guard.Pointer(source.Slice(side, 4*max(n, 1)))
			mean := r.IntN(2) == 0
			var got unsafe.Pointer
			w.check(t, at, bytes, func(sums unsafe.Pointer) {
				got = sums
				require.Equal(t, bad >= n, sum(sums, rows, values, weights, guardedInts(list, ends), readable-1, bound, stride, width, mean))
			}, func(sums []byte) {
				switch ok := twin(guard.Pointer(sums), rows, values, weights, ends, readable-1, bound, stride, width, mean); {
				case !ok:
					copy(sums, scalar.Bytes(got, bytes))
				case dtype == device.Float64:
					adoptNaNs[float64](got, sums)
				default:
					adoptNaNs[float32](got, sums)
				}
			})
		}
	}
}

func TestBagsOfCodes(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		w, source := newWritePair(t), noisyRegion(t, 1, 0)
		narrow, wide, ends, weights := []int32{2, 0, 1, 1, 2}, []int64{2, 0, 1, 1, 2}, []int{3, 3, 5}, []float32{0.3, -2, 1, 7, 0.1}
		for f := device.Q8_0; f < routine.Formats; f++ {
			for n := routine.Fan; n <= 150 && table.By64.SumDecodedBags[f] != nil; n += twin.Decoders[f].BlockLen {
				stride, _ := f.RowBytes(n)
				trailer, _ := f.RowBytes(0)
				at, mean, decoded := guard.Place{AtEnd: n%4 < 2}, n%3 == 0, make([]float32, 3*n)
				rows, factors := guard.Pointer(source.Slice(at, 3*stride)), unsafe.Pointer(&weights[0])
				twin.Decoders[f].Decode(unsafe.Pointer(&decoded[0]), rows, []int{0, 1, 2}, 3, routine.Strip{Len: n, Stride: stride, Trailer: stride - trailer})
				for by, values := range map[*routine.ValueRoutines]unsafe.Pointer{&table.By32: unsafe.Pointer(&narrow[0]), &table.By64: unsafe.Pointer(&wide[0])} {
					for _, pair := range [][2]routine.BagSummer{
						{by.SumDecodedBags[f], twin.By64.SumBags[device.Float32]}, {by.WeighDecodedBags[f], twin.By64.WeighBags},
					} {
						checkFloats(t, w, at, len(ends)*n, func(sums unsafe.Pointer) {
							require.False(t, pair[0](sums, rows, values, factors, ends, 4, 2, stride, stride-trailer, mean))
							require.True(t, pair[0](sums, rows, values, factors, ends, 4, 3, stride, stride-trailer, mean))
						}, func(sums unsafe.Pointer) {
							pair[1](sums, unsafe.Pointer(&decoded[0]), unsafe.Pointer(&wide[0]), factors, ends, 4, 3, 4*n, 4*n, mean)
						})
					}
				}
			}
		}
	})
}

// The sums of 4-bit rows may fuse the product of scale and code with the bias, since it is exact.
// This tries every scale, the subnormal and infinite ones too, with every code.
func TestFusedScalesChangeNoBit(t *testing.T) {
	const rows, columns, codeBytes, stride = 1 << 16, 16, 8, 12
	eachIndexedTable(t, func(t *testing.T, table, _ *routine.IndexedTable) {
		sum := table.By32.SumDecodedBags[device.Rowwise4]
		if sum == nil {
			t.Skip("no routine decodes as it adds")
		}
		r, data := rand.New(rand.NewPCG(1, 2)), make([]byte, 0, rows*stride)
		values, ends, want := make([]int32, rows), make([]int, rows), make([]float32, 0, rows*columns)
		for row := range rows {
			// Half of the biases cancel a product, which would bare any bits that were not rounded off.
			scale, bias := uint16(row), uint16(r.Uint32())
			if r.IntN(2) == 0 {
				bias = scale ^ 0x8000
			}
			data = append(data, 0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE, byte(scale), byte(scale>>8), byte(bias), byte(bias>>8))
			values[row], ends[row] = int32(row), row+1
			for code := range columns {
				value := float32(scalar.WidenFloat16(scale)*float32(code)) + scalar.WidenFloat16(bias)
				if value == 0 {
					value = 0 // a sum starts from +0
				}
				want = append(want, value)
			}
		}
		got := make([]float32, len(want))
		require.True(t, sum(unsafe.Pointer(&got[0]), unsafe.Pointer(&data[0]), unsafe.Pointer(&values[0]), nil, ends, rows-1, rows, stride, codeBytes, false))
		for i := range want {
			if bothNaN := math.IsNaN(float64(got[i])) && math.IsNaN(float64(want[i])); !bothNaN && math.Float32bits(got[i]) != math.Float32bits(want[i]) {
				t.Fatalf("scale %#04x and code %d give %v, want %v", i/columns, i%columns, got[i], want[i])
			}
		}
	})
}
