// Package fakedevice is test equipment: the CPU, dressed as a device with memory of
// its own, so that transfers and lifetimes can be tested without an accelerator.
package fakedevice

import (
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
)

// A Device counts what is asked of it.
type Device struct {
	device.Device
	capacity int64

	Held     atomic.Int64 // bytes allocated and not yet freed
	Allocs   atomic.Int64
	Launches atomic.Int64
}

// Open returns a device with room for capacity bytes, and a stream on it.
func Open(capacity int64) (*Device, device.Stream, error) {
	inner, err := cpu.New(2, cpu.Auto)
	if err != nil {
		return nil, nil, err
	}
	d := &Device{Device: inner, capacity: capacity}
	s, err := d.Stream()
	return d, s, err
}

// Info implements device.Device.
func (d *Device) Info() device.Info {
	return device.Info{Name: "fake", Platform: device.StandIn, Memory: d.capacity}
}

// A buffer hides that its memory is the host's.
type buffer struct {
	inner device.Buffer
	owner *Device
	size  int
	freed atomic.Bool
}

func (b *buffer) Len() int { return b.size }

func (b *buffer) Free() {
	if b.freed.Swap(true) {
		panic("fake: a buffer is freed twice")
	}
	b.inner.Free()
	b.owner.Held.Add(-int64(b.size))
}

// Alloc implements device.Device.
func (d *Device) Alloc(bytes int) (device.Buffer, error) {
	if int64(bytes) > d.capacity-d.Held.Load() {
		return nil, fmt.Errorf("fake: %w for %d bytes", device.ErrOutOfMemory, bytes)
	}
	inner, err := d.Device.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	d.Allocs.Add(1)
	d.Held.Add(int64(bytes))
	return &buffer{inner: inner, owner: d, size: bytes}, nil
}

type stream struct {
	device.Stream
	owner *Device
}

func (s *stream) Device() device.Device { return s.owner }

// Stream implements device.Device.
func (d *Device) Stream() (device.Stream, error) {
	inner, err := d.Device.Stream()
	if err != nil {
		return nil, err
	}
	return &stream{inner, d}, nil
}

// Copy implements device.Device.
func (d *Device) Copy(s device.Stream, dst, src device.Span) error {
	var own int
	for _, span := range []*device.Span{&dst, &src} {
		if _, ok := span.Buffer.(device.HostBuffer); !ok {
			span.Buffer = d.unwrap(span.Buffer)
			own++
		}
	}
	if own == 0 {
		return errors.New("fake: a copy from host to host")
	}
	return d.Device.Copy(s.(*stream).Stream, dst, src)
}

// Launch implements device.Device.
func (d *Device) Launch(s device.Stream, k device.Kernel) error {
	d.Launches.Add(1)
	if err := k.Validate(); err != nil {
		return err
	}
	clone := reflect.New(reflect.TypeOf(k).Elem())
	clone.Elem().Set(reflect.ValueOf(k).Elem())
	d.unwrapAll(clone.Elem())
	return d.Device.Launch(s.(*stream).Stream, clone.Interface().(device.Kernel))
}

func (d *Device) unwrapAll(v reflect.Value) {
	if o, ok := v.Addr().Interface().(*device.Operand); ok && o.Buffer != nil {
		o.Buffer = d.unwrap(o.Buffer)
	} else if v.Kind() == reflect.Struct {
		for i := range v.NumField() {
			d.unwrapAll(v.Field(i))
		}
	}
}

// unwrap panics on a buffer that a real device would fault on.
func (d *Device) unwrap(b device.Buffer) device.Buffer {
	own, ok := b.(*buffer)
	if !ok || own.owner != d || own.freed.Load() {
		panic("fake: a buffer is foreign or freed")
	}
	return own.inner
}
