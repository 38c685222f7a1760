package suite

import (
	"errors"
	"fmt"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// skipWithout skips the case if err says that the device lacks something which it need not have.
func (t *trial) skipWithout(what string, err error) {
	if errors.Is(err, device.ErrUnsupported) {
		t.skipf("they need %s, which the device lacks", what)
	}
	t.must(err)
}

// wantRefusal fails unless err is about the call itself, and not about what the device can do.
func (t *trial) wantRefusal(what string, err error) {
	t.wantError(what, err, nil)
	if errors.Is(err, device.ErrUnsupported) {
		t.failf("%s gave %s, which is not a refusal", what, quote(err))
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (t *trial) wantValues(what string, x *tensor.Tensor, values ...float64) {
	t.compare(what, t.download(x), reference.Result{Array: floats32(x.Shape(), values...)}, nil)
}

// lent returns a vector of float32 that counts from 1 to 8, and its address.
func (t *trial) lent() (*tensor.Tensor, uintptr) {
	owner := t.copyOf(reference.Of(f32, dims{8}, upTo(8)...))
	address, err := owner.Pointer(t.s)
	t.skipWithout("shared memory", err)
	return owner, address
}

// borrowed imports some float32, a stride apart, from an element of the memory at an address.
func (t *trial) borrowed(address uintptr, first, length, stride int) *tensor.Tensor {
	return t.owned(tensor.FromPointer(t.s, f32, address+uintptr(first*f32.Size()), dims{length}, dims{stride}))
}

func borrowReadsAndWrites(t *trial) {
	owner, address := t.lent()
	odd, last := t.borrowed(address, 0, 3, 2), t.borrowed(address, 6, 2, 1)
	t.wantValues("borrowed memory", odd, 1, 3, 5)
	t.tensor(ops.Gather(t.s, odd, t.copyOf(int64s(dims{2}, 2, 0)), 0, ops.Into(last)))
	t.wantValues("the owner of memory that a gather wrote", owner, 1, 2, 3, 4, 5, 6, 5, 1)

	got, err := t.tensor(last.Slice(0, 1, 2)).Pointer(t.s)
	t.must(err)
	if want := address + 7*4; got != want {
		t.failf("a view of borrowed memory has the address %#x, want %#x", got, want)
	}
}

func borrowIsNeverFreed(t *trial) {
	owner, address := t.lent()
	for range 3 {
		t.borrowed(address, 0, 8, 1).Free()
		t.must(t.s.Sync())
		t.copyOf(floats32(dims{8})) // a pool would offer the same memory
	}
	t.wantValues("the owner, after Free of what was borrowed from it", owner, 1, 2, 3, 4, 5, 6, 7, 8)
}

func borrowOverlaps(t *trial) {
	owner, address := t.lent()
	index, updates := t.copyOf(int64s(dims{4}, 3, 2, 1, 0)), t.copyOf(floats32(dims{4}, 10, 20, 30, 40))
	head := t.borrowed(address, 0, 4, 1)
	for what, out := range map[string]*tensor.Tensor{
		"another import of its memory":        t.borrowed(address, 0, 4, 1),
		"an import that shares one element":   t.borrowed(address, 3, 4, 1),
		"a view of the owner that shares one": t.tensor(owner.Slice(0, 3, 7)),
	} {
		t.wantRefusal("a gather from borrowed memory into "+what, errorOf(ops.Gather(t.s, head, index, 0, ops.Into(out))))
	}
	t.tensor(ops.Gather(t.s, head, index, 0, ops.Into(t.borrowed(address, 4, 4, 1))))
	t.tensor(ops.Scatter(t.s, head, index, updates, 0, ops.Add, ops.Into(t.borrowed(address, 0, 4, 1))))
	t.wantValues("after a gather into a neighbour, and a scatter in place through two imports", owner, 41, 32, 23, 14, 4, 3, 2, 1)
}

func borrowBadAddresses(t *trial) {
	_, address := t.lent()
	t.wantRefusal("a null address", errorOf(tensor.FromPointer(t.s, f32, 0, dims{1}, nil)))
	if !t.info.HostMemory {
		t.wantRefusal("a misaligned address", errorOf(tensor.FromPointer(t.s, f32, address+2, dims{1}, nil)))
	}
	t.wantValues("an empty tensor at a null address", t.borrowed(0, 0, 0, 1))
}

// lendUnderQueuedWork frees memory that work on another stream knows only by its address.
func lendUnderQueuedWork(t *trial) {
	owner, _ := t.lent()
	out := t.copyOf(floats32(dims{8}))
	t.must(t.s.Sync())
	t.withStream(t.dev, func(s device.Stream) {
		t.backlog(s)
		address, err := owner.Pointer(s)
		t.must(err)
		t.must(tensor.Copy(s, out, t.owned(tensor.FromPointer(s, f32, address, dims{8}, nil))))
		owner.Free()
		t.copyOf(floats32(dims{8})) // a pool would offer the same memory
		t.must(t.s.Sync())
	})
	t.wantValues("a copy of lent memory that was freed while the copy was queued", out, 1, 2, 3, 4, 5, 6, 7, 8)
}

func readOnlyViews(t *trial) {
	x, index, other := t.copyOf(floats32(dims{2, 1}, 1, 2)), t.copyOf(int64s(dims{2}, 1, 0)), t.copyOf(floats32(dims{2, 1}, 10, 20))
	view := x.ReadOnly()
	for what, err := range map[string]error{
		"a gather":           errorOf(ops.Gather(t.s, other, index, 0, ops.Into(view))),
		"a scatter in place": errorOf(ops.Scatter(t.s, view, index, other, 0, ops.Add, ops.Into(view))),
		"a roll, by a view":  errorOf(ops.Roll(t.s, other, dims{1}, nil, ops.Into(t.tensor(view.Slice(0, 0, 2))))),
		"a step's state":     errorOf(ops.GatherGrad(t.s, dims{2, 1}, index, other, 0, ops.Into(t.copyOf(floats32(dims{2, 1}))), ops.Adagrad(view, 1, 1))),
		"Copy":               tensor.Copy(t.s, view, other),
	} {
		t.wantRefusal("writing to a read-only view through "+what, err)
	}
	t.wantValues("a read-only view, after writes that were refused", view, 1, 2)
	t.must(tensor.Copy(t.s, x, other))
	t.wantValues("a read-only view, after a write to its tensor", view, 10, 20)
}

// withWrapped runs body with a second stream over the handle of the trial's own, and closes it.
func (t *trial) withWrapped(body func(device.Stream)) {
	handle, err := device.StreamHandle(t.s)
	t.skipWithout("streams with handles", err)
	s, err := device.WrapStream(t.dev, handle)
	t.skipWithout("streams with handles", err)
	err = catch(func() {
		if got, err := device.StreamHandle(s); err != nil || got != handle || s.Device() != t.dev {
			t.must(errors.Join(err, fmt.Errorf("a stream that wraps %#x has the handle %#x and a device of type %T", handle, got, s.Device())))
		}
		body(s)
	})
	t.must(errors.Join(err, s.Close()))
}

func wrappedKeepsOrder(t *trial) {
	t.withWrapped(func(s device.Stream) {
		first, second, want := t.backlog(t.s)
		t.must(t.dev.Launch(s, rotation(second, first)))
		t.must(t.dev.Launch(t.s, rotation(first, second)))
		t.wantBytes("work by turns on a stream and on its wrapped handle", s, first, rotated(want, 2))
	})
}

func wrappedSurvivesClose(t *trial) {
	t.withWrapped(func(s device.Stream) {
		result, spare, want := t.backlog(s)
		t.must(s.Close())
		t.wantClosed("a wrapped stream's Close", t.dev, s, result, spare)
		t.withStream(t.dev, func(other device.Stream) {
			t.wantBytes("a result read on another stream, after the Close of its wrapped one", other, result, want)
		})
		t.must(t.dev.Launch(t.s, rotation(spare, result)))
		t.wantBytes("work on a handle whose wrapper was closed", t.s, spare, rotated(want, 1))
	})
}

func wrappedReportsErrors(t *trial) {
	f := t.newErrorFixture()
	t.withWrapped(func(s device.Stream) {
		f.wantReport(f.fail(s), s.Sync)
		t.must(s.Sync())
		t.checkReported()
	})
}
