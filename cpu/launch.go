package cpu

import (
	"fmt"

	"github.com/sheaf/sheaf/cpu/internal/bag"
	"github.com/sheaf/sheaf/cpu/internal/baggrad"
	"github.com/sheaf/sheaf/cpu/internal/gather"
	"github.com/sheaf/sheaf/cpu/internal/group"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/scatter"
	"github.com/sheaf/sheaf/cpu/internal/step"
	"github.com/sheaf/sheaf/device"
)

// supported is what the CPU runs beyond the work that every device is handed.
// That is every valid kernel, so launch has nothing more to refuse.
const supported = device.FeatureUint64 | device.FeatureGroup | device.FeaturePrepare | device.FeatureStep | device.FeatureMean |
	device.FeatureCast | device.FeatureWeightsGrad | device.FeatureMixed | device.FeatureWindow | device.FeatureTables | device.FeatureEncoding

// Takes implements [device.Taker].
func (p *processor) Takes(k device.Kernel) bool { return device.Needs(k)&^supported == 0 }

// PreparedBytes implements [device.Preparer].
func (p *processor) PreparedBytes(entries, bound int) int { return group.PreparedBytes(entries, bound) }

// launch checks k and runs it.
func (p *processor) launch(k device.Kernel) (err error) {
	switch k := k.(type) {
	case *device.Copy:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer) {
			return p.dense.Copy(memory.Start(&k.Dst), memory.Start(&k.Src), k.Axes, k.Dst.DType.Size())
		}
	case *device.Cast:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer) {
			return p.dense.Cast(memory.Start(&k.Dst), memory.Start(&k.Src), k)
		}
	case *device.Sum:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer) {
			return p.dense.Sum(memory.Start(&k.Dst), memory.Start(&k.Src), k)
		}
	case *device.Gather:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer) && scalesOnHost(&k.Encoding) {
			return gather.Run(&p.indexed, k)
		}
	case *device.Scatter:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer) && indexOnHost(&k.Index) {
			return scatter.Run(&p.indexed, k)
		}
	case *device.Bag:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer) && bagsOnHost(&k.Bags) && scalesOnHost(&k.Encoding) {
			return bag.Run(&p.indexed, k)
		}
	case *device.BagWeightsGrad:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer, k.Grad.Buffer) && bagsOnHost(&k.Bags) && scalesOnHost(&k.Encoding) {
			return bag.RunWeightsGrad(&p.indexed, k)
		}
	case *device.BagGrad:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer, k.Table.Buffer) && bagsOnHost(&k.Bags) {
			return baggrad.Run(&p.indexed, k)
		}
	case *device.Step:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer, k.State.Buffer) && bagsOnHost(&k.Bags) {
			return step.Run(&p.indexed, k)
		}
	case *device.Group:
		if err = k.Validate(); err == nil && memory.OnHost(k.Order.Buffer, k.Place.Buffer, k.Offsets.Buffer) && indexOnHost(&k.Index) {
			return group.Run(&p.indexed, k)
		}
	case *device.Unique:
		if err = k.Validate(); err == nil && memory.OnHost(k.Values.Buffer, k.Inverse.Buffer, k.Count.Buffer) && indexOnHost(&k.Index) {
			return group.RunUnique(&p.indexed, k)
		}
	case *device.Prepare:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer) && indexOnHost(&k.Index) {
			return group.RunPrepare(&p.indexed, k)
		}
	default:
		return fmt.Errorf("cpu: kernel %T is %w", k, device.ErrUnsupported)
	}
	if err != nil {
		return err
	}
	return errForeignBuffer
}

func scalesOnHost(e *device.Encoding) bool { return memory.OnHost(e.Scale.Buffer, e.Bias.Buffer) }

func indexOnHost(x *device.Index) bool {
	return memory.OnHost(x.Values.Buffer, x.Weights.Buffer, x.Prepared.Buffer)
}

func bagsOnHost(b *device.Bags) bool {
	return indexOnHost(&b.Index) && memory.OnHost(b.Offsets.Buffer, b.FirstRows.Buffer)
}
