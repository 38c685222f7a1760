//go:build linux

package cuda

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cuda/internal/driver"
)

// A fake is a driver that only keeps accounts: it has no memory, and runs nothing. It is for tests
// of which calls are made, and of failures. Tests of results need a GPU or the stand-in.
// Like the real driver it keeps a context for each OS thread. It fails the test when it is misused.
type fake struct {
	driver.Driver // nil, for the calls that only the stand-in answers

	t         *testing.T
	opener    *opener
	version   int
	cards     []driver.Card
	noRoomFor string // the name of a kernel
	capacity  int    // bytes that can be allocated
	freeing   func() // if set, runs as each Free starts

	mu        sync.Mutex
	failure   error                     // what the next waits return
	stacks    map[int][]driver.Context  // of each thread
	owners    map[uint64]driver.Context // of every live handle and allocation
	next      uint64
	sizes     map[driver.Address]int
	functions map[driver.Function]fakeFunction
	pinned    int
	log       []string // the name of each kernel, "zero", and each "alloc", "free", "await" and "wait"
}

type fakeFunction struct {
	name                             string
	paramBytes, maxThreads, resident int
}

func newFake(t *testing.T) *fake {
	if strconv.IntSize < 64 {
		t.Skip("the fake's handles need 64 bits, as the driver does")
	}
	card := driver.Card{Name: "Fake", Memory: 1 << 40, Processors: 132, CacheBytes: 50 << 20, Major: 9}
	f := &fake{
		t: t, version: 12090, cards: []driver.Card{card, card}, capacity: 1 << 30,
		stacks: map[int][]driver.Context{}, owners: map[uint64]driver.Context{}, sizes: map[driver.Address]int{},
		functions: map[driver.Function]fakeFunction{},
	}
	f.opener = newOpener(func() (driver.Driver, error) { return f, nil })
	return f
}

// open opens a device and a stream, and closes them after the test.
func (f *fake) open(name string) (*gpu, *stream) {
	d, err := f.opener.Open(name)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { d.Close() })
	return d.(*gpu), newStream(f.t, d.(*gpu))
}

// drain returns the log and empties it.
func (f *fake) drain() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	log := f.log
	f.log = nil
	return log
}

// holds reports whether the block of b has yet to go back to the driver.
func (f *fake) holds(b *buffer) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sizes[b.address] > 0
}

// enter locks f, and checks that the thread has the context that owns the handles.
func (f *fake) enter(handles ...uint64) (leave func()) {
	f.mu.Lock()
	context := f.current()
	if context == 0 {
		f.t.Error("a call with no current context")
	}
	for _, h := range handles {
		if f.owners[base(h)] != context {
			f.t.Errorf("%#x is dead or belongs to another context", h)
		}
	}
	return f.mu.Unlock
}

// note checks and logs a call that does nothing else.
func (f *fake) note(call string, handles ...uint64) error {
	defer f.enter(handles...)()
	if call != "" {
		f.log = append(f.log, call)
	}
	if call == "wait" {
		return f.failure
	}
	return nil
}

// handleShift puts the number of a handle or an allocation above any offset in it.
const handleShift = 36

func base(a driver.Address) driver.Address { return a >> handleShift << handleShift }

func (f *fake) newHandle() uint64 {
	f.next += 1 << handleShift
	f.owners[f.next] = f.current()
	return f.next
}

func (f *fake) destroy(handle uint64) error {
	defer f.enter(handle)()
	delete(f.owners, handle)
	return nil
}

func (f *fake) Binding() string                            { return "a fake" }
func (f *fake) Version() (int, error)                      { return f.version, nil }
func (f *fake) Count() (int, error)                        { return len(f.cards), nil }
func (f *fake) Describe(ordinal int) (driver.Card, error)  { return f.cards[ordinal], nil }
func (f *fake) Retain(ordinal int) (driver.Context, error) { return driver.Context(ordinal + 1), nil }

func (f *fake) Push(c driver.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stacks[syscall.Gettid()] = append(f.stacks[syscall.Gettid()], c)
	return nil
}

func (f *fake) Pop() error {
	defer f.enter()()
	stack := f.stacks[syscall.Gettid()]
	f.stacks[syscall.Gettid()] = stack[:len(stack)-1]
	return nil
}

// current returns the calling thread's context, or 0.
func (f *fake) current() driver.Context {
	if stack := f.stacks[syscall.Gettid()]; len(stack) > 0 {
		return stack[len(stack)-1]
	}
	return 0
}

func (f *fake) Alloc(bytes int) (driver.Address, error) {
	defer f.enter()()
	if bytes > f.capacity {
		return 0, driver.OutOfMemory
	}
	a := f.newHandle()
	f.sizes[a], f.capacity, f.log = bytes, f.capacity-bytes, append(f.log, "alloc")
	return a, nil
}

func (f *fake) Free(a driver.Address) error {
	if f.freeing != nil {
		f.freeing()
	}
	defer f.enter(a)()
	f.capacity, f.log = f.capacity+f.sizes[a], append(f.log, "free")
	delete(f.sizes, a)
	delete(f.owners, a)
	return nil
}

func (f *fake) AllocPinned(bytes int) ([]byte, error) {
	defer f.enter()()
	f.pinned++
	return make([]byte, bytes), nil
}

func (f *fake) FreePinned([]byte) error {
	defer f.enter()()
	f.pinned--
	return nil
}

func (f *fake) NewStream() (driver.Stream, error) {
	defer f.enter()()
	return driver.Stream(f.newHandle()), nil
}

func (f *fake) NewEvent() (driver.Event, error) {
	defer f.enter()()
	return driver.Event(f.newHandle()), nil
}

func (f *fake) DestroyStream(s driver.Stream) error { return f.destroy(uint64(s)) }
func (f *fake) DestroyEvent(e driver.Event) error   { return f.destroy(uint64(e)) }
func (f *fake) SyncStream(s driver.Stream) error    { return f.note("wait", uint64(s)) }
func (f *fake) SyncEvent(e driver.Event) error      { return f.note("wait", uint64(e)) }

func (f *fake) Record(e driver.Event, s driver.Stream) error { return f.note("", uint64(e), uint64(s)) }
func (f *fake) Await(s driver.Stream, e driver.Event) error {
	return f.note("await", uint64(e), uint64(s))
}

func (f *fake) Upload(s driver.Stream, dst driver.Address, _ []byte) error {
	return f.note("", uint64(s), dst)
}

func (f *fake) Download(s driver.Stream, dst []byte, src driver.Address) error {
	clear(dst)
	return f.note("", uint64(s), src)
}

func (f *fake) Move(s driver.Stream, dst, src driver.Address, _ int) error {
	return f.note("", uint64(s), dst, src)
}

func (f *fake) Zero(s driver.Stream, dst driver.Address, _ int) error {
	return f.note("zero", uint64(s), dst)
}

func (f *fake) CaptureOf(driver.Stream) (driver.Capture, error) { return driver.Capture{}, nil }

func (f *fake) ExchangeCaptureMode(m driver.CaptureMode) (driver.CaptureMode, error) { return m, nil }

var signature = regexp.MustCompile(`\.entry (\w+)\(\n\.param \.align \d+ \.b8 \w+\[(\d+)\]\n\)\n\.maxntid (\d+).*\n\.minnctapersm (\d+)`)

func (f *fake) Compile(ptx, name string) (driver.Function, error) {
	defer f.enter()()
	if name == f.noRoomFor {
		return 0, driver.OutOfMemory
	}
	match := signature.FindStringSubmatch(ptx)
	if match == nil || match[1] != name {
		return 0, fmt.Errorf("the module has no kernel %s with one parameter", name)
	}
	paramBytes, _ := strconv.Atoi(match[2])
	maxThreads, _ := strconv.Atoi(match[3])
	resident, _ := strconv.Atoi(match[4])
	function := driver.Function(f.newHandle())
	f.functions[function] = fakeFunction{name, paramBytes, maxThreads, resident}
	return function, nil
}

func (f *fake) Resident(function driver.Function) (int, error) {
	defer f.enter(uint64(function))()
	return f.functions[function].resident, nil
}

func (f *fake) PreferShared(function driver.Function, _ int) error {
	return f.note("", uint64(function))
}

// Launch checks the size of the parameters, which the real driver and the stand-in are not told.
func (f *fake) Launch(s driver.Stream, function driver.Function, blocks, threads int, params []uint64) error {
	defer f.enter(uint64(s), uint64(function))()
	kernel := f.functions[function]
	f.log = append(f.log, kernel.name)
	assert.Equal(f.t, kernel.paramBytes, 8*len(params), "the parameters of %s", kernel.name)
	assert.True(f.t, blocks > 0 && threads > 0 && threads <= kernel.maxThreads, "%s: %d blocks of %d", kernel.name, blocks, threads)
	return nil
}
