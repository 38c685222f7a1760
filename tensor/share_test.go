package tensor_test

import (
	"math"
	"runtime"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/fakedevice"
	"github.com/sheaf/sheaf/tensor"
)

func TestFromStridedNeedsOnlyTheLastElement(t *testing.T) {
	data := []int32{0, 1, 2, 3, 4, 5, 6}
	x := must(tensor.FromStrided(data, []int{2, 2}, []int{5, 1}))
	assert.Equal(t, []int32{0, 1, 5, 6}, values(x))
	assert.Equal(t, []int{5, 1}, x.Strides())
	assert.Equal(t, []int32{0, 1, 2, 3}, values(must(tensor.FromStrided(data, []int{2, 2}, nil))))
	assert.Zero(t, must(tensor.FromStrided([]int32(nil), []int{0, 9}, []int{100, 100})).Len())

	for want, strides := range map[string][]int{
		"reaches 8 elements, but the data has 7": {6, 1},
		"a negative stride":                      {-1, 1},
		"1 strides given for rank 2":             {1},
		"overflows":                              {math.MaxInt / 2, 1},
	} {
		assert.ErrorContains(t, errorOf(tensor.FromStrided(data, []int{2, 2}, strides)), want)
	}
}

func TestWrappingASliceAllocatesOnce(t *testing.T) {
	data := make([]float32, 12)
	for _, wrap := range []func(){
		func() { must(tensor.FromSlice(data, 3, 4)) },
		func() { must(tensor.FromStrided(data, []int{3, 2}, []int{4, 1})) },
		func() { tensor.Vector(data) },
	} {
		assert.LessOrEqual(t, testing.AllocsPerRun(20, wrap), 1.0)
	}
}

func TestViewThatMayOverlapItselfIsNoOutput(t *testing.T) {
	data, s := make([]int32, 9), cpu.Stream()
	sliding := must(tensor.FromStrided(data, []int{3, 3}, []int{2, 1}))
	assert.ErrorContains(t, tensor.Copy(s, sliding, counting(3, 3)), "cannot repeat")
	assert.NoError(t, tensor.Copy(s, must(sliding.Slice(1, 0, 2)), counting(3, 2)))
	assert.NoError(t, tensor.Copy(s, must(tensor.FromStrided(data, []int{3, 3}, []int{1, 3})), counting(3, 3)))
	assert.Equal(t, []int32{0, 3, 6, 1, 4, 7, 2, 5, 8}, data)
}

func TestReadOnlyPassesToViews(t *testing.T) {
	x, s := counting(2, 2), cpu.Stream()
	view := x.ReadOnly()
	for _, dst := range []*tensor.Tensor{view, must(view.Permute(1, 0)), must(view.Reshape(2, -1))} {
		assert.ErrorContains(t, tensor.Copy(s, dst, counting(2, 2)), "read-only")
	}
	require.NoError(t, tensor.Copy(s, x, must(counting(2, 2).Permute(1, 0))))
	assert.Equal(t, []int32{0, 2, 1, 3}, values(view))
	assert.Nil(t, (*tensor.Tensor)(nil).ReadOnly())
}

func TestDataIsTheMemoryItself(t *testing.T) {
	x := must(tensor.Zeros(cpu.Stream(), tensor.Int32, 3, 2))
	defer x.Free()
	row := must(tensor.Data[int32](must(x.Select(0, 1))))
	assert.Equal(t, 2, cap(row))
	row[1] = 7
	assert.Equal(t, []int32{0, 0, 0, 7, 0, 0}, values(x))

	_, elsewhere, err := fakedevice.Open(1 << 20)
	require.NoError(t, err)
	aligned := unsafe.Slice((*byte)(unsafe.Pointer(new([2]int32))), 8)
	freed := counting(2)
	freed.Free()
	for want, err := range map[string]error{
		"holds int32, not float32": errorOf(tensor.Data[float32](x)),
		"is not dense":             errorOf(tensor.Data[int32](must(x.Permute(1, 0)))),
		"not aligned to 4":         errorOf(tensor.Data[int32](must(tensor.FromBytes(tensor.Int32, aligned[1:5])))),
		"no Go bools":              errorOf(tensor.Data[bool](must(tensor.FromBytes(tensor.Bool, []byte{255})))),
		"not in host memory":       errorOf(tensor.Data[int32](must(x.To(elsewhere)))),
		"was freed":                errorOf(tensor.Data[int32](freed)),
		"is nil":                   errorOf(tensor.Data[int32](nil)),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestDataHoldsNoMoreThanItMust(t *testing.T) {
	s := cpu.Stream()
	small := must(tensor.Data[int32](must(counting(64).To(s))))
	large := must(tensor.Zeros(s, tensor.Uint8, 8<<20))
	require.NoError(t, tensor.Copy(s, must(large.Select(0, 0)), must(tensor.FromSlice([]uint8{2}))))
	refused := must(tensor.Zeros(s, tensor.Bool, 8<<20))
	require.NoError(t, tensor.Copy(s, must(refused.Select(0, 0)), must(tensor.FromBytes(tensor.Bool, []byte{2}))))
	require.ErrorContains(t, errorOf(tensor.Data[bool](refused)), "no Go bools")
	mapped := must(tensor.Data[uint8](large))
	smallData, largeTensor, refusedTensor := weak.Make(&small[0]), weak.Make(large), weak.Make(refused)

	runtime.GC()
	assert.EqualValues(t, 63, small[63])
	assert.EqualValues(t, 2, mapped[0])
	runtime.GC()
	assert.Nil(t, smallData.Value(), "a small result is collected with its slice")
	assert.Nil(t, refusedTensor.Value(), "a refusal lends nothing")
	require.NotNil(t, largeTensor.Value())
	largeTensor.Value().Free()
}

func TestEmptyTensorDropsADanglingAddress(t *testing.T) {
	s := cpu.Stream()
	assert.Zero(t, must(must(tensor.FromPointer(s, tensor.Float32, 4, []int{0}, nil)).Pointer(s)))
}

func TestPointerKeepsAForgottenSliceUntilFree(t *testing.T) {
	s := cpu.Stream()
	lend := func(free bool) (uintptr, weak.Pointer[[64]int32]) {
		data := &[64]int32{1: 5, 3: 6}
		x := must(tensor.Vector(data[:]).Slice(0, 1, 64))
		address := must(x.Pointer(s))
		if free {
			x.Free()
		}
		return address, weak.Make(data)
	}
	address, kept := lend(false)
	_, freed := lend(true)
	runtime.GC()
	require.NotNil(t, kept.Value())
	assert.Nil(t, freed.Value())
	assert.Equal(t, []int32{5, 6}, values(must(tensor.FromPointer(s, tensor.Int32, address, []int{2}, []int{2}))))
}

func TestImportsOfOneAddressOverlap(t *testing.T) {
	s, x := cpu.Stream(), counting(4)
	defer x.Free()
	borrow := func(skip uintptr) *tensor.Tensor {
		return must(tensor.FromPointer(s, tensor.Int32, must(x.Pointer(s))+4*skip, []int{2}, nil))
	}
	assert.ErrorContains(t, tensor.Copy(s, borrow(0), borrow(1)), "overlaps")
	borrowed := borrow(0)
	require.NoError(t, tensor.Copy(s, borrowed, borrow(2)))
	borrowed.Free()
	assert.Equal(t, []int32{2, 3, 2, 3}, values(x))
}

func TestBadPointers(t *testing.T) {
	s := cpu.Stream()
	assert.ErrorContains(t, errorOf(tensor.FromPointer(s, tensor.Int8, 0, []int{1}, nil)), "null")
	assert.ErrorContains(t, errorOf(tensor.FromPointer(s, tensor.Int8, ^uintptr(0), []int{9}, nil)), "end of memory")
	assert.Empty(t, values(must(tensor.FromPointer(s, tensor.Int32, 0, []int{0, 3}, nil))))
	assert.ErrorIs(t, errorOf(device.StreamHandle(s)), device.ErrUnsupported)
	assert.ErrorIs(t, errorOf(device.WrapStream(s.Device(), 1)), device.ErrUnsupported)

	_, elsewhere, err := fakedevice.Open(1 << 20)
	require.NoError(t, err)
	assert.ErrorIs(t, errorOf(tensor.FromPointer(elsewhere, tensor.Int8, 4096, []int{1}, nil)), device.ErrUnsupported)
	assert.ErrorIs(t, errorOf(must(counting(1).To(elsewhere)).Pointer(elsewhere)), device.ErrUnsupported)
	assert.ErrorContains(t, errorOf(counting(1).Pointer(elsewhere)), "in host memory")
}
