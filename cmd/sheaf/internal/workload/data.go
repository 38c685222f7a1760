package workload

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// The seeds of a case's arrays.
const (
	inputSeed = iota + 1
	outputSeed
	indexSeed
	gradSeed
	weightSeed
	countSeed
	slotSeed
	slotGradSeed
)

// view reinterprets the memory of s, which must be aligned for T.
func view[T, S any](s []S) []T {
	var from S
	var to T
	n := uintptr(len(s)) * unsafe.Sizeof(from) / unsafe.Sizeof(to)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(s))), n)
}

// parallel calls f on one part of [0, n) for each processor.
func parallel(n int, f func(lo, hi int)) {
	var wg sync.WaitGroup
	step := n/runtime.GOMAXPROCS(0) + 1
	for lo := 0; lo < n; lo += step {
		wg.Go(func() { f(lo, min(lo+step, n)) })
	}
	wg.Wait()
}

// random returns value i of a SplitMix64 sequence. It needs no earlier value, so
// the data does not depend on how it is divided among goroutines.
func random(seed uint64, i int) uint64 {
	z := (seed<<56 + uint64(i)) * 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

// fraction turns random bits into a number in [0, 1).
func fraction(r uint64) float64 { return float64(r>>11) / (1 << 53) }

// randomData returns n elements of either sign. Their sizes lie in [1/8, 2), so
// that the bits of a sum depend on its order. With unit they are all 1, so that
// every order gives the same sum.
func randomData(dtype device.DType, n int, seed uint64, unit bool) []byte {
	const each16, each32 = 0x0001000100010001, 0x0000000100000001
	var sign, free, one uint64 // free is the fraction and two bits of the exponent
	switch dtype {
	case device.Float16:
		sign, free, one = 0x8000*each16, 0x0FFF*each16, 0x3C00*each16
	case device.BFloat16:
		sign, free, one = 0x8000*each16, 0x01FF*each16, 0x3F80*each16
	default:
		sign, free, one = 0x80000000*each32, 0x01FFFFFF*each32, 0x3F800000*each32
	}
	if unit {
		free = 0
	}
	size := n * dtype.Size()
	words := make([]uint64, (size+7)/8)
	parallel(len(words), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			words[i] = one ^ random(seed, i)&(sign|free)
		}
	})
	return view[byte](words)[:size]
}

// randomIndex returns n values, of which value i lies below bounds[i%len(bounds)].
func randomIndex[I integer](dist Dist, bounds []int, n int) []I {
	index := make([]I, n)
	draws := make([]func(uint64) int, len(bounds))
	for c, bound := range bounds {
		draws[c] = dist.sampler(bound)
	}
	parallel(n/len(bounds), func(lo, hi int) {
		for entry := lo; entry < hi; entry++ {
			for c, draw := range draws {
				i := entry*len(draws) + c
				index[i] = I(draw(random(indexSeed, i)))
			}
		}
	})
	if dist == Sorted {
		slices.Sort(index)
	}
	return index
}

// sampler returns a function from random bits to a value in [0, bound).
func (d Dist) sampler(bound int) func(uint64) int {
	switch d {
	case Same:
		return func(uint64) int { return bound / 2 }
	case Zipf:
		rows := rand.New(rand.NewPCG(indexSeed, 0)).Perm(bound)
		scale := math.Log(float64(bound + 1))
		return func(r uint64) int {
			rank := int(math.Exp(fraction(r)*scale)) - 1
			return rows[min(rank, bound-1)]
		}
	default:
		return func(r uint64) int {
			value, _ := bits.Mul64(r, uint64(bound))
			return int(value)
		}
	}
}

// distinct counts the different values in an index, which all lie below bound.
func distinct[I integer](index []I, bound int) int {
	seen := make([]uint64, bound/64+1)
	for _, at := range index {
		seen[at/64] |= 1 << (at % 64)
	}
	n := 0
	for _, word := range seen {
		n += bits.OnesCount64(word)
	}
	return n
}
