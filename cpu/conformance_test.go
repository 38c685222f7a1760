package cpu_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
)

// Only large operands are spread over workers, so one worker need not rerun the rest.
func TestConformance(t *testing.T) {
	for _, name := range device.Names() {
		isa, ok := strings.CutPrefix(name, "cpu:")
		if !ok {
			continue
		}
		for workers, cases := range map[int]string{1: "^contract/|/many-", 7: ""} {
			t.Run(fmt.Sprintf("%s-%d", isa, workers), func(t *testing.T) {
				open := func() (device.Device, error) { return cpu.New(workers, cpu.ISA(isa)) }
				conformance.Run(t, open, conformance.Complete(), conformance.Only(cases))
			})
		}
	}
}
