package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
)

func TestDevices(t *testing.T) {
	var reports []map[string]any
	asJSON, asText := sheaf("devices", "--json"), sheaf("devices")
	require.NoError(t, json.Unmarshal([]byte(asJSON.stdout), &reports))
	require.Len(t, reports, len(device.Names()))
	lines := strings.Split(asText.stdout, "\n")
	for i, r := range reports {
		assert.Equal(t, r["name"], strings.Fields(lines[i])[0])
		assert.Equal(t, r["available"], r["reason"] == nil, r["name"])
	}
	assert.Contains(t, asText.stdout, "cpu:generic")
	assert.Equal(t, [2]int{exitOK, exitOK}, [2]int{asJSON.status, asText.status})
}

func TestDeviceLines(t *testing.T) {
	absent := probeDevice("cpu:abacus")
	assert.False(t, absent.Available)
	assert.Contains(t, absent.summary(), "abacus")

	var out strings.Builder
	require.NoError(t, printDevices(&out, []deviceReport{
		{Name: "npu:0", Available: true, Model: "A", Memory: 1 << 30, Platform: device.StandIn, InexactSums: true},
		{Name: "cuda", Reason: "no driver:\nnot found"},
	}))
	assert.Equal(t, "npu:0  A, 1.0 GiB, stand-in, float sums are not bit-exact\ncuda   no driver: not found\n", out.String())
}
