package index

import (
	"errors"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// Check returns the error of x, if it has one.
func Check(e *engine.Engine, x *device.Index) error {
	r := Open(e, x, 0)
	defer r.Close()
	for i := range x.Entries {
		if a := &x.Entries[i]; a.Index != 0 {
			r.Add(a.Len, grid.Position{grid.InValues: a.Index * r.ValueSize})
		}
	}
	r.SortBy(grid.InValues)
	r.Prepare(r.BlockLimit(e.Task, 0))
	if load := engine.Traffic(r.Entries(0), 0); !e.Small(load) {
		return r.Result(r.RunRanges(r.Blocks, load, r.checkBlocks))
	}
	return r.Result(r.checkBlocks(&r.Own, 0, r.Blocks))
}

func (r *Reader) checkBlocks(w *engine.Worker, first, end int) bool {
	b := &w.Cursor
	b.Seek(&r.Grid, first)
	for range end - first {
		if r.Resolve(w, w.Places[:b.Len], b.At[grid.InValues])&routine.Bad != 0 {
			return false
		}
		b.Next(&r.Grid)
	}
	return true
}

var errIndexChanged = errors.New("cpu: an index changed while a kernel was reading it")

// FirstBad returns the error for the first value of x that is out of range.
// Workers meet values in any order, and only say that there is one.
func FirstBad(x *device.Index) error {
	values, size := memory.Start(&x.Values), x.Values.DType.Size()
	var entry walk.Odometer
	entry.Seek(x.Entries, 0)
	for e := range walk.Count(x.Entries) {
		for i, coord := range x.Coords {
			v := Integer(unsafe.Add(values, (entry.Index+i*x.CoordStride)*size), size)
			if x.HasSkip && v == x.Skip || v < int64(coord.Bound) && (v >= 0 || x.FromEnd && v >= -int64(coord.Bound)) {
				continue
			}
			return &device.IndexError{Op: x.Op, Position: e*len(x.Coords) + i, Value: v, Bound: coord.Bound, FromEnd: x.FromEnd}
		}
		entry.Next()
	}
	return errIndexChanged
}

// Integer returns the int32 or int64 at p.
func Integer(p unsafe.Pointer, size int) int64 {
	if size == 4 {
		return int64(scalar.Load[int32](p))
	}
	return scalar.Load[int64](p)
}
