package plaindevice_test

import (
	"testing"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/examples/plaindevice"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, plaindevice.Open, conformance.Complete())
}
