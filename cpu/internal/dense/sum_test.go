package dense

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

type sumCase struct {
	from, to device.DType
	shape    []int
	summed   uint // a bit for each axis
	dst, src layout
}

// pairwise is the definition of the order. It overwrites terms.
func pairwise[T uint64 | float32 | float64](terms []T) T {
	for n := len(terms); n > 1; n = (n + 1) / 2 {
		for i := range n / 2 {
			terms[i] = terms[2*i] + terms[2*i+1]
		}
		if n%2 == 1 {
			terms[n/2] = terms[n-1]
		}
	}
	return terms[0]
}

// sumWith runs k on elements that are the given number of real numbers.
func sumWith[T uint64 | float32 | float64](k *device.Sum, dst, src []byte, parts int, load func(unsafe.Pointer) T, store func(unsafe.Pointer, T)) {
	dstSize, srcSize := k.Dst.DType.Size()/parts, k.Src.DType.Size()/parts
	var terms []T
	visit(k.Kept, 0, 0, func(to, first int) {
		for part := range parts {
			terms = terms[:0]
			visit(k.Terms, 0, first, func(_, from int) { terms = append(terms, load(unsafe.Pointer(&src[(from*parts+part)*srcSize]))) })
			store(unsafe.Pointer(&dst[(to*parts+part)*dstSize]), pairwise(terms))
		}
	})
}

func loader[S, T any](convert func(S) T) func(unsafe.Pointer) T {
	return func(p unsafe.Pointer) T { return convert(scalar.Load[S](p)) }
}

func storer[T, D any](convert func(T) D) func(unsafe.Pointer, T) {
	return func(p unsafe.Pointer, v T) { scalar.Store(p, convert(v)) }
}

func sumIntegers[T uint8 | uint16 | uint32 | uint64](k *device.Sum, dst, src []byte) {
	sumWith(k, dst, src, 1, loader(func(v T) uint64 { return uint64(v) }), storer(func(v uint64) T { return T(v) }))
}

var (
	loadFloat = map[device.DType]func(unsafe.Pointer) float32{
		device.Float16: loader(scalar.WidenFloat16), device.BFloat16: loader(scalar.WidenBFloat16),
		device.Float32: scalar.Load[float32], device.Complex64: scalar.Load[float32],
	}
	storeFloat = map[device.DType]func(unsafe.Pointer, float32){
		device.Float16: storer(scalar.RoundFloat16), device.BFloat16: storer(scalar.RoundBFloat16),
		device.Float32: scalar.Store[float32], device.Complex64: scalar.Store[float32],
	}
)

func plainSum(k *device.Sum, dst, src []byte) {
	dtype := k.Src.DType
	parts := dtype.Size() / adderDType[dtype].Size()
	switch {
	case dtype.IsInteger():
		map[int]func(*device.Sum, []byte, []byte){
			1: sumIntegers[uint8], 2: sumIntegers[uint16], 4: sumIntegers[uint32], 8: sumIntegers[uint64],
		}[dtype.Size()](k, dst, src)
	case loadFloat[dtype] != nil:
		sumWith(k, dst, src, parts, loadFloat[dtype], storeFloat[k.Dst.DType])
	default:
		sumWith(k, dst, src, parts, scalar.Load[float64], scalar.Store[float64])
	}
}

// fillTerms gives floats values whose sum is finite and depends on their order.
func (r *rig) fillTerms(src []byte, dtype device.DType) {
	copy(src, r.noise)
	if dtype.IsInteger() {
		return
	}
	const period = 4099 // a prime, so that rows differ
	size, store := adderDType[dtype].Size(), storeFloat[dtype]
	for at := 0; at < min(len(src), period*size); at += size {
		if v := r.random.NormFloat64() / float64(int(1)<<r.random.IntN(16)); store != nil {
			store(unsafe.Pointer(&src[at]), float32(v))
		} else {
			scalar.Store(unsafe.Pointer(&src[at]), v)
		}
	}
	for n := period * size; n < len(src); n *= 2 {
		copy(src[n:], src[:n])
	}
}

func (r *rig) checkSum(t *testing.T, c sumCase) {
	t.Helper()
	k := &device.Sum{Dst: device.Operand{DType: c.to}, Src: device.Operand{DType: c.from}}
	srcStrides, srcExtent := c.src.strides(c.shape)
	var kept []int
	for i, n := range c.shape {
		if a := (device.Axis{Len: n, Src: srcStrides[i]}); c.summed>>i&1 != 0 {
			k.Terms = append(k.Terms, a)
		} else {
			k.Kept, kept = append(k.Kept, a), append(kept, n)
		}
	}
	dstStrides, dstExtent := c.dst.strides(kept)
	for i, stride := range dstStrides {
		k.Kept[i].Dst = stride
	}
	src := r.place(r.src, srcExtent*c.from.Size())
	r.fillTerms(src, c.from)
	old := r.noise[1:][:dstExtent*c.to.Size()]
	want := slices.Clone(old)
	plainSum(k, want, src)
	r.check(t, old, want, c, func(e *Engine, dst []byte) error {
		return e.Sum(guard.Pointer(dst), guard.Pointer(src), k)
	})
}

// dtypePair returns any dtypes that a sum can take and give.
func (r *rig) dtypePair() (from, to device.DType) {
	dtype := device.Int8 + device.DType(r.random.IntN(int(device.Complex128-device.Int8)+1))
	pair := [][2]device.DType{{dtype, dtype}, {dtype, dtype.Wide()}, {dtype.Wide(), dtype}}[r.random.IntN(3)]
	return pair[0], pair[1]
}

func TestSumRandomBoxes(t *testing.T) {
	r := newRig(t)
	for i := range trials(3000) {
		c := sumCase{shape: r.shape([]int{200, 5000, 5000, 100000}[i%4]), summed: uint(r.random.IntN(16))}
		c.from, c.to = r.dtypePair()
		c.dst, c.src = r.layout(0, false), r.layout(len(c.shape), true)
		r.checkSum(t, c)
	}
}

func TestSumEveryRowLength(t *testing.T) {
	r := newRig(t)
	for n := 1; n < 1100; n += 1 + n/80*25 {
		for _, dtype := range []device.DType{device.Float16, device.Float32, device.Float64} {
			r.checkSum(t, sumCase{from: dtype, to: dtype.Wide(), shape: []int{27, n}, summed: 0b01})
			r.checkSum(t, sumCase{from: dtype, to: dtype.Wide(), shape: []int{27, n}, summed: 0b10})
		}
		for _, dtype := range []device.DType{device.Int8, device.Uint16} {
			r.checkSum(t, sumCase{from: dtype, to: dtype, shape: []int{27, 3 * n / 2}, summed: 0b10})
		}
	}
}

func TestSumOnManyWorkers(t *testing.T) {
	r := newRig(t)
	for name, c := range map[string]sumCase{
		"one result":      {shape: []int{700001}, summed: 0b1},
		"narrow rows":     {shape: []int{200003, 3}, summed: 0b01},
		"wide rows":       {shape: []int{1031, 768}, summed: 0b01},
		"very wide rows":  {shape: []int{139, 5001}, summed: 0b01},
		"two rows":        {shape: []int{2, 100003}, summed: 0b01},
		"long runs":       {shape: []int{9, 70001}, summed: 0b10},
		"short runs":      {shape: []int{3, 1511, 131}, summed: 0b100, src: layout{order: []int{1, 0, 2}, gap: 1}},
		"many runs":       {shape: []int{1003, 768}, summed: 0b10},
		"middle axis":     {shape: []int{3, 2, 20001, 5}, summed: 0b0100, src: layout{order: []int{1, 0, 2, 3}}},
		"scattered terms": {shape: []int{701, 1001}, summed: 0b11, src: layout{gap: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, dtype := range []device.DType{device.Float32, device.BFloat16, device.Complex128, device.Int8}[:1+trials(3)] {
				c.from, c.to = dtype, dtype
				r.checkSum(t, c)
			}
		})
	}
}

func TestSumInBands(t *testing.T) {
	r := newRig(t)
	for range trials(100) {
		c := sumCase{shape: []int{128 + r.random.IntN(600), 60 + r.random.IntN(300)}, summed: 0b10}
		if r.random.IntN(12) == 0 {
			c.shape = []int{manyBatches + r.random.IntN(999), 30 + r.random.IntN(40)}
		}
		c.from, c.to = r.dtypePair()
		c.dst.gap, c.src.gap = r.random.IntN(2), r.random.IntN(2)
		r.checkSum(t, c)
	}
}
