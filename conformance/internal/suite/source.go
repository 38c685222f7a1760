package suite

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
)

// A source draws data. It uses only integer arithmetic, so that every machine
// draws the same bits.
type source struct{ rand.PCG }

func newSource(name string) *source { return &source{*rand.NewPCG(seed([]byte(name)), 0)} }

// below returns a number in [0, n), or 0 if there is none.
func (s *source) below(n int) int { return int(s.Uint64() % uint64(max(n, 1))) }

func (s *source) oneIn(n int) bool { return s.below(n) == 0 }

func pick[T any](s *source, choices ...T) T { return choices[s.below(len(choices))] }

func (s *source) permutation(n int) []int {
	order := make([]int, n)
	for i := range order {
		j := s.below(i + 1)
		order[i] = order[j]
		order[j] = i
	}
	return order
}

func (s *source) fill(b []byte) {
	for ; len(b) >= 8; b = b[8:] {
		binary.LittleEndian.PutUint64(b, s.Uint64())
	}
	for i := range b {
		b[i] = byte(s.Uint64())
	}
}

func (s *source) bytes(n int) []byte {
	b := make([]byte, n)
	s.fill(b)
	return b
}

// shape returns a shape of about limit elements at most, now and then empty.
func (s *source) shape(rank, limit int) []int {
	lengths := []int{1, 2, 3, 4, 5, 7, 8, 13, 16, 31, 64, 67, 100, 257, 1031, 4099}
	shape := make([]int, rank)
	for _, axis := range s.permutation(rank) {
		fitting, _ := slices.BinarySearch(lengths, max(limit, 1)+1)
		if !s.oneIn(50) {
			shape[axis] = pick(s, lengths[:fitting]...)
			limit /= shape[axis]
		}
	}
	return shape
}

// narrowed returns a shape that broadcasts to the given one.
func (s *source) narrowed(shape []int) []int {
	shape = slices.Clone(shape[min(pick(s, 0, 0, 1, 2), len(shape)):])
	for axis := range shape {
		if s.oneIn(2) {
			shape[axis] = 1
		}
	}
	return shape
}

// A values says what floats an operand of arithmetic holds.
type values int

const (
	ordinary     values = iota // every bit of the fraction in use, so that each step rounds
	special                    // some infinities, NaNs with payloads, zeros and subnormals
	subnormal                  // and the smallest normal numbers
	zeroes                     // of both signs, and a few -1
	minusZero                  // nothing else
	ties                       // a few small integers
	cancelling                 // large opposites among tiny terms, which show the order even in half precision
	enormous                   // near the largest finite number
	nearOne                    // whose long products stay finite
	infinite                   // a quarter of them
	rounding                   // at and beside the ties and the limits of narrower dtypes
	everyPattern               // in turn, of a dtype of one or two bytes
)

// bits returns an array of any bits, for an op that must keep them.
func (s *source) bits(dtype device.DType, shape []int) *reference.Array {
	a := reference.New(dtype, shape...)
	s.fill(a.Data)
	if dtype == device.Bool {
		for i := range a.Data {
			a.Data[i] &= 1
		}
	}
	return a
}

// numbers returns an array for arithmetic. Integers take their whole range, so that they wrap.
func (s *source) numbers(dtype device.DType, shape []int, kind values) *reference.Array {
	if dtype.IsInteger() {
		a := s.bits(dtype, shape)
		if kind == nearOne {
			for i := range a.Len() {
				a.SetBits(i, a.Bits(i)|1) // a product of many even numbers is 0
			}
		}
		for i := 0; kind == rounding && i < a.Len(); i++ {
			a.SetBits(i, s.roundingInteger(8*dtype.Size()))
		}
		return a
	}
	a := reference.New(dtype, shape...)
	format := reference.FormatOf(a.Scalar())
	for i := range a.Scalars() {
		a.SetBits(i, s.float(format, kind))
	}
	return a
}

func (s *source) float(f reference.Format, kind values) uint64 {
	random := s.Uint64()
	sign, fraction, choice := random>>63*f.Sign(), random&(1<<f.Fraction-1), int(random>>52&0x7ff)
	power := func(exponent int) uint64 { return uint64(f.Bias()+exponent) << f.Fraction }
	switch {
	case kind == special && choice%8 == 0:
		return sign | pick(s, 0, 0, 1, fraction, f.Inf(), f.Inf()|fraction|1, f.NaN())
	case kind == subnormal:
		return sign | uint64(choice%3/2)<<f.Fraction | fraction>>(choice%4)
	case kind == zeroes && choice%8 == 0:
		return f.Sign() | power(0)
	case kind == zeroes:
		return sign
	case kind == minusZero:
		return f.Sign()
	case kind == ties:
		return sign | power(choice%2)
	case kind == cancelling && choice%2 == 0:
		return sign | power(14)
	case kind == cancelling:
		return sign | power(-12) | fraction
	case kind == enormous:
		return sign | power(f.Bias()-choice%3) | fraction
	case kind == nearOne:
		return sign | (power(0) - 1<<(f.Fraction-4) + fraction>>4 + fraction>>5)
	case kind == infinite && choice%4 == 0:
		return sign | f.Inf()
	case kind == rounding:
		return sign | s.roundingFloat(f)
	default:
		return sign | power(choice%7-3) | fraction
	}
}

// patterns returns an array that counts through the bits of its dtype.
func (s *source) patterns(dtype device.DType, shape []int) *reference.Array {
	a, first := reference.New(dtype, shape...), s.Uint64()
	for i := range a.Len() {
		a.SetBits(i, first+uint64(i))
	}
	return a
}

// roundingBits returns the given number of bits, which are often at or beside a tie, or a
// carry, if they are cut to the fraction of some float.
func (s *source) roundingBits(count int) uint64 {
	cut := count - pick(s, 7, 10, 23, 52, s.below(count))
	if cut < 1 {
		cut = 1 + s.below(count)
	}
	tie := uint64(1) << (cut - 1)
	kept := pick(s, s.Uint64(), s.Uint64(), 0, math.MaxUint64)
	rest := pick(s, 0, 1, tie-1, tie, tie, tie+1, tie+1, 2*tie-1, s.Uint64())
	return (kept<<cut | rest&(2*tie-1)) & (1<<count - 1)
}

func (s *source) roundingInteger(bits int) uint64 {
	top := pick(s, s.below(bits), bits-1-s.below(3))
	magnitude := 1<<top | s.roundingBits(top)
	return pick(s, magnitude, magnitude, magnitude, -magnitude, -magnitude, 0)
}

func (s *source) roundingFloat(f reference.Format) uint64 {
	exponent := pick(s,
		s.below(18)-2, // where a half is an integer
		pick(s, 7, 8, 15, 16, 31, 32, 63, 64)-s.below(2), // where integers end
		-12-s.below(15),  // where float16 is subnormal
		-124-s.below(28), // where float32 and bfloat16 are
		pick(s, 127, 128, -f.Bias(), f.Bias()+1, s.below(2*f.Bias())-f.Bias()),
	)
	field := min(max(exponent+f.Bias(), 0), 2*f.Bias()+1)
	return uint64(field)<<f.Fraction | s.roundingBits(f.Fraction)
}

// A distribution says how the entries of an index fall among their places.
type distribution int

const (
	uniform     distribution = iota
	heavyTailed              // a few places take most entries, and many take one or two
	same
	sorted
	unique // as far as there are enough places
)

// places returns count numbers below n.
func (s *source) places(count, n int, kind distribution) []int {
	list := make([]int, count)
	if n == 0 {
		return list
	}
	var order []int
	if kind == unique {
		order = s.permutation(n)
	}
	first := s.below(n)
	for i := range list {
		switch kind {
		case heavyTailed:
			list[i] = (first + s.below(n>>s.below(24))) % n
		case same:
			list[i] = first
		case unique:
			list[i] = order[i%n]
		default:
			list[i] = s.below(n)
		}
	}
	if kind == uniform && count > 2 { // both ends of the table are where reads stray
		list[s.below(count)], list[s.below(count)] = 0, n-1
	}
	if kind == sorted {
		slices.Sort(list)
	}
	return list
}
