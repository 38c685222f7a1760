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
		hint = "; if it marks padding, use the Skip option, and if it counts from the end, FromEnd"
	}
	return fmt.Sprintf("%s: index %d at position %d is out of range [%d, %d)%s", e.Op, e.Value, e.Position, low, e.Bound, hint)
}

// An OffsetError reports the first boundary, of a bag or of a table, that is out
// of place: one that is first and not 0, last and not Entries, above Entries, or
// below the boundary before it.
type OffsetError struct {
	Op       string // the call that failed, also when a later Sync reports it
	Position int
	Value    int64
	Bags     int // the position of the last boundary
	Entries  int // the length of the index or, with Tables, the rows of the matrix

	Window bool // the first boundary could be above 0, and the last below Entries
	Tables bool // the boundary is one of the tables' first rows
}

func (e *OffsetError) Error() string {
	list, boundary, part, total := "offsets", "offset", "bag", "the index's length"
	if e.Tables {
		list, boundary, part, total = "firstRows", "boundary", "table", "the number of rows"
	}
	var rule string
	switch {
	case e.Position == 0 && e.Value != 0 && !e.Window:
		rule = fmt.Sprintf("the first %s must be 0", boundary)
	case e.Position == e.Bags && !e.Window:
		rule = fmt.Sprintf("the last %s is the closing boundary of the last %s and must be %s, %d", boundary, part, total, e.Entries)
	case e.Value > int64(e.Entries):
		rule = fmt.Sprintf("no %s may exceed %s, %d", boundary, total, e.Entries)
	case e.Position == 0:
		rule = fmt.Sprintf("no %s may be negative", boundary)
	default:
		rule = fmt.Sprintf("no %s may be less than the one before it", boundary)
	}
	return fmt.Sprintf("%s: %s[%d] is %d, but %s", e.Op, list, e.Position, e.Value, rule)
}
