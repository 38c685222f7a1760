//go:build !gorgonia && linux && !android && (amd64 || arm64)

package driver

// Load loads and initializes the driver.
func Load() (Driver, error) {
	l, err := loadLibrary()
	if err != nil {
		return nil, err
	}
	return l, nil
}
