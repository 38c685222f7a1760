package plan

import (
	"math"
	"math/bits"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

// The steps are those of divide in common.cuh.
func TestDivisor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		length := rapid.Int64Range(1, math.MaxInt64).Draw(t, "len")
		n := rapid.Uint64().Draw(t, "n")
		quotient, _ := bits.Mul64(n, newDivisor(length).reciprocal)
		assert.LessOrEqual(t, n/uint64(length)-quotient, uint64(1))

		d, m := newDivisor(rapid.Int64Range(1, narrow-1).Draw(t, "narrow len")), rapid.Uint32Range(0, narrow-1).Draw(t, "m")
		high, _ := bits.Mul32(m, d.magic)
		assert.Equal(t, m/uint32(d.len), (high+m)>>d.shift)
	})
}

func TestUnitLen(t *testing.T) {
	assert.EqualValues(t, 4, unitLen(4, 64, 512))
	assert.EqualValues(t, 2, unitLen(4, 64|6, 512))
	assert.EqualValues(t, 1, unitLen(4, 64, 516))
	assert.EqualValues(t, 16, unitLen(1, 0, 0))
	assert.EqualValues(t, 1, unitLen(16, 3, 16))
}
