package plaindevice_test

import (
	"testing"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/device"
	_ "github.com/sheaf/sheaf/examples/plaindevice"
)

func TestConformance(t *testing.T) {
	open := func() (device.Device, error) { return device.Open("plain") }
	conformance.Run(t, open, conformance.Complete())
}
