package kerneltest

import (
	"testing"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

func Tuned(workers int) *engine.Engine { return newEngine(routine.Usable()[0], workers, engine.Tuned) }

func OperandOf[T any](dtype device.DType, data []T) device.Operand {
	bytes := scalar.Bytes(unsafe.Pointer(unsafe.SliceData(data)), len(data)*dtype.Size())
	return device.Operand{Buffer: device.Host(bytes), DType: dtype}
}

func Zeroed(dtype device.DType, n int) device.Operand {
	return device.Operand{Buffer: device.Host(make([]byte, n*dtype.Size())), DType: dtype}
}

// Sparse returns n zeros that take no memory until they are written.
func Sparse(t *testing.T, dtype device.DType, n int) device.Operand {
	t.Helper()
	return device.Operand{Buffer: device.Host(guard.New(t, n*dtype.Size())), DType: dtype}
}

// RowScatter returns an addition in place to the given rows of a matrix.
func RowScatter(table device.Operand, rows, columns int, index []int64) *device.Scatter {
	return &device.Scatter{
		Dst: table, Src: Zeroed(table.DType, len(index)*columns), Combiner: device.Add,
		Index: device.Index{
			Values:  OperandOf(device.Int64, index),
			Entries: []device.Axis{{Len: len(index), Src: columns, Index: 1}},
			Coords:  []device.Coord{{Bound: rows, Stride: columns}},
		},
		Slice: []device.Axis{{Len: columns, Dst: 1, Src: 1}},
	}
}

// Mirror returns the gather that reads what a RowScatter writes.
func Mirror(k *device.Scatter) *device.Gather {
	g := &device.Gather{Dst: k.Src, Src: k.Dst, Index: k.Index, Slice: k.Slice}
	g.Index.Entries = []device.Axis{{Len: k.Index.Entries[0].Len, Dst: k.Slice[0].Len, Index: 1}}
	return g
}

func RaggedBags(index, offsets []int64, rows, columns int, mode device.BagMode) device.Bags {
	return device.Bags{
		Index: device.Index{
			Op:      "test",
			Values:  OperandOf(device.Int64, index),
			Entries: []device.Axis{{Len: len(index), Index: 1}},
			Coords:  []device.Coord{{Bound: rows, Stride: columns}},
		},
		Offsets: OperandOf(device.Int64, offsets),
		Rows:    device.Axis{Len: len(offsets) - 1, Index: 1, Dst: columns, Src: columns},
		Columns: device.Axis{Len: columns, Dst: 1, Src: 1},
		Mode:    mode,
	}
}
