// Package driver is the part of the CUDA driver API that Sheaf uses.
//
// By default it loads libcuda at run time, without cgo. With the build tag
// gorgonia it goes through gorgonia.org/cu, which links libcuda, for every call that the package has.
package driver

// The driver's handles, and an address in a GPU's memory.
type (
	Context    uintptr
	Stream     uintptr
	Event      uintptr
	Function   uintptr
	Graph      uintptr
	Executable uintptr // a graph that is ready to launch
	Address    = uint64
)

// The default streams. Handle 0 is the legacy stream too.
const (
	Legacy    Stream = 1
	PerThread Stream = 2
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
	// Push makes c the calling OS thread's context, which the methods below need.
	Push(c Context) error
	// Pop gives the thread back the context that it had before, or none.
	Pop() error
	// SyncContext waits for all work in the context.
	SyncContext() error

	Alloc(bytes int) (Address, error)
	Free(a Address) error
	// AllocPinned returns host memory that asynchronous copies can use.
	AllocPinned(bytes int) ([]byte, error)
	FreePinned(memory []byte) error
	// Locate describes the allocation that holds an address. If there is none, the result is neither OnCard nor Managed.
	Locate(a Address) (Allocation, error)

	// NewStream returns a stream that does not wait for the default stream.
	NewStream() (Stream, error)
	SyncStream(s Stream) error
	DestroyStream(s Stream) error
	StreamContext(s Stream) (Context, error)

	NewEvent() (Event, error)
	Record(e Event, s Stream) error
	// Await makes later work on s wait for e as it was last recorded.
	Await(s Stream, e Event) error
	SyncEvent(e Event) error
	DestroyEvent(e Event) error

	// Compile returns the named kernel of a PTX module.
	Compile(ptx, name string) (Function, error)
	// Resident returns how many of the largest blocks that f takes fit on a multiprocessor.
	Resident(f Function) (int, error)
	// PreferShared hints at how much of the most shared memory to set aside while f runs.
	PreferShared(f Function, percent int) error

	// These queue work on s. Host memory must be pinned and not empty.
	Upload(s Stream, dst Address, src []byte) error
	Download(s Stream, dst []byte, src Address) error
	Move(s Stream, dst, src Address, bytes int) error
	Zero(s Stream, dst Address, bytes int) error
	// Launch copies params, which are the kernel's one argument.
	Launch(s Stream, f Function, blocks, threads int, params []uint64) error
	LaunchGraph(s Stream, x Executable) error

	// BeginCapture begins a capture that forbids no call on other streams, and that any thread may end.
	BeginCapture(s Stream) error
	EndCapture(s Stream) (Executable, error)
	DestroyExecutable(x Executable) error
	// CaptureOf returns the capture of s, or the zero Capture.
	CaptureOf(s Stream) (Capture, error)
	// AfterGraph calls f in a new goroutine once g, and all that was made of it, is destroyed and has run.
	AfterGraph(g Graph, f func()) error
	// ExchangeCaptureMode sets the calling OS thread's mode, and returns what it was.
	ExchangeCaptureMode(mode CaptureMode) (CaptureMode, error)
}

// A CaptureMode says which captures forbid a thread to allocate, free and wait.
type CaptureMode int32

// Relaxed is the mode in which no capture forbids them.
const Relaxed CaptureMode = 2

// A Capture is a stream's work being recorded into a graph.
type Capture struct {
	ID    uint64 // unique in the process
	Graph Graph
}

// Active reports whether c is a capture at all.
func (c Capture) Active() bool { return c.Graph != 0 }

// An Allocation is memory that the driver knows.
type Allocation struct {
	OnCard, Managed bool
	Ordinal         int
	Context         Context // or 0 if every context of the card may use it
	Start           Address
	Bytes           uint64
}

// A Card describes a GPU.
type Card struct {
	Name         string
	Memory       int64
	Processors   int // streaming multiprocessors
	CacheBytes   int // of the L2 cache
	Major, Minor int // the compute capability
}
