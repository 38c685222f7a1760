package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/cpu/internal/parallel"
)

func TestHeavyItemsAreSplitAndGoFirst(t *testing.T) {
	assert.Equal(t, []Share{
		{1, Strip{0, 16}}, {1, Strip{16, 16}}, {1, Strip{32, 8}},
		{0, Strip{0, 40}}, {2, Strip{0, 40}},
	}, Shares([]int64{1, 1000, 0}, 16, ByColumns(40, 4)))
}

func TestWorkersGetEqualNumbersOfTasks(t *testing.T) {
	e := &Engine{Pool: parallel.NewPool(16), Limits: Tuned}
	for load, want := range map[float64]int{0.5: 1, 4.5: 5, 15.5: 16, 20: 32, 1e9: 256} {
		assert.Equal(t, want, e.Tasks(load*float64(e.Task)), "for the traffic of %v tasks", load)
	}
}
