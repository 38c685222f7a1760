//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/atexit"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// saturationVariable names the setting that allows float arithmetic on a chip that saturates.
const saturationVariable = "SHEAF_NPU_SATURATION"

// A driver loads ACL when it is first needed, and tries again after a failure.
type driver struct {
	mu      sync.Mutex
	library *acl.Library
}

func (d *driver) load() (*acl.Library, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var err error
	if d.library == nil {
		if d.library, err = acl.Load(acl.Folders()); err == nil {
			atexit.Add(d.library.Shutdown)
		}
	}
	return d.library, err
}

func (d *driver) Names() []string {
	library, err := d.load()
	if err != nil || library.Devices == 0 {
		return []string{kind}
	}
	names := make([]string, library.Devices)
	for i := range names {
		names[i] = fullName(i)
	}
	return names
}

func (d *driver) Open(name string) (device.Device, error) {
	dev, err := d.open(name)
	if err != nil {
		return nil, fmt.Errorf("npu: %w: %w", device.ErrUnavailable, err)
	}
	return dev, nil
}

func (d *driver) open(name string) (*accelerator, error) {
	ordinal, err := parseOrdinal(name)
	if err != nil {
		return nil, err
	}
	saturation := os.Getenv(saturationVariable)
	if saturation != "" && saturation != "accept" {
		return nil, fmt.Errorf("%s is %q, but its only value is accept", saturationVariable, saturation)
	}
	library, err := d.load()
	if err != nil {
		return nil, err
	}
	if ordinal >= library.Devices {
		return nil, fmt.Errorf("there is no %s, as ACL finds %d devices", fullName(ordinal), library.Devices)
	}
	context, err := library.Open(ordinal)
	if err != nil {
		return nil, err
	}
	return newAccelerator(context, describe(library, context, ordinal), saturation == "accept"), nil
}

func fullName(ordinal int) string { return kind + ":" + strconv.Itoa(ordinal) }

func parseOrdinal(name string) (int, error) {
	_, variant, ok := strings.Cut(name, ":")
	if !ok {
		return 0, nil
	}
	ordinal, err := strconv.ParseUint(variant, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q does not end in a device's number, as npu:0 does", name)
	}
	return int(ordinal), nil
}

func describe(library *acl.Library, context *acl.Context, ordinal int) device.Info {
	info := device.Info{
		Name:        fullName(ordinal),
		Model:       cmp.Or(context.Chip, "Ascend"),
		Driver:      strings.TrimSpace(context.API + " of AscendCL " + library.Version),
		Platform:    device.Hardware,
		Memory:      context.Memory,
		InexactSums: true,
	}
	if library.Folder != "" {
		info.Driver += " in " + library.Folder
	}
	if library.StandIn {
		info.Driver = "stand-in for " + info.Driver
		info.Platform = device.StandIn
	}
	return info
}
