package core

import "github.com/sheaf/sheaf/device"

// Prepared is what a prepared index carries. It lies in the tensor's own buffer,
// and never changes.
type Prepared struct {
	// Index is the whole index as it was checked: dense, and in a dtype that kernels take.
	Index device.Index

	// State is what the kernel Prepare wrote, for Device alone. A device that does
	// not run that kernel leaves both nil.
	State  device.Span
	Device device.Device
}

// Prepared returns what t carries as an index, or nil.
func (t *Tensor) Prepared() *Prepared { return t.prepared }

// Seal turns t, which no one else has seen yet, into the prepared index that v
// describes in its buffer. Nothing may write to the storage afterwards.
func (t *Tensor) Seal(v *View, p *Prepared) {
	t.init(v, t.store)
	t.prepared, t.store.sealed = p, true
}
