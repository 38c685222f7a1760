package suite

import (
	"errors"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// An errorFixture holds operands that are on the device before anything fails, since
// what a stream writes after a failure is unspecified.
type errorFixture struct {
	t                    *trial
	x, out, badIndex     *tensor.Tensor
	table, index, update *tensor.Tensor
}

func (t *trial) newErrorFixture() *errorFixture {
	f := &errorFixture{
		t: t, x: t.copyOf(floats32(dims{3}, 10, 20, 30)), out: t.copyOf(floats32(dims{2})), badIndex: t.copyOf(int64s(dims{2}, 1, 3)),
		table: t.copyOf(floats32(dims{2}, 1, 2)), index: t.copyOf(int64s(dims{1}, 1)), update: t.copyOf(floats32(dims{1}, 5)),
	}
	t.must(t.s.Sync())
	return f
}

// fail submits a bad gather, and returns the error if the device does not defer it.
func (f *errorFixture) fail(s device.Stream) error {
	_, err := ops.Gather(s, f.x, f.badIndex, 0, ops.Into(f.out))
	return err
}

// wantReport fails unless the gather's error came from the call or, failing that, from wait.
func (f *errorFixture) wantReport(atCall error, wait func() error) {
	err := atCall
	if err == nil {
		err = wait()
	}
	f.t.checkFault("Gather", err, &device.IndexError{Position: 1, Value: 3, Bound: 3})
}

// updateTable submits a good scatter in place.
func (f *errorFixture) updateTable() {
	f.t.tensor(ops.Scatter(f.t.s, f.table, f.index, f.update, 0, ops.Add, ops.Into(f.table)))
}

func (f *errorFixture) wantTable(what string, values ...float64) {
	f.t.compare(what, f.t.download(f.table), reference.Result{Array: floats32(dims{2}, values...)}, nil)
}

func nextCallWorks(t *trial) {
	f := t.newErrorFixture()
	for range 3 {
		f.wantReport(f.fail(t.s), t.s.Sync)
		t.checkReported()
		t.checkCall(goodCall(), true)
		t.evidence = nil
	}
}

// firstErrorIsReported follows a failure with one at an earlier position, from another op.
func firstErrorIsReported(t *trial) {
	f, worse := t.newErrorFixture(), t.copyOf(int64s(dims{2, 1}, 9, 9))
	t.must(t.s.Sync())
	first := f.fail(t.s)
	_, second := ops.GatherND(t.s, f.x, worse, ops.Into(f.out))
	if errors.Is(second, device.ErrUnsupported) {
		t.must(second)
	}
	f.wantReport(first, t.s.Sync)
	if first != nil {
		t.checkFault("GatherND", errors.Join(second, t.s.Sync()), &device.IndexError{Value: 9, Bound: 3})
	}
	t.checkReported()
}

func errorByClose(t *trial) {
	f := t.newErrorFixture()
	t.withStream(t.dev, func(s device.Stream) { f.wantReport(f.fail(s), s.Close) })
}

func errorByBytes(t *trial) {
	f := t.newErrorFixture()
	f.wantReport(f.fail(t.s), func() error {
		_, err := f.out.Bytes(t.s)
		return err
	})
	t.checkReported()
}

func errorGuardsLaterTargets(t *trial) {
	f := t.newErrorFixture()
	atCall := f.fail(t.s)
	f.updateTable()
	f.wantReport(atCall, t.s.Sync)
	if atCall == nil {
		f.wantTable("a table updated in place between a failure and its report", 1, 2)
		f.updateTable()
	}
	f.wantTable("a table updated in place after a failure was reported", 1, 7)
}

func errorStaysOnItsStream(t *trial) {
	f := t.newErrorFixture()
	t.withStream(t.dev, func(s device.Stream) {
		atCall := f.fail(s)
		defer f.wantReport(atCall, s.Sync)
		f.updateTable()
		f.wantTable("a table updated in place while another stream held a failure", 1, 7)
	})
}
