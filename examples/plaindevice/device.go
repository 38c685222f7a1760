// Package plaindevice is a complete Sheaf device in plain Go, to read before
// writing another. It uses only exported names, and passes the conformance suite.
//
// Like an accelerator it keeps its memory to itself, so tensors reach it through
// To. Unlike one it runs each kernel before Launch returns, an element at a time.
//
// Like the accelerators' packages it exports nothing: importing it registers the
// name "plain" with [device.Open].
package plaindevice

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sheaf/sheaf/device"
)

func init() {
	if err := device.Register("plain", driver{}); err != nil {
		panic(err)
	}
}

type driver struct{}

func (driver) Names() []string { return []string{"plain"} }

func (driver) Open(name string) (device.Device, error) {
	if name != "plain" {
		return nil, fmt.Errorf("%w: %q: the only device of its kind is plain", device.ErrUnavailable, name)
	}
	return new(plain), nil
}

// capacity is the size of the device's memory. Go ends a program whose make
// fails, so the device must refuse first.
const capacity = 1 << 30

type plain struct {
	used atomic.Int64

	mu     sync.RWMutex // read-locked by running work, so that Close waits for it
	closed bool
}

func (*plain) Info() device.Info {
	return device.Info{Name: "plain", Model: "plain Go", Driver: runtime.Version(), Platform: device.Hardware, Memory: capacity}
}

type buffer struct {
	owner *plain
	data  []byte
}

func (b *buffer) Len() int { return len(b.data) }

// Free leaves the bytes to the collector. A device that queues work would have
// to keep them until that work has run.
func (b *buffer) Free() { b.owner.used.Add(-int64(len(b.data))) }

func (d *plain) Alloc(bytes int) (device.Buffer, error) {
	if err := d.run(func() error { return d.reserve(int64(bytes)) }); err != nil {
		return nil, err
	}
	return &buffer{d, make([]byte, bytes)}, nil
}

func (d *plain) reserve(bytes int64) error {
	if bytes < 0 {
		return fmt.Errorf("plain: cannot allocate %d bytes", bytes)
	}
	for {
		used := d.used.Load()
		if bytes > capacity-used {
			return fmt.Errorf("plain: %w: %d bytes wanted, %d free", device.ErrOutOfMemory, bytes, capacity-used)
		}
		if d.used.CompareAndSwap(used, used+bytes) {
			return nil
		}
	}
}

func (d *plain) Copy(s device.Stream, dst, src device.Span) error {
	return d.runOn(s, func() error {
		if err := device.ValidateCopy(dst, src); err != nil {
			return err
		}
		to, dstErr := d.bytes(dst)
		from, srcErr := d.bytes(src)
		copy(to, from)
		return errors.Join(dstErr, srcErr)
	})
}

var errForeignBuffer = errors.New("plain: a buffer belongs to another device")

// bytes returns the memory of a span of the host or of this device.
func (d *plain) bytes(s device.Span) ([]byte, error) {
	if host, ok := s.Buffer.(device.HostBuffer); ok {
		return host.Bytes()[s.Offset:][:s.Len], nil
	}
	if err := d.owns(s.Buffer); err != nil {
		return nil, err
	}
	return s.Buffer.(*buffer).data[s.Offset:][:s.Len], nil
}

// owns refuses any buffer that is present and not this device's.
func (d *plain) owns(buffers ...device.Buffer) error {
	for _, b := range buffers {
		if own, ok := b.(*buffer); b != nil && (!ok || own.owner != d) {
			return errForeignBuffer
		}
	}
	return nil
}

func (d *plain) Launch(s device.Stream, k device.Kernel) error {
	return d.runOn(s, func() error {
		switch k := k.(type) {
		case *device.Copy:
			return launch(d, k, runCopy)
		case *device.Sum:
			return launch(d, k, runSum)
		case *device.Gather:
			return launch(d, k, runGather)
		case *device.Scatter:
			return launch(d, k, runScatter)
		case *device.Bag:
			return launch(d, k, runBag)
		case *device.BagGrad:
			return launch(d, k, runBagGrad)
		}
		return fmt.Errorf("plain: kernel %T is %w", k, device.ErrUnsupported)
	})
}

// launch validates a kernel, after which its loops cannot leave their buffers.
func launch[K device.Kernel](d *plain, k K, run func(*plain, K) error) error {
	if err := k.Validate(); err != nil {
		return err
	}
	return run(d, k)
}

func (d *plain) run(work func() error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.closed {
		return fmt.Errorf("plain: the device is %w", device.ErrClosed)
	}
	return work()
}

func (d *plain) runOn(s device.Stream, work func() error) error {
	own, _ := s.(*stream)
	if own == nil || own.owner != d {
		return errors.New("plain: the stream belongs to another device")
	}
	if own.closed {
		return fmt.Errorf("plain: the stream is %w", device.ErrClosed)
	}
	return d.run(work)
}

func (d *plain) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	return nil
}

// A stream has no queue, so each call reports its own failure and Sync has none.
type stream struct {
	owner  *plain
	closed bool
}

func (d *plain) Stream() (device.Stream, error) {
	s := &stream{owner: d}
	if err := s.Sync(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *stream) Device() device.Device { return s.owner }

func (s *stream) Sync() error { return s.owner.runOn(s, func() error { return nil }) }

func (s *stream) Close() error {
	s.closed = true
	return nil
}
