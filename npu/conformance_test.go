//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"testing"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/standintest"
)

func conform(t *testing.T, c standintest.Config, l limits, opts ...conformance.Option) {
	standintest.Start(t, c)
	d := new(driver)
	conformance.Run(t, func() (device.Device, error) {
		dev, err := d.open("npu")
		if err != nil {
			return nil, err
		}
		dev.limits = l
		return dev, nil
	}, opts...)
}

func TestConformance(t *testing.T) {
	bothAPIs(t, func(t *testing.T, c standintest.Config) {
		if c == aclop {
			needThorough(t)
		}
		conform(t, c, defaultLimits, conformance.Everything())
	})
}

// With low limits, small operands are cut up as those of 2^31 elements are.
func TestConformanceInTiles(t *testing.T) {
	needThorough(t)
	const beyondTheKernelTests = `^embedding_bag|adagrad|/i?q[0-9]_|rowwise|scales`
	conform(t, standintest.Config{}, limits{tile: 256, slab: 1 << 14}, conformance.Everything(), conformance.Only(beyondTheKernelTests))
}

// What such a chip does not refuse, it gets right.
func TestConformanceWhereFloatsSaturate(t *testing.T) {
	needThorough(t)
	conform(t, standintest.Config{Chip: "310P"}, defaultLimits)
}
