package tensorfile

import (
	"io"
	"slices"

	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/core/bridge"
	"github.com/sheaf/sheaf/tensor"
)

func (e *stored) tensor() (*tensor.Tensor, error) {
	if e.Err != nil {
		return nil, e.Err
	}
	r, err := e.data()
	if err != nil {
		return nil, err
	}
	// Fortran order is row-major order with the axes reversed.
	shape, axes := slices.Clone(e.Shape), make([]int, len(e.Shape))
	for i := range axes {
		axes[i] = i
	}
	if e.fortran {
		slices.Reverse(shape)
		slices.Reverse(axes)
	}
	t, err := core.FromMapping(r.lease, e.DType, r.bytes, shape)
	if err != nil {
		return nil, err
	}
	return bridge.Public(t).Permute(axes...)
}

// data returns e's elements in the host's byte order.
func (e *stored) data() (region, error) {
	swapped := e.bigEndian != hostIsBigEndian && e.DType.Size() > 1
	if whole := e.source.whole; whole.lease != nil && !swapped && !e.isCompressed() {
		if e.member != nil {
			return e.mappedMember(whole)
		}
		return whole.cut(e.offset, e.size), nil
	}
	e.loading.Lock()
	defer e.loading.Unlock()
	if e.loaded.lease != nil {
		return e.loaded, nil
	}
	r, err := allocate(e.size)
	if err != nil {
		return region{}, err
	}
	if err := e.read(r.bytes); err != nil {
		r.close()
		return region{}, err
	}
	if swapped {
		swapBytes(e.DType, r.bytes)
	}
	e.loaded = r
	return r, nil
}

func (e *stored) read(data []byte) error {
	if e.member != nil {
		return e.readMember(data)
	}
	_, err := io.ReadFull(e.source.section(e.offset), data)
	return withoutPath(err)
}
