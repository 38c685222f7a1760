//go:build cgo && linux && (amd64 || arm64)

package acl

// #include "calls.h"
import "C"

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// An Address is a place in a device's memory.
type Address uintptr

// Alignment is that of every allocation. Operators and queued copies demand it
// of their addresses.
const Alignment = 64

// A Context is one user's hold on a device.
type Context struct {
	Chip   string // such as "Ascend910B3"; empty if ACL does not say
	Memory int64  // bytes in all

	c       C.sheaf_context
	ordinal C.int32_t
	lost    atomic.Pointer[error]
}

// Open returns a new context on a device, set up for exact and repeatable results.
func (l *Library) Open(ordinal int) (*Context, error) {
	c := &Context{c: C.sheaf_context{api: l.api}, ordinal: C.int32_t(ordinal)}
	if err := check(C.sheaf_set_device(l.api, c.ordinal)); err != nil {
		return nil, err
	}
	var handle C.uintptr_t
	if err := check(C.sheaf_create_context(l.api, c.ordinal, &handle)); err != nil {
		return nil, errors.Join(err, c.resetDevice())
	}
	c.c.handle = handle

	var (
		chip   *C.char
		memory C.size_t
	)
	if err := check(C.sheaf_configure(c.c, &chip, &memory)); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.Chip, c.Memory = C.GoString(chip), int64(memory)
	return c, nil
}

// Close ends a context whose streams and memory have been released.
func (c *Context) Close() error {
	_, err := c.retry(func() C.sheaf_status { return C.sheaf_destroy_context(c.c) })
	return errors.Join(err, c.resetDevice())
}

func (c *Context) resetDevice() error {
	_, err := c.retry(func() C.sheaf_status { return C.sheaf_reset_device(c.c.api, c.ordinal) })
	return err
}

// Lost returns the error with which the device failed for good, if it has.
func (c *Context) Lost() error {
	if err := c.lost.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *Context) check(s C.sheaf_status) error {
	err := check(s)
	if errors.Is(err, device.ErrDeviceLost) {
		lost := err
		c.lost.CompareAndSwap(nil, &lost)
	}
	return err
}

// retry gives a call a second try, and returns whether either worked and the first
// failure. A release needs that because, having failed, it has released nothing,
// and no later caller would know of the resource.
func (c *Context) retry(call func() C.sheaf_status) (ok bool, err error) {
	err = c.check(call())
	return err == nil || c.check(call()) == nil, err
}

// Malloc allocates a positive number of bytes. ACL adds the padding that its
// operators may read and write behind a tensor.
func (c *Context) Malloc(bytes int) (Address, error) {
	var address C.uintptr_t
	err := c.check(C.sheaf_malloc(c.c, C.size_t(bytes), &address))
	return Address(address), err
}

// Free releases memory at once, without waiting for any stream.
func (c *Context) Free(a Address) error {
	_, err := c.retry(func() C.sheaf_status { return C.sheaf_free(c.c, C.uintptr_t(a)) })
	return err
}

// Upload copies src, which is not empty, at once, without waiting for any stream.
func (c *Context) Upload(dst Address, src []byte) error {
	return c.check(C.sheaf_upload(c.c, C.uintptr_t(dst), unsafe.Pointer(&src[0]), C.size_t(len(src))))
}

// Download is the reverse of Upload.
func (c *Context) Download(dst []byte, src Address) error {
	return c.check(C.sheaf_download(c.c, unsafe.Pointer(&dst[0]), C.uintptr_t(src), C.size_t(len(dst))))
}

// Copy is like Upload, within the device. It takes any alignment.
func (c *Context) Copy(dst, src Address, bytes int) error {
	return c.check(C.sheaf_copy(c.c, C.uintptr_t(dst), C.uintptr_t(src), C.size_t(bytes)))
}
