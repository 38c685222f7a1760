//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"errors"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/standintest"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

const (
	driverError = 507899
	kernelFault = 507015
)

// A program is given a matrix, its right-hand columns and an index of pairs.
type program func(s device.Stream, x, columns, index *tensor.Tensor) (*tensor.Tensor, error)

var programs = map[string]program{
	"IndexSample": func(s device.Stream, x, _, index *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.IndexSample(s, x, index)
	},
	"IndexSampleGrad": func(s device.Stream, x, columns, index *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.IndexSampleGrad(s, x.Shape(), index, columns)
	},
	"Roll": func(s device.Stream, _, columns, _ *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.Roll(s, columns, []int{1}, []int{1})
	},
	"SumTo": func(s device.Stream, x, _, _ *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.SumTo(s, x, []int{3})
	},
	"PutAlongAxis": func(s device.Stream, x, columns, index *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.PutAlongAxis(s, x, index, columns, 1, ops.Add)
	},
	"Adagrad": func(s device.Stream, x, _, index *tensor.Tensor) (*tensor.Tensor, error) {
		table, err := tensor.Zeros(s, device.Float16, 2, 3)
		if err != nil {
			return nil, err
		}
		state, err := tensor.Zeros(s, device.Float32, 2)
		if err != nil {
			return nil, err
		}
		return ops.EmbeddingBagGrad(s, table, index, nil, x, ops.BagMean, ops.Into(table), ops.Adagrad(state, 1, 1))
	},
	"Max": func(s device.Stream, x, columns, index *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.PutAlongAxis(s, x, index, columns, 1, ops.Max)
	},
	"Mul": func(s device.Stream, x, columns, index *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.PutAlongAxis(s, x, index, columns, 1, ops.Mul)
	},
	"Decode": func(s device.Stream, _, _, index *tensor.Tensor) (*tensor.Tensor, error) {
		table, err := tensor.Zeros(s, device.Uint8, 2, 18)
		if err != nil {
			return nil, err
		}
		return ops.Gather(s, table, index, 0, ops.Decode(tensor.Q4_0))
	},
	"EmbeddingBag": func(s device.Stream, x, _, index *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.EmbeddingBag(s, x, index, nil, ops.BagSum, ops.Skip(0))
	},
}

// live runs p from Open to Close, stopping at the first error.
func (p program) live() (err error) {
	dev, err := new(driver).Open("npu")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	s, err := dev.Stream()
	if err != nil {
		return err
	}
	return p.on(s)
}

func (p program) on(s device.Stream) error {
	x, err := must(tensor.FromSlice(make([]float16.Float16, 6), 2, 3)).To(s)
	if err != nil {
		return err
	}
	index, err := must(tensor.FromSlice([]int32{1, 0, 1, 1}, 2, 2)).To(s)
	if err != nil {
		return err
	}
	result, err := p(s, x, must(x.Slice(1, 1, 3)), index)
	if err != nil {
		return err
	}
	_, err = result.Bytes(s)
	return err
}

func TestEachCallMayFail(t *testing.T) { bothAPIs(t, testEachCallMayFail) }

func testEachCallMayFail(t *testing.T, c standintest.Config) {
	// A constructor has no code of its own, and the fault of a task may be replaced by the next one's.
	report := regexp.MustCompile(`acl\w+: ACL_ERROR_(RT_DRV_INTERNAL_ERROR \(507899\): stand-in: a |` +
		`BAD_ALLOC \(200000\): stand-in: a test|RT_VECTOR_CORE_EXCEPTION \(507035\): stand-in: a queued task)`)
	for name, p := range programs {
		if testing.Short() && name != "IndexSample" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			for n := 1; ; n++ {
				standintest.Reset(t, c)
				standintest.Fail(standintest.Any, n, driverError)
				err := p.live()
				require.Empty(t, standintest.Traps(), "call %d", n)
				require.Zero(t, standintest.Live(), "call %d", n)
				if !standintest.Failed() {
					require.NoError(t, err)
					require.Greater(t, n, 50, "calls made")
					return
				}
				require.Error(t, err, "call %d", n)
				require.Regexp(t, report, err.Error())
			}
		})
	}
}

func TestFaultIsReportedOnceAndSparesTheTable(t *testing.T) {
	s := open(t, standintest.Config{})
	x, index, updates := upload(s, []float32{1, 2}, 2), upload(s, []int64{1}, 1), upload(s, []float32{5}, 1)
	must(tensor.Zeros(s, device.Int8, 1))
	standintest.Fail(standintest.Task, 1, kernelFault)
	must(ops.Scatter(s, x, index, updates, 0, ops.Add, ops.Into(x)))
	must(ops.Scatter(s, x, index, updates, 0, ops.Assign, ops.Into(x)))
	assert.ErrorContains(t, s.Sync(), "ACL_ERROR_RT_AICORE_EXCEPTION")
	require.NoError(t, s.Sync())

	must(ops.Scatter(s, x, index, updates, 0, ops.Add, ops.Into(x)))
	assert.Equal(t, []float32{1, 7}, must(tensor.Values[float32](s, x)))
}

func TestFaultWithinAScatterSparesTheTable(t *testing.T) { bothAPIs(t, testFaultWithinAScatter) }

func testFaultWithinAScatter(t *testing.T, c standintest.Config) {
	s := open(t, c)
	old := []float32{1, 2, 3, 4}
	index, updates := upload(s, []int64{1, 1, 0, 1}, 2, 2), upload(s, []float32{5}, 1)
	for _, combine := range []ops.Combiner{ops.Assign, ops.Add, ops.Mul, ops.Max, ops.Mean} {
		for n := 1; ; n++ {
			x := upload(s, old, 2, 2)
			standintest.Fail(standintest.Task, n, kernelFault)
			must(ops.PutAlongAxis(s, x, index, updates, 1, combine, ops.Into(x)))
			err, failed := s.Sync(), standintest.Failed()
			require.Equal(t, failed, err != nil, "task %d: %v", n, err)
			require.Equal(t, failed, slices.Equal(old, must(tensor.Values[float32](s, x))), "task %d", n)
			if !failed {
				break
			}
		}
	}
}

func TestLostDeviceStaysLost(t *testing.T) {
	for code, name := range map[int]string{507010: "LOST_HEARTBEAT", 507055: "SUSPECT_DEVICE_MEM_ERROR", 507056: "LINK_ERROR"} {
		t.Run(name, func(t *testing.T) {
			standintest.Start(t, standintest.Config{})
			dev := must(new(driver).Open("npu"))
			s := must(dev.Stream())
			must(tensor.Zeros(s, device.Int8, 4))
			standintest.Fail(standintest.Task, 1, code)
			assert.ErrorContains(t, s.Sync(), name)
			assert.ErrorIs(t, s.Sync(), device.ErrDeviceLost)
			_, err := dev.Alloc(1)
			assert.ErrorIs(t, err, device.ErrDeviceLost)
			assert.ErrorIs(t, dev.Close(), device.ErrDeviceLost)
		})
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		config   standintest.Config
		function string
		code     int
		want     string
	}{
		{aclop, "aclSetCompileopt", 500001, "starts Python"},
		{aclnn, "aclnnGatherNdGetWorkspaceSize", 561112, "kernel package"},
		{aclnn, "aclrtSynchronizeStream", 107022, "DEVICE_TASK_ABORT"},
	} {
		standintest.Start(t, c.config)
		standintest.Fail(c.function, 1, c.code)
		assert.ErrorContains(t, programs["IndexSample"].live(), c.want)
	}
}

// A fault in the first of the two writes does not stop the second, so those are left out.
func TestFaultWithinAStepSparesTableAndState(t *testing.T) {
	s := open(t, aclnn)
	index, grad := upload(s, []int64{1, 1}, 2), upload(s, []float32{1, 2}, 2, 1)
	var outcomes [][]float32
	for n, failed := 1, true; failed; n++ {
		table, state := upload(s, []float32{1, 2}, 2, 1), upload(s, []float32{7, 7}, 2)
		standintest.Fail(standintest.Task, n, kernelFault)
		must(ops.GatherGrad(s, table.Shape(), index, grad, 0, ops.Into(table), ops.Adagrad(state, 4, 0)))
		err := s.Sync()
		failed = standintest.Failed()
		require.Equal(t, failed, err != nil, "task %d: %v", n, err)
		outcomes = append(outcomes, append(must(tensor.Values[float32](s, table)), must(tensor.Values[float32](s, state))...))
	}
	last := len(outcomes) - 1
	assert.Equal(t, []float32{1, -1, 7, 16}, outcomes[last])
	for n, outcome := range outcomes[:last-2] {
		assert.Equal(t, []float32{1, 2, 7, 7}, outcome, "task %d", n+1)
	}
}
