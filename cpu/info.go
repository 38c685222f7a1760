package cpu

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/cpuid/v2"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/hostmem"
)

func describe(isa routine.ISA) device.Info {
	info := device.Info{
		Name:       fullName(isa),
		Model:      cmp.Or(strings.TrimSpace(cpuid.CPU.BrandName), runtime.GOARCH),
		Driver:     runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH,
		Platform:   device.Hardware,
		Memory:     hostmem.Total(),
		HostMemory: true,
	}
	if emulated() {
		info.Platform = device.Emulator
	}
	return info
}

// emulated recognizes QEMU: by the name that it gives its x86, or by a Linux kernel
// that was built for another kind of processor than this program.
var emulated = sync.OnceValue(func() bool {
	if strings.Contains(cpuid.CPU.BrandName, "QEMU TCG") || strings.HasPrefix(cpuid.CPU.HypervisorVendorString, "TCG") {
		return true
	}
	kernel, err := os.ReadFile("/proc/sys/kernel/arch")
	native, known := nativePorts[strings.TrimSpace(string(kernel))]
	return err == nil && known && !slices.Contains(native, runtime.GOARCH)
})

// nativePorts lists the ports of Go that the usual hosts of an emulator run themselves.
var nativePorts = map[string][]string{
	"x86_64":  {"amd64", "386"},
	"aarch64": {"arm64", "arm"},
}
