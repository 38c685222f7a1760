package suite

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
)

// A backlog is this many launches on this many bytes, which a device that queues
// work has not finished when the last Launch returns.
const (
	backlogLaunches = 16
	backlogBytes    = 1 << 20
)

// rotation returns the kernel that rolls a buffer of float32 by one element.
func rotation(dst, src device.Buffer) *device.Copy {
	return &device.Copy{
		Dst:  device.Operand{Buffer: dst, DType: device.Float32},
		Src:  device.Operand{Buffer: src, DType: device.Float32},
		Axes: []device.Axis{{Len: src.Len() / 4, Dst: 1, Src: 1, Shift: 1}},
	}
}

// rotated returns data after some rotations.
func rotated(data []byte, times int) []byte {
	cut := len(data) - 4*times
	return slices.Concat(data[cut:], data[:cut])
}

// backlog queues work on s that reads and writes two buffers, and returns what the first then holds.
func (t *trial) backlog(s device.Stream) (first, second device.Buffer, want []byte) {
	data := t.src.bytes(backlogBytes)
	first, second = t.filled(data), t.filled(data)
	t.must(t.s.Sync())
	for range backlogLaunches / 2 {
		t.must(t.dev.Launch(s, rotation(second, first)))
		t.must(t.dev.Launch(s, rotation(first, second)))
	}
	return first, second, rotated(data, backlogLaunches)
}

// withStream runs body with a new stream of dev, and closes it.
func (t *trial) withStream(dev device.Device, body func(device.Stream)) {
	s, err := dev.Stream()
	t.must(err)
	err = catch(func() { body(s) })
	t.must(errors.Join(err, s.Close()))
}

func anyKernelSupported(t *trial) {
	var err error
	for _, name := range []string{"gather", "roll", "sum_to", "scatter", "embedding_bag"} {
		op := operationNamed(name)
		for _, dtype := range everyDType {
			r := op.recipe(traits{dtype}, false)
			r.geometry = geometry{x: dims{3, 4}, index: dims{2, 5}, shifts: dims{1}, full: dims{2, 3, 4}}
			if !r.valid() {
				continue
			}
			// A wrong result is for the op's own cases to report.
			if err = catch(func() { t.check(op.newCall(*r, t.src)) }); !errors.Is(err, device.ErrUnsupported) {
				return
			}
		}
	}
	t.evidence = nil
	t.failf("the device supports nothing: the simplest kernels of every dtype gave errors like %s", quote(err))
}

// A futureKernel stands for a kernel type from a later release.
type futureKernel struct{ *device.Copy }

func unknownKernel(t *trial) {
	data := t.src.bytes(64)
	dst := t.filled(data)
	err := t.dev.Launch(t.s, futureKernel{rotation(dst, t.filled(make([]byte, 64)))})
	t.wantError("a kernel of an unknown type", errors.Join(err, t.s.Sync()), device.ErrUnsupported)
	t.wantBytes("after an unknown kernel", t.s, dst, data)
}

func invalidKernels(t *trial) {
	data := t.src.bytes(64)
	dst := t.filled(data)
	for _, k := range []device.Kernel{
		rotation(dst, t.filled(make([]byte, 68))), nil,
		&device.Copy{}, &device.Gather{}, &device.Scatter{}, &device.Sum{}, &device.Bag{}, &device.BagGrad{},
		(*device.Copy)(nil), (*device.Gather)(nil), (*device.Scatter)(nil), (*device.Sum)(nil), (*device.Bag)(nil), (*device.BagGrad)(nil),
	} {
		t.wantError(fmt.Sprintf("launching a %T that is not valid", k), t.dev.Launch(t.s, k), nil)
	}
	t.wantBytes("after kernels that were refused", t.s, dst, data)
}

func kernelNotKept(t *trial) {
	src, dst, want := t.backlog(t.s)
	k := rotation(dst, src)
	t.must(t.dev.Launch(t.s, k))
	k.Axes[0].Shift, k.Src, k.Dst = 2, k.Dst, k.Src
	t.wantBytes("a kernel whose description was changed once Launch had returned", t.s, dst, rotated(want, 1))
}

func launchIsDoneWithHost(t *trial) {
	if !t.info.HostMemory {
		return // kernels take no host memory, so there is none to be done with
	}
	data, out := t.src.bytes(backlogBytes), make([]byte, backlogBytes)
	t.must(t.dev.Launch(t.s, rotation(device.Host(out), device.Host(data))))
	t.sameBytes("the caller's own memory, once Launch had returned", out, rotated(data, 1))
}

// kernelInOneBuffer gathers rows from the left half of a matrix into its right half.
func kernelInOneBuffer(t *trial) {
	const rows, width = 7, 5
	values, order := t.src.numbers(f32, dims{rows, 2 * width}, ordinary), t.src.permutation(rows)
	matrix := t.place("the matrix", values, aligned)
	left, right := t.tensor(matrix.view.Slice(1, 0, width)), t.tensor(matrix.view.Slice(1, width, 2*width))
	t.tensor(ops.Gather(t.s, left, t.place("index", int64s(dims{rows}, order...), aligned).view, 0, ops.Into(right)))
	t.must(t.s.Sync())
	want := values.Clone()
	for i := range rows * width {
		want.SetBits(i/width*2*width+width+i%width, values.Bits(order[i/width]*2*width+i%width))
	}
	t.compare("the matrix", t.fetch(matrix), reference.Result{Array: want}, nil)
}

// streamOrder has copies wait for kernels, and kernels for copies.
func streamOrder(t *trial) {
	first, second, want := t.backlog(t.s)
	kept, fresh := t.alloc(backlogBytes), t.src.bytes(backlogBytes)
	t.must(t.dev.Copy(t.s, all(second), all(first)))
	t.must(t.dev.Launch(t.s, rotation(kept, second)))
	t.must(t.dev.Copy(t.s, all(second), all(device.Host(fresh))))
	t.must(t.dev.Launch(t.s, rotation(first, second)))
	t.wantBytes("kernels, a copy of their result, and a kernel", t.s, kept, rotated(want, 1))
	t.wantBytes("an upload between two kernels", t.s, first, rotated(fresh, 1))
}

func waitsFor(wait func(device.Stream) error) func(*trial) {
	return func(t *trial) {
		t.withStream(t.dev, func(s device.Stream) {
			result, _, want := t.backlog(s)
			t.must(wait(s))
			t.wantBytes("a result read on another stream, after its writer had waited", t.s, result, want)
		})
	}
}

func freeUnderQueuedWork(t *trial) {
	t.withStream(t.dev, func(s device.Stream) {
		dst, noise := t.alloc(backlogBytes), t.src.bytes(backlogBytes)
		first, second, want := t.backlog(s)
		t.must(t.dev.Launch(s, rotation(dst, first)))
		t.free(first)
		t.free(second)
		reused := []device.Buffer{t.filled(noise), t.filled(noise)} // a pool would offer the same memory
		t.must(t.s.Sync())
		t.wantBytes("work whose buffers were freed while it was queued", s, dst, rotated(want, 1))
		for _, b := range reused {
			t.wantBytes("a buffer allocated after that Free", t.s, b, noise)
		}
	})
}

// wantClosed fails unless work on s is ErrClosed.
func (t *trial) wantClosed(after string, dev device.Device, s device.Stream, dst, src device.Buffer) {
	t.wantError("Copy after "+after, dev.Copy(s, all(dst), all(src)), device.ErrClosed)
	t.wantError("Launch after "+after, dev.Launch(s, rotation(dst, src)), device.ErrClosed)
}

func closeStream(t *trial) {
	t.withStream(t.dev, func(s device.Stream) {
		t.must(s.Close())
		t.wantClosed("the stream's Close", t.dev, s, t.alloc(64), t.alloc(64))
	})
	data := t.src.bytes(64)
	t.wantBytes("after another stream's Close", t.s, t.filled(data), data)
}

// on returns a trial on another stream, which may be another device's. Its attempt frees what it takes.
func (t *trial) on(s device.Stream, name string) *trial {
	subject := &Subject{open: t.open, dev: s.Device(), info: s.Device().Info()}
	return &trial{Subject: subject, s: s, src: newSource(t.name + name), digest: sha256.New()}
}

// reopen returns a second device, which closes independently of the first.
func (t *trial) reopen() device.Device {
	dev := t.openDevice()
	if dev == t.dev {
		t.skipf("they need a second device, and open returned the first again")
	}
	return dev
}

func closeDevice(t *trial) {
	dev := t.reopen()
	defer dev.Close()
	s, err := dev.Stream()
	t.must(err)
	second := t.on(s, "second")
	defer second.release() // buffers may be freed after Close

	data := t.src.bytes(backlogBytes)
	dst, src := second.alloc(len(data)), second.filled(data)
	t.must(dev.Copy(s, all(dst), all(src)))
	t.must(dev.Close())
	t.must(dev.Close())
	if host, ok := dst.(device.HostBuffer); ok {
		t.sameBytes("a HostBuffer, written just before the device's Close", host.Bytes(), data)
	}
	t.wantClosed("the device's Close", dev, s, dst, src)
	_, err = dev.Alloc(64)
	t.wantError("Alloc after Close", err, device.ErrClosed)
	_, err = dev.Stream()
	t.wantError("Stream after Close", err, device.ErrClosed)
	t.wantBytes("the first device, after the second's Close", t.s, t.filled(data), data)
}

func manyGoroutines(t *trial) { t.gatherConcurrently(64, t.dev) }

// twoDevices takes the next ordinal if the machine has one, and a second open if not.
func twoDevices(t *trial) {
	var other device.Device
	kind, variant, _ := strings.Cut(t.info.Name, ":")
	if ordinal, err := strconv.Atoi(variant); err == nil {
		if name := kind + ":" + strconv.Itoa(ordinal^1); slices.Contains(device.Names(), name) {
			other, _ = device.Open(name) // one that is out of order is not this device's fault
		}
	}
	if other == nil {
		other = t.reopen()
	}
	err := catch(func() { t.gatherConcurrently(16, t.dev, other, t.dev, other) })
	t.must(errors.Join(err, other.Close()))
}

// gatherConcurrently has each of many goroutines gather on each of the devices in turn.
func (t *trial) gatherConcurrently(goroutines int, devices ...device.Device) {
	errs := make([]error, goroutines)
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			errs[g] = catch(func() {
				for turn := range devices {
					t.withStream(devices[(g+turn)%len(devices)], func(s device.Stream) {
						t.must(t.on(s, fmt.Sprint(g, turn)).attempt(gatherAcrossThreads))
					})
				}
			})
		})
	}
	wg.Wait()
	for _, err := range errs {
		t.must(err)
	}
}

// gatherAcrossThreads yields between its steps, so that they may run on different threads.
func gatherAcrossThreads(t *trial) {
	c := operationNamed("gather").newCall(recipe{geometry: geometry{x: dims{31, 33}, index: dims{67}}, dtype: f32, combiner: device.Assign}, t.src)
	want, err := c.op.expect(&c.Call)
	t.must(err)
	x, index := t.copyOf(c.X), t.copyOf(c.Index)
	runtime.Gosched()
	out := t.owned(ops.Gather(t.s, x, index, 0))
	runtime.Gosched()
	t.compare("a goroutine's result", t.download(out), want[0], nil)
}
