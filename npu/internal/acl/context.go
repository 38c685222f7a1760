//go:build cgo && linux && (amd64 || arm64)

package acl

// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync/atomic"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// An Address is a place in a device's memory.
type Address uintptr

// Alignment is that of every allocation. Queued copies demand it of their addresses,
// and so do operators unless the context has Views.
const Alignment = C.SHEAF_ALIGNMENT

// apiVariable names the setting that chooses between the two interfaces to operators.
const apiVariable = "SHEAF_NPU_API"

// olderChip matches the chips before the 910B. That name with no digit after it is a first 910.
var olderChip = regexp.MustCompile(`^Ascend(310|610|910(A|B|Pro.|Premium.)?$)`)

// A Context is one user's hold on a device. It works in the device's default
// context, where the streams of other libraries are too.
type Context struct {
	Chip   string // such as "Ascend910B3"; empty if ACL does not say
	Memory int64  // bytes in all
	API    string // "aclnn" or "aclop"

	// Saturates says that float arithmetic turns infinity into the largest number, and NaN into 0.
	Saturates bool

	// Views says that a tensor may start at any element, that operators write nothing
	// outside their outputs, and that there is the operator Copy.
	Views bool

	library   *Library
	operators operators
	c         C.sheaf_context
	ordinal   int
	lost      atomic.Pointer[error]
}

// Open returns a new hold on a device, set up for repeatable results.
func (l *Library) Open(ordinal int) (*Context, error) {
	var (
		handle C.uintptr_t
		chip   *C.char
		memory C.size_t
	)
	if err := check(C.sheaf_default_context(l.api, C.int32_t(ordinal), &handle)); err != nil {
		return nil, err
	}
	c := &Context{library: l, c: C.sheaf_context{api: l.api, handle: handle}, ordinal: ordinal}
	if err := check(C.sheaf_configure(c.c, &chip, &memory)); err != nil {
		return nil, err
	}
	c.Chip, c.Memory = C.GoString(chip), int64(memory)
	older := olderChip.MatchString(c.Chip)
	if err := c.chooseAPI(older); err != nil {
		return nil, err
	}
	if c.Saturates = older; !older { // a later chip can be told to saturate
		mode := C.aclrtFloatOverflowMode(C.ACL_RT_OVERFLOW_MODE_INFNAN)
		if err := check(C.sheaf_overflow_mode(c.c, &mode)); err != nil && !errors.Is(err, device.ErrUnsupported) {
			return nil, err
		}
		c.Saturates = mode == C.ACL_RT_OVERFLOW_MODE_SATURATION
	}
	l.users.Add(1)
	return c, nil
}

// chooseAPI follows the user's setting, or else takes aclnn where chip and release allow.
func (c *Context) chooseAPI(olderChip bool) error {
	switch c.API = os.Getenv(apiVariable); c.API {
	case "":
		if c.API = "aclnn"; olderChip || c.library.loadAclnn() != nil {
			c.API = "aclop"
		}
	case "aclnn":
		if err := c.library.loadAclnn(); err != nil {
			return fmt.Errorf("%s asks for aclnn, which needs CANN 8.1 or later with its kernel package: %w", apiVariable, err)
		}
	case "aclop":
	default:
		return fmt.Errorf("%s is %q, not aclnn or aclop", apiVariable, c.API)
	}
	if c.operators = (aclop{}); c.API == "aclnn" {
		c.operators, c.Views = aclnn{c.c.api}, !olderChip
	}
	return nil
}

// Close ends a hold whose streams and memory have been released. The device is not
// reset, because that can disturb its other users.
func (c *Context) Close() { c.library.users.Add(-1) }

// CheckAddress reports why a is not in the device's memory, if the release can tell.
func (c *Context) CheckAddress(a Address) error {
	var ordinal C.int32_t
	switch err := c.check(C.sheaf_locate(c.c, C.uintptr_t(a), &ordinal)); {
	case errors.Is(err, device.ErrUnsupported):
	case err != nil:
		return fmt.Errorf("ACL does not know the address %#x: %w", a, err)
	case ordinal < 0:
		return fmt.Errorf("the address %#x is in the host's memory", a)
	case int(ordinal) != c.ordinal:
		return fmt.Errorf("the address %#x is in the memory of device %d", a, ordinal)
	}
	return nil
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
