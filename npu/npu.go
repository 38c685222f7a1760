// Package npu is the device for Huawei's Ascend NPUs. It has never run on a real
// chip, only on a strict stand-in for the vendor's libraries.
//
// Importing the package registers the names "npu" and "npu:N" with package device:
//
//	import _ "github.com/sheaf/sheaf/npu"
//
//	dev, err := device.Open("npu")
//
// The CANN toolkit is loaded when a device is first opened or listed, so a program
// builds with a C compiler alone and costs nothing more until then. Without cgo,
// or off Linux on amd64 or arm64, Open says why there is no NPU.
//
// Kernels run as the vendor's operators, through aclnn on the 910B and later and
// through aclop on older chips and releases; SHEAF_NPU_API overrides that. Their float
// sums have no published order, and what they cannot do exactly is
// [device.ErrUnsupported]. So is float arithmetic on a chip that saturates, unless
// SHEAF_NPU_SATURATION is "accept". See docs/npu.md.
package npu

import "github.com/sheaf/sheaf/device"

const kind = "npu"

func init() {
	if err := device.Register(kind, new(driver)); err != nil {
		panic(err)
	}
}
