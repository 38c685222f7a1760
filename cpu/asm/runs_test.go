package asm

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

func TestRunRoutines(t *testing.T) {
	eachIndexedTable(t, func(t *testing.T, table, twin *routine.IndexedTable) {
		compareRunners[int32](t, &table.By32, &twin.By32)
		compareRunners[int64](t, &table.By64, &twin.By64)
	})
}

func compareRunners[I int32 | int64](t *testing.T, routines, twins *routine.ValueRoutines) {
	t.Helper()
	const bound = 9
	r, w, source, index := rand.New(rand.NewPCG(1, 2)), newWritePair(t), noisyRegion(t, 1, 0), guard.New(t, 0)
	for n := 1; n <= 19; n++ {
		eachPlacement(16, func(at, from guard.Place) {
			// Runs may share their table or their values, and their data may have gaps.
			count, tableStride, dataStride, valueStride := 1+r.IntN(3), r.IntN(2)*bound, n+r.IntN(2), r.IntN(2)*n
			values, good := someValues[I](r, index, from, (count-1)*valueStride+n, bound)
			lay := func(size int) (runs routine.Runs, tableBytes, dataBytes int) {
				runs = routine.Runs{
					Count: count, Len: n, Bound: bound, Step: size, Ahead: -1 << 20, AheadStep: 1 << 18,
					TableStep: tableStride * size, DataStep: dataStride * size, ValueStep: valueStride * int(unsafe.Sizeof(I(0))),
				}
				return runs, (count-1)*runs.TableStep + bound*size, (count-1)*runs.DataStep + n*size
			}
			take := func(run, twin routine.Runner, size int) {
				runs, tableBytes, dataBytes := lay(size)
				table := guard.Pointer(source.Slice(from, tableBytes))
				w.check(t, at, dataBytes, func(data unsafe.Pointer) {
					require.Equal(t, good, run(table, data, values, runs))
					fenceStores()
				}, func(data []byte) { twin(table, guard.Pointer(data), values, runs) })
			}
			for size := 1; size <= 8; size *= 2 {
				take(routines.Take[size], twins.Take[size], size)
				if size >= 4 && at.Gap%size == 0 {
					take(routines.StreamTake[size], twins.StreamTake[size], size)
				}
			}

			var got unsafe.Pointer
			runs, tableBytes, dataBytes := lay(4)
			data := guard.Pointer(source.Slice(from, dataBytes))
			w.check(t, at, tableBytes, func(table unsafe.Pointer) {
				got = table
				require.Equal(t, good, routines.AddFloat32(table, data, values, runs))
			}, func(table []byte) {
				twins.AddFloat32(guard.Pointer(table), data, values, runs)
				adoptNaNs[float32](got, table)
			})
		})
	}
}
