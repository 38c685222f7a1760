//go:build (amd64 || arm64) && !purego

package asm

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// Of the ops on integers, only those on wide ones are common enough to earn assembly.
func init() {
	t := indexedGeneric()
	t.By32 = routine.ValueRoutines{
		Resolve:      resolveVector(resolve32, t.By32.Resolve, 4),
		Take16:       watchRunner[int32](take16By32, 2, false),
		Take32:       watchRunner[int32](take32By32, 4, false),
		StreamTake32: watchRunner[int32](streamTake32By32, 4, false),
		AddFloat32:   watchRunner[int32](addFloat32By32, 4, true),
		TakeRows:     watchRowTaker[int32](takeRowsBy32),
		SumBags:      watchBagSummers[int32](sumBagsFloat16By32, sumBagsBFloat16By32, sumBagsFloat32By32, sumBagsFloat64By32),
		Put:          t.By32.Put,
		Join:         t.By32.Join,
	}
	t.By64 = routine.ValueRoutines{
		Resolve:      resolveVector(resolve64, t.By64.Resolve, 8),
		Take16:       watchRunner[int64](take16By64, 2, false),
		Take32:       watchRunner[int64](take32By64, 4, false),
		StreamTake32: watchRunner[int64](streamTake32By64, 4, false),
		AddFloat32:   watchRunner[int64](addFloat32By64, 4, true),
		TakeRows:     watchRowTaker[int64](takeRowsBy64),
		SumBags:      watchBagSummers[int64](sumBagsFloat16By64, sumBagsBFloat16By64, sumBagsFloat32By64, sumBagsFloat64By64),
		Put:          t.By64.Put,
		Join:         t.By64.Join,
	}
	for size, pick := range map[int]routine.Picker{1: pick8, 2: pick16, 4: pick32, 8: pick64} {
		t.Pick[size] = watchPicker(pick, size)
	}
	t.StreamPick[4], t.StreamPick[8] = watchPicker(streamPick32, 4), watchPicker(streamPick64, 8)
	t.Drain = watchDrainer(drainBytes, 1)
	t.DrainFloat16, t.DrainBFloat16 = watchDrainer(drainFloat16, 2), watchDrainer(drainBFloat16, 2)
	t.Move, t.StreamRows = watchCombiner(moveRows, device.Uint8), watchCombiner(streamRows, device.Uint8)
	for dtype, ops := range map[device.DType]map[routine.Op]routine.Combiner{
		device.Float16:  {routine.Add: addFloat16, routine.AddWeighted: addWeightedFloat16, routine.Mul: mulFloat16, routine.Min: minFloat16, routine.Max: maxFloat16},
		device.BFloat16: {routine.Add: addBFloat16, routine.AddWeighted: addWeightedBFloat16, routine.Mul: mulBFloat16, routine.Min: minBFloat16, routine.Max: maxBFloat16},
		device.Float32:  {routine.Add: addFloat32, routine.AddWeighted: addWeightedFloat32, routine.Mul: mulFloat32, routine.Min: minFloat32, routine.Max: maxFloat32},
		device.Float64:  {routine.Add: addFloat64, routine.AddWeighted: addWeightedFloat64, routine.Mul: mulFloat64, routine.Min: minFloat64, routine.Max: maxFloat64},
		device.Int32:    {routine.Add: addInt32, routine.Mul: mulInt32, routine.Min: minInt32, routine.Max: maxInt32},
		device.Uint32:   {routine.Add: addInt32, routine.Mul: mulInt32, routine.Min: minUint32, routine.Max: maxUint32},
		device.Int64:    {routine.Add: addInt64, routine.Min: minInt64, routine.Max: maxInt64},
		device.Uint64:   {routine.Add: addInt64},
	} {
		for op, combine := range ops {
			t.Combine[op][dtype] = watchCombiner(combine, dtype)
		}
	}
	t.Divide32, t.Divide64 = divideVector(divideFloat32), divideVector(divideFloat64)
	routine.Indexed[vectorISA] = t
}

type resolveFunc = func(places, starts []int, values unsafe.Pointer, top, stride, wrap int, skip, skipMask int64) (bad, skipped int)

// resolveVector leaves to twin the last few values, and rules whose products need
// more than a multiplication of 32 bits by 32.
func resolveVector(whole resolveFunc, twin routine.Resolver, size int) routine.Resolver {
	const lanes = 4
	return func(places, starts []int, values unsafe.Pointer, rule *routine.Rule) (found routine.Finding) {
		n := len(places) &^ (lanes - 1)
		if n == 0 || uint(rule.Bound|rule.Stride) > math.MaxUint32 {
			return twin(places, starts, values, rule)
		}
		race.Read(values, n*size)
		race.Read(unsafe.Pointer(&starts[0]), n*intBytes)
		race.Write(unsafe.Pointer(&places[0]), n*intBytes)
		var skipMask int64
		if rule.HasSkip {
			skipMask = -1
		}
		bad, skipped := whole(places[:n], starts, values, rule.Bound-1, rule.Stride, rule.Wrap, rule.Skip, skipMask)
		if bad != 0 {
			return routine.Bad
		}
		if skipped != 0 {
			found = routine.Skipped
		}
		if n < len(places) {
			found |= twin(places[n:], starts[n:], unsafe.Add(values, n*size), rule)
		}
		return found
	}
}

const intBytes = 8

// divideVector leaves to the twin what does not fill a vector.
func divideVector[T float32 | float64](whole func(row unsafe.Pointer, bytes int, divisor T)) func(unsafe.Pointer, int, T) {
	const vectorBytes = 32
	return func(row unsafe.Pointer, n int, divisor T) {
		size := int(unsafe.Sizeof(divisor))
		bytes := n * size &^ (vectorBytes - 1)
		if bytes > 0 {
			race.Write(row, bytes)
			whole(row, bytes, divisor)
		}
		if bytes < n*size {
			divideGeneric(unsafe.Add(row, bytes), n-bytes/size, divisor)
		}
	}
}

// watchPicker tells the race detector what pick uses.
func watchPicker(pick routine.Picker, size int) routine.Picker {
	if !race.Enabled {
		return pick
	}
	return func(dst, src unsafe.Pointer, from []int, ahead, pace int) {
		race.Write(dst, len(from)*size)
		for _, offset := range from {
			race.Read(unsafe.Add(src, offset), size)
		}
		pick(dst, src, from, ahead, pace)
	}
}

// watchRunner does likewise, for a routine that writes either the table or the data.
func watchRunner[I int32 | int64](run routine.Runner, size int, writesTable bool) routine.Runner {
	if !race.Enabled {
		return run
	}
	onTable, onData := race.Read, race.Write
	if writesTable {
		onTable, onData = onData, onTable
	}
	return func(table, data, values unsafe.Pointer, n, bound, ahead, pace int) bool {
		onData(data, n*size)
		for i := range n {
			if v := element[I](values, i); uint64(v) < uint64(bound) {
				onTable(unsafe.Add(table, int(v)*size), size)
			}
		}
		return run(table, data, values, n, bound, ahead, pace)
	}
}

// watchRowTaker does likewise.
func watchRowTaker[I int32 | int64](take routine.RowTaker) routine.RowTaker {
	if !race.Enabled {
		return take
	}
	return func(table, data, values unsafe.Pointer, n, bound, stride, width int) bool {
		race.Write(data, n*width)
		for i := range n {
			if v := element[I](values, i); uint64(v) < uint64(bound) {
				race.Read(unsafe.Add(table, int(v)*stride), width)
			}
		}
		return take(table, data, values, n, bound, stride, width)
	}
}

// watchBagSummers does likewise, and lists the routines by dtype.
func watchBagSummers[I int32 | int64](f16, bf16, f32, f64 routine.BagSummer) [device.Float64 + 1]routine.BagSummer {
	watch := func(add routine.BagSummer, dtype device.DType) routine.BagSummer {
		if !race.Enabled {
			return add
		}
		return func(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool {
			race.Write(sums, len(ends)*width/dtype.Size()*dtype.Wide().Size())
			for i := range ends[len(ends)-1] {
				if v := element[I](values, i); uint64(v) < uint64(bound) {
					race.Read(unsafe.Add(table, int(v)*stride), width)
				}
			}
			return add(sums, table, values, ends, last, bound, stride, width)
		}
	}
	return [...]routine.BagSummer{
		device.Float16: watch(f16, device.Float16), device.BFloat16: watch(bf16, device.BFloat16),
		device.Float32: watch(f32, device.Float32), device.Float64: watch(f64, device.Float64),
	}
}

// watchDrainer does likewise, for a tile with so many times the bytes of dst.
func watchDrainer(drain routine.Drainer, growth int) routine.Drainer {
	return func(dst, tile unsafe.Pointer, bytes int, stream bool) {
		race.Write(dst, bytes)
		race.Write(tile, growth*bytes)
		drain(dst, tile, bytes, stream)
	}
}

// watchCombiner does likewise, for rows of src with the given dtype.
func watchCombiner(combine routine.Combiner, dtype device.DType) routine.Combiner {
	if !race.Enabled {
		return combine
	}
	size, wide := dtype.Size(), dtype.Wide().Size()
	return func(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int) {
		for i, offset := range to {
			race.Read(unsafe.Add(src, from[i]), width)
			race.Write(unsafe.Add(dst, offset), width/size*wide)
		}
		if weights != nil {
			race.Read(weights, len(to)*wide)
		}
		combine(dst, src, to, from, weights, width)
	}
}

//go:noescape
func resolve32(places, starts []int, values unsafe.Pointer, top, stride, wrap int, skip, skipMask int64) (bad, skipped int)

//go:noescape
func resolve64(places, starts []int, values unsafe.Pointer, top, stride, wrap int, skip, skipMask int64) (bad, skipped int)

//go:noescape
func pick8(dst, src unsafe.Pointer, from []int, ahead, pace int)

//go:noescape
func pick16(dst, src unsafe.Pointer, from []int, ahead, pace int)

//go:noescape
func pick32(dst, src unsafe.Pointer, from []int, ahead, pace int)

//go:noescape
func pick64(dst, src unsafe.Pointer, from []int, ahead, pace int)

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
func streamPick32(dst, src unsafe.Pointer, from []int, ahead, pace int)

//go:noescape
func streamPick64(dst, src unsafe.Pointer, from []int, ahead, pace int)

//go:noescape
func drainBytes(dst, tile unsafe.Pointer, bytes int, stream bool)

//go:noescape
func drainFloat16(dst, tile unsafe.Pointer, bytes int, stream bool)

//go:noescape
func drainBFloat16(dst, tile unsafe.Pointer, bytes int, stream bool)

//go:noescape
func take16By32(table, data, values unsafe.Pointer, n, bound, ahead, pace int) bool

//go:noescape
func take32By32(table, data, values unsafe.Pointer, n, bound, ahead, pace int) bool

//go:noescape
func streamTake32By32(table, data, values unsafe.Pointer, n, bound, ahead, pace int) bool

//go:noescape
func addFloat32By32(table, data, values unsafe.Pointer, n, bound, ahead, pace int) bool

//go:noescape
func take16By64(table, data, values unsafe.Pointer, n, bound, ahead, pace int) bool

//go:noescape
func take32By64(table, data, values unsafe.Pointer, n, bound, ahead, pace int) bool

//go:noescape
func streamTake32By64(table, data, values unsafe.Pointer, n, bound, ahead, pace int) bool

//go:noescape
func addFloat32By64(table, data, values unsafe.Pointer, n, bound, ahead, pace int) bool

//go:noescape
func takeRowsBy32(table, data, values unsafe.Pointer, n, bound, stride, width int) bool

//go:noescape
func takeRowsBy64(table, data, values unsafe.Pointer, n, bound, stride, width int) bool

//go:noescape
func sumBagsFloat16By32(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool

//go:noescape
func sumBagsFloat16By64(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool

//go:noescape
func sumBagsBFloat16By32(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool

//go:noescape
func sumBagsBFloat16By64(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool

//go:noescape
func sumBagsFloat32By32(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool

//go:noescape
func sumBagsFloat32By64(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool

//go:noescape
func sumBagsFloat64By32(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool

//go:noescape
func sumBagsFloat64By64(sums, table, values unsafe.Pointer, ends []int, last, bound, stride, width int) bool
