package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/core/bridge"
	"github.com/sheaf/sheaf/tensor"
)

// Prepare returns a dense, read-only copy of an index, whose values lie in [0, n),
// that carries its check and its sort. Its time and memory follow the index, never n.
//
// The copy goes wherever an index goes, and changes only the speed. On the same
// device, [Scatter], [GatherGrad] and [EmbeddingBagGrad] neither check nor sort it
// again if their bound, [Skip] and [FromEnd] are the same. Of its views, only Reshape
// keeps the sort. If a bad index is reported later, every op on the copy, or on a
// view of it, fails too.
//
// Options: [FromEnd], [Skip].
func Prepare(s device.Stream, index *tensor.Tensor, n int, opts ...Option) (*tensor.Tensor, error) {
	return run("Prepare", s, opts, optFromEnd|optSkip, func(c *call) error {
		if c.has(optInto) {
			return errors.New("the option Into does not apply to this op, whose result holds more than its elements")
		}
		given, err := c.indexAsGiven(index)
		switch {
		case err != nil:
			return err
		case n < 0:
			return negativeBound(n)
		}
		return c.prepare(given, n)
	})
}

// prepare makes the call's result. One buffer holds the copy, the copy widened if
// kernels do not take its dtype, and the device's state.
func (c *call) prepare(given *core.View, n int) error {
	const copied, widened, state = 0, 1, 2
	var sizes [3]int
	dtype := indexDType(given.DType)
	wide, err := core.Bytes(dtype, given.Shape())
	if err != nil {
		return err
	}
	if sizes[copied] = given.Span().Len; dtype != given.DType {
		sizes[widened] = wide
	}
	preparer, sorts := c.Device().(device.Preparer)
	if sorts = sorts && given.Len() > 0 && n > 0; sorts {
		sizes[state] = preparer.PreparedBytes(given.Len(), n)
	}
	starts, total, err := layOut(sizes)
	if err != nil {
		return err
	}
	whole, err := c.output(tensor.Uint8, []int{total})
	if err != nil {
		return err
	}
	buffer := whole.Buffer
	out := core.Dense(device.Operand{Buffer: buffer, DType: given.DType}, given.Shape())
	if err := c.Move(&out, given, nil); err != nil {
		return err
	}
	ids := out
	if dtype != given.DType {
		ids.Offset, ids.DType = starts[widened], dtype
		if err := c.Convert(&ids, given); err != nil {
			return err
		}
	}
	p := new(core.Prepared)
	bridge.Core(c.result(0)).Seal(&out, p)
	if given.Len() == 0 {
		return nil
	}
	c.describeKeys(&p.Index, &ids, n)
	p.Index.Entries, p.Index.Coords = slices.Clone(p.Index.Entries), slices.Clone(p.Index.Coords)
	k := &device.Prepare{Index: p.Index, Dst: device.Span{Buffer: buffer, Offset: starts[state], Len: sizes[state]}}
	if !sorts || !c.Takes(k) {
		c.gather.Index = p.Index
		return launchIndexed(c, &c.gather, &c.gather.Index, checksAll)
	}
	p.State, p.Device = k.Dst, preparer
	return launchIndexed(c, k, &k.Index, checksAll)
}

// layOut returns where parts of the given sizes start in one buffer, and its size.
func layOut(sizes [3]int) (starts [3]int, total int, err error) {
	const alignment = device.PreparedAlignment
	for i, size := range sizes {
		if size < 0 || size > math.MaxInt-alignment-total {
			return starts, 0, fmt.Errorf("%w: the prepared index would overflow the limit of %d bytes", device.ErrOutOfMemory, math.MaxInt)
		}
		starts[i] = (total + alignment - 1) / alignment * alignment
		total = starts[i] + size
	}
	return starts, total, nil
}
