// Package bridge converts between a public tensor and its inside, for the packages
// above tensor. A tensor.Tensor is a core.Tensor and nothing else.
package bridge

import (
	"unsafe"

	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/tensor"
)

// This does not compile unless the two have one size.
var _ = [1]struct{}{}[unsafe.Sizeof(tensor.Tensor{})-unsafe.Sizeof(core.Tensor{})]

// Core returns the inside of t, which may be nil.
func Core(t *tensor.Tensor) *core.Tensor { return (*core.Tensor)(unsafe.Pointer(t)) }

// Public is the inverse of Core.
func Public(t *core.Tensor) *tensor.Tensor { return (*tensor.Tensor)(unsafe.Pointer(t)) }
