package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

//go:generate go run -C _gen ./indexed
//go:generate go run -C _gen ./indexed convert

func init() { routine.Indexed[routine.Generic] = indexedGeneric() }

// indexedGeneric returns the plain Go routines, which state what the assembly does.
func indexedGeneric() routine.IndexedTable {
	t := routine.IndexedTable{
		By32:          valueRoutinesGeneric[int32](),
		By64:          valueRoutinesGeneric[int64](),
		Pick:          [...]routine.Picker{1: pickGeneric[uint8], 2: pickGeneric[uint16], 4: pickGeneric[uint32], 8: pickGeneric[uint64]},
		StreamPick:    [...]routine.Picker{4: pickGeneric[uint32], 8: pickGeneric[uint64]},
		Drain:         drainGeneric,
		DrainFloat16:  drainHalvesGeneric(scalar.RoundFloat16),
		DrainBFloat16: drainHalvesGeneric(scalar.RoundBFloat16),
		Move:          moveGeneric,
		StreamRows:    moveGeneric,
		Decoders:      decodersGeneric(),
		Scale:         scaleGeneric,
		Multiply:      multipliersGeneric(),
		Divide32:      divideGeneric[float32],
		Divide64:      divideGeneric[float64],
	}
	for dtype, ops := range map[device.DType][routine.Ops]routine.Combiner{
		device.Int8:     combinersGeneric[int8](),
		device.Int16:    combinersGeneric[int16](),
		device.Int32:    combinersGeneric[int32](),
		device.Int64:    combinersGeneric[int64](),
		device.Uint8:    combinersGeneric[uint8](),
		device.Uint16:   combinersGeneric[uint16](),
		device.Uint32:   combinersGeneric[uint32](),
		device.Uint64:   combinersGeneric[uint64](),
		device.Float16:  halfCombinersGeneric(scalar.WidenFloat16),
		device.BFloat16: halfCombinersGeneric(scalar.WidenBFloat16),
		device.Float32:  combinersGeneric[float32](),
		device.Float64:  combinersGeneric[float64](),
	} {
		for op, combine := range ops {
			t.Combine[op][dtype] = combine
		}
	}
	genericGradients(&t)
	genericScatters(&t)
	return t
}

func valueRoutinesGeneric[I int32 | int64]() routine.ValueRoutines {
	return routine.ValueRoutines{
		Resolve: resolveGeneric[I],
		Take: [...]routine.Runner{
			1: eachRun(takeEach[I, uint8]), 2: eachRun(takeEach[I, uint16]), 4: eachRun(takeEach[I, uint32]), 8: eachRun(takeEach[I, uint64]),
		},
		StreamTake: [...]routine.Runner{4: eachRun(takeEach[I, uint32]), 8: eachRun(takeEach[I, uint64])},
		AddFloat32: eachRun(addEach[I, float32]),
		Put: [...]routine.Runner{
			1: eachRun(putEach[I, uint8]), 2: eachRun(putEach[I, uint16]), 4: eachRun(putEach[I, uint32]), 8: eachRun(putEach[I, uint64]),
		},
		Join:     joiners[I](),
		TakeRows: takeRowsGeneric[I], TakeShortRows: takeRowsGeneric[I],
		SumBags: [...]routine.BagSummer{
			device.Float16: sumHalfBagsGeneric[I](scalar.WidenFloat16), device.BFloat16: sumHalfBagsGeneric[I](scalar.WidenBFloat16),
			device.Float32: sumBagsGeneric[I, float32], device.Float64: sumBagsGeneric[I, float64],
		},
		WeighBags: weighBagsGeneric[I],
	}
}

func takeRowsGeneric[I int32 | int64](table, data, values unsafe.Pointer, n, bound, stride, width int) bool {
	for i := range n {
		v := element[I](values, i)
		if uint64(v) >= uint64(bound) {
			return false
		}
		copy(scalar.Bytes(unsafe.Add(data, i*width), width), scalar.Bytes(unsafe.Add(table, int(v)*stride), width))
	}
	return true
}

func resolveGeneric[T int32 | int64](places, starts []int, values unsafe.Pointer, rule *routine.Rule) (found routine.Finding) {
	r := *rule
	starts = starts[:len(places)]
	for i := range places {
		v := int64(element[T](values, i))
		if r.HasSkip && v == r.Skip {
			places[i] = routine.Nowhere
			found = routine.Skipped
			continue
		}
		v += v >> 63 & int64(r.Wrap)
		if uint64(v) >= uint64(r.Bound) {
			return routine.Bad
		}
		places[i] = starts[i] + int(v)*r.Stride
	}
	return found
}

func pickGeneric[T any](dst, src unsafe.Pointer, from []int, _, _ int) {
	for i, offset := range from {
		v := scalar.Load[T](unsafe.Add(src, offset))
		scalar.Store(unsafe.Add(dst, i*int(unsafe.Sizeof(v))), v)
	}
}

func moveGeneric(dst, src unsafe.Pointer, to, from []int, _ unsafe.Pointer, width int) {
	from = from[:len(to)]
	for i, offset := range to {
		copy(scalar.Bytes(unsafe.Add(dst, offset), width), scalar.Bytes(unsafe.Add(src, from[i]), width))
	}
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// combinersGeneric has a loop for each op, since Go would not inline one passed as a function.
func combinersGeneric[T number]() [routine.Ops]routine.Combiner {
	return [...]routine.Combiner{
		routine.Add: addGeneric[T], routine.AddWeighted: addWeightedGeneric[T],
		routine.Mul: mulGeneric[T], routine.Min: minGeneric[T], routine.Max: maxGeneric[T],
	}
}

func addGeneric[T number](dst, src unsafe.Pointer, to, from []int, _ unsafe.Pointer, width int) {
	from = from[:len(to)]
	for i, offset := range to {
		d, s := unsafe.Add(dst, offset), unsafe.Add(src, from[i])
		for j := uintptr(0); j < uintptr(width); j += unsafe.Sizeof(T(0)) {
			old, v := scalar.Load[T](unsafe.Add(d, j)), scalar.Load[T](unsafe.Add(s, j))
			scalar.Store(unsafe.Add(d, j), old+v)
		}
	}
}

func addWeightedGeneric[T number](dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int) {
	from = from[:len(to)]
	for i, offset := range to {
		d, s := unsafe.Add(dst, offset), unsafe.Add(src, from[i])
		weight := element[T](weights, i)
		for j := uintptr(0); j < uintptr(width); j += unsafe.Sizeof(T(0)) {
			old, v := scalar.Load[T](unsafe.Add(d, j)), scalar.Load[T](unsafe.Add(s, j))
			scalar.Store(unsafe.Add(d, j), old+T(weight*v)) //nolint:unconvert // it forbids a fused multiply-add
		}
	}
}

func mulGeneric[T number](dst, src unsafe.Pointer, to, from []int, _ unsafe.Pointer, width int) {
	from = from[:len(to)]
	for i, offset := range to {
		d, s := unsafe.Add(dst, offset), unsafe.Add(src, from[i])
		for j := uintptr(0); j < uintptr(width); j += unsafe.Sizeof(T(0)) {
			old, v := scalar.Load[T](unsafe.Add(d, j)), scalar.Load[T](unsafe.Add(s, j))
			scalar.Store(unsafe.Add(d, j), old*v)
		}
	}
}

func minGeneric[T number](dst, src unsafe.Pointer, to, from []int, _ unsafe.Pointer, width int) {
	from = from[:len(to)]
	for i, offset := range to {
		d, s := unsafe.Add(dst, offset), unsafe.Add(src, from[i])
		for j := uintptr(0); j < uintptr(width); j += unsafe.Sizeof(T(0)) {
			old, v := scalar.Load[T](unsafe.Add(d, j)), scalar.Load[T](unsafe.Add(s, j))
			scalar.Store(unsafe.Add(d, j), min(old, v))
		}
	}
}

func maxGeneric[T number](dst, src unsafe.Pointer, to, from []int, _ unsafe.Pointer, width int) {
	from = from[:len(to)]
	for i, offset := range to {
		d, s := unsafe.Add(dst, offset), unsafe.Add(src, from[i])
		for j := uintptr(0); j < uintptr(width); j += unsafe.Sizeof(T(0)) {
			old, v := scalar.Load[T](unsafe.Add(d, j)), scalar.Load[T](unsafe.Add(s, j))
			scalar.Store(unsafe.Add(d, j), max(old, v))
		}
	}
}

func halfCombinersGeneric(widen func(uint16) float32) (ops [routine.Ops]routine.Combiner) {
	for op := range routine.Ops {
		ops[op] = func(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int) {
			for i, offset := range to {
				for j := range width / 2 {
					d := unsafe.Add(dst, offset+4*j)
					old, v := scalar.Load[float32](d), widen(element[uint16](unsafe.Add(src, from[i]), j))
					switch op {
					case routine.Add:
						v += old
					case routine.AddWeighted:
						v = old + float32(element[float32](weights, i)*v)
					case routine.Mul:
						v *= old
					case routine.Min:
						v = min(old, v)
					default:
						v = max(old, v)
					}
					scalar.Store(d, v)
				}
			}
		}
	}
	return ops
}

func drainGeneric(dst, tile unsafe.Pointer, bytes int, _ bool) {
	copy(scalar.Bytes(dst, bytes), scalar.Bytes(tile, bytes))
	clear(scalar.Bytes(tile, bytes))
}

func drainHalvesGeneric(round func(float32) uint16) routine.Drainer {
	return func(dst, tile unsafe.Pointer, bytes int, _ bool) {
		for i := range bytes / 2 {
			scalar.Store(unsafe.Add(dst, 2*i), round(element[float32](tile, i)))
		}
		clear(scalar.Bytes(tile, 2*bytes))
	}
}

func divideGeneric[T float32 | float64](row unsafe.Pointer, n int, divisor T) {
	for i := range n {
		scalar.Store(unsafe.Add(row, i*int(unsafe.Sizeof(divisor))), element[T](row, i)/divisor)
	}
}

// element returns element i of the array at p.
func element[T number](p unsafe.Pointer, i int) T {
	return scalar.Load[T](unsafe.Add(p, i*int(unsafe.Sizeof(T(0)))))
}
