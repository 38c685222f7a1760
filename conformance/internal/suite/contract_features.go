package suite

import (
	"errors"
	"fmt"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func (t *trial) taker() device.Taker {
	taker, ok := t.dev.(device.Taker)
	if !ok {
		t.skipf("they need a device with the method Takes")
	}
	return taker
}

// unknownWork offers kernels as a later release might, with a type or a value that this one lacks.
func unknownWork(t *trial) {
	taker, data := t.taker(), t.src.bytes(64)
	dst, src := t.filled(data), t.filled(make([]byte, 64))
	newDType := rotation(dst, src)
	newDType.Dst.DType, newDType.Src.DType = device.Complex128+1, device.Complex128+1
	for what, k := range map[string]device.Kernel{
		"a kernel of an unknown type": futureKernel{rotation(dst, src)},
		"an unknown dtype":            newDType,
		"an unknown combiner": &device.Scatter{
			Dst: device.Operand{Buffer: dst, DType: f32}, Src: device.Operand{Buffer: src, DType: f32}, Combiner: device.Mean + 1,
			Index: device.Index{Values: device.Operand{Buffer: src, DType: device.Int32}, Coords: []device.Coord{{Bound: 1}}},
		},
	} {
		if taker.Takes(k) {
			t.failf("the device says that it takes %s", what)
		}
		t.wantError("launching "+what, errors.Join(t.dev.Launch(t.s, k), t.s.Sync()), nil)
	}
	t.wantBytes("after work that the device does not take", t.s, dst, data)
}

func invalidExtendedKernels(t *trial) {
	t.taker()
	for _, k := range []device.Kernel{
		&device.Cast{}, &device.Group{}, &device.Unique{}, &device.Prepare{}, &device.BagWeightsGrad{}, &device.Step{},
		(*device.Cast)(nil), (*device.Group)(nil), (*device.Unique)(nil), (*device.Prepare)(nil), (*device.BagWeightsGrad)(nil), (*device.Step)(nil),
	} {
		t.wantError(fmt.Sprintf("launching a %T that is not valid", k), t.dev.Launch(t.s, k), nil)
	}
}

func errorGuardsLaterSteps(t *trial) {
	f, state := t.newErrorFixture(), t.copyOf(floats32(dims{2}, 11, 11))
	table, grad := t.tensor(f.table.Reshape(2, 1)), t.tensor(f.update.Reshape(1, 1))
	step := func() {
		t.tensor(ops.GatherGrad(t.s, dims{2, 1}, f.index, grad, 0, ops.Into(table), ops.Adagrad(state, 2, 2)))
	}
	t.must(t.s.Sync())
	atCall := f.fail(t.s)
	step()
	f.wantReport(atCall, t.s.Sync)
	if atCall == nil {
		f.wantTable("a table trained between a failure and its report", 1, 2)
		t.wantValues("the state of that step", state, 11, 11)
		step()
	}
	f.wantTable("a table trained after a failure was reported", 1, 0.75)
	t.wantValues("the state of that step", state, 11, 36)
}

// preparedIsACopy has a prepared index outlive its source, and serve two streams at once.
func preparedIsACopy(t *trial) {
	source, grad := t.copyOf(int64s(dims{3}, 2, 0, 2)), t.copyOf(floats32(dims{3}, 1, 2, 4))
	index, zeros := t.owned(ops.Prepare(t.s, source, 3)), t.copyOf(int64s(dims{3}))
	t.wantRefusal("writing to a prepared index", tensor.Copy(t.s, index, zeros))
	t.must(tensor.Copy(t.s, source, zeros))
	t.must(t.s.Sync())
	source.Free()
	t.copyOf(int64s(dims{3}, 1, 1, 1)) // a pool would offer the same memory

	var results []*tensor.Tensor
	t.withStream(t.dev, func(other device.Stream) {
		for _, s := range []device.Stream{other, t.s, other, t.s} {
			results = append(results, t.owned(ops.GatherGrad(s, dims{3}, index, grad, 0)))
		}
	})
	for _, result := range results {
		t.wantValues("a gradient by a prepared index whose source has changed", result, 2, 0, 5)
	}
}
