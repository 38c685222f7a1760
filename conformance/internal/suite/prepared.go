package suite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// A preparation says how a call's index goes through Prepare.
type preparation struct {
	change func(prepare *reference.Call) // to the rule of the call itself, or nil
	view   func(shape []int) frame       // that leads from Prepare's result to the index
}

// A preparedIndex is the call of Prepare whose result a call takes for its index.
type preparedIndex struct {
	*call
	view func(*tensor.Tensor) (*tensor.Tensor, error)
}

func preparing(name string, p preparation) trait {
	return trait{name, func(r *recipe) { r.prepare = &p }}
}

var (
	prepared = preparing("prepared", preparation{view: aligned.frame})

	// preparations after the first two do not suit the call, so a device that used their sort would go wrong.
	preparations = traits{
		prepared,
		preparing("prepared-reshaped", preparation{view: flattened}),
		preparing("prepared-transposed", preparation{view: transposed.frame}),
		preparing("prepared-sliced", preparation{view: columns.frame}),
		preparing("prepared-other-bound", preparation{func(p *reference.Call) { p.Bound += 3 }, aligned.frame}),
		preparing("prepared-other-skip", preparation{otherSkip, aligned.frame}),
		preparing("prepared-from-end", preparation{func(p *reference.Call) { p.FromEnd = true }, aligned.frame}),
	}

	// badPreparations fail in Prepare, in the call, or in both.
	badPreparations = traits{
		prepared.and(atBound),
		preparations[4].and(atBound),
		preparations[6].and(badIndices[3]),
		preparing("bad-when-prepared", preparation{func(p *reference.Call) { p.Bound /= 2 }, aligned.frame}),
	}
)

func flattened(shape []int) frame {
	return frame{shape: []int{reference.Count(shape)}, view: func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Reshape(shape...) }}
}

// otherSkip skips the first value if the call skips none, and else skips none if it can.
func otherSkip(p *reference.Call) {
	switch {
	case p.Skip == nil && p.Index.Len() > 0:
		p.Skip = new(p.Index.Int(0))
	case p.Skip != nil && (*p.Skip >= 0 || p.FromEnd):
		p.Skip = nil
	}
}

// prepare has the index go through Prepare, as part of a larger one if the recipe takes a view.
func (b *builder) prepare(bounds []int) {
	f := b.r.prepare.view(b.Index.Shape)
	whole := reference.New(b.Index.DType, f.shape...)
	if f.strides == nil {
		whole.Data = b.Index.Data
	} else {
		whole.Put(f.places(b.Index.Shape), b.Index)
	}
	p := &call{Call: reference.Call{Index: whole, Bound: slices.Max(append([]int{0}, bounds...)), Skip: b.Skip, FromEnd: b.FromEnd}}
	if b.r.prepare.change != nil {
		b.r.prepare.change(&p.Call)
	}
	p.layouts = map[*reference.Array]layout{whole: b.layouts[b.Index].writable()}
	b.prepared = &preparedIndex{p, f.view}
}

// prepareIndex gives a placed call its index, unless it has one. It does not wait,
// so that the call meets a check that is still queued.
func (t *trial) prepareIndex(c *placedCall) error {
	if c.prepared == nil || c.tensors[c.Index] != nil {
		return nil
	}
	outs, err := c.prepared.op.invoke(c.prepared.bind(t.s, c.tensors, nil))
	if err == nil {
		c.tensors[c.Index] = t.tensor(c.prepared.view(t.owned(outs[0], nil)))
	}
	return err
}

// checkEveryUseFails makes a call again, after the stream has reported that Prepare met a bad index.
func (t *trial) checkEveryUseFails(c *placedCall, outputs []*operand, fault error) {
	_, err := t.invoke(c, outputs)
	if got, ok := errors.AsType[*device.IndexError](err); ok && got.Op == c.op.function {
		got.Op = "Prepare" // either call may take the blame
	}
	if cause := catch(func() { t.checkFault("Prepare", err, fault) }); cause != nil {
		t.must(fmt.Errorf("with an index that Prepare had refused, %w", cause))
	}
	t.checkReported()
}
