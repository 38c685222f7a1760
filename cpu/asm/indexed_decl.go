//go:build (amd64 || arm64) && !purego

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
)

//go:noescape
func resolve32(places, starts []int, values unsafe.Pointer, top, stride, wrap int, skip, skipMask int64) (bad, skipped int)

//go:noescape
func resolve64(places, starts []int, values unsafe.Pointer, top, stride, wrap int, skip, skipMask int64) (bad, skipped int)

//go:noescape
func pick8(dst, src unsafe.Pointer, from []int, ahead, aheadStep int)

//go:noescape
func pick16(dst, src unsafe.Pointer, from []int, ahead, aheadStep int)

//go:noescape
func pick32(dst, src unsafe.Pointer, from []int, ahead, aheadStep int)

//go:noescape
func pick64(dst, src unsafe.Pointer, from []int, ahead, aheadStep int)

//go:noescape
func moveRows(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func streamRows(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addWeightedFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func mulFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func minFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func maxFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addBFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addWeightedBFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func mulBFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func minBFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func maxBFloat16(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addFloat32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addWeightedFloat32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func mulFloat32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func minFloat32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func maxFloat32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addFloat64(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addWeightedFloat64(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func mulFloat64(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func minFloat64(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func maxFloat64(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addInt32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func addInt64(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func mulInt32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func minInt32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func maxInt32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func minUint32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func maxUint32(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func minInt64(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func maxInt64(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int)

//go:noescape
func divideFloat32(row unsafe.Pointer, bytes int, divisor float32)

//go:noescape
func divideFloat64(row unsafe.Pointer, bytes int, divisor float64)

//go:noescape
func streamPick32(dst, src unsafe.Pointer, from []int, ahead, aheadStep int)

//go:noescape
func streamPick64(dst, src unsafe.Pointer, from []int, ahead, aheadStep int)

//go:noescape
func drainBytes(dst, tile unsafe.Pointer, bytes int, stream bool)

//go:noescape
func drainFloat16(dst, tile unsafe.Pointer, bytes int, stream bool)

//go:noescape
func drainBFloat16(dst, tile unsafe.Pointer, bytes int, stream bool)

//go:noescape
func take8By32(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func take16By32(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func take32By32(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func take64By32(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func streamTake32By32(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func streamTake64By32(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func addFloat32By32(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func take8By64(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func take16By64(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func take32By64(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func take64By64(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func streamTake32By64(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func streamTake64By64(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func addFloat32By64(table, data, values unsafe.Pointer, r routine.Runs) bool

//go:noescape
func takeRowsBy32(table, data, values unsafe.Pointer, n, bound, stride, width int) bool

//go:noescape
func takeRowsBy64(table, data, values unsafe.Pointer, n, bound, stride, width int) bool

//go:noescape
func addBagsFloat16By32(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

//go:noescape
func addBagsFloat16By64(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

//go:noescape
func addBagsBFloat16By32(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

//go:noescape
func addBagsBFloat16By64(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

//go:noescape
func addBagsFloat32By32(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

//go:noescape
func addBagsFloat32By64(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

//go:noescape
func addBagsFloat64By32(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

//go:noescape
func addBagsFloat64By64(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

//go:noescape
func addWeightedBagsFloat32By32(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool

//go:noescape
func addWeightedBagsFloat32By64(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool
