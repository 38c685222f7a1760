//go:build (amd64 || arm64) && !purego

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

func vectorSums(t *routine.DenseTable) {
	for dtype, a := range map[device.DType]routine.Adder{
		device.Uint8:    {AddRows: addRowsUint8},
		device.Uint16:   {AddRows: addRowsUint16},
		device.Uint32:   {AddRows: addRowsUint32, Fold: foldUint32},
		device.Uint64:   {AddRows: addRowsUint64, Fold: foldUint64},
		device.Float16:  {AddRows: addRowsFloat16, Fold: foldFloat16},
		device.BFloat16: {AddRows: addRowsBFloat16, Fold: foldBFloat16},
		device.Float32:  {AddRows: addRowsFloat32, Fold: foldFloat32},
		device.Float64:  {AddRows: addRowsFloat64, Fold: foldFloat64},
	} {
		a.Lanes = routine.Vector / dtype.Wide().Size()
		a.AddRows, a.Fold = watchSum(dtype, a.AddRows), watchSum(dtype, a.Fold)
		t.Adders[dtype] = a
	}
	addNarrowRuns(t)
}

// watchSum tells the race detector what sum uses. Surplus lanes are left out:
// their values reach no result, and they are written only to scratch.
func watchSum(dtype device.DType, sum func(*routine.Block)) func(*routine.Block) {
	if !race.Enabled || sum == nil {
		return sum
	}
	return func(k *routine.Block) {
		for g := range k.Groups {
			race.Write(unsafe.Add(k.Dst, g*k.GroupStep), (1+k.Repeats)*k.Batches*k.Width*dtype.Wide().Size())
			for i := range (1 + k.Repeats) * k.Batches * k.Terms {
				r, b, t := i/k.Terms/k.Batches, i/k.Terms%k.Batches, i%k.Terms
				race.Read(unsafe.Add(k.Src, r*k.RepeatStep+(g*routine.Fan+t)*k.TermStep+b*k.BatchStep), k.Width*dtype.Size())
			}
		}
		sum(k)
	}
}

//go:noescape
func addRowsUint8(k *routine.Block)

//go:noescape
func addRowsUint16(k *routine.Block)

//go:noescape
func addRowsUint32(k *routine.Block)

//go:noescape
func addRowsUint64(k *routine.Block)

//go:noescape
func addRowsFloat16(k *routine.Block)

//go:noescape
func addRowsBFloat16(k *routine.Block)

//go:noescape
func addRowsFloat32(k *routine.Block)

//go:noescape
func addRowsFloat64(k *routine.Block)

//go:noescape
func foldUint32(k *routine.Block)

//go:noescape
func foldUint64(k *routine.Block)

//go:noescape
func foldFloat16(k *routine.Block)

//go:noescape
func foldBFloat16(k *routine.Block)

//go:noescape
func foldFloat32(k *routine.Block)

//go:noescape
func foldFloat64(k *routine.Block)
