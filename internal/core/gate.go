package core

import (
	"fmt"

	"github.com/sheaf/sheaf/device"
)

// Launch launches k on the stream. It is the one gate through which every kernel
// reaches a device, so that none is handed work that it has not asked for.
// What the device does not take is tried as a kernel that every device takes.
func (sc *Scope) Launch(k device.Kernel) error {
	if needs := device.Needs(k); needs != 0 && !sc.Takes(k) {
		plain := lower(k)
		if plain == nil || !sc.Takes(plain) {
			return fmt.Errorf("%w: %s does not take this work, which needs %v", device.ErrUnsupported, sc.device.Info().Name, needs)
		}
		k = plain
	}
	return sc.device.Launch(sc.stream, k)
}

// Takes reports whether the device may be handed k as it is.
func (sc *Scope) Takes(k device.Kernel) bool {
	taker, ok := sc.device.(device.Taker)
	return ok && taker.Takes(k) || device.Needs(k) == 0
}

// lower returns a kernel with fewer needs and the same results, or nil.
func lower(k device.Kernel) device.Kernel {
	if k, ok := k.(*device.Cast); ok {
		if dst, src := k.Dst.DType, k.Src.DType; dst == src.Wide() || src == dst.Wide() {
			return &device.Sum{Dst: k.Dst, Src: k.Src, Kept: k.Axes} // a sum of one term is that term
		}
	}
	return nil
}
