package cpu

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/klauspost/cpuid/v2"

	"github.com/sheaf/sheaf/cpu/internal/dense"
	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

var (
	errDeviceClosed  = fmt.Errorf("cpu: the device is %w", device.ErrClosed)
	errStreamClosed  = fmt.Errorf("cpu: the stream is %w", device.ErrClosed)
	errForeignStream = errors.New("cpu: the stream is nil or belongs to another device")
	errForeignBuffer = errors.New("cpu: a buffer is not in host memory")
)

// A processor is the CPU device.
type processor struct {
	dense   dense.Engine
	indexed engine.Engine
	pool    *parallel.Pool
	heap    *memory.Heap
	info    device.Info
	gate
}

func newProcessor(workers int, isa routine.ISA) *processor {
	p := &processor{pool: parallel.NewPool(workers), heap: new(memory.Heap), info: describe(isa)}
	p.dense = dense.Engine{
		Routines: &routine.Dense[isa], Pool: p.pool, Heap: p.heap,
		StreamBytes: dense.StreamThreshold(cpuid.CPU.Cache.L3),
	}
	p.indexed = engine.Engine{Routines: &routine.Indexed[isa], Dense: &routine.Dense[isa], Pool: p.pool, Heap: p.heap, Limits: engine.Tuned}
	p.indexed.Cache = 2 * p.dense.StreamBytes
	return p
}

func (p *processor) Info() device.Info { return p.info }

func (p *processor) Alloc(bytes int) (device.Buffer, error) {
	if p.closed.Load() {
		return nil, errDeviceClosed
	}
	b, err := p.heap.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (p *processor) Copy(s device.Stream, dst, src device.Span) error {
	pass, err := p.begin(s)
	if err != nil {
		return err
	}
	defer pass.leave()
	if err := device.ValidateCopy(dst, src); err != nil {
		return err
	}
	if !memory.OnHost(dst.Buffer, src.Buffer) {
		return errForeignBuffer
	}
	if dst.Len == 0 {
		return nil
	}
	to, from := device.Operand{Buffer: dst.Buffer, Offset: dst.Offset}, device.Operand{Buffer: src.Buffer, Offset: src.Offset}
	return p.dense.Copy(memory.Start(&to), memory.Start(&from), nil, dst.Len)
}

func (p *processor) Launch(s device.Stream, k device.Kernel) error {
	pass, err := p.begin(s)
	if err != nil {
		return err
	}
	defer pass.leave()
	if k == nil {
		return errors.New("cpu: nil kernel")
	}
	return p.launch(k)
}

// begin admits one call on s.
func (p *processor) begin(s device.Stream) (*lane, error) {
	own, _ := s.(*stream)
	if own == nil || own.owner != p {
		return nil, errForeignStream
	}
	if own.closed.Load() {
		return nil, errStreamClosed
	}
	return p.enter()
}

func (p *processor) Stream() (device.Stream, error) {
	if p.closed.Load() {
		return nil, errDeviceClosed
	}
	return &stream{owner: p}, nil
}

func (p *processor) Close() error {
	if !p.permanent {
		p.shut()
		p.pool.Wait()
		p.heap.Close()
	}
	return nil
}

// A stream has no queue: each call finishes its work and reports its own failure.
type stream struct {
	owner     *processor
	permanent bool
	closed    atomic.Bool
}

func (s *stream) Device() device.Device { return s.owner }

func (s *stream) Sync() error {
	switch {
	case s.closed.Load():
		return errStreamClosed
	case s.owner.closed.Load():
		return errDeviceClosed
	}
	return nil
}

func (s *stream) Close() error {
	if !s.permanent {
		s.closed.Store(true)
	}
	return nil
}
