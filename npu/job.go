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
	stream      *stream
	err         error
	output      *buffer   // the operand that it writes, if any
	operands    []*buffer // those whose blocks it has locked
	temporaries []*buffer
}

func (j *job) fail(err error) { j.err = cmp.Or(j.err, err) }

func (j *job) unsupported(format string, args ...any) {
	j.fail(fmt.Errorf("%s is %w", fmt.Sprintf(format, args...), device.ErrUnsupported))
}

// claim reserves the job's operands, of which any may be nil, and reports whether
// the job can go on.
//
// Operators read and write more than the elements that they are asked for, so
// streams cannot share a block even if their elements differ. A job therefore waits
// for other streams that write its inputs or touch its output.
func (j *job) claim(output device.Buffer, inputs ...device.Buffer) bool {
	var operands []*buffer
	for _, operand := range append(inputs, output) {
		if b, ok := operand.(*buffer); ok && b.pool == j.stream.device.pool {
			operands = append(operands, b)
		} else if operand != nil {
			j.fail(errors.New("a buffer is not one of this device's"))
			return false
		}
	}
	j.output, _ = output.(*buffer)
	slices.SortFunc(operands, func(a, b *buffer) int { return cmp.Compare(a.block.address, b.block.address) })
	for _, b := range operands {
		j.lock(b)
	}
	return j.err == nil
}

func (j *job) writes(b *buffer) bool { return j.output != nil && j.output.block == b.block }

func (j *job) lock(b *buffer) {
	if !slices.ContainsFunc(j.operands, func(held *buffer) bool { return held.block == b.block }) {
		if j.writes(b) {
			b.block.access.Lock()
		} else {
			b.block.access.RLock()
		}
		j.operands = append(j.operands, b)
	}
	rivals, err := b.pool.record(b, j.stream, j.writes(b))
	j.fail(err)
	for _, s := range rivals {
		j.fail(s.wait())
	}
}

// temporary returns memory that lasts until the job's steps have run.
func (j *job) temporary(bytes int) *buffer {
	b := &buffer{pool: j.stream.device.pool, block: new(block), len: bytes}
	if j.err != nil {
		return b
	}
	block, err := b.pool.get(bytes, j.stream)
	if err != nil {
		j.fail(err)
		return b
	}
	b.block = block
	j.temporaries = append(j.temporaries, b)
	_, err = b.pool.record(b, j.stream, true) // the pool gave a block without rivals
	j.fail(err)
	return b
}

// wait reports whether all work up to here has finished well.
func (j *job) wait() bool {
	if j.err == nil && (j.stream.wait() != nil || j.stream.faulted()) {
		j.fail(cmp.Or(j.stream.device.context.Lost(), errEarlierFault))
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
