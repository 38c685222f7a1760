//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

var (
	_ device.Taker           = (*accelerator)(nil)
	_ device.MemorySharer    = (*accelerator)(nil)
	_ device.StreamWrapper   = (*accelerator)(nil)
	_ device.AddressedBuffer = (*buffer)(nil)
	_ device.NativeStream    = (*stream)(nil)
)

// Borrow gives the memory a block of its own, which starts at the aligned address
// before it. That is in the same allocation, since every allocation is aligned.
func (a *accelerator) Borrow(address uintptr, bytes int) (device.Buffer, error) {
	first := acl.Address(address)
	err := a.use(func() error {
		switch {
		case bytes < 0:
			return fmt.Errorf("cannot borrow %d bytes", bytes)
		case bytes == 0:
			return nil
		}
		return cmp.Or(a.context.CheckAddress(first), a.context.CheckAddress(first+acl.Address(bytes-1)))
	})
	if err != nil {
		return nil, err
	}
	lead := first % acl.Alignment
	return &buffer{pool: a.pool, block: newBlock(first-lead, int(lead)+bytes), len: bytes, borrowed: true, start: int(lead)}, nil
}

func (a *accelerator) Lend(s device.Stream, b device.Buffer) error {
	if b == nil {
		return a.wrap(errors.New("nil buffer"))
	}
	return a.submit(s, func(j *job) {
		if j.claim(b) {
			a.pool.lend(j.outputs[0], j.stream)
		}
	})
}

func (a *accelerator) WrapStream(handle uintptr) (device.Stream, error) {
	return a.addStream(&stream{device: a, wrapped: true}, func() (acl.Stream, error) {
		if handle == 0 {
			return acl.Stream{}, errors.New("the handle is null; ACL's default stream cannot be shared between threads, so create a stream")
		}
		return a.context.WrapStream(handle), nil
	})
}
