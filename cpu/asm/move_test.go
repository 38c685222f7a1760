package asm

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// eachDenseTable runs f on the routines of each instruction set, and their twins.
func eachDenseTable(t *testing.T, f func(t *testing.T, table, twin *routine.DenseTable)) {
	t.Helper()
	for _, isa := range routine.Usable() {
		t.Run(isa.String(), func(t *testing.T) { f(t, &routine.Dense[isa], &routine.Dense[routine.Generic]) })
	}
}

// noisyRegion returns guarded memory that is full of random bytes.
func noisyRegion(t *testing.T, seed byte, n int) guard.Region {
	t.Helper()
	r := guard.New(t, n)
	_, err := rand.NewChaCha8([32]byte{seed}).Read(r)
	require.NoError(t, err)
	return r
}

// A writePair gives a routine and its twin each a destination with the same contents.
type writePair struct{ got, want, old guard.Region }

func newWritePair(t *testing.T) writePair {
	t.Helper()
	return writePair{noisyRegion(t, 0, 0), noisyRegion(t, 0, 0), noisyRegion(t, 0, 0)}
}

// check requires that both write the same to n bytes at a place, and nothing else.
func (w writePair) check(t *testing.T, at guard.Place, n int, got func(unsafe.Pointer), want func([]byte)) {
	t.Helper()
	got(guard.Pointer(w.got.Slice(at, n)))
	want(w.want.Slice(at, n))
	if !bytes.Equal(w.want, w.got) {
		require.Equal(t, w.want.Slice(at, n), w.got.Slice(at, n), "%d bytes at %+v", n, at)
		t.Fatalf("a write strayed from %d bytes at %+v", n, at)
	}
	copy(w.got.Slice(at, n), w.old.Slice(at, n))
	copy(w.want.Slice(at, n), w.old.Slice(at, n))
}

// eachPlacement visits each alignment of a destination, with a source that is
// against the lower or the upper guard.
func eachPlacement(align int, f func(dst, src guard.Place)) {
	for _, dst := range guard.Places(align) {
		f(dst, guard.Place{})
		f(dst, guard.Place{AtEnd: true})
	}
}

func TestStreamRoutines(t *testing.T) {
	eachDenseTable(t, func(t *testing.T, table, _ *routine.DenseTable) {
		w, source := newWritePair(t), noisyRegion(t, 1, 0)
		for n := range 4 * routine.Line {
			eachPlacement(routine.Line, func(at, from guard.Place) {
				src := source.Slice(from, n)
				w.check(t, at, n, func(dst unsafe.Pointer) {
					table.Stream(dst, guard.Pointer(src), n)
					table.Fence()
				}, func(dst []byte) { copy(dst, src) })
			})
		}
	})
}

func TestFillRows(t *testing.T) {
	eachDenseTable(t, func(t *testing.T, table, _ *routine.DenseTable) {
		w, source := newWritePair(t), noisyRegion(t, 1, 0)
		for i, fill := range table.FillRows {
			size := 1 << i
			for n := routine.Vector; n <= 5*routine.Vector; n += size {
				eachPlacement(routine.Vector, func(at, from guard.Place) {
					rows, dstStep, srcStep := 1+at.Gap%3, n+at.Gap%2*size, at.Gap%4*size
					src := source.Slice(from, (rows-1)*srcStep+size)
					w.check(t, at, (rows-1)*dstStep+n, func(dst unsafe.Pointer) {
						fill(dst, guard.Pointer(src), n, rows, dstStep, srcStep)
					}, func(dst []byte) {
						for row := range rows {
							copy(dst[row*dstStep:], bytes.Repeat(src[row*srcStep:][:size], n/size))
						}
					})
				})
			}
		}
	})
}

func TestBlendRoutines(t *testing.T) {
	eachDenseTable(t, func(t *testing.T, table, _ *routine.DenseTable) {
		w, first, second, masks := newWritePair(t), noisyRegion(t, 1, 0), noisyRegion(t, 2, 0), guard.New(t, 0)
		for period := routine.Line; period < 3*routine.Line; period += 3 {
			n := period % 7 * routine.Line
			eachPlacement(routine.Vector, func(at, from guard.Place) {
				a, b, mask := first.Slice(from, n), second.Slice(from, n), masks.Slice(from, period+routine.Line)
				for i := range mask {
					mask[i] = -(first[i%period] & 1)
				}
				want := func(dst []byte) {
					for i := range dst {
						dst[i] = a[i]&^mask[i%period] | b[i]&mask[i%period]
					}
				}
				blend := table.Blend
				w.check(t, at, n, func(dst unsafe.Pointer) {
					blend(dst, guard.Pointer(a), guard.Pointer(b), guard.Pointer(mask), period, n)
				}, want)
				if at.Gap == 0 {
					w.check(t, at, n, func(dst unsafe.Pointer) {
						table.StreamBlend(dst, guard.Pointer(a), guard.Pointer(b), guard.Pointer(mask), period, n)
						table.Fence()
					}, want)
				}
			})
		}
	})
}
