package dense

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// timeKernel times run on two operands of the given number of bytes each.
func timeKernel(b *testing.B, bytes int, run func(e *Engine, dst, src *memory.Buffer) error) {
	b.Helper()
	heap := new(memory.Heap)
	defer heap.Close()
	e := &Engine{&routine.Dense[routine.Usable()[0]], parallel.NewPool(0), heap, routine.StreamBytes}
	var operands [2]*memory.Buffer
	for i := range operands {
		var err error
		operands[i], err = heap.Alloc(bytes)
		require.NoError(b, err)
		defer operands[i].Free()
		clear(operands[i].Bytes())
	}
	b.SetBytes(int64(bytes))
	for b.Loop() {
		if err := run(e, operands[0], operands[1]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkTranspose(b *testing.B) {
	for size := 1; size <= 16; size *= 2 {
		for _, shape := range [][2]int{{500, 500}, {2001, 2001}, {2048, 2048}, {64, 1 << 16}, {1 << 16, 64}, {3, 1 << 20}} {
			rows, columns := shape[0], shape[1]
			b.Run(fmt.Sprintf("%d-byte/%dx%d", size, rows, columns), func(b *testing.B) {
				axes := []device.Axis{{Len: rows, Dst: columns, Src: 1}, {Len: columns, Dst: 1, Src: rows}}
				timeKernel(b, rows*columns*size, func(e *Engine, dst, src *memory.Buffer) error {
					return e.Copy(dst.Pointer(), src.Pointer(), axes, size)
				})
			})
		}
	}
}

func BenchmarkSumAlongRows(b *testing.B) {
	const bytes = 96 << 20
	for _, dtype := range []device.DType{device.Uint8, device.Int16, device.Float16, device.Float32} {
		for _, n := range []int{3, 12, 37, 100, 768} {
			b.Run(fmt.Sprintf("%v/%d", dtype, n), func(b *testing.B) {
				k := &device.Sum{
					Dst: device.Operand{DType: dtype}, Src: device.Operand{DType: dtype},
					Kept: []device.Axis{{Len: bytes / dtype.Size() / n, Dst: 1, Src: n}}, Terms: []device.Axis{{Len: n, Src: 1}},
				}
				timeKernel(b, bytes, func(e *Engine, dst, src *memory.Buffer) error { return e.Sum(dst.Pointer(), src.Pointer(), k) })
			})
		}
	}
}
