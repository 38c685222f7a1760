package scalar

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

type format struct {
	widen        func(uint16) float32
	round        func(float32) uint16
	fractionBits int
}

var formats = map[string]format{
	"float16":  {WidenFloat16, RoundFloat16, 10},
	"bfloat16": {WidenBFloat16, RoundBFloat16, 7},
}

func (f format) infinity() uint16 { return 0x7FFF >> f.fractionBits << f.fractionBits }

// magnitude returns what the bits mean by IEEE 754, taking infinity as the power
// of two that follows the largest number.
func (f format) magnitude(h uint16) float64 {
	bias := 1<<(14-f.fractionBits) - 1
	exponent, fraction := int(h>>f.fractionBits), int(h)&(1<<f.fractionBits-1)
	if exponent > 0 {
		fraction += 1 << f.fractionBits
	}
	return math.Ldexp(float64(fraction), max(exponent, 1)-bias-f.fractionBits)
}

func TestWidenEveryValue(t *testing.T) {
	for name, f := range formats {
		for h := range uint16(0x8000) {
			want := f.magnitude(h)
			if h == f.infinity() {
				want = math.Inf(1)
			}
			got := f.widen(h)
			if isNaN := math.IsNaN(float64(got)); isNaN != (h > f.infinity()) || !isNaN && float64(got) != want {
				t.Fatalf("%s %#04x widens to %g, want %g", name, h, got, want)
			}
			if math.Float32bits(f.widen(h|0x8000)) != math.Float32bits(got)|signBit {
				t.Fatalf("%s %#04x does not keep its sign", name, h|0x8000)
			}
		}
	}
}

func TestRoundEveryBoundary(t *testing.T) {
	for name, f := range formats {
		check := func(bits uint32, want uint16) {
			for _, sign := range [...]uint16{0, 0x8000} {
				x := math.Float32frombits(bits | uint32(sign)<<16)
				if got := f.round(x); got != want|sign {
					t.Fatalf("%g rounds to %s %#04x, want %#04x", x, name, got, want|sign)
				}
			}
		}
		for h := range f.infinity() {
			tie := math.Float32bits(float32((f.magnitude(h) + f.magnitude(h+1)) / 2))
			check(math.Float32bits(float32(f.magnitude(h))), h)
			check(tie-1, h)
			check(tie, h+h&1)
			check(tie+1, h+1)
		}
		check(math.Float32bits(math.MaxFloat32), f.infinity())
		check(infinity, f.infinity())
		for _, nan := range []uint32{infinity + 1, infinity | quietBit, signBit - 1, math.MaxUint32} {
			require.Greater(t, f.round(math.Float32frombits(nan))&0x7FFF, f.infinity(), "%s of NaN %#x", name, nan)
		}
	}
}
