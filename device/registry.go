package device

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// A Driver opens the devices of one kind.
type Driver interface {
	// Names lists the full names that are worth opening on this machine.
	// With no device here it lists the kind alone, so that Open can say why.
	Names() []string

	// Open opens the device called name: the kind, or the kind, a colon and a
	// variant. One that is not here is ErrUnavailable, with the cause.
	Open(name string) (Device, error)
}

var (
	driversMu sync.RWMutex
	drivers   = map[string]Driver{}
)

// Register makes a kind of device, such as "cuda", known to [Open].
// A device's package calls it when it is initialized.
func Register(kind string, d Driver) error {
	if kind == "" || strings.Contains(kind, ":") {
		return fmt.Errorf("device: kind %q is empty or has a colon", kind)
	}
	if d == nil {
		return fmt.Errorf("device: kind %q has a nil driver", kind)
	}
	driversMu.Lock()
	defer driversMu.Unlock()
	if drivers[kind] != nil {
		return fmt.Errorf("device: kind %q is already registered", kind)
	}
	drivers[kind] = d
	return nil
}

// Open opens a device by name: "cpu", "cpu:avx2", "cpu:neon", "cpu:generic",
// "cuda", "cuda:1", "npu" or "npu:1". Importing a device's package registers it.
// Each call returns a device that closes independently of the others.
func Open(name string) (Device, error) {
	kind, _, _ := strings.Cut(name, ":")
	known := registered()
	d := known[kind]
	if d == nil {
		return nil, fmt.Errorf("%w: %q is not one of the kinds that this program has imported, %q",
			ErrUnavailable, name, slices.Sorted(maps.Keys(known)))
	}
	return d.Open(name)
}

// Names lists the devices that are worth opening on this machine, kind by kind.
// For a name that is listed but absent, [Open] gives the reason.
func Names() []string {
	var names []string
	known := registered()
	for _, kind := range slices.Sorted(maps.Keys(known)) {
		names = append(names, known[kind].Names()...)
	}
	return names
}

// registered returns a copy, so that a wrapper's driver may itself call Open.
func registered() map[string]Driver {
	driversMu.RLock()
	defer driversMu.RUnlock()
	return maps.Clone(drivers)
}
