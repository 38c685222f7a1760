package workload

import (
	"bytes"
	"fmt"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// checkChunk is about how many bytes of a result are fetched at once: enough for
// a transfer to reach its full rate, without a second copy of a huge result.
const checkChunk = 32 << 20

// A result is a tensor that the work writes, with the bits that it must hold after one run.
type result struct {
	name   string
	got    *tensor.Tensor
	want   func() []byte // it may overwrite what the operands were copied from
	onHost bool          // got lies in Go memory, whatever the device
}

// check runs the case once and compares its results, in order, with the expected bits.
func (c *instance) check() error {
	if err := c.run(); err != nil {
		return err
	}
	if err := c.stream.Sync(); err != nil {
		return err
	}
	for _, r := range c.results {
		s := c.stream
		if r.onHost {
			s = cpu.Stream()
		}
		if err := r.compare(s); err != nil {
			return err
		}
	}
	c.results = nil // they hold copies of the operands
	return nil
}

func (r result) compare(s device.Stream) error {
	all, rows := r.want(), r.got.Shape()[0]
	rowSize := r.got.Len() / rows * r.got.DType().Size()
	step := min(rows, max(1, checkChunk/rowSize))
	chunk := make([]byte, step*rowSize)
	for lo := 0; lo < rows; lo += step {
		hi := min(lo+step, rows)
		got := chunk[:(hi-lo)*rowSize]
		if err := fetch(s, got, r.got, lo, hi); err != nil {
			return err
		}
		if want := all[lo*rowSize : hi*rowSize]; !bytes.Equal(got, want) {
			return fmt.Errorf("wrong %s: %w", r.name, mismatch(got, want, lo*rowSize, r.got.DType()))
		}
	}
	return nil
}

// fetch copies a range of t's first axis to dst.
func fetch(s device.Stream, dst []byte, t *tensor.Tensor, lo, hi int) error {
	part, err := t.Slice(0, lo, hi)
	if err != nil {
		return err
	}
	host, err := tensor.FromBytes(part.DType(), dst, part.Shape()...)
	if err != nil {
		return err
	}
	return tensor.Copy(s, host, part)
}

// mismatch names the first element that differs in two chunks that begin at the
// given byte of the result.
func mismatch(got, want []byte, start int, dtype device.DType) error {
	size, i := dtype.Size(), 0
	for bytes.Equal(got[i:i+size], want[i:i+size]) {
		i += size
	}
	return fmt.Errorf("element %d has the bytes %x, want %x", (start+i)/size, got[i:i+size], want[i:i+size])
}
