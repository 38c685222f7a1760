package device

import (
	"errors"
	"fmt"
)

// Devices wrap these errors with the cause. Test for them with [errors.Is].
var (
	// ErrUnavailable says that a device cannot be opened on this machine.
	ErrUnavailable = errors.New("device unavailable")

	// ErrUnsupported says that a device cannot do some work exactly.
	// Another device may.
	ErrUnsupported = errors.New("unsupported on this device")

	// ErrOutOfMemory says that an allocation failed. The device stays usable.
	ErrOutOfMemory = errors.New("out of memory")

	// ErrClosed says that a tensor was freed, or a file, stream or device closed.
	ErrClosed = errors.New("closed or freed")

	// ErrDeviceLost says that a device has failed for good.
	// It is the only permanent error.
	ErrDeviceLost = errors.New("device lost")
)

// An IndexError reports the first entry of an index that is out of range.
type IndexError struct {
	Op       string // the call that failed, also when a later Sync reports it
	Position int    // among the index's elements, in row-major order
	Value    int64
	Bound    int  // the length of the indexed axis
	FromEnd  bool // whether values from -Bound were allowed
}

func (e *IndexError) Error() string {
	low, hint := 0, ""
	if e.FromEnd {
		low = -e.Bound
	} else if e.Value < 0 {
		hint = "; a negative index needs the FromEnd option"
	}
	return fmt.Sprintf("%s: index %d at position %d is out of range [%d, %d)%s", e.Op, e.Value, e.Position, low, e.Bound, hint)
}

// An OffsetError reports the first boundary of a bag that is out of place: one
// that is first and not 0, last and not Entries, above Entries, or below the
// boundary before it.
type OffsetError struct {
	Op       string // the call that failed, also when a later Sync reports it
	Position int
	Value    int64
	Bags     int // the position of the last boundary
	Entries  int // the length of the index
}

func (e *OffsetError) Error() string {
	var rule string
	switch {
	case e.Position == 0 && e.Value != 0:
		rule = "the first offset must be 0"
	case e.Position == e.Bags:
		rule = fmt.Sprintf("the last offset is the closing boundary of the last bag and must be the index's length, %d", e.Entries)
	case e.Value > int64(e.Entries):
		rule = fmt.Sprintf("no offset may exceed the index's length, %d", e.Entries)
	default:
		rule = "no offset may be less than the one before it"
	}
	return fmt.Sprintf("%s: offsets[%d] is %d, but %s", e.Op, e.Position, e.Value, rule)
}
