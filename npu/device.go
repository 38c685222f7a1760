//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// An accelerator is one open NPU.
//
// Locks are taken in this order: accelerator.life, stream.submit, block.access by
// rising serial, and then one at a time of the others.
type accelerator struct {
	chip
	info device.Info
	pool *pool

	life   sync.RWMutex // read-locked by every call, so that Close waits for them
	closed bool

	mu      sync.Mutex
	streams map[*stream]struct{}
}

// A chip is what a job needs to know of its device.
type chip struct {
	context       *acl.Context
	abilities     acl.Abilities
	refusesFloats bool // it saturates, and the user has not accepted that
	limits
}

func newAccelerator(context *acl.Context, info device.Info, acceptsSaturation bool) *accelerator {
	return &accelerator{
		chip: chip{context, context.Abilities(), context.Saturates && !acceptsSaturation, defaultLimits},
		info: info, pool: newPool(context), streams: map[*stream]struct{}{},
	}
}

func (a *accelerator) Info() device.Info { return a.info }

// use runs f while the device is open and sound.
func (a *accelerator) use(f func() error) error {
	a.life.RLock()
	defer a.life.RUnlock()
	if a.closed {
		return a.wrap(device.ErrClosed)
	}
	if err := a.context.Lost(); err != nil {
		return a.wrap(err)
	}
	return a.wrap(f())
}

// wrap names the device in err, unless the fault is in the caller's index.
func (a *accelerator) wrap(err error) error {
	var (
		index  *device.IndexError
		offset *device.OffsetError
	)
	if err == nil || errors.As(err, &index) || errors.As(err, &offset) {
		return err
	}
	return fmt.Errorf("%s: %w", a.info.Name, err)
}

func (a *accelerator) Alloc(bytes int) (device.Buffer, error) {
	b := &buffer{pool: a.pool, len: bytes}
	err := a.use(func() (err error) {
		if bytes < 0 {
			return fmt.Errorf("cannot allocate %d bytes", bytes)
		}
		b.block, err = a.pool.get(bytes, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (a *accelerator) Copy(s device.Stream, dst, src device.Span) error {
	if err := device.ValidateCopy(dst, src); err != nil {
		return err
	}
	return a.submit(s, func(j *job) { j.transfer(dst, src) })
}

// features is all but prepared indices, which ops then passes as plain ones.
const features = device.FeatureCast | device.FeatureGroup | device.FeatureWeightsGrad | device.FeatureStep | device.FeatureMean |
	device.FeatureMixed | device.FeatureUint64 | device.FeatureWindow | device.FeatureTables | device.FeatureEncoding

func (a *accelerator) Takes(k device.Kernel) bool { return device.Needs(k)&^features == 0 }

func (a *accelerator) Launch(s device.Stream, k device.Kernel) error {
	if k == nil {
		return a.wrap(errors.New("nil kernel"))
	}
	if err := k.Validate(); err != nil {
		return err
	}
	return a.submit(s, func(j *job) {
		if !a.Takes(k) {
			j.unsupported("a kernel %T that needs %v", k, device.Needs(k)&^features)
			return
		}
		switch k := k.(type) {
		case *device.Copy:
			j.copy(k)
		case *device.Cast:
			j.castKernel(k)
		case *device.Sum:
			j.sum(k)
		case *device.Gather:
			j.gather(k)
		case *device.Scatter:
			j.scatter(k)
		case *device.Bag:
			j.bag(k)
		case *device.BagGrad:
			j.bagGrad(k)
		case *device.BagWeightsGrad:
			j.bagWeightsGrad(k)
		case *device.Step:
			j.step(k)
		case *device.Group:
			j.group(k)
		case *device.Unique:
			j.unique(k)
		}
	})
}

func (a *accelerator) submit(s device.Stream, work func(*job)) error {
	return a.use(func() error {
		own, ok := s.(*stream)
		if !ok || own.device != a {
			return errors.New("the stream is not one of this device's")
		}
		return own.run(work)
	})
}

func (a *accelerator) Stream() (device.Stream, error) {
	return a.addStream(&stream{device: a}, a.context.NewStream)
}

func (a *accelerator) addStream(s *stream, queue func() (acl.Stream, error)) (device.Stream, error) {
	err := a.use(func() (err error) {
		if s.queue, err = queue(); err != nil {
			return err
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.streams[s] = struct{}{}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (a *accelerator) forget(s *stream) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.streams, s)
}

func (a *accelerator) Close() error {
	a.life.Lock()
	defer a.life.Unlock()
	if a.closed {
		return nil
	}
	a.closed = true
	var errs []error
	for _, s := range slices.Collect(maps.Keys(a.streams)) {
		errs = append(errs, s.close())
	}
	errs = append(errs, a.pool.close())
	a.context.Close()
	return a.wrap(errors.Join(errs...))
}
