//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/standintest"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// largestInput returns the most elements that an operator in log took in one tensor.
func largestInput(log []string) int {
	largest := 0
	for _, shape := range regexp.MustCompile(`\[([\d,]+)]`).FindAllStringSubmatch(strings.Join(log, " "), -1) {
		n := 1
		for _, length := range strings.Split(shape[1], ",") {
			n *= must(strconv.Atoi(length))
		}
		largest = max(largest, n)
	}
	return largest
}

// The index fits in a tile, but what the ops make of it is many times larger.
func TestScratchFollowsTheTile(t *testing.T) {
	const limit, rows, width, entries = 512, 48, 64, 96
	on := func(s device.Stream, dtype device.DType, below, rows, columns int) *tensor.Tensor {
		return must(counting(dtype, below, rows, columns).To(s))
	}
	bag := func(mode ops.BagMode) func(device.Stream) []*tensor.Tensor {
		return func(s device.Stream) []*tensor.Tensor {
			index := must(on(s, device.Int32, rows, 1, entries).Reshape(entries))
			offsets := upload(s, append(make([]int32, 17), 1, 3, 3, 50, 51, 60, 95, entries), 25)
			firstRows := upload(s, []int32{0, 0, 0, rows}, 4)
			return []*tensor.Tensor{must(ops.EmbeddingBag(s, on(s, device.Uint8, 251, rows, width), index, offsets, mode,
				ops.Decode(tensor.Int8Codes), ops.Tables(firstRows)))}
		}
	}
	for name, op := range map[string]func(device.Stream) []*tensor.Tensor{
		"quantised BagMean": bag(ops.BagMean),
		"quantised BagMax":  bag(ops.BagMax),
		"row-wise Adagrad": func(s device.Stream) []*tensor.Tensor {
			table, state := on(s, device.Float32, 9, rows, width), must(tensor.Zeros(s, device.Float32, rows))
			index, grad := on(s, device.Int32, rows, entries, 1), on(s, device.Float32, 5, entries, width)
			must(ops.EmbeddingBagGrad(s, table, index, nil, grad, ops.BagSum, ops.Into(table), ops.Adagrad(state, 0.1, 0.01)))
			return []*tensor.Tensor{table, state}
		},
		"Group": func(s device.Stream) []*tensor.Tensor {
			_, _, offsets, err := ops.Group(s, upload(s, []int32{4000, 0, limit, limit - 1, limit, 4095}, 6), 4096)
			return []*tensor.Tensor{must(offsets, err)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, aclnn)
			s.Device().(*accelerator).limits = limits{tile: limit, slab: limit}
			standintest.Calls()
			got := op(s)
			for i, want := range op(cpu.Stream()) {
				assert.Equal(t, must(want.Bytes(cpu.Stream())), must(got[i].Bytes(s)))
			}
			assert.LessOrEqual(t, largestInput(standintest.Calls()), limit+1)
		})
	}
}

func TestIndexThatIsTooLongChangesNothing(t *testing.T) {
	s := open(t, aclnn)
	x, index := upload(s, []float32{1, 2}, 2), must(upload(s, []int64{1}, 1).Expand(1<<31))
	_, err := ops.Scatter(s, x, index, upload(s, []float32{3}, 1), 0, ops.Mean, ops.Into(x))
	assert.ErrorIs(t, err, device.ErrUnsupported)
	assert.Equal(t, []float32{1, 2}, must(tensor.Values[float32](s, x)))
}
