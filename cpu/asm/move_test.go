package asm

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/race"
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

type conversion struct {
	name             string
	run, twin        func(dst, src unsafe.Pointer, n int)
	dstSize, srcSize int
}

func conversions(table, twin *routine.DenseTable) []conversion {
	return []conversion{
		{"WidenFloat16", table.WidenFloat16, twin.WidenFloat16, 4, 2},
		{"WidenBFloat16", table.WidenBFloat16, twin.WidenBFloat16, 4, 2},
		{"RoundFloat16", table.RoundFloat16, twin.RoundFloat16, 2, 4},
		{"RoundBFloat16", table.RoundBFloat16, twin.RoundBFloat16, 2, 4},
	}
}

func TestConversionsAtEveryLength(t *testing.T) {
	eachDenseTable(t, func(t *testing.T, table, twin *routine.DenseTable) {
		w, source := newWritePair(t), noisyRegion(t, 1, 0)
		for _, c := range conversions(table, twin) {
			for n := range 40 {
				eachPlacement(routine.Vector, func(at, from guard.Place) {
					from.Gap = at.Gap
					src := guard.Pointer(source.Slice(from, n*c.srcSize))
					w.check(t, at, n*c.dstSize, func(dst unsafe.Pointer) { c.run(dst, src, n) },
						func(dst []byte) { c.twin(guard.Pointer(dst), src, n) })
				})
			}
		}
	})
}

// The twins themselves are held to the definition in package scalar.
func TestConversionsOfEveryValue(t *testing.T) {
	if race.Enabled {
		t.Skip("too slow under the race detector, and it runs on one goroutine")
	}
	var halves, floats []byte
	for h := range math.MaxUint16 + 1 {
		halves = binary.NativeEndian.AppendUint16(halves, uint16(h))
	}
	// Every tie of either format is a multiple of 1<<12. Take those and their neighbours.
	for high := range uint32(1 << 20) {
		for _, bits := range [...]uint32{high<<12 - 1, high << 12, high<<12 + 1} {
			floats = binary.NativeEndian.AppendUint32(floats, bits)
		}
	}
	eachDenseTable(t, func(t *testing.T, table, twin *routine.DenseTable) {
		if table == twin {
			return
		}
		for _, c := range conversions(table, twin) {
			for src := range slices.Chunk(map[int][]byte{2: halves, 4: floats}[c.srcSize], routine.ChunkBytes) {
				n := len(src) / c.srcSize
				got, want := make([]byte, n*c.dstSize), make([]byte, n*c.dstSize)
				c.run(guard.Pointer(got), guard.Pointer(src), n)
				c.twin(guard.Pointer(want), guard.Pointer(src), n)
				require.True(t, bytes.Equal(want, got), "%s differs in the chunk that starts with %x", c.name, src[:c.srcSize])
			}
		}
	})
}
