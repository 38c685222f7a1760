//go:build linux

package cuda

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/device"
)

// A fake stands in for the driver. It runs no kernel but the one that uploads.
// Like the real one it keeps a context for each OS thread, and does queued work
// only when it must. It fails the test when it is misused.
type fake struct {
	t         *testing.T
	opener    *opener
	version   int
	cards     []driver.Card
	noRoomFor string // the name of a kernel
	capacity  int    // bytes that can be allocated
	freeing   func() // if set, runs as each Free starts

	mu        sync.Mutex
	failure   error // what the next waits return
	current   map[int]driver.Context
	owners    map[uint64]driver.Context // of every live handle and allocation
	next      uint64
	blocks    map[driver.Address]*fakeBlock
	streams   map[driver.Stream]*fakeStream
	events    map[driver.Event]mark
	functions map[driver.Function]fakeFunction
	pinned    int
	log       []string // the name of each kernel, "zero", and each "alloc", "free", "await" and "wait"
}

type fakeBlock struct {
	size int
	data []byte // made at the first use
}

type fakeStream struct {
	work []func()
	done int
}

// A mark is a point in a stream's work.
type mark struct {
	stream *fakeStream
	count  int
}

func (m mark) reach() {
	for m.stream != nil && m.stream.done < m.count {
		m.stream.done++
		m.stream.work[m.stream.done-1]()
	}
}

type fakeFunction struct {
	name                   string
	paramBytes, maxThreads int
}

func newFake(t *testing.T) *fake {
	card := driver.Card{Name: "Fake", Memory: 1 << 40, Processors: 132, Major: 9}
	f := &fake{
		t: t, version: 12090, cards: []driver.Card{card, card}, capacity: 1 << 30,
		current: map[int]driver.Context{}, owners: map[uint64]driver.Context{}, blocks: map[driver.Address]*fakeBlock{},
		streams: map[driver.Stream]*fakeStream{}, events: map[driver.Event]mark{}, functions: map[driver.Function]fakeFunction{},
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
	return f.blocks[b.address] != nil
}

// enter locks f, and checks that the thread has the context that owns the handles.
func (f *fake) enter(handles ...uint64) (leave func()) {
	f.mu.Lock()
	context := f.current[syscall.Gettid()]
	if context == 0 {
		f.t.Error("a call with no current context")
	}
	for _, h := range handles {
		if f.owners[h] != context {
			f.t.Errorf("%#x is dead or belongs to another context", h)
		}
	}
	return f.mu.Unlock
}

// blockShift puts the number of an allocation above any offset in it.
const blockShift = 36

func (f *fake) newHandle(shift int) uint64 {
	f.next++
	f.owners[f.next<<shift] = f.current[syscall.Gettid()]
	return f.next << shift
}

func base(a driver.Address) driver.Address { return a >> blockShift << blockShift }

func (f *fake) memory(a driver.Address, bytes int) []byte {
	b := f.blocks[base(a)]
	if b == nil {
		f.t.Errorf("queued work uses %#x after it was freed", a)
		return make([]byte, bytes)
	}
	if b.data == nil {
		b.data = make([]byte, b.size)
	}
	return b.data[a-base(a):][:bytes]
}

func (f *fake) queue(s driver.Stream, work func()) error {
	f.streams[s].work = append(f.streams[s].work, work)
	return nil
}

func (f *fake) end(s driver.Stream) mark { return mark{f.streams[s], len(f.streams[s].work)} }

func (f *fake) wait(m mark) error {
	f.log = append(f.log, "wait")
	m.reach()
	return f.failure
}

func (f *fake) Binding() string                            { return "a fake" }
func (f *fake) Version() (int, error)                      { return f.version, nil }
func (f *fake) Count() (int, error)                        { return len(f.cards), nil }
func (f *fake) Describe(ordinal int) (driver.Card, error)  { return f.cards[ordinal], nil }
func (f *fake) Retain(ordinal int) (driver.Context, error) { return driver.Context(ordinal + 1), nil }

func (f *fake) Current() (driver.Context, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current[syscall.Gettid()], nil
}

func (f *fake) SetCurrent(c driver.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current[syscall.Gettid()] = c
	return nil
}

func (f *fake) Alloc(bytes int) (driver.Address, error) {
	defer f.enter()()
	if bytes > f.capacity {
		return 0, driver.OutOfMemory
	}
	a := f.newHandle(blockShift)
	f.blocks[a], f.capacity, f.log = &fakeBlock{size: bytes}, f.capacity-bytes, append(f.log, "alloc")
	return a, nil
}

func (f *fake) Free(a driver.Address) error {
	if f.freeing != nil {
		f.freeing()
	}
	defer f.enter(a)()
	f.capacity, f.log = f.capacity+f.blocks[a].size, append(f.log, "free")
	delete(f.blocks, a)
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
	s := driver.Stream(f.newHandle(0))
	f.streams[s] = new(fakeStream)
	return s, nil
}

func (f *fake) SyncStream(s driver.Stream) error {
	defer f.enter(uint64(s))()
	return f.wait(f.end(s))
}

func (f *fake) destroy(handle uint64) error {
	defer f.enter(handle)()
	delete(f.owners, handle)
	return nil
}

func (f *fake) DestroyStream(s driver.Stream) error { return f.destroy(uint64(s)) }
func (f *fake) DestroyEvent(e driver.Event) error   { return f.destroy(uint64(e)) }

func (f *fake) NewEvent() (driver.Event, error) {
	defer f.enter()()
	return driver.Event(f.newHandle(0)), nil
}

func (f *fake) Record(e driver.Event, s driver.Stream) error {
	defer f.enter(uint64(e), uint64(s))()
	f.events[e] = f.end(s)
	return nil
}

func (f *fake) Await(s driver.Stream, e driver.Event) error {
	defer f.enter(uint64(e), uint64(s))()
	f.log = append(f.log, "await")
	return f.queue(s, f.events[e].reach)
}

func (f *fake) SyncEvent(e driver.Event) error {
	defer f.enter(uint64(e))()
	return f.wait(f.events[e])
}

var signature = regexp.MustCompile(`\.entry (\w+)\(\n\.param \.align \d+ \.b8 \w+\[(\d+)\]\n\)\n\.maxntid (\d+)`)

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
	function := driver.Function(f.newHandle(0))
	f.functions[function] = fakeFunction{name, paramBytes, maxThreads}
	return function, nil
}

func (f *fake) PreferShared(function driver.Function, percent int) error {
	defer f.enter()()
	if _, ok := f.functions[function]; !ok || percent < 0 || percent > 100 {
		return fmt.Errorf("kernel %d cannot take %d%% of shared memory", function, percent)
	}
	return nil
}

func (f *fake) Upload(s driver.Stream, dst driver.Address, src []byte) error {
	defer f.enter(uint64(s), base(dst))()
	return f.queue(s, func() { copy(f.memory(dst, len(src)), src) })
}

func (f *fake) Download(s driver.Stream, dst []byte, src driver.Address) error {
	defer f.enter(uint64(s), base(src))()
	return f.queue(s, func() { copy(dst, f.memory(src, len(dst))) })
}

func (f *fake) Move(s driver.Stream, dst, src driver.Address, bytes int) error {
	defer f.enter(uint64(s), base(dst), base(src))()
	return f.queue(s, func() { copy(f.memory(dst, bytes), f.memory(src, bytes)) })
}

func (f *fake) Zero(s driver.Stream, dst driver.Address, bytes int) error {
	defer f.enter(uint64(s), base(dst))()
	f.log = append(f.log, "zero")
	return f.queue(s, func() { clear(f.memory(dst, bytes)) })
}

func (f *fake) Launch(s driver.Stream, function driver.Function, blocks, threads int, params []uint64) error {
	defer f.enter(uint64(s), uint64(function))()
	kernel := f.functions[function]
	f.log = append(f.log, kernel.name)
	assert.Equal(f.t, kernel.paramBytes, 8*len(params), "the parameters of %s", kernel.name)
	assert.True(f.t, blocks > 0 && threads > 0 && threads <= kernel.maxThreads, "%s: %d blocks of %d", kernel.name, blocks, threads)
	if kernel.name != "copy_put" {
		return nil
	}
	dst, data := params[0], slices.Clone(unsafe.Slice((*byte)(unsafe.Pointer(&params[2])), params[1]))
	return f.queue(s, func() { copy(f.memory(dst, len(data)), data) })
}
