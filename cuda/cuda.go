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
// Either way Sheaf works in the GPU's primary context.
package cuda

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/cuda/internal/kernels"
	"github.com/sheaf/sheaf/cuda/internal/plan"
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
		return nil, fmt.Errorf("%s: %w: %w%s", name, device.ErrUnavailable, err, remedy(err))
	}
	if code := c.lost.Load(); code != nil {
		return nil, c.explain(*code)
	}
	return newGPU(c), nil
}

func remedy(err error) string {
	code, _ := errors.AsType[driver.Code](err)
	switch code {
	case driver.NoDevice:
		return "; check nvidia-smi and CUDA_VISIBLE_DEVICES"
	case driver.StubLibrary:
		return "; take the stubs folder off the library path"
	case driver.DriverMismatch:
		return "; restart the machine after a driver update"
	}
	return ""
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

// A card is what all opens of one GPU share. It lasts as long as the process,
// because a context and compiled kernels are slow to make.
type card struct {
	driver  driver.Driver
	context driver.Context
	info    device.Info
	limits  plan.Limits

	functions sync.Map // from plan.Name to driver.Function
	compiling sync.Mutex

	lost    atomic.Pointer[driver.Code]
	mirrors mirrors

	poolsMu sync.Mutex // also held while memory is reclaimed
	pools   map[*pool]struct{}
}

func newCard(d driver.Driver, ordinal int) (*card, error) {
	version, err := d.Version()
	if err != nil {
		return nil, err
	}
	release := fmt.Sprintf("CUDA %d.%d", version/1000, version%1000/10)
	if version < minVersion {
		return nil, fmt.Errorf("the driver is for %s; install one for CUDA 12.0 or later (release 525)", release)
	}
	switch count, err := d.Count(); {
	case err != nil:
		return nil, err
	case count == 0:
		return nil, driver.NoDevice
	case ordinal >= count:
		return nil, fmt.Errorf("there is no GPU %d; the last is cuda:%d", ordinal, count-1)
	}
	about, err := d.Describe(ordinal)
	if err != nil {
		return nil, err
	}
	if 10*about.Major+about.Minor < minCapability {
		return nil, fmt.Errorf("the %s has compute capability %d.%d; use a GPU with 7.5 or later", about.Name, about.Major, about.Minor)
	}
	context, err := d.Retain(ordinal)
	if err != nil {
		return nil, err
	}
	info := device.Info{
		Name: kind + ":" + strconv.Itoa(ordinal), Model: about.Name, Memory: about.Memory,
		Driver: release + " through " + d.Binding(), Platform: device.Hardware,
	}
	if strings.HasPrefix(about.Name, "stand-in") {
		info.Platform = device.StandIn
	}
	return &card{driver: d, context: context, info: info, limits: plan.LimitsFor(about.Processors), pools: map[*pool]struct{}{}}, nil
}

// function returns a kernel, which the driver compiles at its first use.
// The context must be current.
func (c *card) function(name plan.Name) (driver.Function, error) {
	if f, ok := c.functions.Load(name); ok {
		return f.(driver.Function), nil
	}
	c.compiling.Lock()
	defer c.compiling.Unlock()
	if f, ok := c.functions.Load(name); ok {
		return f.(driver.Function), nil
	}
	ptx, err := kernels.Module(name.String())
	if err != nil {
		return 0, err
	}
	f, err := c.driver.Compile(ptx, name.String())
	if percent := name.SharedPercent(); err == nil && percent > 0 {
		err = c.driver.PreferShared(f, percent)
	}
	if err != nil {
		return 0, fmt.Errorf("compiling %v: %w", name, err)
	}
	c.functions.Store(name, f)
	return f, nil
}
