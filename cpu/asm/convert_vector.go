//go:build (amd64 || arm64) && !purego

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// floatLanes is the number of float32 in a vector. Anything shorter is left to plain Go.
const floatLanes = routine.Vector / 4

func vectorCasts(t *routine.DenseTable) {
	genericCasts(t)
	for pair, vectors := range castsInAssembly {
		useConverter(&t.Convert[pair.to][pair.from], vectors, pair.to, pair.from)
	}
	useConverter(&t.RoundToOdd[device.Float64], roundFloat64ToOdd, device.Float32, device.Float64)
}

// useConverter replaces the twin in c with assembly, for a vector or more.
func useConverter(c *routine.Converter, vectors routine.Converter, to, from device.DType) {
	twin, dstSize, srcSize := *c, to.Size(), from.Size()
	*c = func(dst, src unsafe.Pointer, n int) {
		if n < floatLanes {
			twin(dst, src, n)
			return
		}
		race.Read(src, n*srcSize)
		race.Write(dst, n*dstSize)
		vectors(dst, src, n)
	}
}

func vectorDecoders(t *routine.IndexedTable) {
	for format, vectors := range decodersInAssembly {
		twin := t.Decoders[format].Decode
		t.Decoders[format].Decode = func(dst, src unsafe.Pointer, rows []int, n int, s routine.Strip) {
			if s.Len < floatLanes {
				twin(dst, src, rows, n, s)
				return
			}
			watchDecoder(format, dst, src, rows[:n], s)
			vectors(dst, src, rows, n, s)
		}
	}
	if hasFMA {
		useCodeSummers(t)
	}
	t.Scale = func(values, scales, biases unsafe.Pointer, groups, n int) {
		race.Write(values, 4*groups*n)
		race.Read(scales, 4*groups)
		race.Read(biases, 4*groups)
		scaleGroups(values, scales, biases, groups, n)
	}
}

func useCodeSummers(t *routine.IndexedTable) {
	for key, sum := range codeSummersInAssembly {
		by, watch := &t.By64, watchBagSummer[int64]
		if key.valueSize == 4 {
			by, watch = &t.By32, watchBagSummer[int32]
		}
		summers := &by.SumDecodedBags
		if key.weighted {
			summers = &by.WeighDecodedBags
		}
		summers[key.format] = watch(sum, 4, 4*t.Decoders[key.format].BlockLen)
	}
}

// watchDecoder tells the race detector what a decoder uses.
func watchDecoder(format device.Format, dst, src unsafe.Pointer, rows []int, s routine.Strip) {
	if !race.Enabled {
		return
	}
	bytes, _ := format.RowBytes(s.Len)
	trailer, _ := format.RowBytes(0)
	race.Write(dst, 4*len(rows)*s.Len)
	for _, row := range rows {
		race.Read(unsafe.Add(src, row*s.Stride), bytes-trailer)
		if trailer > 0 {
			race.Read(unsafe.Add(src, row*s.Stride+s.Trailer), trailer)
		}
	}
}

//go:noescape
func roundFloat64ToOdd(dst, src unsafe.Pointer, n int)

//go:noescape
func scaleGroups(values, scales, biases unsafe.Pointer, groups, n int)
