package gather

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

var oneRun = device.Axis{Len: 1}

// runSmall runs a gather so small that planning it would take longer than the work,
// and reports whether it has. It takes runs of entries whose values, and whose rows of
// Dst, are dense. It gives up at any value that is not in [0, Bound).
func runSmall(e *engine.Engine, k *device.Gather) bool {
	x := &k.Index
	if len(x.Coords) != 1 || len(x.Entries) > 2 || len(k.Slice) > 1 || x.HasSkip || k.Dst.DType != k.Src.DType {
		return false
	}
	runs, n, columns, size := &oneRun, 1, 1, k.Src.DType.Size()
	for i := range k.Slice {
		row := &k.Slice[i]
		columns = row.Len
		if row.Dst != 1 || row.Src != 1 {
			return false
		}
	}
	if len(x.Entries) > 0 {
		run := &x.Entries[len(x.Entries)-1]
		n = run.Len
		if run.Dst != columns || run.Src != 0 || run.Index != 1 {
			return false
		}
	}
	if len(x.Entries) == 2 {
		runs = &x.Entries[0]
	}
	entries, width, bound, stride := runs.Len*n, columns*size, x.Coords[0].Bound, x.Coords[0].Stride*size
	if entries > e.Stage || width > e.Stage || entries*width > e.Stage {
		return false
	}
	by, valueSize := index.ValueRoutines(e, x)
	dst, src, values := memory.Start(&k.Dst), memory.Start(&k.Src), memory.Start(&x.Values)
	if stride == width && width < len(by.Take) && by.Take[width] != nil {
		return by.Take[width](src, dst, values, routine.Runs{
			Count: runs.Len, Len: n, Bound: bound, Step: width,
			TableStep: runs.Src * size, DataStep: runs.Dst * size, ValueStep: runs.Index * valueSize,
		})
	}
	take := by.TakeRows
	if width < engine.Line {
		take = by.TakeShortRows
	}
	ok := entries <= e.SmallGather
	for r := 0; ok && r < runs.Len; r++ {
		ok = take(unsafe.Add(src, r*runs.Src*size), unsafe.Add(dst, r*runs.Dst*size), unsafe.Add(values, r*runs.Index*valueSize), n, bound, stride, width)
	}
	return ok
}
