package asm

import (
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
