package suite

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/tensor"
)

// check makes each call in turn, and holds the device to the reference.
// A bad call is never the last.
func (t *trial) check(calls ...*call) {
	refused := false
	for _, c := range calls {
		refused = t.checkCall(c, refused)
	}
	if refused {
		t.checkCall(goodCall(), true)
	}
	t.evidence = nil
}

// checkCall reports whether c is a bad call.
func (t *trial) checkCall(c *call, afterError bool) bool {
	want, fault := c.op.expect(&c.Call)
	culprit := c
	if c.prepared != nil {
		if _, err := reference.Prepare(&c.prepared.Call); err != nil {
			want, fault, culprit = nil, err, c.prepared.call
		}
	}
	t.evidence = &evidence{call: c, want: want, afterError: afterError}
	if fault != nil {
		t.checkBad(c, culprit, fault)
	} else {
		t.checkGood(c, want)
	}
	return fault != nil
}

func goodCall() *call {
	return newCall("gather", reference.Call{X: floats32(dims{3}, 10, 20, 30), Index: int64s(dims{2}, 2, 0)})
}

// A placedCall is a call with its inputs on the device.
type placedCall struct {
	*call
	inputs  []*operand
	tensors map[*reference.Array]*tensor.Tensor
}

func (t *trial) set(c *call) *placedCall {
	s := &placedCall{call: c, tensors: map[*reference.Array]*tensor.Tensor{}}
	for _, a := range c.operands() {
		l := c.layouts[a.Array]
		if c.prepared != nil && a.Array == c.Index {
			a.Array, l = c.prepared.Index, c.prepared.layouts[c.prepared.Index]
		}
		if !c.writes(a.Array) {
			o := t.place(a.flag, a.Array, l)
			s.inputs, s.tensors[a.Array] = append(s.inputs, o), o.view
		}
	}
	return s
}

// invoke makes the call into the given outputs, if any, and waits for it.
func (t *trial) invoke(s *placedCall, outputs []*operand) ([]*tensor.Tensor, error) {
	var into []*tensor.Tensor
	for _, o := range outputs {
		into = append(into, o.view)
	}
	if s.target != nil {
		s.tensors[s.target] = into[0]
	}
	if s.State != nil {
		s.tensors[s.State], into = into[1], into[:1]
	}
	if err := t.prepareIndex(s); err != nil {
		return nil, err
	}
	outs, err := s.op.invoke(s.bind(t.s, s.tensors, into))
	if err != nil {
		return nil, err
	}
	if into == nil {
		t.tensors = append(t.tensors, outs...)
	}
	return outs, t.s.Sync()
}

// outputs places what the call updates in place or else, if it takes Into, a poisoned array for each result.
func (t *trial) outputs(c *call, want []reference.Result) []*operand {
	var list []*operand
	if c.target != nil {
		list = append(list, t.place("the in-place target", c.target, c.layouts[c.target]))
	}
	if c.State != nil {
		list = append(list, t.place("the state", c.State, c.layouts[c.State]))
	}
	if list != nil || c.op.name == "prepare" {
		return list
	}
	for i, w := range want {
		list = append(list, t.place(resultName(i, len(want)), poisoned(w.Array), c.output))
	}
	return list
}

func resultName(i, count int) string {
	if count == 1 {
		return "the result"
	}
	return "result " + strconv.Itoa(i)
}

func (t *trial) checkUnchanged(why string, operands []*operand) {
	for _, o := range operands {
		if bytes.Equal(t.contents(o), o.image) {
			continue
		}
		if diff := exactly(o.array).difference(t.fetch(o), nil); diff != "" {
			t.failf("%s was changed%s: %s", o.name, why, diff)
		}
	}
}

func (t *trial) checkGood(c *call, want []reference.Result) {
	s, outputs := t.set(c), t.outputs(c, want)
	first := t.results(s, outputs)
	t.checkUnchanged("", s.inputs)
	for i, got := range first {
		t.digest.Write(canonical(got, want[i].Computed).Data)
		switch {
		case c.target != nil:
			t.compare(outputs[i].name, got, want[i], nil)
		case outputs != nil:
			t.compare(outputs[i].name, got, want[i], outputs[i].array)
		default:
			t.compare(resultName(i, len(want)), got, want[i], nil)
		}
	}
	t.checkRepeats(s, first, want)
	t.checkUnchanged(" by a later run", s.inputs)
	t.worked = t.worked || want[0].Len() > 0 && !slices.ContainsFunc(c.operands(), func(a namedArray) bool { return a.Len() == 0 })
}

func (t *trial) fetchAll(outputs []*operand) []*reference.Array {
	var got []*reference.Array
	for _, o := range outputs {
		got = append(got, t.fetch(o))
	}
	t.evidence.got = got
	return got
}

// checkRepeats makes the call again, and requires the first run's bits. Unless the
// call is in place, some run lets the device allocate the results. An inexact sum
// may follow the layout of its output, so that run is then held only to the bound.
func (t *trial) checkRepeats(s *placedCall, first []*reference.Array, want []reference.Result) {
	followsLayout := t.info.InexactSums && want[0].Bounds != nil
	for run := 2; run <= max(s.runs, 2); run++ {
		for i, got := range t.repeat(s, want, s.target != nil || followsLayout) {
			again := comparison{want: reference.Result{Array: first[i], Computed: want[i].Computed}}
			if diff := again.difference(got, nil); diff != "" {
				t.failf("%s of run %d is not that of run 1: %s", resultName(i, len(want)), run, diff)
			}
		}
	}
	if s.target == nil && followsLayout {
		for i, got := range t.repeat(s, want, false) {
			t.compare(resultName(i, len(want))+" without Into", got, want[i], nil)
		}
	}
}

func (t *trial) repeat(s *placedCall, want []reference.Result, into bool) []*reference.Array {
	var outputs []*operand
	if into {
		outputs = t.outputs(s.call, want)
	}
	return t.results(s, outputs)
}

// results makes a good call, into the outputs if there are any, and returns what it gave.
func (t *trial) results(s *placedCall, outputs []*operand) []*reference.Array {
	outs, err := t.invoke(s, outputs)
	t.must(err)
	if outputs != nil {
		return t.fetchAll(outputs)
	}
	t.evidence.got = nil
	for _, out := range outs {
		t.evidence.got = append(t.evidence.got, t.download(out))
	}
	return t.evidence.got
}

func (t *trial) download(x *tensor.Tensor) *reference.Array {
	data, err := x.Bytes(t.s)
	t.must(err)
	return &reference.Array{DType: x.DType(), Shape: x.Shape(), Data: data}
}

// compare holds got to want, as closely as the device claims to be.
func (t *trial) compare(name string, got *reference.Array, want reference.Result, poison *reference.Array) {
	c := comparison{want: want}
	diff := c.difference(got, poison)
	if diff != "" && t.info.InexactSums && want.Bounds != nil {
		c.low, c.high = want.Bounds()
		diff = c.difference(got, poison)
	}
	if diff != "" {
		t.failf("%s is wrong: %s", name, diff)
	}
}
