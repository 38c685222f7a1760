package cpu

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
)

// launch checks k and runs it.
func (p *processor) launch(k device.Kernel) error {
	switch k := k.(type) {
	case *device.Copy:
		if err := k.Validate(); err != nil {
			return err
		}
		if !onHost(k.Dst.Buffer, k.Src.Buffer) {
			return errForeignBuffer
		}
		return p.copy(k)
	case *device.Sum:
		if err := k.Validate(); err != nil {
			return err
		}
		if !onHost(k.Dst.Buffer, k.Src.Buffer) {
			return errForeignBuffer
		}
		return p.sum(k)
	}
	return fmt.Errorf("cpu: kernel %T is %w", k, device.ErrUnsupported)
}
