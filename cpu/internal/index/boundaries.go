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
	size := o.DType.Size()
	list, previous, total := boundaries{memory.Start(o), stride * size, size}, int64(0), int64(rules.Entries)
	for i := 0; i <= rules.Bags; i++ {
		v := list.at(i)
		if v < previous || v > total || !rules.Window && (i == 0 && v != 0 || i == rules.Bags && v != total) {
			err := rules
			err.Position, err.Value = i, reported(v, o.DType)
			return list, &err
		}
		previous = v
	}
	return list, nil
}

func (b *boundaries) at(i int) int64 { return Integer(unsafe.Add(b.start, i*b.step), b.size) }
