// Package cpu is the device for the host's own processor.
//
// Most programs need only [Stream]. Importing the package also registers the
// names "cpu", "cpu:avx2", "cpu:neon" and "cpu:generic" with [device.Open].
//
// Results have the same bits on every instruction set and with any number of
// workers. A stream finishes its work before the call returns, and may be shared
// between goroutines.
package cpu

import (
	"fmt"
	"runtime"
	"strings"
	"sync"

	_ "github.com/sheaf/sheaf/cpu/asm" // fills in the tables of package routine
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// An ISA names an instruction set.
type ISA string

// The instruction sets. The purego build tag leaves only Generic.
const (
	Auto    ISA = ""        // the best that this machine has
	Generic ISA = "generic" // plain Go, on every port
	AVX2    ISA = "avx2"    // amd64 with AVX2 and F16C
	NEON    ISA = "neon"    // arm64
)

// Stream returns a stream on the best instruction set, with GOMAXPROCS workers.
// All callers share it, so closing it or its device does nothing.
func Stream() device.Stream { return shared() }

var shared = sync.OnceValue(func() *stream {
	p := newProcessor(0, routine.Usable()[0])
	p.permanent = true
	return &stream{owner: p, permanent: true}
})

// New returns a device that divides large work among the given number of workers,
// the calling goroutine among them. Zero workers means GOMAXPROCS, as it is at
// each call. An instruction set that is not here is [device.ErrUnavailable].
func New(workers int, isa ISA) (device.Device, error) {
	if workers < 0 {
		return nil, fmt.Errorf("cpu: the number of workers is %d, but may not be negative", workers)
	}
	usable := routine.Usable()
	for _, set := range usable {
		if isa == Auto || string(isa) == set.String() {
			return newProcessor(workers, set), nil
		}
	}
	return nil, fmt.Errorf("cpu: %w: this %s build and processor have the instruction sets %q, not %q",
		device.ErrUnavailable, runtime.GOARCH, usable, isa)
}

const kind = "cpu"

func init() {
	if err := device.Register(kind, driver{}); err != nil {
		panic(err)
	}
}

type driver struct{}

func (driver) Names() []string {
	var names []string
	for _, set := range routine.Usable() {
		names = append(names, fullName(set))
	}
	return names
}

func (driver) Open(name string) (device.Device, error) {
	_, variant, found := strings.Cut(name, ":")
	if found && variant == "" {
		return nil, fmt.Errorf("cpu: %w: %q has no instruction set after its colon", device.ErrUnavailable, name)
	}
	return New(0, ISA(variant))
}

func fullName(set routine.ISA) string { return kind + ":" + set.String() }
