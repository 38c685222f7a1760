//go:build gorgonia

package gorgonia

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/cu"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// incrementPTX adds 1 to a 32-bit word for each block.
const incrementPTX = `.version 8.0
.target sm_75
.address_size 64
.visible .entry increment(.param .u64 words) {
	.reg .u32 %block;
	.reg .u64 %at;
	ld.param.u64 %at, [words];
	mov.u32 %block, %ctaid.x;
	mad.wide.u32 %at, %block, 4, %at;
	red.add.u32 [%at], 1;
	ret;
}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func upload[T any](t *testing.T, values []T) cu.DevicePtr {
	bytes := int64(len(values)) * int64(unsafe.Sizeof(values[0]))
	memory := must(cu.MemAlloc(bytes))
	t.Cleanup(func() { assert.NoError(t, cu.MemFree(memory)) })
	require.NoError(t, cu.MemcpyHtoD(memory, unsafe.Pointer(&values[0]), bytes))
	return memory
}

// A kernel of the program's own changes the index before Sheaf reads it, and the result after.
func TestSumBags(t *testing.T) {
	const rows, width, bags, size = 1001, 33, 77, 9
	runtime.LockOSThread() // the goroutine keeps this thread to the end of its cleanups
	require.NoError(t, cu.SetCurrentContext(must(must(cu.GetDevice(0)).RetainPrimaryCtx())))
	gpu := must(device.Open("cuda"))
	defer gpu.Close()
	stream := must(cu.MakeStream(cu.NonBlocking))
	defer func() { assert.NoError(t, stream.Destroy()) }()
	s := must(wrap(gpu, stream))
	defer s.Close()

	step, increment := uint32(0), func(cu.DevicePtr, int) {} // the stand-in runs only Sheaf's kernels
	if gpu.Info().Platform == device.Hardware {
		kernel := must(must(cu.LoadData(incrementPTX)).Function("increment"))
		step, increment = 1, func(words cu.DevicePtr, count int) {
			require.NoError(t, kernel.Launch(count, 1, 1, 1, 1, 1, 0, stream, []unsafe.Pointer{unsafe.Pointer(&words)}))
		}
	}

	random := rand.New(rand.NewPCG(1, 2))
	table, index, lowered := make([]float32, rows*width), make([]int32, bags*size), make([]int32, bags*size)
	for i := range table {
		table[i] = float32(random.NormFloat64())
	}
	for i := range index {
		index[i] = random.Int32N(rows)
		lowered[i] = index[i] - int32(step)
	}
	tableOnGPU, indexOnGPU := upload(t, table), upload(t, lowered)
	require.NoError(t, cu.Synchronize())

	increment(indexOnGPU, len(index))
	sums, address, err := sumBags(s, tableOnGPU, indexOnGPU, rows, width, bags, size)
	require.NoError(t, err)
	defer sums.Free()
	increment(address, bags*width)
	require.NoError(t, stream.Synchronize())
	got := make([]uint32, bags*width)
	require.NoError(t, cu.MemcpyDtoH(unsafe.Pointer(&got[0]), address, 4*bags*width))

	host := cpu.Stream()
	onCPU := must(ops.EmbeddingBag(host, must(tensor.FromSlice(table, rows, width)), must(tensor.FromSlice(index, bags, size)), nil, ops.BagSum))
	var want []uint32
	for _, sum := range must(tensor.Values[float32](host, onCPU)) {
		want = append(want, math.Float32bits(sum)+step)
	}
	assert.Equal(t, want, got)
	assert.NoError(t, s.Sync())
}
