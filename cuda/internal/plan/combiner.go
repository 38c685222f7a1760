package plan

import (
	"math"

	"github.com/sheaf/sheaf/device"
)

// A combiner says how a scatter joins its terms. See arithmetic.cuh.
type combiner struct {
	op, fromTable  uint32
	start, signBit uint64
}

func newCombiner(k *device.Scatter) combiner {
	c := combiner{op: uint32(k.Combiner), fromTable: flag[uint32](!k.Clear && !k.ExcludeSelf && k.Combiner != device.Assign)}
	n, _ := numberOf(k.Dst.DType)
	if device.Int8 <= k.Dst.DType && k.Dst.DType <= device.Int64 {
		c.signBit = 1 << (8*n.size - 1)
	}
	if k.ExcludeSelf {
		c.start = identity(k.Combiner, n, c.signBit)
	}
	return c
}

// identity returns the bits of the value that leaves any term as it is.
func identity(op device.Combiner, n number, signBit uint64) uint64 {
	zero, one, lowest, highest := uint64(0), uint64(1), signBit, math.MaxUint64^signBit
	if n.float {
		switch n {
		case f16:
			one, highest = 0x3c00, 0x7c00
		case bf16:
			one, highest = 0x3f80, 0x7f80
		case f32:
			one, highest = 0x3f80<<16, 0x7f80<<16
		default:
			one, highest = 0x3ff0<<48, 0x7ff0<<48
		}
		zero = 1 << (8*n.size - 1)
		lowest = zero | highest
	}
	return [...]uint64{device.Add: zero, device.Mul: one, device.Min: highest, device.Max: lowest}[op]
}
