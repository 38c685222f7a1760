package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// eachRun makes a Runner from the loop over one run, whose data lie step apart.
func eachRun(loop func(table, data, values unsafe.Pointer, n, bound, step int) bool) routine.Runner {
	return func(table, data, values unsafe.Pointer, r routine.Runs) bool {
		for i := range r.Count {
			if !loop(unsafe.Add(table, i*r.TableStep), unsafe.Add(data, i*r.DataStep), unsafe.Add(values, i*r.ValueStep), r.Len, r.Bound, r.Step) {
				return false
			}
		}
		return true
	}
}

// joiners serve every instruction set, since vectors have nothing to offer them.
func joiners[I int32 | int64]() [device.Float64 + 1][routine.Ops]routine.Runner {
	return [...][routine.Ops]routine.Runner{
		device.Int8: joinersOf[I, int8](), device.Uint8: joinersOf[I, uint8](),
		device.Int16: joinersOf[I, int16](), device.Uint16: joinersOf[I, uint16](),
		device.Int32: joinersOf[I, int32](), device.Uint32: joinersOf[I, uint32](),
		device.Int64: joinersOf[I, int64](), device.Uint64: joinersOf[I, uint64](),
		device.Float32: joinersOf[I, float32](), device.Float64: joinersOf[I, float64](),
	}
}

func joinersOf[I int32 | int64, T number]() [routine.Ops]routine.Runner {
	return [...]routine.Runner{
		routine.Add: eachRun(addEach[I, T]), routine.Mul: eachRun(mulEach[I, T]),
		routine.Min: eachRun(minEach[I, T]), routine.Max: eachRun(maxEach[I, T]),
	}
}

// Each op has a loop of its own, since Go would not inline one passed as a function.

func takeEach[I int32 | int64, T number](table, data, values unsafe.Pointer, n, bound, _ int) bool {
	for i := range n {
		v := scalar.Load[I](unsafe.Add(values, i*int(unsafe.Sizeof(I(0)))))
		if uint64(v) >= uint64(bound) {
			return false
		}
		scalar.Store(unsafe.Add(data, i*int(unsafe.Sizeof(T(0)))), scalar.Load[T](unsafe.Add(table, int(v)*int(unsafe.Sizeof(T(0))))))
	}
	return true
}

func putEach[I int32 | int64, T number](table, data, values unsafe.Pointer, n, bound, step int) bool {
	for i, at := 0, 0; i < n; i, at = i+1, at+step {
		v := scalar.Load[I](unsafe.Add(values, i*int(unsafe.Sizeof(I(0)))))
		if uint64(v) >= uint64(bound) {
			return false
		}
		p := unsafe.Add(table, int(v)*int(unsafe.Sizeof(T(0))))
		scalar.Store(p, scalar.Load[T](unsafe.Add(data, at)))
	}
	return true
}

func addEach[I int32 | int64, T number](table, data, values unsafe.Pointer, n, bound, step int) bool {
	for i, at := 0, 0; i < n; i, at = i+1, at+step {
		v := scalar.Load[I](unsafe.Add(values, i*int(unsafe.Sizeof(I(0)))))
		if uint64(v) >= uint64(bound) {
			return false
		}
		p := unsafe.Add(table, int(v)*int(unsafe.Sizeof(T(0))))
		scalar.Store(p, scalar.Load[T](p)+scalar.Load[T](unsafe.Add(data, at)))
	}
	return true
}

func mulEach[I int32 | int64, T number](table, data, values unsafe.Pointer, n, bound, step int) bool {
	for i, at := 0, 0; i < n; i, at = i+1, at+step {
		v := scalar.Load[I](unsafe.Add(values, i*int(unsafe.Sizeof(I(0)))))
		if uint64(v) >= uint64(bound) {
			return false
		}
		p := unsafe.Add(table, int(v)*int(unsafe.Sizeof(T(0))))
		scalar.Store(p, scalar.Load[T](p)*scalar.Load[T](unsafe.Add(data, at)))
	}
	return true
}

func minEach[I int32 | int64, T number](table, data, values unsafe.Pointer, n, bound, step int) bool {
	for i, at := 0, 0; i < n; i, at = i+1, at+step {
		v := scalar.Load[I](unsafe.Add(values, i*int(unsafe.Sizeof(I(0)))))
		if uint64(v) >= uint64(bound) {
			return false
		}
		p := unsafe.Add(table, int(v)*int(unsafe.Sizeof(T(0))))
		scalar.Store(p, min(scalar.Load[T](p), scalar.Load[T](unsafe.Add(data, at))))
	}
	return true
}

func maxEach[I int32 | int64, T number](table, data, values unsafe.Pointer, n, bound, step int) bool {
	for i, at := 0, 0; i < n; i, at = i+1, at+step {
		v := scalar.Load[I](unsafe.Add(values, i*int(unsafe.Sizeof(I(0)))))
		if uint64(v) >= uint64(bound) {
			return false
		}
		p := unsafe.Add(table, int(v)*int(unsafe.Sizeof(T(0))))
		scalar.Store(p, max(scalar.Load[T](p), scalar.Load[T](unsafe.Add(data, at))))
	}
	return true
}
