package tensor

import (
	"fmt"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/hostmem"
)

// Values waits for s, reports its failures, and returns a row-major copy of t,
// which is on the device of s or in host memory. T must match the dtype.
// A bool is true if its byte is not 0.
func Values[T Element](s device.Stream, t *Tensor) ([]T, error) {
	if err := checkElement[T](t); err != nil {
		return nil, fmt.Errorf("tensor.Values: %w", err)
	}
	values, err := read[T](s, t.core())
	if err != nil {
		return nil, fmt.Errorf("tensor.Values: %w", err)
	}
	if t.DType() == Bool { // Go's operators are wrong for any byte but 0 and 1
		bytes := bytesOf(values)
		for i, b := range bytes {
			bytes[i] = min(b, 1)
		}
	}
	return values, nil
}

// Bytes is like [Values] for any dtype. The bytes are in the host's order.
func (t *Tensor) Bytes(s device.Stream) ([]byte, error) {
	data, err := read[byte](s, t.core())
	if err != nil {
		return nil, fmt.Errorf("tensor.Bytes: %w", err)
	}
	return data, nil
}

func read[T Element](s device.Stream, t *core.Tensor) ([]T, error) {
	sc, err := begin(s)
	defer end(sc)
	if err != nil {
		return nil, err
	}
	if err := sc.Pin(t); err != nil {
		return nil, err
	}
	view := t.View()
	size := view.Span().Len
	if err := hostmem.Check(size); err != nil { // make cannot fail without ending the process
		return nil, err
	}
	values := make([]T, size/dtypeOf[T]().Size())
	host, err := core.FromHost(view.DType, bytesOf(values), view.Shape())
	if err != nil {
		return nil, err
	}
	if t.Owner() == nil && !sc.Reaches(t) {
		err = Copy(cpu.Stream(), export(host), export(t))
	} else if err = sc.Use(t); err == nil {
		err = refill(sc, s, host, t)
	}
	if err != nil {
		return nil, err
	}
	return values, s.Sync()
}
