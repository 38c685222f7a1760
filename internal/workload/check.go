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

// check runs the case once and compares the result with the expected bits.
func (c *Case) check() error {
	if err := c.Run(); err != nil {
		return err
	}
	if err := c.stream.Sync(); err != nil {
		return err
	}
	c.host.expect()
	rows := c.out.Shape()[0]
	rowSize := len(c.host.out) / rows
	step := min(rows, max(1, checkChunk/rowSize))
	chunk := make([]byte, step*rowSize)
	for lo := 0; lo < rows; lo += step {
		hi := min(lo+step, rows)
		got := chunk[:(hi-lo)*rowSize]
		if err := c.fetch(got, lo, hi); err != nil {
			return err
		}
		if want := c.host.out[lo*rowSize : hi*rowSize]; !bytes.Equal(got, want) {
			return mismatch(got, want, lo*rowSize, c.out.DType())
		}
	}
	return nil
}

// fetch copies a range of the result's first axis to dst.
func (c *Case) fetch(dst []byte, lo, hi int) error {
	part, err := c.out.Slice(0, lo, hi)
	if err != nil {
		return err
	}
	host, err := tensor.FromBytes(part.DType(), dst, part.Shape()...)
	if err != nil {
		return err
	}
	if c.spec.Op == opDownload {
		return tensor.Copy(cpu.Stream(), host, part)
	}
	return tensor.Copy(c.stream, host, part)
}

// mismatch names the first element that differs in two chunks that begin at the
// given byte of the result.
func mismatch(got, want []byte, start int, dtype device.DType) error {
	size, i := dtype.Size(), 0
	for bytes.Equal(got[i:i+size], want[i:i+size]) {
		i += size
	}
	return fmt.Errorf("wrong result: element %d has the bytes %x, want %x", (start+i)/size, got[i:i+size], want[i:i+size])
}
