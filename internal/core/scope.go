package core

import (
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/sheaf/sheaf/device"
)

// A Scope is one call's hold on a stream, its operands and its temporaries.
// The zero Scope is ready for Begin. It may be used again after End, and then
// allocates nothing.
type Scope struct {
	stream device.Stream
	device device.Device
	host   bool // the device uses host memory

	stripe int // which of a lease's counters to use; 0 until the first Begin
	pinned []*Lease
	temps  []device.Buffer

	move     device.Copy
	cast     device.Cast
	moveAxes [device.MaxRank]device.Axis
}

var lastStripe atomic.Int32

// Begin starts a call on s. End must follow, even if it fails.
func (sc *Scope) Begin(s device.Stream) error {
	if s == nil {
		return errors.New("the stream is nil")
	}
	if sc.stripe == 0 {
		sc.stripe = int(lastStripe.Add(1))
	}
	sc.stream, sc.device = s, s.Device()
	if sc.device == nil {
		return errors.New("the stream has no device")
	}
	sc.host = sc.device.Info().HostMemory
	return nil
}

// End lets go of the operands and frees the temporaries.
func (sc *Scope) End() {
	pinned := sc.pinned
	for i, lease := range pinned {
		if lease.leave(sc.stripe) {
			lease.releaseIfIdle()
		}
		pinned[i] = nil
	}
	if len(sc.temps) > 0 {
		sc.freeTemps()
	}
	sc.pinned, sc.stream, sc.device = sc.pinned[:0], nil, nil
}

func (sc *Scope) freeTemps() {
	for _, buffer := range sc.temps {
		buffer.Free()
	}
	clear(sc.temps)
	sc.temps = sc.temps[:0]
}

// Device returns the device of the call's stream.
func (sc *Scope) Device() device.Device { return sc.device }

// Pin keeps t's memory until End, wherever it lies.
func (sc *Scope) Pin(t *Tensor) error { return sc.pin(t, true) }

// Use pins t as an operand of kernels.
func (sc *Scope) Use(t *Tensor) error { return sc.pin(t, false) }

func (sc *Scope) pin(t *Tensor, anywhere bool) error {
	if t == nil || t.store == nil {
		return errNoTensor
	}
	store := t.store
	ended := store.freed.Load()
	if lease := store.lease; lease != nil {
		sc.pinned = append(sc.pinned, lease)
		ended = !lease.enter(sc.stripe) || ended
	}
	switch {
	case ended:
		return store.ended()
	case store.owner == nil && sc.host, anywhere, sc.Reaches(t):
		return nil
	}
	return sc.elsewhere(t)
}

// Reaches reports whether the device's kernels can use t.
func (sc *Scope) Reaches(t *Tensor) bool {
	if t.store.owner == nil {
		return sc.host
	}
	return t.store.owner == sc.device
}

func (sc *Scope) elsewhere(t *Tensor) error {
	here, there := sc.device.Info().Name, "in host memory"
	if owner := t.store.owner; owner != nil {
		there = "on " + owner.Info().Name
		if owner.Info().Name == here {
			there = "on another open of " + here
		}
	}
	return fmt.Errorf("the tensor is %s, but the stream is on %s; To copies it there", there, here)
}

// New returns a dense tensor on the device, with unspecified contents.
func (sc *Scope) New(dtype device.DType, shape []int) (*Tensor, error) {
	bytes, err := Bytes(dtype, shape)
	if err != nil {
		return nil, err
	}
	if err := sc.checkComparable(); err != nil {
		return nil, err
	}
	buffer, err := alloc(sc.device, bytes)
	if err != nil {
		return nil, fmt.Errorf("shape %s of %v: %w", Format(shape), dtype, err)
	}
	v := Dense(device.Operand{Buffer: buffer, DType: dtype}, shape)
	return sc.adopt(&v, bytes), nil
}

// checkComparable refuses a device on which Reaches would panic.
func (sc *Scope) checkComparable() error {
	if !sc.host && !reflect.ValueOf(sc.device).Comparable() {
		return fmt.Errorf("the device, of type %T, is not comparable; a pointer to it is", sc.device)
	}
	return nil
}

// adopt returns a tensor that owns the buffer of v, which cost so many bytes of
// the device's memory.
func (sc *Scope) adopt(v *View, cost int) *Tensor {
	all := new(struct { // one allocation for the three
		tensor Tensor
		store  storage
		lease  Lease
	})
	store := &all.store
	store.owner, store.lease = sc.device, all.lease.init(v.Buffer, int64(cost), sc.host)
	if host, ok := v.Buffer.(device.HostBuffer); ok && sc.host {
		store.owner = nil
		store.address.Store(address(host.Bytes()))
	}
	return all.tensor.init(v, store)
}

// Temp is like New for memory that End frees.
func (sc *Scope) Temp(dtype device.DType, shape []int) (View, error) {
	bytes, err := Bytes(dtype, shape)
	if err != nil {
		return View{}, err
	}
	buffer, err := alloc(sc.device, bytes)
	if err != nil {
		return View{}, err
	}
	sc.temps = append(sc.temps, buffer)
	return Dense(device.Operand{Buffer: buffer, DType: dtype}, shape), nil
}
