package asm

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// genericScatters fills in the routines of Scatter that have no assembly of their own.
func genericScatters(t *routine.IndexedTable) {
	useConverters(t, routine.Generic)
	for _, dtype := range []device.DType{device.Int8, device.Uint8} {
		t.Combine[routine.Add][dtype] = addPacked[uint8]
	}
	for _, dtype := range []device.DType{device.Int16, device.Uint16} {
		t.Combine[routine.Add][dtype] = addPacked[uint16]
	}
}

// useConverters has Assign call the converters of an instruction set for each row.
func useConverters(t *routine.IndexedTable, isa routine.ISA) {
	assign := func(dstType, srcType device.DType) {
		convert, size := &routine.Dense[isa].Convert[dstType][srcType], srcType.Size()
		t.Assign[dstType][srcType] = func(dst, src unsafe.Pointer, to, from []int, _ unsafe.Pointer, width int) {
			n := width / size
			for i, offset := range to {
				(*convert)(unsafe.Add(dst, offset), unsafe.Add(src, from[i]), n)
			}
		}
	}
	for _, half := range []device.DType{device.Float16, device.BFloat16} {
		assign(half, device.Float32)
		assign(device.Float32, half)
	}
}

// addPacked adds rows of narrow integers a word at a time. Their top bits are added apart,
// so that no carry passes from one to the next.
func addPacked[T uint8 | uint16](dst, src unsafe.Pointer, to, from []int, _ unsafe.Pointer, width int) {
	const word = 8
	whole, tops := width&^(word-1), math.MaxUint64/uint64(^T(0))*uint64(^(^T(0)>>1))
	for i := 0; i < len(to) && whole > 0; i++ {
		d, s := unsafe.Add(dst, to[i]), unsafe.Add(src, from[i])
		for j := 0; j < whole; j += word {
			a, b := scalar.Load[uint64](unsafe.Add(d, j)), scalar.Load[uint64](unsafe.Add(s, j))
			scalar.Store(unsafe.Add(d, j), (a&^tops+b&^tops)^(a^b)&tops)
		}
	}
	if whole < width {
		addGeneric[T](unsafe.Add(dst, whole), unsafe.Add(src, whole), to, from, nil, width-whole)
	}
}
