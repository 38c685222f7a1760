package core

import "github.com/sheaf/sheaf/device"

// Prepared is what a prepared index carries. It lies in the tensor's own buffer,
// and never changes.
type Prepared struct {
	// Index is the whole index as it was checked: dense, and in a dtype that kernels take.
	// It is the zero Index if there are no entries.
	Index device.Index

	// State is what the kernel Prepare wrote, for Device alone. A device that does
	// not run that kernel leaves both nil.
	State  device.Span
	Device device.Device
}

// StateFor returns State if d can read it, and else nothing.
func (p *Prepared) StateFor(d device.Device) device.Span {
	if p.Device != d {
		return device.Span{}
	}
	return p.State
}

// Prepared returns what the storage of t carries, or nil, and whether t is the whole
// index in its own order, so that the sort holds for it too.
func (t *Tensor) Prepared() (p *Prepared, whole bool) { return t.store.prepared, t.whole }

// Seal turns t, which no one else has seen yet, into the prepared index that v
// describes in its buffer. Nothing may write to the storage afterwards.
func (t *Tensor) Seal(v *View, p *Prepared) {
	t.init(v, t.store)
	t.store.prepared, t.whole = p, true
}
