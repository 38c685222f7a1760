package group

import (
	"errors"
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// A prepared index is a header, and then its entries in the order of [Groups].
// Their keys are the values, and their items the positions.
type header struct{ entries, bound int64 }

const headerSize = int(unsafe.Sizeof(header{}))

var errPrepared = errors.New("cpu: the state of a prepared index is too short, misaligned or made for another index")

// PreparedBytes returns the size of a prepared index, or the largest int if that overflows.
func PreparedBytes(entries, bound int) int {
	size := entrySize(max(entries, bound))
	if entries > (math.MaxInt-headerSize)/size {
		return math.MaxInt
	}
	return headerSize + entries*size
}

// RunPrepare runs k.
func RunPrepare(e *engine.Engine, k *device.Prepare) error {
	h, want, list, err := locate(&k.Dst, &k.Index)
	if err != nil {
		return err
	}
	*h = header{} // which no index matches, should this one be bad
	s, g, err := sortIndex(e, &k.Index)
	if err != nil {
		return err
	}
	defer s.Free()
	for first := 0; first < g.Total; first += e.Chunk {
		if end := min(first+e.Chunk, g.Total); g.wide == nil {
			copy(list.narrow[first:], g.narrow[first:end])
		} else {
			copy(list.wide[first:], g.wide[first:end])
		}
	}
	*h = want
	return nil
}

// Prepared returns the groups that x carries. Their keys are values, and their items positions.
func Prepared(x *device.Index) (Groups, error) {
	h, want, list, err := locate(&x.Prepared, x)
	if err != nil || *h != want {
		return Groups{}, errPrepared
	}
	return groupsOf(list, int(want.entries)), nil
}

// locate returns the parts of the state in a span, and the header that suits x.
func locate(state *device.Span, x *device.Index) (h *header, want header, list entries, err error) {
	n, bound := walk.Count(x.Entries), x.Coords[0].Bound
	if state.Len < PreparedBytes(n, bound) {
		return nil, want, list, errPrepared
	}
	p := memory.Start(&device.Operand{Buffer: state.Buffer, Offset: state.Offset})
	if uintptr(p)%unsafe.Alignof(*h) != 0 {
		return nil, want, list, errPrepared
	}
	return (*header)(p), header{int64(n), int64(bound)}, entriesAt(unsafe.Add(p, headerSize), n, entrySize(max(n, bound))), nil
}
