package main

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out))
	// 4 - log(e^4 + 7) is -0.121.
	assert.Equal(t, "sequence 0: [-0.121 -0.121 -0.121]\nsequence 1: [-0.121 -4.121]\n", out.String())
}

func TestKnownProbabilities(t *testing.T) {
	var logits []float32
	for _, p := range []float64{
		0.1, 0.9, 0.2, 0.8, 0.5, 0.5,
		0.3, 0.7, 0.4, 0.6, 0.5, 0.5,
	} {
		logits = append(logits, float32(math.Log(p)+3))
	}
	got, err := logProbabilities(logits, []int64{0, 1, 0, 1, ignored, 1}, 3, 2)
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{math.Log(0.9), math.Log(0.2)}, got[0], 1e-6)
	assert.InDeltaSlice(t, []float64{math.Log(0.6)}, got[1], 1e-6)

	_, err = logProbabilities(logits, []int64{0, 1, 0, 1, -1, 1}, 3, 2)
	assert.ErrorAs(t, err, new(*device.IndexError))
}
