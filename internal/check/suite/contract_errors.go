package suite

import (
	"errors"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/check/reference"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// A mishap holds operands that are on the device before anything fails, since
// what a stream writes after a failure is unspecified.
type mishap struct {
	t                    *trial
	x, out, badIndex     *tensor.Tensor
	table, index, update *tensor.Tensor
}

func (t *trial) newMishap() *mishap {
	m := &mishap{
		t: t, x: t.copyOf(floats32(dims{3}, 10, 20, 30)), out: t.copyOf(floats32(dims{2})), badIndex: t.copyOf(int64s(dims{2}, 1, 3)),
		table: t.copyOf(floats32(dims{2}, 1, 2)), index: t.copyOf(int64s(dims{1}, 1)), update: t.copyOf(floats32(dims{1}, 5)),
	}
	t.must(t.s.Sync())
	return m
}

// fail submits a bad gather, and returns the error if the device does not defer it.
func (m *mishap) fail(s device.Stream) error {
	_, err := ops.Gather(s, m.x, m.badIndex, 0, ops.Into(m.out))
	return err
}

// wantReport fails unless the gather's error came from the call or, failing that, from wait.
func (m *mishap) wantReport(atCall error, wait func() error) {
	err := atCall
	if err == nil {
		err = wait()
	}
	m.t.checkFault("Gather", err, &device.IndexError{Position: 1, Value: 3, Bound: 3})
}

// updateTable submits a good scatter in place.
func (m *mishap) updateTable() {
	m.t.tensor(ops.Scatter(m.t.s, m.table, m.index, m.update, 0, ops.Add, ops.Into(m.table)))
}

func (m *mishap) wantTable(what string, values ...float64) {
	m.t.compare(what, m.t.download(m.table), reference.Result{Array: floats32(dims{2}, values...)}, nil)
}

func nextCallWorks(t *trial) {
	m := t.newMishap()
	for range 3 {
		m.wantReport(m.fail(t.s), t.s.Sync)
		t.checkReported()
		t.checkCall(goodCall(), true)
		t.evidence = nil
	}
}

// firstErrorIsReported follows a failure with one at an earlier position, from another op.
func firstErrorIsReported(t *trial) {
	m, worse := t.newMishap(), t.copyOf(int64s(dims{2, 1}, 9, 9))
	t.must(t.s.Sync())
	first := m.fail(t.s)
	_, second := ops.GatherND(t.s, m.x, worse, ops.Into(m.out))
	if errors.Is(second, device.ErrUnsupported) {
		t.must(second)
	}
	m.wantReport(first, t.s.Sync)
	if first != nil {
		t.checkFault("GatherND", errors.Join(second, t.s.Sync()), &device.IndexError{Value: 9, Bound: 3})
	}
	t.checkReported()
}

func errorByClose(t *trial) {
	m := t.newMishap()
	t.withStream(t.dev, func(s device.Stream) { m.wantReport(m.fail(s), s.Close) })
}

func errorByBytes(t *trial) {
	m := t.newMishap()
	m.wantReport(m.fail(t.s), func() error {
		_, err := m.out.Bytes(t.s)
		return err
	})
	t.checkReported()
}

func errorGuardsLaterTargets(t *trial) {
	m := t.newMishap()
	atCall := m.fail(t.s)
	m.updateTable()
	m.wantReport(atCall, t.s.Sync)
	if atCall == nil {
		m.wantTable("a table updated in place between a failure and its report", 1, 2)
		m.updateTable()
	}
	m.wantTable("a table updated in place after a failure was reported", 1, 7)
}

func errorStaysOnItsStream(t *trial) {
	m := t.newMishap()
	t.withStream(t.dev, func(s device.Stream) {
		atCall := m.fail(s)
		defer m.wantReport(atCall, s.Sync)
		m.updateTable()
		m.wantTable("a table updated in place while another stream held a failure", 1, 7)
	})
}
