package asm

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A sumTrial holds one adder and its twin to the same bits.
type sumTrial struct {
	routine.Adder
	twin        func(*routine.Block)
	size, wide  int
	terms       []byte
	source, dst guard.Region
}

// eachAdder runs f on each vector adder: with terms whose sum depends on their
// order, and with terms of -0, which show a wrong padding.
func eachAdder(t *testing.T, f func(t *testing.T, s *sumTrial)) {
	t.Helper()
	const room = 32 << 10
	random := rand.New(rand.NewPCG(1, 2))
	values := map[string]func() float64{
		"mixed":         func() float64 { return math.Ldexp(random.NormFloat64(), random.IntN(36)-24) },
		"negative zero": func() float64 { return math.Copysign(0, -1) },
	}
	eachDenseTable(t, func(t *testing.T, table, twin *routine.DenseTable) {
		for i, adder := range table.Adders {
			for name, value := range values {
				dtype := device.DType(i)
				if adder.AddRows == nil || table == twin || name != "mixed" && !dtype.IsFloat() {
					continue
				}
				s := &sumTrial{
					adder, twin.Adders[i].AddRows, dtype.Size(), dtype.Wide().Size(),
					make([]byte, room), guard.New(t, room), guard.New(t, room),
				}
				for at := 0; at < room; at += s.size {
					storeTerm(unsafe.Pointer(&s.terms[at]), dtype, value(), random.Uint64())
				}
				t.Run(dtype.String()+"/"+name, func(t *testing.T) { f(t, s) })
			}
		}
	})
}

// storeTerm stores value if the dtype is a float, and otherwise some of the bits.
func storeTerm(p unsafe.Pointer, dtype device.DType, value float64, bits uint64) {
	switch dtype {
	case device.Float16:
		scalar.Store(p, scalar.RoundFloat16(float32(value)))
	case device.BFloat16:
		scalar.Store(p, scalar.RoundBFloat16(float32(value)))
	case device.Float32:
		scalar.Store(p, float32(value))
	case device.Float64:
		scalar.Store(p, value)
	default:
		streamGeneric(p, unsafe.Pointer(&bits), dtype.Size())
	}
}

// check runs sum on k, which may touch rows of the given length and groups of the
// given number of terms: against both guards, and at one more alignment.
func (s *sumTrial) check(t *testing.T, sum func(*routine.Block), k routine.Block, width, terms int) {
	t.Helper()
	k.GroupStep = k.Batches * k.Width * s.wide
	k.Ahead, k.AheadStep = routine.Line, k.Terms%2*routine.Line
	results := k.Groups * k.GroupStep
	written := results + (width-k.Width)*s.wide
	read := ((k.Groups-1)*routine.Fan+terms-1)*k.TermStep + (k.Batches-1)*k.BatchStep + width*s.size
	want := make([]byte, results)
	k.Dst, k.Src = guard.Pointer(want), guard.Pointer(s.terms)
	s.twin(&k)

	for _, at := range []guard.Place{{}, {AtEnd: true}, {Gap: (k.Width + k.Batches + k.BatchStep/s.size*k.Terms) % 32}} {
		src, got := s.source.Slice(at, read), s.dst.Slice(at, written)
		copy(src, s.terms)
		clear(got)
		k.Dst, k.Src = guard.Pointer(got), guard.Pointer(src)
		sum(&k)
		if !bytes.Equal(want, got[:results]) {
			require.Equal(t, want, got[:results], "%+v at %+v", k, at)
		}
	}
}

func TestAddRows(t *testing.T) {
	eachAdder(t, func(t *testing.T, s *sumTrial) {
		for width := 1; width <= 3*s.Lanes+1; width++ {
			padded := (width + s.Lanes - 1) / s.Lanes * s.Lanes
			for terms := 1; terms <= routine.Fan; terms++ {
				for _, n := range [][3]int{{1, 1, 0}, {3, 1, 0}, {1, 3, 1}, {2, 2, 5}} {
					k := routine.Block{Groups: n[0], Batches: n[1], Terms: terms, TermStep: (width + n[2]) * s.size, Width: width}
					k.BatchStep = k.Groups * routine.Fan * k.TermStep
					s.check(t, s.AddRows, k, padded, terms)
				}
			}
		}
	})
}

func TestFoldRepeats(t *testing.T) {
	eachAdder(t, func(t *testing.T, s *sumTrial) {
		if s.Fold == nil {
			t.Skip("this dtype is left to AddRows")
		}
		const times = 3
		step := s.Lanes * s.wide
		got, want := make([]byte, 2*times*step), make([]byte, 2*times*step)
		k := routine.Block{Groups: 2, GroupStep: times * step, Batches: s.Lanes, BatchStep: 100 * s.size, Terms: 5, TermStep: s.size, Width: 1}
		for i := range times {
			k.Dst, k.Src = guard.Pointer(want[i*step:]), guard.Pointer(s.terms[i*17*s.size:])
			s.twin(&k)
		}
		k.Dst, k.Src, k.Repeats, k.RepeatStep = guard.Pointer(got), guard.Pointer(s.terms), times-1, 17*s.size
		s.Fold(&k)
		require.Equal(t, want, got)
	})
}

func TestFold(t *testing.T) {
	eachAdder(t, func(t *testing.T, s *sumTrial) {
		if s.Fold == nil {
			t.Skip("this dtype is left to AddRows")
		}
		for terms := 1; terms <= routine.Fan; terms++ {
			for row := range 33 {
				for i := range 9 {
					k := routine.Block{
						Groups: i/3 + 1, Batches: (i%3 + 1) * s.Lanes, BatchStep: row * s.size,
						Terms: terms, TermStep: s.size, Width: 1,
					}
					s.check(t, s.Fold, k, 1, routine.Fan)
				}
			}
		}
	})
}
