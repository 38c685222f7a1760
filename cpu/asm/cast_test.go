package asm

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

func TestConversionsAtEveryLength(t *testing.T) {
	eachDenseTable(t, func(t *testing.T, table, twin *routine.DenseTable) {
		if table == twin {
			return
		}
		w, source := newWritePair(t), noisyRegion(t, 1, 0)
		for to := range device.Float64 + 1 {
			for from := range device.Float64 + 1 {
				run := table.Convert[to][from]
				for n := 0; n < 40 && run != nil; n++ {
					for _, at := range []guard.Place{{}, {AtEnd: true}, {Gap: 1 + n}} {
						src := guard.Pointer(source.Slice(at, n*from.Size()))
						w.check(t, at, n*to.Size(), func(dst unsafe.Pointer) { run(dst, src, n) },
							func(dst []byte) { twin.Convert[to][from](guard.Pointer(dst), src, n) })
					}
				}
			}
		}
	})
}

// The twins themselves are held to the definition in package scalar.
func TestConversionsOfEveryHalf(t *testing.T) {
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
		const f16, bf16, f32 = device.Float16, device.BFloat16, device.Float32
		for _, c := range []struct{ to, from device.DType }{{f32, f16}, {f32, bf16}, {f16, f32}, {bf16, f32}} {
			for src := range slices.Chunk(map[int][]byte{2: halves, 4: floats}[c.from.Size()], routine.ChunkBytes) {
				n := len(src) / c.from.Size()
				got, want := make([]byte, n*c.to.Size()), make([]byte, n*c.to.Size())
				table.Convert[c.to][c.from](guard.Pointer(got), guard.Pointer(src), n)
				twin.Convert[c.to][c.from](guard.Pointer(want), guard.Pointer(src), n)
				require.True(t, bytes.Equal(want, got), "%v differs in the chunk that starts with %x", c, src[:c.from.Size()])
			}
		}
	})
}

// converted returns what run makes of x, in every lane of two vectors.
func converted[D, S number](t *testing.T, run routine.Converter, x S) D {
	t.Helper()
	src, dst := slices.Repeat([]S{x}, 16), make([]D, 16)
	run(unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0]), len(src))
	require.Equal(t, slices.Repeat(dst[:1], 16), dst)
	return dst[0]
}

func TestFloatsSaturate(t *testing.T) {
	eachDenseTable(t, func(t *testing.T, table, _ *routine.DenseTable) {
		saturates[int8](t, table, device.Int8, math.MinInt8, math.MaxInt8)
		saturates[int32](t, table, device.Int32, math.MinInt32, math.MaxInt32)
		saturates[int64](t, table, device.Int64, math.MinInt64, math.MaxInt64)
		saturates[uint16](t, table, device.Uint16, 0, math.MaxUint16)
		saturates[uint64](t, table, device.Uint64, 0, math.MaxUint64)
	})
}

func saturates[D integer](t *testing.T, table *routine.DenseTable, to device.DType, lowest, highest D) {
	t.Helper()
	half := highest/2 + 1
	for x, want := range map[float64]D{
		math.NaN(): 0, math.Inf(1): highest, math.Inf(-1): lowest, -0.9: 0, 2.9: 2, -1e30: lowest,
		float64(lowest): lowest, float64(half): half, 2 * float64(half): highest,
	} {
		assert.Equal(t, want, converted[D](t, table.Convert[to][device.Float64], x), "%v to %v", x, to)
		assert.Equal(t, want, converted[D](t, table.Convert[to][device.Float32], float32(x)), "float32 %v to %v", x, to)
	}
}

// Values at a tie of bfloat16, and just beside one, show a conversion that rounds twice.
func TestCastsRoundOnce(t *testing.T) {
	eachDenseTable(t, castsRoundOnce)
}

func castsRoundOnce(t *testing.T, table, _ *routine.DenseTable) {
	r, odd := rand.New(rand.NewPCG(1, 2)), &table.RoundToOdd
	check := func(exact *big.Float, got uint32) {
		want, _ := new(big.Float).SetPrec(8).Set(exact).Float32()
		require.Equal(t, want, scalar.WidenBFloat16(scalar.RoundBFloat16(math.Float32frombits(got))), "%v", exact)
	}
	for range 400 {
		u := (r.Uint64()|1<<63)>>55<<55>>r.IntN(56) + r.Uint64N(3) - 1
		check(new(big.Float).SetUint64(u), converted[uint32](t, odd[device.Uint64], u))
		for _, i := range []int64{int64(u), -int64(u)} {
			check(new(big.Float).SetInt64(i), converted[uint32](t, odd[device.Int64], i))
			check(big.NewFloat(float64(int32(i))), converted[uint32](t, odd[device.Int32], int32(i)))
			check(big.NewFloat(float64(i)/1024), converted[uint32](t, odd[device.Float64], float64(i)/1024))
		}
	}
}

func TestIntegersRoundOnceToFloat32(t *testing.T) {
	eachDenseTable(t, func(t *testing.T, table, _ *routine.DenseTable) {
		from := &table.Convert[device.Float32]
		for shift := range 40 {
			for near := range uint64(4 * 3) { // four halves of a unit, and the integers beside each
				u := (1<<24+near/3)<<shift + near%3 - 1
				want, _ := new(big.Float).SetUint64(u).Float32()
				require.Equal(t, want, converted[float32](t, from[device.Uint64], u), u)
				want, _ = new(big.Float).SetInt64(-int64(u)).Float32()
				require.Equal(t, want, converted[float32](t, from[device.Int64], -int64(u)), u)
			}
		}
	})
}
