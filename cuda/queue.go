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

func (q *queue) begin() { q.stream.issued++ }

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

// use returns the address of a buffer that the call reads or writes.
func (q *queue) use(of device.Buffer) uint64 {
	g := q.stream.gpu
	b, ok := of.(*buffer)
	if !ok || b == nil || b.gpu != g {
		q.Fail(fmt.Errorf("%s: a buffer belongs to another device", g.info.Name))
		return 0
	}
	q.Fail(b.useOn(q.stream))
	return b.address
}

func (q *queue) Scratch(bytes int64) uint64 {
	if q.err != nil {
		return 0
	}
	b, err := q.stream.gpu.alloc(bytes)
	if err != nil {
		q.Fail(fmt.Errorf("scratch memory: %w", err))
		return 0
	}
	q.scratch = append(q.scratch, b)
	return q.use(b)
}

func (q *queue) Zero(address uint64, bytes int64) {
	if q.err == nil {
		q.err = q.stream.gpu.driver.Zero(q.stream.handle, address, int(bytes))
	}
}

func (q *queue) Load(name plan.Name) {
	q.withKernel(name, func(driver.Function) error { return nil })
}

func (q *queue) Launch(name plan.Name, blocks, threads int, params []uint64) {
	q.withKernel(name, func(f driver.Function) error {
		return q.stream.gpu.driver.Launch(q.stream.handle, f, blocks, threads, params)
	})
}

func (q *queue) withKernel(name plan.Name, use func(driver.Function) error) {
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
