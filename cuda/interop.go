package cuda

import (
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/device"
)

var (
	_ device.MemorySharer    = (*gpu)(nil)
	_ device.StreamWrapper   = (*gpu)(nil)
	_ device.AddressedBuffer = (*buffer)(nil)
	_ device.NativeStream    = (*stream)(nil)
)

const usePrimary = "belongs to another GPU or context; make it in this GPU's primary context (cuDevicePrimaryCtxRetain)"

// Borrow implements [device.MemorySharer].
func (g *gpu) Borrow(address uintptr, bytes int) (device.Buffer, error) {
	if bytes < 0 {
		return nil, fmt.Errorf("%s: cannot borrow %d bytes", g.info.Name, bytes)
	}
	b := &buffer{block: block{address: driver.Address(address)}, gpu: g, len: bytes, borrowed: true}
	err := g.call(func() (err error) {
		if bytes > 0 {
			b.size, err = g.extent(b.address, int64(bytes))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

// extent returns how much the GPU can read from an address on, which must be at least so many bytes.
func (g *gpu) extent(address driver.Address, bytes int64) (int64, error) {
	a, err := g.driver.Locate(address)
	if err != nil {
		return 0, err
	}
	extent := int64(a.Start + a.Bytes - address)
	switch {
	case !a.OnCard && !a.Managed:
		return 0, fmt.Errorf("%s: %#x is not an address in a GPU's memory", g.info.Name, address)
	case !a.Managed && (a.Ordinal != g.ordinal || a.Context != 0 && a.Context != g.context):
		return 0, fmt.Errorf("%s: the memory at %#x %s", g.info.Name, address, usePrimary)
	case a.Bytes == 0: // the driver cannot tell
		return bytes, nil
	case extent < bytes:
		return 0, fmt.Errorf("%s: %d bytes are needed at %#x, but the allocation ends after %d", g.info.Name, bytes, address, extent)
	}
	return extent, nil
}

// Lend implements [device.MemorySharer].
func (g *gpu) Lend(s device.Stream, lent device.Buffer) error {
	return g.submit(s, func(q *queue) {
		if q.use(lent); q.err != nil {
			return
		}
		b := lent.(*buffer)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.lentOn = append(slices.DeleteFunc(b.lentOn, func(s *stream) bool { return s == q.stream || s.closed.Load() }), q.stream)
	})
}

// WrapStream implements [device.StreamWrapper].
func (g *gpu) WrapStream(handle uintptr) (device.Stream, error) {
	s := &stream{gpu: g, native: driver.Stream(handle), handle: driver.Stream(handle), wrapped: true, shared: true}
	if s.native == driver.PerThread {
		// A goroutine has no thread of its own. The legacy stream keeps its order with that of every thread.
		s.handle = driver.Legacy
	}
	err := g.call(func() error {
		switch context, err := g.driver.StreamContext(s.native); {
		case err != nil:
			return err
		case context != g.context:
			return fmt.Errorf("%s: the stream %#x %s", g.info.Name, handle, usePrimary)
		}
		return s.open()
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Handle implements [device.NativeStream].
func (s *stream) Handle() (uintptr, error) {
	if err := s.usable(); err != nil {
		return 0, err
	}
	s.shared = true
	return uintptr(s.native), nil
}
