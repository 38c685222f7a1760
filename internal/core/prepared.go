package core

import (
	"reflect"

	"github.com/sheaf/sheaf/device"
)

// Prepared is what a prepared index carries. It lies in the tensor's own buffer,
// and never changes.
type Prepared struct {
	// Index is the whole index as it was checked: dense, and in a dtype that kernels take.
	// It is the zero Index if there are no entries.
	Index device.Index

	// State is what the kernel Prepare wrote on Device. A device that does not run
	// that kernel leaves both nil.
	State  device.Span
	Device device.Device
}

// StateFor returns State if d is Device or another open of it, and else nothing.
// Only in host memory can the index reach another open.
func (p *Prepared) StateFor(d device.Device) device.Span {
	if p.Device == d || reflect.TypeOf(p.Device) == reflect.TypeOf(d) && p.Device.Info().Name == d.Info().Name {
		return p.State
	}
	return device.Span{}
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
