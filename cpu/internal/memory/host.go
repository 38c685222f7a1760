package memory

import (
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// Start returns the address of an operand's first element, or nil if it is absent.
// The operand has been validated, and is in host memory.
func Start(o *device.Operand) unsafe.Pointer {
	switch b := o.Buffer.(type) {
	case *Buffer: // quicker than the general case
		return unsafe.Add(b.Pointer(), o.Offset)
	case device.HostBuffer:
		return unsafe.Pointer(&b.Bytes()[o.Offset])
	}
	return nil
}

// OnHost reports whether each buffer is absent or in host memory.
func OnHost(buffers ...device.Buffer) bool {
	for _, b := range buffers {
		switch b.(type) {
		case nil, *Buffer, device.HostBuffer:
		default:
			return false
		}
	}
	return true
}
