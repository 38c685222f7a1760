//go:build !(cgo && linux && (amd64 || arm64))

package npu

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/device"
)

func TestOpenSaysWhyThereIsNoNPU(t *testing.T) {
	assert.Contains(t, device.Names(), "npu")
	_, err := device.Open("npu")
	assert.ErrorIs(t, err, device.ErrUnavailable)
	assert.Regexp(t, "without cgo|is for Linux", err)
}
