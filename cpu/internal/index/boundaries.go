package index

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/device"
)

// boundaries is a list of the offsets of bags, or of the first rows of tables.
type boundaries struct {
	start      unsafe.Pointer // nil if there is no list
	step, size int
}

// boundariesOf checks the list in o against the rules that an error for it would state.
func boundariesOf(o *device.Operand, stride int, rules device.OffsetError) (boundaries, error) {
	size, last, total := o.DType.Size(), rules.Bags, int64(rules.Entries)
	list := boundaries{memory.Start(o), stride * size, size}
	bad := list.rising(last+1, total)
	switch {
	case !rules.Window && list.at(0) != 0:
		bad = 0
	case bad <= last:
	case !rules.Window && list.at(last) != total:
		bad = last
	default:
		return list, nil
	}
	err := rules
	err.Position, err.Value = bad, reported(list.at(bad), o.DType)
	return list, &err
}

// rising returns how many of the first n boundaries go from 0 or more to at most total, and never fall.
func (b boundaries) rising(n int, total int64) int {
	var previous int64
	for i := range n {
		v := b.at(i)
		if v < previous || v > total {
			return i
		}
		previous = v
	}
	return n
}

func (b boundaries) at(i int) int64 { return Integer(unsafe.Add(b.start, i*b.step), b.size) }
