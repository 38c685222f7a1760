package scatter

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cpu/internal/group"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/device"
)

// A job is a scatter of rows, in place and on two workers unless it says otherwise.
type job struct {
	dtype                  device.DType
	rows, columns, entries int
	change                 func(t *testing.T, k *device.Scatter)
}

// kernel gives the job an index that goes all over the table, and one row of updates for every entry.
func (j job) kernel(t *testing.T) *device.Scatter {
	t.Helper()
	values := make([]int64, j.entries)
	r := rand.New(rand.NewPCG(1, 2))
	for i := range values {
		values[i] = r.Int64N(int64(j.rows))
	}
	k := kerneltest.RowScatter(kerneltest.Sparse(t, j.dtype, j.rows*j.columns), j.rows, j.columns, values[:1])
	k.Index.Values, k.Index.Entries[0] = kerneltest.OperandOf(device.Int64, values), device.Axis{Len: j.entries, Index: 1}
	if j.change != nil {
		j.change(t, k)
	}
	require.NoError(t, k.Validate())
	return k
}

func cleared(_ *testing.T, k *device.Scatter)     { k.Clear = true }
func mean(_ *testing.T, k *device.Scatter)        { k.Combiner = device.Mean }
func excludeSelf(_ *testing.T, k *device.Scatter) { k.ExcludeSelf = true }
func oneRow(_ *testing.T, k *device.Scatter)      { k.Index.Entries[0].Index = 0 }

// transposed makes each column a table of its own.
func transposed(_ *testing.T, k *device.Scatter) {
	k.Index.Coords[0].Stride, k.Slice[0].Dst = 1, k.Index.Coords[0].Bound
}

func prepared(t *testing.T, k *device.Scatter) {
	t.Helper()
	n := group.PreparedBytes(k.Index.Entries[0].Len, k.Index.Coords[0].Bound)
	state := device.Span{Buffer: device.Host(make([]byte, n)), Len: n}
	require.NoError(t, group.RunPrepare(kerneltest.Tuned(1), &device.Prepare{Dst: state, Index: k.Index}))
	k.Index.Prepared = state
}

func TestMethods(t *testing.T) {
	const f32, f16 = device.Float32, device.Float16
	for name, c := range map[string]struct {
		job
		want method
	}{
		"a few rows":                    {job{f32, 1000, 64, 16, nil}, serial},
		"a few rows of halves":          {job{f16, 1000, 64, 16, nil}, serial},
		"a mean of a few rows":          {job{f32, 1000, 64, 16, mean}, sorted},
		"a histogram":                   {job{f32, 1000, 1, 100_000, nil}, privateCopy},
		"many narrow halves":            {job{f16, 400_000, 1, 100_000, nil}, privateCopy},
		"few narrow halves":             {job{f16, 10_000_000, 1, 200_000, nil}, sorted},
		"rows too narrow to share":      {job{f32, 100_000, 4, 100_000, nil}, byParts},
		"a table for each column":       {job{f32, 10_000, 64, 10_000, transposed}, byParts},
		"an embedding's update":         {job{f32, 1_000_000, 64, 20_000, nil}, bucketed},
		"an embedding's gradient":       {job{f32, 1_000_000, 64, 20_000, cleared}, bucketed},
		"a gradient of halves":          {job{f16, 1_000_000, 64, 20_000, cleared}, bucketed},
		"an update of halves":           {job{f16, 1_000_000, 64, 20_000, nil}, sorted},
		"without the old values":        {job{f32, 1_000_000, 64, 20_000, excludeSelf}, sorted},
		"a prepared index":              {job{f32, 1_000_000, 64, 20_000, prepared}, sorted},
		"a gradient of few wide rows":   {job{f32, 500, 768, 2000, cleared}, sorted},
		"wide rows that seldom repeat":  {job{f32, 50_000, 768, 2000, nil}, bucketed},
		"wide rows that often repeat":   {job{f32, 500, 768, 2000, nil}, sorted},
		"wide rows, one of them is hot": {job{f32, 500, 768, 2000, oneRow}, bucketed},
	} {
		var s scatter
		s.init(kerneltest.Tuned(2), c.kernel(t))
		assert.Equal(t, c.want.String(), s.choose().String(), name)
		s.Close()
	}
}

func TestMethodsForBags(t *testing.T) {
	const rows, columns, entries = 1000, 16, 8
	for name, c := range map[string]struct {
		offsets []int64
		change  func(t *testing.T, k *device.Scatter)
		want    method
	}{
		"plain":      {[]int64{0, 3, entries}, nil, serial},
		"a window":   {[]int64{1, 3, entries}, nil, sorted},
		"transposed": {[]int64{0, 3, entries}, transposed, sorted},
	} {
		b := kerneltest.RaggedBags(make([]int64, entries), c.offsets, rows, columns, device.BagSum)
		b.Window = true
		bags, err := index.BagsOf(&b)
		require.NoError(t, err)
		s := scatter{bags: bags}
		s.init(kerneltest.Tuned(2), job{device.Float32, rows, columns, entries, c.change}.kernel(t))
		assert.Equal(t, c.want.String(), s.choose().String(), name)
		s.Close()
	}
}
