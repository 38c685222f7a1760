//go:build !(cgo && linux && (amd64 || arm64))

package npu

import (
	"fmt"
	"runtime"

	"github.com/sheaf/sheaf/device"
)

type driver struct{}

func (*driver) Names() []string { return []string{kind} }

func (*driver) Open(string) (device.Device, error) {
	if runtime.GOOS == "linux" && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") {
		return nil, fmt.Errorf("npu: %w: this program was built without cgo; build it with CGO_ENABLED=1", device.ErrUnavailable)
	}
	return nil, fmt.Errorf("npu: %w: the CANN toolkit is for Linux on amd64 and arm64, not %s/%s",
		device.ErrUnavailable, runtime.GOOS, runtime.GOARCH)
}
