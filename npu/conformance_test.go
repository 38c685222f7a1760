//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"testing"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/standintest"
)

func TestConformance(t *testing.T) {
	standintest.Start(t, standintest.Config{})
	d := new(driver)
	conformance.Run(t, func() (device.Device, error) { return d.Open("npu") })
}
