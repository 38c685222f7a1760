package indexed

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// few is a gather so small that planning it would take longer than a plain loop.
// It has runs of entries whose values, and whose rows of Dst, are dense.
type few struct {
	dst, src, values unsafe.Pointer
	runs             *device.Axis
	n                int // entries in a run
	bound, stride    int
	size, width      int
}

var oneRun = device.Axis{Len: 1}

// gatherFew runs k if it is such a gather, and reports whether it has. It gives up
// at any value that is not in [0, Bound).
func (e *Engine) gatherFew(k *device.Gather) bool {
	x := &k.Index
	if len(x.Coords) != 1 || len(x.Entries) > 2 || len(k.Slice) > 1 || x.HasSkip || k.Dst.DType != k.Src.DType {
		return false
	}
	runs, n, columns, size := &oneRun, 1, 1, k.Src.DType.Size()
	for i := range k.Slice {
		row := &k.Slice[i]
		if columns = row.Len; row.Dst != 1 || row.Src != 1 {
			return false
		}
	}
	if len(x.Entries) > 0 {
		run := &x.Entries[len(x.Entries)-1]
		if n = run.Len; run.Dst != columns || run.Src != 0 || run.Index != 1 {
			return false
		}
	}
	if len(x.Entries) == 2 {
		runs = &x.Entries[0]
	}
	if runs.Len*n > e.Few || columns > e.Stage || runs.Len*n*columns*size > e.Stage {
		return false
	}
	f := few{start(&k.Dst), start(&k.Src), start(&x.Values), runs, n, x.Coords[0].Bound, x.Coords[0].Stride * size, size, columns * size}
	if x.Values.DType == device.Int32 {
		return runFew[int32](&f, &e.Routines.By32)
	}
	return runFew[int64](&f, &e.Routines.By64)
}

func runFew[I int32 | int64](f *few, by *routine.ValueRoutines) bool {
	for r := range f.runs.Len {
		dst, src := unsafe.Add(f.dst, r*f.runs.Dst*f.size), unsafe.Add(f.src, r*f.runs.Src*f.size)
		values := unsafe.Add(f.values, r*f.runs.Index*int(unsafe.Sizeof(I(0))))
		var ok bool
		switch {
		case f.width == 4:
			ok = fewWords[I](f, dst, src, values)
		case f.width >= line:
			ok = by.TakeRows(src, dst, values, f.n, f.bound, f.stride, f.width)
		default:
			ok = fewRows[I](f, dst, src, values)
		}
		if !ok {
			return false
		}
	}
	return true
}

// The loops are functions of their own to keep their variables in registers.

//go:noinline
func fewWords[I int32 | int64](f *few, dst, src, values unsafe.Pointer) bool {
	for i := range f.n {
		v := scalar.Load[I](unsafe.Add(values, i*int(unsafe.Sizeof(I(0)))))
		if uint64(v) >= uint64(f.bound) {
			return false
		}
		scalar.Store(unsafe.Add(dst, 4*i), scalar.Load[uint32](unsafe.Add(src, int(v)*f.stride)))
	}
	return true
}

//go:noinline
func fewRows[I int32 | int64](f *few, dst, src, values unsafe.Pointer) bool {
	for i := range f.n {
		v := scalar.Load[I](unsafe.Add(values, i*int(unsafe.Sizeof(I(0)))))
		if uint64(v) >= uint64(f.bound) {
			return false
		}
		copy(scalar.Bytes(unsafe.Add(dst, i*f.width), f.width), scalar.Bytes(unsafe.Add(src, int(v)*f.stride), f.width))
	}
	return true
}
