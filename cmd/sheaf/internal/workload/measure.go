package workload

import (
	"runtime"
	"slices"
	"time"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// A Meter says how work is timed. The peers in bench/ use the same method.
type Meter struct {
	Budget time.Duration // about how long one timing takes
	Loop   bool          // also time the plain Go loop of a single call
	Free   bool          // also time a single call without Into, with a Free of its result
}

// FullBudget is the budget of the timings that are compared with peers.
const FullBudget = rounds * 30 * time.Millisecond

const (
	rounds     = 7    // the median of these is reported
	slowRounds = 3    // for a call that alone overruns the budget
	maxCalls   = 2000 // in a round, so that a device's queue stays short
)

// A Result holds the timings of one Spec, in microseconds a call.
type Result struct {
	Name       string  `json:"name"`
	Error      string  `json:"error,omitempty"` // why there are no timings
	Bytes      int     `json:"bytes,omitempty"` // the fewest that the work must move
	Micros     float64 `json:"us,omitempty"`
	Rate       float64 `json:"gb_per_s,omitempty"`
	CopyShare  float64 `json:"copy_share,omitempty"` // Rate over the copy rate
	LoopMicros float64 `json:"go_loop_us,omitempty"`
	FreeMicros float64 `json:"with_free_us,omitempty"`
}

// Measure checks w on s and times it. The copy rate is in GB/s.
// An error is also recorded in the result.
func (m Meter) Measure(s device.Stream, w Spec, copyRate float64) (Result, error) {
	runtime.GC() // so that this case reuses the pages of the last
	r, err := m.measure(s, w)
	if err != nil {
		return Result{Name: w.Name, Error: err.Error()}, err
	}
	r.Rate = gbPerSecond(r.Bytes, r.Micros)
	r.CopyShare = r.Rate / copyRate
	return r, nil
}

func (m Meter) measure(s device.Stream, w Spec) (r Result, err error) {
	c, err := newInstance(s, w)
	if err != nil {
		return r, err
	}
	defer c.free()
	r = Result{Name: w.Name, Bytes: c.bytes}
	if r.Micros, err = m.time(c.run, s.Sync); err != nil {
		return r, err
	}
	if m.Free && c.runAndFree != nil {
		if r.FreeMicros, err = m.time(c.runAndFree, s.Sync); err != nil {
			return r, err
		}
	}
	if m.Loop && c.loop != nil {
		r.LoopMicros = m.timeHost(c.loop)
	}
	return r, nil
}

// time returns the microseconds that call takes. A round queues many calls and
// waits once, so that a device's latency is not counted for each.
func (m Meter) time(call, wait func() error) (float64, error) {
	var err error
	round := func(calls int) time.Duration {
		start := time.Now()
		for i := 0; i < calls && err == nil; i++ {
			err = call()
		}
		if err == nil {
			err = wait()
		}
		return max(time.Since(start), time.Nanosecond)
	}
	round(1) // warms caches and scratch memory
	once := round(1)
	calls := int(max(1, min(maxCalls, m.Budget/rounds/once)))
	times := make([]time.Duration, rounds)
	if once > m.Budget {
		times = times[:slowRounds]
	}
	for i := range times {
		times[i] = round(calls)
	}
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Microsecond) / float64(calls), err
}

func (m Meter) timeHost(f func()) float64 {
	micros, _ := m.time(func() error { f(); return nil }, func() error { return nil })
	return micros
}

// CopyRate returns the best rate, in GB/s read plus written, at which a block far
// larger than the caches is copied: by Sheaf's kernel, or else by Go's copy on
// every processor or by an accelerator's driver.
func (m Meter) CopyRate(s device.Stream, size Size) (float64, error) {
	n := 256 << 20
	if size == GPU {
		n = 1 << 30
	}
	data := randomData(device.Float32, n/device.Float32.Size(), inputSeed, false)
	byKernel, err := m.kernelCopy(s, data)
	if err != nil {
		return 0, err
	}
	other := m.driverCopy
	if s.Device().Info().HostMemory {
		other = m.goCopy
	}
	byOther, err := other(s, data)
	return gbPerSecond(2*n, min(byKernel, byOther)), err
}

func (m Meter) kernelCopy(s device.Stream, data []byte) (float64, error) {
	src, err := place(s, Dense, device.Float32, data, []int{len(data) / device.Float32.Size()})
	if err != nil {
		return 0, err
	}
	defer src.Free()
	dst, err := src.To(s)
	if err != nil {
		return 0, err
	}
	defer dst.Free()
	return m.time(func() error { return tensor.Copy(s, dst, src) }, s.Sync)
}

func (m Meter) goCopy(_ device.Stream, data []byte) (float64, error) {
	out := make([]byte, len(data))
	return m.timeHost(func() {
		parallel(len(data), func(lo, hi int) { copy(out[lo:hi], data[lo:hi]) })
	}), nil
}

func (m Meter) driverCopy(s device.Stream, data []byte) (float64, error) {
	dev, n := s.Device(), len(data)
	both, err := dev.Alloc(2 * n)
	if err != nil {
		return 0, err
	}
	defer both.Free()
	src, dst := device.Span{Buffer: both, Len: n}, device.Span{Buffer: both, Offset: n, Len: n}
	if err := dev.Copy(s, src, device.Span{Buffer: device.Host(data), Len: n}); err != nil {
		return 0, err
	}
	return m.time(func() error { return dev.Copy(s, dst, src) }, s.Sync)
}

func gbPerSecond(bytes int, micros float64) float64 { return float64(bytes) / micros / 1e3 }
