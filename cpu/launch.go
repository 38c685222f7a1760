package cpu

import (
	"fmt"

	"github.com/sheaf/sheaf/cpu/internal/bag"
	"github.com/sheaf/sheaf/cpu/internal/baggrad"
	"github.com/sheaf/sheaf/cpu/internal/gather"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/scatter"
	"github.com/sheaf/sheaf/device"
)

// launch checks k and runs it.
func (p *processor) launch(k device.Kernel) (err error) {
	switch k := k.(type) {
	case *device.Copy:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer) {
			return p.dense.Copy(memory.Start(&k.Dst), memory.Start(&k.Src), k.Axes, k.Dst.DType.Size())
		}
	case *device.Sum:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer) {
			return p.dense.Sum(memory.Start(&k.Dst), memory.Start(&k.Src), k)
		}
	case *device.Gather:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer) {
			return gather.Run(&p.indexed, k)
		}
	case *device.Scatter:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer, k.Index.Weights.Buffer) {
			return scatter.Run(&p.indexed, k)
		}
	case *device.Bag:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer) && bagsOnHost(&k.Bags) {
			return bag.Run(&p.indexed, k)
		}
	case *device.BagGrad:
		if err = k.Validate(); err == nil && memory.OnHost(k.Dst.Buffer, k.Src.Buffer, k.Table.Buffer) && bagsOnHost(&k.Bags) {
			return baggrad.Run(&p.indexed, k)
		}
	default:
		return fmt.Errorf("cpu: kernel %T is %w", k, device.ErrUnsupported)
	}
	if err != nil {
		return err
	}
	return errForeignBuffer
}

func bagsOnHost(b *device.Bags) bool {
	return memory.OnHost(b.Index.Values.Buffer, b.Index.Weights.Buffer, b.Offsets.Buffer)
}
