// Package cuda runs Sheaf's kernels on NVIDIA GPUs, with the same bits as the CPU.
//
// Import it for its side effect, and open "cuda" or "cuda:N" with [device.Open]:
//
//	import _ "github.com/sheaf/sheaf/cuda"
//
// Building needs neither cgo nor a CUDA toolkit, and nothing is loaded until a
// device is opened or listed. Running needs Linux, a GPU of compute capability 7.5
// or later, and a driver for CUDA 12.0 or later. Elsewhere, Open returns
// [device.ErrUnavailable] with the cause.
//
// With the build tag gorgonia, the driver is reached through gorgonia.org/cu.
// Either way Sheaf works in the GPU's primary context, and shares memory and streams
// with other code there: see [device.WrapStream] and tensor.FromPointer.
//
// [Record] turns a series of ops into a [Graph], which replays as one launch.
package cuda

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/device"
)

const (
	kind = "cuda"

	// What the embedded PTX needs: version 8.0, for compute_75.
	minVersion    = 12000
	minCapability = 75
)

func init() {
	// If a program has put its own driver under this name, that one stays.
	_ = device.Register(kind, newOpener(driver.Load))
}

// An opener opens the GPUs of one driver.
type opener struct {
	load func() (driver.Driver, error)

	mu    sync.Mutex
	cards map[int]*card
}

func newOpener(load func() (driver.Driver, error)) *opener {
	return &opener{load: sync.OnceValues(load), cards: map[int]*card{}}
}

// Names implements [device.Driver].
func (o *opener) Names() []string {
	var count int
	if d, err := o.load(); err == nil {
		count, _ = d.Count() // Open reports the failure
	}
	if count == 0 {
		return []string{kind}
	}
	names := make([]string, count)
	for i := range names {
		names[i] = kind + ":" + strconv.Itoa(i)
	}
	return names
}

// Open implements [device.Driver].
func (o *opener) Open(name string) (device.Device, error) {
	c, err := o.card(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", name, device.ErrUnavailable, err)
	}
	if code := c.lost.Load(); code != nil {
		return nil, c.explain(*code)
	}
	return newGPU(c), nil
}

func (o *opener) card(name string) (*card, error) {
	ordinal := 0
	if _, variant, ok := strings.Cut(name, ":"); ok {
		n, err := strconv.ParseUint(variant, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%q is not the number of a GPU, as in cuda:0", variant)
		}
		ordinal = int(n)
	}
	d, err := o.load()
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cards[ordinal] == nil {
		c, err := newCard(d, ordinal)
		if err != nil {
			return nil, err
		}
		o.cards[ordinal] = c
	}
	return o.cards[ordinal], nil
}
