package plan

import "github.com/sheaf/sheaf/device"

// A combiner says how a scatter joins its terms. See arithmetic.cuh.
type combiner struct {
	op, fromTable  uint32
	start, signBit uint64
	averages       uint64
}

func newCombiner(k *device.Scatter) combiner {
	c := combiner{op: uint32(k.Combiner), fromTable: flag[uint32](!k.Clear && !k.ExcludeSelf && k.Combiner != device.Assign)}
	if k.Combiner == device.Mean {
		c.op, c.averages = uint32(device.Add), 1
	}
	if d := k.Src.DType; d.IsSigned() {
		c.signBit = 1 << (8*d.Size() - 1)
	}
	if k.ExcludeSelf {
		c.start = k.Combiner.Identity(k.Src.DType)
	}
	return c
}
