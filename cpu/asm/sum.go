package asm

import (
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// With one lane, adding along rows is a case of adding across them, so these
// adders have no Fold, and AddRows is the twin of both routines.
func genericSums(t *routine.DenseTable) {
	for dtype, addRows := range map[device.DType]func(*routine.Block){
		device.Uint8:    addRowsGeneric[uint8],
		device.Uint16:   addRowsGeneric[uint16],
		device.Uint32:   addRowsGeneric[uint32],
		device.Uint64:   addRowsGeneric[uint64],
		device.Float16:  func(k *routine.Block) { addRowsHalf(*k, false) },
		device.BFloat16: func(k *routine.Block) { addRowsHalf(*k, true) },
		device.Float32:  addRowsGeneric[float32],
		device.Float64:  addRowsGeneric[float64],
	} {
		t.Adders[dtype] = routine.Adder{Lanes: 1, AddRows: addRows}
	}
	addNarrowRuns(t)
}

// addNarrowRuns serves every instruction set, since plain words nearly keep up with memory.
func addNarrowRuns(t *routine.DenseTable) {
	t.Adders[device.Uint8].AddRuns, t.Adders[device.Uint16].AddRuns = addRuns[uint8], addRuns[uint16]
}

// addRuns adds a word of terms at a time. It parts the even terms from the odd, so that
// each has room for its carries.
func addRuns[T uint8 | uint16](dst, src unsafe.Pointer, runs, step, n int) {
	// This many more words can be added before a byte's carries reach its neighbour.
	const word, most = routine.MinRun, 127
	size := int(unsafe.Sizeof(T(0)))
	bits := 8 * size
	ones := uint64(math.MaxUint64) / (1<<(2*bits) - 1) // in each lane of twice the size
	even, bytes := ones*uint64(^T(0)), n*size
	pairs := func(x uint64) uint64 { return x&even + x>>bits&even }
	total := func(x uint64) T { return T((x & even) * ones >> (64 - 2*bits)) }
	// The last word ends with the run. This mask drops the terms that came before.
	var keep [2 * word]byte
	copy(keep[word:], "\xff\xff\xff\xff\xff\xff\xff\xff")
	rest := (bytes-1)%word + 1
	lastMask := scalar.Load[uint64](unsafe.Pointer(&keep[rest]))
	for i := range runs {
		run := unsafe.Add(src, i*step)
		lanes := pairs(scalar.Load[uint64](unsafe.Add(run, bytes-word)) & lastMask)
		for at := 0; at < bytes-rest; {
			for end := min(at+most*word, bytes-rest); at < end; at += word {
				lanes += pairs(scalar.Load[uint64](unsafe.Add(run, at)))
			}
			lanes &= even
		}
		setElement(dst, i, total(lanes))
	}
}

type summand interface {
	uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func addRowsGeneric[T summand](block *routine.Block) {
	k := *block // which no store can change
	size, step := int(unsafe.Sizeof(T(0))), k.TermStep
	for g := range k.Groups {
		for b := range k.Batches {
			dst := unsafe.Add(k.Dst, g*k.GroupStep+b*k.Width*size)
			src := unsafe.Add(k.Src, g*routine.Fan*step+b*k.BatchStep)
			for at := 0; at < k.Width*size; at += size {
				term := func(t int) T { return scalar.Load[T](unsafe.Add(src, at+t*step)) }
				var sum T
				switch k.Terms {
				case 1:
					sum = term(0)
				case 2:
					sum = term(0) + term(1)
				case 3:
					sum = (term(0) + term(1)) + term(2)
				case 4:
					sum = (term(0) + term(1)) + (term(2) + term(3))
				case 5:
					sum = ((term(0) + term(1)) + (term(2) + term(3))) + term(4)
				case 6:
					sum = ((term(0) + term(1)) + (term(2) + term(3))) + (term(4) + term(5))
				case 7:
					sum = ((term(0) + term(1)) + (term(2) + term(3))) + ((term(4) + term(5)) + term(6))
				default:
					sum = ((term(0) + term(1)) + (term(2) + term(3))) + ((term(4) + term(5)) + (term(6) + term(7)))
				}
				scalar.Store(unsafe.Add(dst, at), sum)
			}
		}
	}
}

// addRowsHalf pads each group with -0, which changes no sum.
func addRowsHalf(k routine.Block, bfloat bool) {
	var t [routine.Fan]float32
	for i := range t {
		t[i] = float32(math.Copysign(0, -1))
	}
	for g := range k.Groups {
		for b := range k.Batches {
			dst := unsafe.Add(k.Dst, g*k.GroupStep+b*k.Width*4)
			src := unsafe.Add(k.Src, g*routine.Fan*k.TermStep+b*k.BatchStep)
			for c := range k.Width {
				for i := range t[:k.Terms] {
					if bits := scalar.Load[uint16](unsafe.Add(src, 2*c+i*k.TermStep)); bfloat {
						t[i] = scalar.WidenBFloat16(bits)
					} else {
						t[i] = scalar.WidenFloat16(bits)
					}
				}
				scalar.Store(unsafe.Add(dst, 4*c), ((t[0]+t[1])+(t[2]+t[3]))+((t[4]+t[5])+(t[6]+t[7])))
			}
		}
	}
}
