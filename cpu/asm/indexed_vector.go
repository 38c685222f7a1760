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
	useVectors[int32](&t.By32, resolve32, routine.ValueRoutines{
		Take:       [...]routine.Runner{1: take8By32, 2: take16By32, 4: take32By32, 8: take64By32},
		StreamTake: [...]routine.Runner{4: streamTake32By32, 8: streamTake64By32},
		AddFloat32: addFloat32By32, TakeRows: takeRowsBy32, WeighBags: addWeightedBagsFloat32By32,
		SumBags: [...]routine.BagSummer{
			device.Float16: addBagsFloat16By32, device.BFloat16: addBagsBFloat16By32,
			device.Float32: addBagsFloat32By32, device.Float64: addBagsFloat64By32,
		},
	})
	useVectors[int64](&t.By64, resolve64, routine.ValueRoutines{
		Take:       [...]routine.Runner{1: take8By64, 2: take16By64, 4: take32By64, 8: take64By64},
		StreamTake: [...]routine.Runner{4: streamTake32By64, 8: streamTake64By64},
		AddFloat32: addFloat32By64, TakeRows: takeRowsBy64, WeighBags: addWeightedBagsFloat32By64,
		SumBags: [...]routine.BagSummer{
			device.Float16: addBagsFloat16By64, device.BFloat16: addBagsBFloat16By64,
			device.Float32: addBagsFloat32By64, device.Float64: addBagsFloat64By64,
		},
	})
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
		t.VectorAdd[dtype] = true
	}
	t.Divide32, t.Divide64 = divideVector(divideFloat32), divideVector(divideFloat64)
	vectorGradients(&t)
	useConverters(&t, vectorISA)
	vectorDecoders(&t)
	vectorMultipliers(&t)
	routine.Indexed[vectorISA] = t
}

// useVectors replaces the twins in by with the assembly for values of type I.
func useVectors[I int32 | int64](by *routine.ValueRoutines, resolve resolveFunc, asm routine.ValueRoutines) {
	by.Resolve = resolveVector(resolve, by.Resolve, int(unsafe.Sizeof(I(0))))
	by.Take, by.StreamTake = watchTakes[I](asm.Take), watchTakes[I](asm.StreamTake)
	by.AddFloat32 = watchRunner[I](asm.AddFloat32, 4, true)
	by.TakeRows = watchRowTaker[I](asm.TakeRows)
	by.WeighBags = watchBagSummer[I](asm.WeighBags, 4, 1)
	for dtype, sum := range asm.SumBags {
		if d := device.DType(dtype); sum != nil {
			by.SumBags[dtype] = watchBagSummer[I](sum, d.Wide().Size(), d.Wide().Size()/d.Size())
		}
	}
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
