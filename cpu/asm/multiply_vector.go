//go:build (amd64 || arm64) && !purego

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// Tables of float64 are too rare to earn assembly here.
func vectorMultipliers(t *routine.IndexedTable) {
	for dtype, vectors := range map[device.DType]routine.Multiplier{
		device.Float16: multiplyRowsFloat16, device.BFloat16: multiplyRowsBFloat16, device.Float32: multiplyRowsFloat32,
	} {
		twin := t.Multiply[dtype]
		t.Multiply[dtype] = func(sums, src, other unsafe.Pointer, to, from []int, n int) {
			if n < floatLanes {
				twin(sums, src, other, to, from, n)
				return
			}
			if race.Enabled {
				race.Write(sums, 4*len(to)*((n-1)/routine.Fan+1))
				for i, offset := range to {
					race.Read(unsafe.Add(src, from[i]), n*dtype.Size())
					race.Read(unsafe.Add(other, offset), 4*n)
				}
			}
			vectors(sums, src, other, to, from, n)
		}
	}
}

//go:noescape
func multiplyRowsFloat16(sums, src, other unsafe.Pointer, to, from []int, n int)

//go:noescape
func multiplyRowsBFloat16(sums, src, other unsafe.Pointer, to, from []int, n int)

//go:noescape
func multiplyRowsFloat32(sums, src, other unsafe.Pointer, to, from []int, n int)
