package cpu

import (
	"cmp"
	"runtime"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

func describe(isa routine.ISA) device.Info {
	info := device.Info{
		Name:       fullName(isa),
		Model:      cmp.Or(strings.TrimSpace(cpuid.CPU.BrandName), runtime.GOARCH),
		Driver:     runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH,
		Platform:   device.Hardware,
		Memory:     memory.Total(),
		HostMemory: true,
	}
	if emulated() {
		info.Platform = device.Emulator
	}
	return info
}

func emulated() bool { return false }
