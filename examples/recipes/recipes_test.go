package recipes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

var s = cpu.Stream()

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ints(values ...int64) *tensor.Tensor { return tensor.Vector(values) }

// matrix returns rows of the given width.
func matrix(width int, values ...float32) *tensor.Tensor {
	return must(tensor.Vector(values).Reshape(-1, width))
}

func floatsOf(t *tensor.Tensor) []float32 { return must(tensor.Values[float32](s, t)) }
func intsOf(t *tensor.Tensor) []int64     { return must(tensor.Values[int64](s, t)) }

func TestRecommender(t *testing.T) {
	r := recommender{rows: matrix(1, 1, 2, 10, 20, 30), firstRows: ints(0, 2, 5), state: must(tensor.Zeros(s, tensor.Float32, 5))}
	err := r.step(s, ints(0, 1, 1, 0, 2), ints(0, 2, 3, 3, 5), func(sums *tensor.Tensor) *tensor.Tensor {
		assert.Equal(t, []int{2, 2, 1}, sums.Shape())
		assert.Equal(t, []float32{3, 0, 2, 40}, floatsOf(sums))
		return must(matrix(1, 1, 9, 2, -4).Reshape(2, 2, 1))
	})
	require.NoError(t, err)
	assert.Equal(t, []float32{1, 9, 16, 0, 16}, floatsOf(r.state))
	assert.InDeltaSlice(t, []float32{0.99, 1.99, 10.01, 20, 30.01}, floatsOf(r.rows), 1e-5)
}

func TestSparseGrad(t *testing.T) {
	rows, sums, err := sparseGrad(s, 1<<30, ints(900, 7, 900), matrix(2, 1, 2, 3, 4, 5, 6))
	require.NoError(t, err)
	assert.Equal(t, []int64{7, 900, -1}, intsOf(rows))
	assert.Equal(t, []float32{3, 4, 6, 8, 0, 0}, floatsOf(sums))
}

func TestGraph(t *testing.T) {
	g := must(newGraph(s, ints(0, 2, 1), ints(2, 0, 2), 3)) // 0→2, 2→0 and 1→2
	assert.Equal(t, []int64{2, 0, 1}, intsOf(g.sources))
	assert.Equal(t, []int64{0, 1, 1, 3}, intsOf(g.offsets))

	features, weights := matrix(1, 10, 20, 30), tensor.Vector([]float32{1, 2, 3})
	assert.Equal(t, []float32{30, 0, 40}, floatsOf(must(g.forward(s, features, weights))))
	ofFeatures, ofWeights, err := g.backward(s, features, weights, matrix(1, 1, 100, 4))
	require.NoError(t, err)
	assert.Equal(t, []float32{4, 6, 1}, floatsOf(ofFeatures))
	assert.Equal(t, []float32{30, 20, 40}, floatsOf(ofWeights))
}

func TestExperts(t *testing.T) {
	choices := must(ints(2, 0, 0, -1).Reshape(2, 2))
	r, rows, err := dispatch(s, matrix(1, 10, 20), choices, ints(0, 0, 1, 1), 3)
	require.NoError(t, err)
	assert.Equal(t, []int64{0, 2, 2, 3}, intsOf(r.offsets))
	assert.Equal(t, []float32{10, 20, 10}, floatsOf(rows)[:3])

	outputs, gates := matrix(1, 1, 2, 4, 99), matrix(2, 0.5, 0.25, 3, 7)
	assert.Equal(t, []float32{2.25, 6}, floatsOf(must(r.combine(s, outputs, gates))))
	ofOutputs, ofGates, err := r.combineGrad(s, outputs, gates, matrix(1, 8, 16))
	require.NoError(t, err)
	assert.Equal(t, []float32{2, 48, 4, 0}, floatsOf(ofOutputs))
	assert.Equal(t, []float32{32, 8, 32, 0}, floatsOf(ofGates))
	assert.Equal(t, []float32{6, 48}, floatsOf(must(r.dispatchGrad(s, ofOutputs))))
}

func TestAssignGrad(t *testing.T) {
	ofX, ofUpdates, err := assignGrad(s, ints(2, 0, 2), ints(0, 1, 2), matrix(1, 1, 2, 3))
	require.NoError(t, err)
	assert.Equal(t, []float32{0, 2, 0}, floatsOf(ofX))
	assert.Equal(t, []float32{0, 1, 3}, floatsOf(ofUpdates))
}

func TestSelectRows(t *testing.T) {
	rows, count, err := selectRows(s, matrix(1, 1, 2, 3, 4), tensor.Vector([]bool{false, true, false, true}))
	require.NoError(t, err)
	assert.Equal(t, []float32{2, 4, 0, 0}, floatsOf(rows))
	assert.Equal(t, []int64{2}, intsOf(count))
}

func TestPartitionIsARollAndAPermute(t *testing.T) {
	const batch, height, width, channels, size, shift = 2, 4, 6, 3, 2, 1
	values := make([]float32, batch*height*width*channels)
	for i := range values {
		values[i] = float32(i)
	}
	images := must(tensor.FromSlice(values, batch, height, width, channels))
	rolled := must(ops.Roll(s, images, []int{-shift}, []int{1, 2}))
	want := must(must(rolled.Reshape(batch, height/size, size, width/size, size, channels)).Permute(0, 1, 3, 2, 4, 5))

	got := must(partition(s, must(images.Reshape(batch, -1, channels)), must(windowIndex(s, height, width, size, shift))))
	assert.Equal(t, []int{batch, 6, size * size, channels}, got.Shape())
	assert.Equal(t, floatsOf(want), floatsOf(got))
}
