package suite

import (
	"errors"
	"fmt"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
)

// checkBad makes a call for which culprit, which is the call or the Prepare before it, must report fault.
func (t *trial) checkBad(c, culprit *call, fault error) {
	s, outputs := t.set(c), t.outputs(c, c.blankResults())
	_, err := t.invoke(s, outputs)
	t.checkFault(culprit.op.function, err, fault)
	t.checkReported()
	if culprit != c && s.tensors[c.Index] != nil {
		t.checkEveryUseFails(s, outputs, fault)
	}
	t.digest.Write([]byte(describeFault(fault)))
	t.checkUnchanged("", s.inputs)
	if c.target != nil {
		t.checkUnchanged(" by a call that failed", outputs)
	} else {
		t.fetchAll(outputs)
	}
}

// checkReported fails if the stream holds a failure, just after one was reported.
func (t *trial) checkReported() {
	if err := t.s.Sync(); err != nil {
		t.failf("after the error was reported, Sync gave: %w", err)
	}
}

// blankResults returns arrays like the results that a bad call would have had.
// Skipping every entry, in bags that are in order, leaves nothing to refuse.
func (c *call) blankResults() []reference.Result {
	good := c.Call
	good.Skip, good.Index = new(int64), reference.New(c.Index.DType, c.Index.Shape...)
	if c.Offsets != nil {
		good.Offsets = oneRun(c.Offsets.Len(), c.Index.Len())
	}
	if c.FirstRows != nil {
		good.FirstRows = oneRun(c.FirstRows.Len(), c.X.Shape[0])
	}
	want, _ := c.op.expect(&good)
	return want
}

// oneRun returns the given number of boundaries, of runs that are empty but for the last.
func oneRun(count, end int) *reference.Array {
	a := reference.New(device.Int64, count)
	a.SetBits(count-1, uint64(end))
	return a
}

// checkFault fails unless err is the reference's fault, as met by the named function.
func (t *trial) checkFault(function string, err, fault error) {
	if errors.Is(err, device.ErrUnsupported) || errors.Is(err, device.ErrDeviceLost) {
		t.must(err)
	}
	if e, ok := errors.AsType[*device.IndexError](fault); ok {
		e.Op = function
	} else if e, ok := errors.AsType[*device.OffsetError](fault); ok {
		e.Op = function
	}
	if got, want := describeFault(err), describeFault(fault); got != want {
		t.failf("a bad call gave %s, want %s", got, want)
	}
}

// describeFault gives the fields of an error, which unlike its text are a promise.
func describeFault(err error) string {
	if e, ok := errors.AsType[*device.IndexError](err); ok {
		return fmt.Sprintf("IndexError{Op:%s Position:%d Value:%d Bound:%d FromEnd:%t}", e.Op, e.Position, e.Value, e.Bound, e.FromEnd)
	}
	if e, ok := errors.AsType[*device.OffsetError](err); ok {
		var newer string // fields that the digests of the first release lack
		if e.Window || e.Tables {
			newer = fmt.Sprintf(" Window:%t Tables:%t", e.Window, e.Tables)
		}
		return fmt.Sprintf("OffsetError{Op:%s Position:%d Value:%d Bags:%d Entries:%d%s}", e.Op, e.Position, e.Value, e.Bags, e.Entries, newer)
	}
	return quote(err)
}
