//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// errEarlierFault ends a job that has found a failure of the work before it.
var errEarlierFault = errors.New("earlier work on the stream failed")

// A job queues the steps of one Copy or Launch. After its first failure its methods
// queue nothing and return placeholders, so a kernel reads as a plain list of steps.
type job struct {
	*chip
	stream      *stream
	err         error
	outputs     []*buffer // the operands that it writes
	aliased     bool      // whether an input shares memory with an output's buffer
	operands    []*buffer // those whose blocks it has locked
	temporaries []*buffer
}

func (j *job) fail(err error) { j.err = cmp.Or(j.err, err) }

func (j *job) unsupported(format string, args ...any) {
	j.fail(fmt.Errorf("%s is %w", fmt.Sprintf(format, args...), device.ErrUnsupported))
}

// claim is claimAll for one output.
func (j *job) claim(output device.Buffer, inputs ...device.Buffer) bool {
	return j.claimAll([]device.Buffer{output}, inputs...)
}

// claimAll reserves the job's operands, of which any may be nil, and reports whether
// the job can go on.
//
// Operators read and write more than the elements that they are asked for, so
// streams cannot share a block even if their elements differ. A job therefore waits
// for other streams that write its inputs or touch its outputs.
func (j *job) claimAll(outputs []device.Buffer, inputs ...device.Buffer) bool {
	read := j.buffers(inputs)
	if j.outputs = j.buffers(outputs); j.err != nil {
		return false
	}
	j.aliased = slices.ContainsFunc(read, j.writes)
	operands := append(read, j.outputs...)
	slices.SortFunc(operands, func(a, b *buffer) int { return cmp.Compare(a.block.serial, b.block.serial) })
	for _, b := range operands {
		j.lock(b)
	}
	return j.err == nil
}

// buffers returns those of a list that are not nil. They must be the device's own.
func (j *job) buffers(list []device.Buffer) []*buffer {
	var own []*buffer
	for _, operand := range list {
		if b, ok := operand.(*buffer); ok && b.pool == j.stream.device.pool {
			own = append(own, b)
		} else if operand != nil {
			j.fail(errors.New("a buffer is not one of this device's"))
		}
	}
	return own
}

// writes reports whether b shares memory with an output.
func (j *job) writes(b *buffer) bool { return slices.ContainsFunc(j.outputs, b.overlaps) }

func (j *job) lock(b *buffer) {
	if !slices.ContainsFunc(j.operands, func(held *buffer) bool { return held.block == b.block }) {
		if j.writes(b) {
			b.block.access.Lock()
		} else {
			b.block.access.RLock()
		}
		j.operands = append(j.operands, b)
	}
	conflicts, err := b.pool.record(b, j.stream, j.writes(b))
	j.fail(err)
	for _, s := range conflicts {
		j.fail(s.wait())
	}
}

// temporary returns memory that lasts until the steps of the present scope have run.
// Earlier work on s may still be using it. If s is nil, nothing is.
func (j *job) temporary(bytes int, s *stream) *buffer {
	b := &buffer{pool: j.stream.device.pool, block: new(block), len: bytes}
	if j.err != nil {
		return b
	}
	block, err := b.pool.get(bytes, s)
	if err != nil {
		j.fail(err)
		return b
	}
	b.block = block
	j.temporaries = append(j.temporaries, b)
	_, err = b.pool.record(b, j.stream, true) // the pool gave a block that no other stream uses
	j.fail(err)
	return b
}

// scope runs steps, and then frees their temporaries for the later steps to reuse.
func (j *job) scope(steps func()) {
	outer := len(j.temporaries)
	steps()
	for _, b := range j.temporaries[outer:] {
		b.Free()
	}
	j.temporaries = j.temporaries[:outer]
}

// wait reports whether all work up to here has finished well.
func (j *job) wait() bool {
	if j.err == nil && (j.stream.wait() != nil || j.stream.faulted()) {
		j.fail(cmp.Or(j.context.Lost(), errEarlierFault))
	}
	return j.err == nil
}

func (j *job) end() {
	j.stream.queued.Add(1)
	for _, b := range j.operands {
		if j.writes(b) {
			b.block.access.Unlock()
		} else {
			b.block.access.RUnlock()
		}
	}
	for _, b := range j.temporaries {
		b.Free()
	}
}
