package interop

import (
	"gonum.org/v1/gonum/mat"

	"github.com/sheaf/sheaf/tensor"
)

// fromDense returns a tensor over the memory of m, which may be a slice of a larger matrix.
func fromDense(m *mat.Dense) (*tensor.Tensor, error) {
	raw := m.RawMatrix()
	return tensor.FromStrided(raw.Data, []int{raw.Rows, raw.Cols}, []int{raw.Stride, 1})
}

// toDense returns a matrix over the memory of a dense float64 matrix, until that is freed.
func toDense(t *tensor.Tensor) (*mat.Dense, error) {
	data, err := tensor.Data[float64](t)
	if err != nil {
		return nil, err
	}
	return mat.NewDense(t.Shape()[0], t.Shape()[1], data), nil
}
