package core

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/axes"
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
	if !sc.host && !reflect.ValueOf(sc.device).Comparable() { // Reaches would panic
		return nil, fmt.Errorf("the device, of type %T, is not comparable; a pointer to it is", sc.device)
	}
	buffer, err := alloc(sc.device, bytes)
	if err != nil {
		return nil, fmt.Errorf("shape %s of %v: %w", Format(shape), dtype, err)
	}
	all := new(struct { // one allocation for the three
		tensor Tensor
		store  storage
		lease  Lease
	})
	all.store.owner, all.store.lease = sc.device, all.lease.init(buffer, int64(bytes), sc.host)
	if host, ok := buffer.(device.HostBuffer); ok && sc.host {
		all.store.owner, all.store.address = nil, address(host.Bytes())
	}
	v := dense(device.Operand{Buffer: buffer, DType: dtype}, shape)
	return all.tensor.init(&v, &all.store), nil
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
	return dense(device.Operand{Buffer: buffer, DType: dtype}, shape), nil
}

// Launch launches k on the stream.
func (sc *Scope) Launch(k device.Kernel) error { return sc.device.Launch(sc.stream, k) }

// Transfer copies the bytes of one dense view to another, to or from the host.
func (sc *Scope) Transfer(dst, src *View) error {
	return sc.device.Copy(sc.stream, dst.Span(), src.Span())
}

var noBytes = device.Span{Buffer: device.Host(nil)}

// Idle stands for the work of a call with nothing to write to dst. It copies no
// bytes, so that a closed stream is an error whatever the shapes.
func (sc *Scope) Idle(dst *View) error {
	return sc.device.Copy(sc.stream, device.Span{Buffer: dst.Buffer}, noBytes)
}

// Zero fills dst with zeros.
func (sc *Scope) Zero(dst *View) error {
	return sc.Move(dst, &View{rank: dst.rank, shape: dst.shape}, nil)
}

// Move copies src to dst, which has its shape, with a cyclic shift for each of the
// first len(shifts) axes.
func (sc *Scope) Move(dst, src *View, shifts []int) error {
	if dst.Len() == 0 {
		return sc.Idle(dst)
	}
	var room [device.MaxRank]device.Axis
	loops := room[:dst.rank]
	for i := range loops {
		loops[i] = Pair(dst, src, i)
	}
	for i, shift := range shifts {
		loops[i].Shift = shift
	}
	slices.SortStableFunc(loops, func(a, b device.Axis) int { return cmp.Compare(b.Dst, a.Dst) })
	sc.move = device.Copy{Dst: dst.Operand, Src: src.Operand, Axes: sc.moveAxes[:0]}
	for _, a := range loops {
		sc.move.Axes = axes.Append(sc.move.Axes, a)
	}
	err := sc.Launch(&sc.move)
	sc.move = device.Copy{}
	return err
}
