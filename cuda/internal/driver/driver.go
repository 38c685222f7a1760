// Package driver is the part of the CUDA driver API that Sheaf uses.
//
// By default it loads libcuda at run time, without cgo. With the build tag
// gorgonia it goes through gorgonia.org/cu, which links libcuda.
package driver

import "strconv"

// The driver's handles, and an address in a GPU's memory.
type (
	Context  uintptr
	Stream   uintptr
	Event    uintptr
	Function uintptr
	Address  = uint64
)

// A Driver is a binding of the driver API. A call that fails returns a [Code].
type Driver interface {
	// Binding names the Go library that makes the calls.
	Binding() string
	// Version returns 1000 times the major CUDA version plus 10 times the minor.
	Version() (int, error)
	Count() (int, error)
	Describe(ordinal int) (Card, error)

	// Retain returns a card's primary context, which then lasts as long as the process.
	Retain(ordinal int) (Context, error)
	// Current returns the calling OS thread's context, or 0.
	Current() (Context, error)
	// SetCurrent replaces it. The methods below need a current context.
	SetCurrent(c Context) error

	Alloc(bytes int) (Address, error)
	Free(a Address) error
	// AllocPinned returns host memory that asynchronous copies can use.
	AllocPinned(bytes int) ([]byte, error)
	FreePinned(memory []byte) error

	// NewStream returns a stream that does not wait for the default stream.
	NewStream() (Stream, error)
	SyncStream(s Stream) error
	DestroyStream(s Stream) error

	NewEvent() (Event, error)
	Record(e Event, s Stream) error
	// Await makes later work on s wait for e as it was last recorded.
	Await(s Stream, e Event) error
	SyncEvent(e Event) error
	DestroyEvent(e Event) error

	// Compile returns the named kernel of a PTX module.
	Compile(ptx, name string) (Function, error)
	// PreferShared hints at how much of the most shared memory to set aside while f runs.
	PreferShared(f Function, percent int) error

	// These queue work on s. Host memory must be pinned and not empty.
	Upload(s Stream, dst Address, src []byte) error
	Download(s Stream, dst []byte, src Address) error
	Move(s Stream, dst, src Address, bytes int) error
	Zero(s Stream, dst Address, bytes int) error
	// Launch copies params, which are the kernel's one argument.
	Launch(s Stream, f Function, blocks, threads int, params []uint64) error
}

// A Card describes a GPU.
type Card struct {
	Name         string
	Memory       int64
	Processors   int // streaming multiprocessors
	Major, Minor int // the compute capability
}

// The values of CUdevice_attribute that fill a Card.
const (
	attributeProcessors = 16
	attributeMajor      = 75
	attributeMinor      = 76
)

// A Code is a CUresult other than success.
type Code int

// The codes that callers tell apart.
const (
	OutOfMemory    Code = 2
	StubLibrary    Code = 34
	NoDevice       Code = 100
	InvalidContext Code = 201
	IllegalAddress Code = 700
	DriverMismatch Code = 803
)

var codes = map[Code]struct {
	text  string
	fatal bool
}{
	1:              {"invalid value", false},
	OutOfMemory:    {"out of memory", false},
	3:              {"the driver is not initialized", false},
	4:              {"the driver is shutting down", true},
	StubLibrary:    {"libcuda is the toolkit's stub, not a driver", false},
	46:             {"the GPU is busy or reserved for another process", false},
	NoDevice:       {"no CUDA GPU is visible", false},
	101:            {"invalid ordinal", false},
	InvalidContext: {"invalid context", false},
	214:            {"uncorrectable memory error", true},
	218:            {"the driver could not compile the PTX", false},
	220:            {"uncorrectable NVLink error", true},
	221:            {"the driver's PTX compiler, libnvidia-ptxjitcompiler, is missing", false},
	222:            {"the driver is too old for the PTX", false},
	400:            {"invalid handle", false},
	IllegalAddress: {"a kernel used an illegal address", true},
	701:            {"too few resources for the launch", false},
	702:            {"a kernel ran past the display's time limit", true},
	709:            {"the context was destroyed", true},
	710:            {"a kernel's assertion failed", true},
	714:            {"a kernel overran its stack", true},
	715:            {"a kernel met an illegal instruction", true},
	716:            {"a kernel used a misaligned address", true},
	717:            {"a kernel used the wrong address space", true},
	718:            {"a kernel jumped to an illegal address", true},
	719:            {"a kernel failed", true},
	DriverMismatch: {"libcuda and the kernel module differ in version", false},
	999:            {"unknown error", false},
}

func (c Code) Error() string {
	number := "CUDA error " + strconv.Itoa(int(c))
	if known, ok := codes[c]; ok {
		return known.text + " (" + number + ")"
	}
	return number
}

// Fatal reports whether the context is unusable after c.
func (c Code) Fatal() bool { return codes[c].fatal }
