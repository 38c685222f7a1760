package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/cuda/internal/kernels"
	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/device"
)

// A card is what all opens of one GPU share. It lasts as long as the process,
// because a context and compiled kernels are slow to make.
type card struct {
	driver  driver.Driver
	ordinal int
	context driver.Context
	info    device.Info
	limits  plan.Limits

	functions atomic.Pointer[map[plan.Name]function] // replaced, never changed, since every launch reads it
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
	c := &card{
		driver: driver.Guest(d), ordinal: ordinal, context: context, info: info,
		limits: plan.LimitsFor(about.Processors, about.CacheBytes), pools: map[*pool]struct{}{},
	}
	c.functions.Store(&map[plan.Name]function{})
	return c, nil
}

// A function is a compiled kernel.
type function struct {
	handle   driver.Function
	resident int // blocks on a multiprocessor
}

// function returns a kernel, which the driver compiles at its first use.
// The context must be current.
func (c *card) function(name plan.Name) (function, error) {
	if f, ok := (*c.functions.Load())[name]; ok {
		return f, nil
	}
	c.compiling.Lock()
	defer c.compiling.Unlock()
	known := *c.functions.Load()
	if f, ok := known[name]; ok {
		return f, nil
	}
	ptx, err := kernels.Module(name.String())
	if err != nil {
		return function{}, err
	}
	var f function
	if f.handle, err = c.driver.Compile(ptx, name.String()); err == nil {
		f.resident, err = c.driver.Resident(f.handle)
	}
	if percent := name.SharedPercent(); err == nil && percent > 0 {
		err = c.driver.PreferShared(f.handle, percent)
	}
	if err != nil {
		return function{}, fmt.Errorf("compiling %v: %w", name, err)
	}
	known = maps.Clone(known)
	known[name] = f
	c.functions.Store(&known)
	return f, nil
}

// bound runs f with the context current. Contexts belong to OS threads, so the
// goroutine stays on its thread meanwhile. The thread gets back the context that it
// had, or none, since the CUDA runtime takes that for the caller's choice of GPU.
func (c *card) bound(f func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := c.driver.Push(c.context); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, c.driver.Pop()) }()
	return f()
}

// explain puts an error of the driver in the terms of package device.
func (c *card) explain(err error) error {
	if err == nil {
		return nil
	}
	code, ok := errors.AsType[driver.Code](err)
	switch {
	case !ok:
		return err
	case code.Fatal():
		c.lost.CompareAndSwap(nil, &code)
		return fmt.Errorf("%s: %w: %w", c.info.Name, device.ErrDeviceLost, err)
	case code == driver.OutOfMemory:
		return fmt.Errorf("%s: %w: %w", c.info.Name, device.ErrOutOfMemory, err)
	}
	return fmt.Errorf("%s: %w", c.info.Name, err)
}
