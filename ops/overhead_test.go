package ops_test

import (
	"testing"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
)

// A dryRun is a device and its stream, which validate kernels and do not run them.
type dryRun struct{ embeddedDevice }

type embeddedDevice = device.Device

func (d *dryRun) Launch(_ device.Stream, k device.Kernel) error { return k.Validate() }
func (d *dryRun) Device() device.Device                         { return d }
func (d *dryRun) Sync() error                                   { return nil }

// BenchmarkOverhead shows what every device pays before a kernel starts.
func BenchmarkOverhead(b *testing.B) {
	s := &dryRun{cpu.Stream().Device()}
	x, index, out := floats(1000, 64), ints(16), floats(16, 64)
	b.Run("Into", func(b *testing.B) {
		for b.Loop() {
			must(ops.Gather(s, x, index, 0, ops.Into(out)))
		}
	})
	b.Run("Free", func(b *testing.B) {
		for b.Loop() {
			must(ops.Gather(s, x, index, 0)).Free()
		}
	})
}
