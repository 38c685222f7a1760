package plan

import (
	"testing"

	"github.com/sheaf/sheaf/device"
)

// BenchmarkScatter times the host's share of small scatters, without the driver's.
func BenchmarkScatter(b *testing.B) {
	for name, k := range map[string]*device.Scatter{
		"rows":     alongAxis(device.Float32, 1, 2708, 64, 10556, false),
		"prepared": withPrepared(alongAxis(device.Float32, 1, 2708, 64, 10556, false)),
		"buckets":  alongAxis(device.Float32, 1, 4096, 3, 100000, false),
	} {
		b.Run(name, func(b *testing.B) {
			r, p := newRecorder(b)
			b.ReportAllocs()
			for b.Loop() {
				r.work = r.work[:0]
				p.Run(k)
			}
		})
	}
}
