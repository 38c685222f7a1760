package cuda

import (
	"fmt"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/device"
)

// A queue is a stream during one call. It implements [plan.Queue].
type queue struct {
	stream  *stream
	planner *plan.Planner
	scratch []*buffer
	err     error
}

func (q *queue) begin() {
	s := q.stream
	s.issued.Add(1)
	if s.joinCapture(); s.capture != nil {
		s.capture.taken = 0
	}
}

// handle returns the driver's stream that takes the call's work.
func (q *queue) handle() driver.Stream {
	if c := q.stream.capture; c != nil {
		return c.handle
	}
	return q.stream.handle
}

// end frees the call's scratch memory and returns its first failure.
func (q *queue) end() error {
	for _, b := range q.scratch {
		b.Free()
	}
	clear(q.scratch)
	err := q.err
	q.scratch, q.err = q.scratch[:0], nil
	return err
}

func (q *queue) Fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

func (q *queue) Address(o *device.Operand) uint64 {
	if o.Buffer == nil {
		return 0
	}
	return q.use(o.Buffer) + uint64(o.Offset)
}

func (q *queue) Padded(o *device.Operand) bool {
	const unit = 16
	b, ok := o.Buffer.(*buffer)
	return !ok || b == nil || roundUp(int64(b.address)+int64(b.len), unit) <= int64(b.address)+b.size
}

// use returns the address of a buffer that the call reads or writes.
func (q *queue) use(of device.Buffer) uint64 {
	g := q.stream.gpu
	b, ok := of.(*buffer)
	if !ok || b == nil || b.gpu != g {
		q.Fail(fmt.Errorf("%s: a buffer belongs to another device", g.info.Name))
		return 0
	}
	if c := q.stream.capture; c != nil {
		q.Fail(c.hold(b, q.stream))
	} else {
		q.Fail(b.useOn(q.stream))
	}
	return b.address
}

func (q *queue) Scratch(bytes int64) uint64 {
	if c := q.stream.capture; c != nil {
		return c.takeScratch(q, bytes).address
	}
	return q.newScratch(bytes).address
}

// newScratch returns a block from the pool, or the zero block after a failure.
func (q *queue) newScratch(bytes int64) block {
	b := q.temporary(bytes)
	if b == nil {
		return block{}
	}
	q.use(b)
	return b.block
}

// temporary returns a buffer that is freed as the call ends, or nil after a failure.
func (q *queue) temporary(bytes int64) *buffer {
	if q.err != nil {
		return nil
	}
	b, err := q.stream.gpu.alloc(bytes)
	if err != nil {
		q.Fail(fmt.Errorf("scratch memory: %w", err))
		return nil
	}
	q.scratch = append(q.scratch, b)
	return b
}

func (q *queue) Zero(address uint64, bytes int64) {
	if q.err == nil {
		q.err = q.stream.gpu.driver.Zero(q.handle(), address, int(bytes))
	}
}

func (q *queue) Load(name plan.Name) { q.Resident(name) }

func (q *queue) Resident(name plan.Name) int64 {
	resident := 1
	q.withKernel(name, func(f function) error {
		resident = max(f.resident, 1)
		return nil
	})
	return int64(resident)
}

func (q *queue) Launch(name plan.Name, blocks, threads int, params []uint64) {
	q.withKernel(name, func(f function) error {
		return q.stream.gpu.driver.Launch(q.handle(), f.handle, blocks, threads, params)
	})
}

func (q *queue) withKernel(name plan.Name, use func(function) error) {
	if q.err != nil {
		return
	}
	g := q.stream.gpu
	q.err = g.withRoom(func() error { // a kernel's first use needs memory for its code
		f, err := g.function(name)
		if err != nil {
			return err
		}
		return use(f)
	})
}
