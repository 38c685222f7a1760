//go:build (amd64 || arm64) && !purego

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

func vectorMoves(t *routine.DenseTable) {
	t.Stream, t.Fence = streamVector, fence
	for i, fill := range [...]fillFunc{fillRows8, fillRows16, fillRows32, fillRows64, fillRows128} {
		t.FillRows[i] = watchFill(fill, 1<<i)
	}
	t.Blend, t.StreamBlend = watchBlend(blendLines), watchBlend(streamBlendLines)
	for size, transpose := range map[int]routine.Transposer{1: transpose8, 2: transpose16, 4: transpose32, 8: transpose64} {
		t.Transpose[size] = watchTransposer(transpose, size)
	}
}

// streamable returns the part of the n bytes at dst that streaming stores can
// write. None is narrower than a word, and no line should get both kinds of store.
func streamable(dst unsafe.Pointer, n int) (start, end int) {
	const word = 4
	if (uintptr(dst)|uintptr(n))%word == 0 {
		return 0, n
	}
	start = min(int(-uintptr(dst)%routine.Line), n)
	return start, n - (n-start)%routine.Line
}

func streamVector(dst, src unsafe.Pointer, n int) {
	race.Read(src, n)
	race.Write(dst, n)
	start, end := streamable(dst, n)
	if start > 0 {
		streamGeneric(dst, src, start)
	}
	if start < end {
		streamWords(unsafe.Add(dst, start), unsafe.Add(src, start), end-start)
	}
	if end < n {
		streamGeneric(unsafe.Add(dst, end), unsafe.Add(src, end), n-end)
	}
}

// watchFill tells the race detector what fill uses.
func watchFill(fill fillFunc, size int) fillFunc {
	if !race.Enabled {
		return fill
	}
	return func(dst, src unsafe.Pointer, n, rows, dstStep, srcStep int) {
		for i := range rows {
			race.Read(unsafe.Add(src, i*srcStep), size)
			race.Write(unsafe.Add(dst, i*dstStep), n)
		}
		fill(dst, src, n, rows, dstStep, srcStep)
	}
}

// watchTransposer tells the race detector what transpose uses.
func watchTransposer(transpose routine.Transposer, size int) routine.Transposer {
	if !race.Enabled {
		return transpose
	}
	return func(dst, src unsafe.Pointer, rows, columns, dstStep, srcStep int) {
		for i := range rows {
			race.Read(unsafe.Add(src, i*srcStep), columns*size)
		}
		for j := range columns {
			race.Write(unsafe.Add(dst, j*dstStep), rows*size)
		}
		transpose(dst, src, rows, columns, dstStep, srcStep)
	}
}

type blendFunc = func(dst, a, b, mask unsafe.Pointer, period, n int)

// watchBlend tells the race detector what blend uses.
func watchBlend(blend blendFunc) blendFunc {
	if !race.Enabled {
		return blend
	}
	return func(dst, a, b, mask unsafe.Pointer, period, n int) {
		race.Read(a, n)
		race.Read(b, n)
		race.Read(mask, period+routine.Line)
		race.Write(dst, n)
		blend(dst, a, b, mask, period, n)
	}
}

// streamWords needs dst and n to be multiples of 4.

//go:noescape
func streamWords(dst, src unsafe.Pointer, n int)

func fence()

//go:noescape
func fillRows8(dst, src unsafe.Pointer, n, rows, dstStep, srcStep int)

//go:noescape
func fillRows16(dst, src unsafe.Pointer, n, rows, dstStep, srcStep int)

//go:noescape
func fillRows32(dst, src unsafe.Pointer, n, rows, dstStep, srcStep int)

//go:noescape
func fillRows64(dst, src unsafe.Pointer, n, rows, dstStep, srcStep int)

//go:noescape
func fillRows128(dst, src unsafe.Pointer, n, rows, dstStep, srcStep int)

//go:noescape
func blendLines(dst, a, b, mask unsafe.Pointer, period, n int)

//go:noescape
func streamBlendLines(dst, a, b, mask unsafe.Pointer, period, n int)

//go:noescape
func transpose8(dst, src unsafe.Pointer, rows, columns, dstStep, srcStep int)

//go:noescape
func transpose16(dst, src unsafe.Pointer, rows, columns, dstStep, srcStep int)

//go:noescape
func transpose32(dst, src unsafe.Pointer, rows, columns, dstStep, srcStep int)

//go:noescape
func transpose64(dst, src unsafe.Pointer, rows, columns, dstStep, srcStep int)
