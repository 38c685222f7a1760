//go:build cgo && linux && (amd64 || arm64)

package acl

// #include "calls.h"
import "C"

import (
	"fmt"
	"strings"

	"github.com/sheaf/sheaf/device"
)

// A callError is the failure of one function of ACL.
type callError struct {
	function string
	code     C.int
	message  string // ACL's own, if it left one
}

func check(s C.sheaf_status) error {
	if s.code == C.ACL_SUCCESS {
		return nil
	}
	return &callError{C.GoString(s.function), s.code, strings.TrimSpace(takeString(s.message))}
}

func (e *callError) Error() string {
	text := fmt.Sprintf("%s: %s (%d)", e.function, C.GoString(C.sheaf_error_name(e.code)), e.code)
	if kind := e.Unwrap(); kind != nil {
		text = kind.Error() + ": " + text
	}
	if e.message != "" {
		text += ": " + e.message
	}
	if advice := e.advice(); advice != "" {
		text += "; " + advice
	}
	return text
}

// advice explains the codes whose names do not lead to their usual cause.
func (e *callError) advice() string {
	switch {
	case e.code == C.ACL_ERROR_FAILURE && (e.function == "aclSetCompileopt" || e.function == "aclopCompileAndExecute"):
		return "the aclop interface starts Python, which usually causes this: it needs a python3 that CANN supports, " +
			"with its shared library and the packages that CANN lists, and the PYTHONPATH of set_env.sh. " +
			"On a 910B or later, " + apiVariable + "=aclnn needs no Python"
	case e.code == C.ACL_ERROR_RT_STREAM_CONTEXT:
		return "a wrapped stream must belong to the default context of its device"
	case e.code == C.ACLNN_ERR_INNER_FIND_KERNEL_ERROR || e.code == C.ACLNN_ERR_INNER_OPP_KERNEL_PKG_NOT_FOUND:
		return "install CANN's kernel package for this chip"
	}
	return ""
}

// Unwrap returns the error of package device that the code stands for, if any.
func (e *callError) Unwrap() error {
	switch e.code {
	case C.ACL_ERROR_BAD_ALLOC, C.ACL_ERROR_RT_MEMORY_ALLOCATION, C.ACL_ERROR_RT_DEVICE_OOM, C.ACL_ERROR_GE_MEMORY_ALLOCATION:
		return device.ErrOutOfMemory
	case C.ACL_ERROR_OP_NOT_FOUND, C.ACL_ERROR_UNSUPPORTED_DATA_TYPE, C.ACL_ERROR_API_NOT_SUPPORT,
		C.ACL_ERROR_FEATURE_UNSUPPORTED, C.ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
		C.ACLNN_ERR_INNER_FIND_KERNEL_ERROR, C.ACLNN_ERR_INNER_OPP_KERNEL_PKG_NOT_FOUND,
		C.ACLNN_ERR_PARAM_INVALID: // which is how aclnn refuses a dtype
		return device.ErrUnsupported
	case C.ACL_ERROR_RT_LOST_HEARTBEAT, C.ACL_ERROR_RT_DEVICE_MEM_ERROR, C.ACL_ERROR_RT_HBM_MULTI_BIT_ECC_ERROR,
		C.ACL_ERROR_RT_SUSPECT_DEVICE_MEM_ERROR, C.ACL_ERROR_RT_LINK_ERROR:
		return device.ErrDeviceLost
	}
	return nil
}
