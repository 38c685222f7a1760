//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/standintest"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// counting returns a matrix on the host whose elements count up to limit, again and again.
func counting(dtype device.DType, limit, rows, columns int) *tensor.Tensor {
	var data []byte
	for i := range rows * columns {
		data = appendNumber(data, dtype, i*7%limit)
	}
	return must(tensor.FromBytes(dtype, data, rows, columns))
}

// sample runs IndexSample and its gradient, compares them with the CPU's, and returns the log of each.
func sample(t *testing.T, s device.Stream, dtype, indexType device.DType, batch, n, k int) (forward, backward []string) {
	x, index, grad := counting(dtype, 100, batch, n), counting(indexType, n, batch, k), counting(dtype, 5, batch, k)
	run := func(op func(s device.Stream, data, index *tensor.Tensor) *tensor.Tensor, data *tensor.Tensor) []string {
		onDevice, indexOnDevice := must(data.To(s)), must(index.To(s))
		standintest.Calls()
		got := op(s, onDevice, indexOnDevice)
		require.NoError(t, s.Sync())
		log := standintest.Calls()
		assert.Equal(t, must(op(cpu.Stream(), data, index).Bytes(cpu.Stream())), must(got.Bytes(s)))
		return log
	}
	forward = run(func(s device.Stream, x, index *tensor.Tensor) *tensor.Tensor {
		return must(ops.IndexSample(s, x, index))
	}, x)
	backward = run(func(s device.Stream, grad, index *tensor.Tensor) *tensor.Tensor {
		return must(ops.IndexSampleGrad(s, x.Shape(), index, grad))
	}, grad)
	return forward, backward
}

func TestIndexSampleRunsGatherNdAndScatterNd(t *testing.T) {
	usual := []device.DType{device.Float16, device.Float32, device.Int32}
	t.Run("aclop", func(t *testing.T) { testSampleOperators(t, aclop, "ScatterNd", append(usual, device.Int64)) })
	t.Run("aclnn", func(t *testing.T) { testSampleOperators(t, aclnn, "ScatterNdAdd", usual) })
	t.Run("aclnn of CANN 8.1", func(t *testing.T) {
		testSampleOperators(t, standintest.Config{}, "InplaceIndexAdd", append(usual, device.Int64))
	})
}

func testSampleOperators(t *testing.T, c standintest.Config, scatter string, dtypes []device.DType) {
	s := open(t, c)
	for _, dtype := range dtypes {
		for _, indexType := range []device.DType{device.Int32, device.Int64} {
			for _, size := range [][3]int{{3, 5, 4}, {1, 5, 4}, {3, 5, 1}, {3, 1, 4}, {1, 1, 1}} {
				t.Run(fmt.Sprint(dtype, indexType, size), func(t *testing.T) {
					forward, backward := sample(t, s, dtype, indexType, size[0], size[1], size[2])
					assert.Len(t, logged(forward, "operator GatherNd "), 1)
					assert.Len(t, logged(backward, "operator "+scatter+" "), 1)
				})
			}
		}
	}
}

func TestIndexSampleBuildsItsPairsOnTheDevice(t *testing.T) { bothAPIs(t, testSamplePairs) }

func testSamplePairs(t *testing.T, c standintest.Config) {
	s := open(t, c)
	for _, k := range []int{2, 5000} {
		forward, backward := sample(t, s, device.Float32, device.Int64, 3, 5, k)
		pairs := fmt.Sprintf("int64[%d,2]", 3*k)
		assert.Equal(t, []string{"float32[3,5,1] " + pairs}, logged(forward, "operator GatherNd "))
		scatter := fmt.Sprintf("Add float32[3,5,1] %s float32[%d,1]", pairs, 3*k)
		if c == aclop {
			scatter = fmt.Sprintf(" %s float32[%d,1] int64[3]", pairs, 3*k)
		}
		assert.Equal(t, []string{scatter}, logged(backward, "operator ScatterNd"))
		for _, log := range [][]string{forward, backward} {
			assert.Len(t, logged(log, "operator Pack "), 1)
			assert.Equal(t, []string{"device-to-host 8", "device-to-host 8"}, logged(log, "copy "), "the least and the greatest index")
			assert.Empty(t, logged(log, "aicpu "))
		}
	}
}

func TestNewShapesCompileNothing(t *testing.T) {
	t.Setenv(saturationVariable, "accept")
	s := open(t, standintest.Config{Chip: "910"})
	sample(t, s, device.Float32, device.Int32, 3, 5, 4)
	forward, backward := sample(t, s, device.Float32, device.Int32, 6, 9, 2)
	assert.Empty(t, logged(append(forward, backward...), "compile "))
}

func TestBadColumnIsFoundBeforeTheOperatorRuns(t *testing.T) {
	s := open(t, standintest.Config{})
	x := upload(s, make([]float32, 6), 2, 3)
	for _, bad := range []int64{3, -1, 1 << 32, math.MaxInt64, math.MinInt64} {
		t.Run(strconv.FormatInt(bad, 10), func(t *testing.T) {
			values := append(make([]int64, 5000), bad, 9)
			_, want := ops.IndexSample(cpu.Stream(), must(x.To(cpu.Stream())), upload(cpu.Stream(), values, 2, len(values)/2))
			index := upload(s, values, 2, len(values)/2)
			standintest.Calls()
			_, err := ops.IndexSample(s, x, index)
			require.Error(t, err)
			assert.Equal(t, want, err)
			log := standintest.Calls()
			assert.Empty(t, logged(log, "operator GatherNd"))
			assert.Equal(t, []string{"8", "8", "8", "8"}, logged(log, "copy device-to-host "))
			assert.NoError(t, s.Sync())
		})
	}
}

// Above 2^24 a float32, through which some of the vendor's int32 kernels pass, cannot tell neighbours apart.
func TestLargeInt32sAreExact(t *testing.T) {
	s := open(t, standintest.Config{})
	const n = 1<<24 + 1
	x := must(upload(s, []int8{5}, 1).Expand(n))
	got := must(ops.Gather(s, x, upload(s, []int32{n - 1, n, -n}, 3), 0, ops.Skip(n), ops.FromEnd()))
	assert.Equal(t, []int8{5, 0, 5}, must(tensor.Values[int8](s, got)))

	sum := must(ops.SumTo(s, upload(s, []int32{math.MaxInt32, n, 1}, 3), []int{1}))
	assert.Equal(t, []int32{math.MinInt32 + n}, must(tensor.Values[int32](s, sum)))
}

func TestInfinitiesAndNaNAreCast(t *testing.T) {
	bothAPIs(t, func(t *testing.T, c standintest.Config) {
		s := open(t, c)
		x := upload(s, []float64{math.Inf(1), math.Inf(-1), math.NaN(), math.Copysign(0, -1), 0, 0.5}, 6)
		for _, from := range []device.DType{device.Float16, device.BFloat16, device.Float32, device.Float64} {
			x := must(ops.Cast(s, x, from))
			assert.Equal(t, []bool{true, true, true, false, false, true}, must(tensor.Values[bool](s, must(ops.Cast(s, x, device.Bool)))), from)
			assert.Equal(t, []int8{127, -128, 0, 0, 0, 0}, must(tensor.Values[int8](s, must(ops.Cast(s, x, device.Int8)))), from)
		}
	})
}

func TestHalvesAreSummedInFloat32(t *testing.T) {
	s := open(t, standintest.Config{})
	const n = 4096 // float16 stops counting at 2048
	one, want := upload(s, []float16.Float16{float16.Fromfloat32(1)}, 1), []float16.Float16{float16.Fromfloat32(n)}
	ones, index := must(one.Expand(n)), upload(s, make([]int32, n), n)
	for name, sum := range map[string]*tensor.Tensor{
		"SumTo":       must(ops.SumTo(s, ones, []int{1})),
		"GatherGrad":  must(ops.GatherGrad(s, []int{1}, index, ones, 0)),
		"Scatter":     must(ops.Scatter(s, must(tensor.Zeros(s, device.Float16, 1)), index, ones, 0, ops.Add)),
		"ExcludeSelf": must(ops.Scatter(s, one, index, ones, 0, ops.Add, ops.ExcludeSelf())),
		"Bag":         must(ops.EmbeddingBag(s, must(one.Reshape(1, 1)), must(index.Reshape(1, n)), nil, ops.BagSum)),
	} {
		assert.Equal(t, want, must(tensor.Values[float16.Float16](s, sum)), name)
	}
}

func TestDuplicatesAreFoundOnTheAICore(t *testing.T) {
	bothAPIs(t, func(t *testing.T, c standintest.Config) {
		s := open(t, c)
		x, index, updates := upload(s, []int32{1, 2, 3}, 3), upload(s, []int64{2, 0, 2}, 3), upload(s, []int32{7, 8, 9}, 3)
		standintest.Calls()
		must(ops.Scatter(s, x, index, updates, 0, ops.Assign, ops.Into(x)))
		assert.Equal(t, []string{"Cumsum int64"}, logged(standintest.Calls(), "aicpu "))
		assert.Equal(t, []int32{8, 2, 9}, must(tensor.Values[int32](s, x)))
	})
}

// Keys that float32 or int32 would take for one another.
func TestLargeKeysSortExactly(t *testing.T) {
	bothAPIs(t, func(t *testing.T, c standintest.Config) {
		s := open(t, c)
		for _, n := range []int64{1 << 24, 1<<24 + 2, 1<<32 + 2} {
			values, _, _, err := ops.Unique(s, upload(s, []int64{n - 1, 1, n - 2}, 3), int(n))
			require.NoError(t, err)
			assert.Equal(t, []int64{1, n - 2, n - 1}, must(tensor.Values[int64](s, values)))
		}
	})
}
