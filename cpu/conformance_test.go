package cpu_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
)

func TestConformance(t *testing.T) {
	for _, name := range device.Names() {
		isa, ok := strings.CutPrefix(name, "cpu:")
		if !ok {
			continue
		}
		for _, workers := range []int{1, 7} {
			t.Run(fmt.Sprintf("%s-%d", isa, workers), func(t *testing.T) {
				conformance.Run(t, func() (device.Device, error) { return cpu.New(workers, cpu.ISA(isa)) }, conformance.Complete())
			})
		}
	}
}
