// Package baggrad runs the BagGrad kernel on the CPU, as a scatter. For a mean or a maximum
// a pass over the bags comes first, and fills a scratch matrix with a row for each.
package baggrad

import (
	"sync"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/scatter"
	"github.com/sheaf/sheaf/device"
)

// A lowering is the Scatter that stands for a BagGrad, with room for its lists.
// It is pooled, so that a small kernel allocates nothing.
type lowering struct {
	device.Scatter
	entries [3]device.Axis
	slice   [1]device.Axis
}

var lowerings = sync.Pool{New: func() any { return new(lowering) }}

// Run runs k.
func Run(e *engine.Engine, k *device.BagGrad) error {
	bags, err := index.BagsOf(&k.Bags)
	if err != nil {
		return err
	}
	s := lowerings.Get().(*lowering)
	s.Scatter = device.Scatter{Dst: k.Dst, Src: k.Src, Index: k.Bags.Index, Combiner: device.Add, Clear: k.Clear}
	if k.Bags.Mode == device.BagMax {
		err = s.addToWinners(e, k, &bags)
	} else {
		err = s.addRows(e, k, &bags)
	}
	*s = lowering{}
	lowerings.Put(s)
	return err
}

// addRows adds each bag's term to the rows of its entries.
func (s *lowering) addRows(e *engine.Engine, k *device.BagGrad, bags *index.Bags) error {
	terms, err := TermsOf(e, &k.Bags, bags, &k.Src)
	if err != nil {
		return err
	}
	defer terms.Free()
	s.Src = terms.Operand
	s.Index.Entries = append(s.entries[:0], s.Index.Entries...)
	s.Slice = append(s.slice[:0], device.Axis{Len: k.Bags.Columns.Len, Dst: k.Bags.Columns.Dst, Src: terms.Column})
	if bags.Ragged() || bags.Tables > 1 || terms.Rows.Divide {
		return scatter.RunBags(e, &s.Scatter, bags, terms.Rows)
	}
	s.entries[0].Src = terms.Rows.Step / terms.DType.Size()
	return scatter.Run(e, &s.Scatter)
}
