//go:build !linux || android || !(amd64 || arm64)

package driver

import (
	"errors"
	"runtime"
)

// Load says why there is no driver on this platform.
func Load() (Driver, error) {
	return nil, errors.New("CUDA needs linux/amd64 or linux/arm64, and this program is for " + runtime.GOOS + "/" + runtime.GOARCH)
}
