//go:build cgo && linux && (amd64 || arm64)

package standintest_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/npu/internal/standintest"
)

// A mistake gets its code and, if the real libraries would let it through, a trap with this text.
type mistake struct {
	name string
	code int
	trap string
	make func(a *acl) int
}

func testMistakes(t *testing.T, start func(*testing.T, standintest.Config) *acl, mistakes []mistake) {
	for _, m := range mistakes {
		t.Run(m.name, func(t *testing.T) {
			assert.Equal(t, m.code, m.make(start(t, standintest.Config{Memory: 1 << 20})))
			if traps := standintest.Traps(); m.trap == "" {
				assert.Empty(t, traps)
			} else {
				assert.Contains(t, traps, m.trap)
			}
		})
	}
}

func TestLifeCycleRules(t *testing.T) {
	testMistakes(t, load, []mistake{
		{"call before init", trapped, "not initialized", func(a *acl) int { return a.call("aclrtSetDevice", 0) }},
		{"call after finalize", trapped, "not initialized", func(a *acl) int {
			a.must("aclInit", 0)
			a.must("aclFinalize")
			return a.call("aclrtSetDevice", 0)
		}},
		{"second finalize", 100037, "", func(a *acl) int {
			a.must("aclInit", 0)
			a.must("aclFinalize")
			return a.call("aclFinalize")
		}},
		{"finalize for another", trapped, "did not initialize", func(a *acl) int {
			standintest.Reset(a.T, standintest.Config{Initialized: true})
			return a.call("aclFinalize")
		}},
		{"leaked attributes", trapped, "leaked", func(a *acl) int {
			a.must("aclInit", 0)
			a.must("aclrtSetDevice", 0)
			a.raw("aclopCreateAttr")
			return a.call("aclrtResetDevice", 0)
		}},
	})
}

func TestContextRules(t *testing.T) {
	testMistakes(t, open, []mistake{
		{"second init", 100002, "", func(a *acl) int { return a.call("aclInit", 0) }},
		{"bad device", 107001, "", func(a *acl) int { return a.call("aclrtSetDevice", 2) }},
		{"unbound thread", 107002, "", func(a *acl) int {
			code := make(chan int)
			go func() {
				runtime.LockOSThread()
				code <- a.sync()
			}()
			return <-code
		}},
		{"another context's stream", 107003, "", func(a *acl) int {
			a.create("aclrtCreateContext", 0)
			return a.sync()
		}},
		{"reset with a live stream", trapped, "leaked", func(a *acl) int { return a.call("aclrtResetDevice", 0) }},
		{"reset without set", trapped, "more often", func(a *acl) int { return a.call("aclrtResetDevice", 1) }},
		{"finalize with a live stream", trapped, "leaked", func(a *acl) int { return a.call("aclFinalize") }},
		{"context destroyed with memory", trapped, "1 allocations", func(a *acl) int {
			context := a.create("aclrtCreateContext", 0)
			a.malloc(8)
			return a.call("aclrtDestroyContext", context)
		}},
		{"destroyed handle", 107017, "destroyed or unknown", func(a *acl) int {
			a.must("aclrtDestroyStream", a.stream)
			a.create("aclrtCreateStream")
			return a.sync()
		}},
		{"unknown option value", trapped, "unknown value", func(a *acl) int { return a.call("aclSetCompileopt", 10, "off") }},
	})
}

func TestMemoryRules(t *testing.T) {
	host := pointer(make([]byte, 16)...)
	testMistakes(t, open, []mistake{
		{"no bytes", 100000, "", func(a *acl) int { return a.call("aclrtMalloc", host, 0, 0) }},
		{"too many bytes", 207001, "", func(a *acl) int { return a.call("aclrtMalloc", host, 1<<20+1, 0) }},
		{"free of NULL", 100000, "", func(a *acl) int { return a.call("aclrtFree", 0) }},
		{"double free", trapped, "not a live allocation", func(a *acl) int {
			p := a.malloc(8)
			a.must("aclrtFree", p)
			return a.call("aclrtFree", p)
		}},
		{"interior free", trapped, "not a live allocation", func(a *acl) int { return a.call("aclrtFree", a.malloc(128)+64) }},
		{"wrong allocator", trapped, "not a live allocation", func(a *acl) int { return a.call("aclrtFreeHost", a.malloc(8)) }},
		{"count over limit", 107000, "", func(a *acl) int { return a.call("aclrtMemcpy", a.malloc(8), 4, host, 8, hostToDevice) }},
		{"count of 0", trapped, "count is 0", func(a *acl) int { return a.call("aclrtMemset", a.malloc(8), 8, 0, 0) }},
		{"wrong kind", trapped, "host-to-device", func(a *acl) int { return a.call("aclrtMemcpy", a.malloc(8), 8, host, 8, deviceToHost) }},
		{"past the block", trapped, "leaves", func(a *acl) int { return a.call("aclrtMemcpy", a.malloc(8)+1, 8, host, 8, hostToDevice) }},
		{"overlap", trapped, "overlap", func(a *acl) int {
			p := a.malloc(16)
			return a.call("aclrtMemcpy", p, 8, p+4, 8, deviceToDevice)
		}},
		{"another device's memory", trapped, "another device", func(a *acl) int {
			p := a.malloc(8)
			a.must("aclrtSetDevice", 1)
			return a.call("aclrtMemset", p, 8, 0, 8)
		}},
		{"queued host-to-host", 207000, "", func(a *acl) int {
			return a.call("aclrtMemcpyAsync", a.create("aclrtMallocHost", 8), 8, a.create("aclrtMallocHost", 8), 8, hostToHost, a.stream)
		}},
		{"queued and unaligned", trapped, "not aligned", func(a *acl) int {
			return a.call("aclrtMemcpyAsync", a.malloc(64)+32, 8, a.malloc(8), 8, deviceToDevice, a.stream)
		}},
		{"queued and pageable", trapped, "not memory from ACL", func(a *acl) int {
			return a.call("aclrtMemcpyAsync", a.malloc(8), 8, host, 8, hostToDevice, a.stream)
		}},
	})
}

func TestStreamRules(t *testing.T) {
	busy := func(a *acl) uintptr {
		p := a.malloc(8)
		assert.Zero(a, a.fill(p, a.stream))
		return p
	}
	testMistakes(t, open, []mistake{
		{"free under work", trapped, "queued work", func(a *acl) int { return a.call("aclrtFree", busy(a)) }},
		{"read under work", trapped, "queued work", func(a *acl) int {
			return a.call("aclrtMemcpy", pointer(0), 8, busy(a), 8, deviceToHost)
		}},
		{"two streams", trapped, "no event", func(a *acl) int { return a.fill(busy(a), a.create("aclrtCreateStream")) }},
		{"two streams and an event", 0, "", func(a *acl) int {
			p, other, event := busy(a), a.create("aclrtCreateStream"), a.create("aclrtCreateEvent")
			a.must("aclrtRecordEvent", event, a.stream)
			a.must("aclrtStreamWaitEvent", other, event)
			assert.Zero(a, a.fill(p, other))
			a.must("aclrtSynchronizeStream", other)
			return a.call("aclrtFree", p)
		}},
		{"default stream", trapped, "default stream", func(a *acl) int { return a.fill(a.malloc(8), 0) }},
		{"destroyed under work", trapped, "queued work", func(a *acl) int {
			busy(a)
			return a.call("aclrtDestroyStream", a.stream)
		}},
		{"wait without SYNC", trapped, "SYNC", func(a *acl) int {
			return a.call("aclrtStreamWaitEvent", a.stream, a.create("aclrtCreateEventWithFlag", 8))
		}},
		{"timing without TIME_LINE", trapped, "TIME_LINE", func(a *acl) int {
			event := a.create("aclrtCreateEventWithFlag", 1)
			return a.call("aclrtEventElapsedTime", pointer(0), event, event)
		}},
	})
}

func TestLaunchRules(t *testing.T) {
	// add launches a good Add after change has spoilt its first input.
	add := func(change func(x *tensor)) func(a *acl) int {
		return func(a *acl) int {
			x := a.floats(32)
			change(&x)
			return a.run("Add", x, a.floats(32), a.floats(32))
		}
	}
	testMistakes(t, open, []mistake{
		{"good", 0, "", add(func(*tensor) {})},
		{"NULL data", 100000, "", add(func(x *tensor) { x.data = 0 })},
		{"short buffer", 145000, "", add(func(x *tensor) { x.bytes-- })},
		{"format", trapped, "not ND", add(func(x *tensor) { x.format = 0 })},
		{"rank", 100000, "rank is 9", add(func(x *tensor) { x.dims = make([]int64, 9) })},
		{"negative dimension", trapped, "negative", add(func(x *tensor) { x.dims[0] = -1 })},
		{"empty input", trapped, "empty", add(func(x *tensor) { x.dims[0] = 0 })},
		{"unaligned", trapped, "not aligned", add(func(x *tensor) { x.data, x.dims = x.data.(uintptr)+32, nil })},
		{"no padding", trapped, "padding", add(func(x *tensor) { x.data, x.dims = x.data.(uintptr)+128, nil })},
		{"placement", trapped, "placement", add(func(x *tensor) { x.onHost = true })},
		{"dtypes differ", refused, "", add(func(x *tensor) { x.dtype = int32Type })},
		{"unknown operator", refused, "", func(a *acl) int { return a.run("Plus", a.floats(1), a.floats(1), a.floats(1)) }},
		{"input count", refused, "", func(a *acl) int { return a.run("Add", a.floats(1), a.floats(1)) }},
		{"output shape", refused, "", func(a *acl) int { return a.run("Add", a.floats(2), a.floats(2), a.floats(1, 2)) }},
		{"empty output", 0, "", func(a *acl) int {
			empty := a.floats(1)
			empty.dims[0] = 0
			return a.run("Add", empty, empty, empty)
		}},
		{"attribute", refused, "", func(a *acl) int {
			return a.launch(operation{name: "Add", tensors: []tensor{a.floats(1), a.floats(1), a.floats(1)}, integers: map[string]int{"axis": 0}})
		}},
		{"engine", trapped, "engine", func(a *acl) int {
			return a.launch(operation{name: "Add", tensors: []tensor{a.floats(1), a.floats(1), a.floats(1)}, engine: 1})
		}},
		{"output is input", trapped, "overlaps", func(a *acl) int {
			x := a.floats(1)
			return a.run("Add", x, a.floats(1), x)
		}},
		{"not in place", trapped, "not its first input", func(a *acl) int {
			return a.run("ScatterNdAdd", a.floats(2), upload(a, int64Type, []int64{0}, 1, 1), a.floats(1), a.floats(2))
		}},
		{"shape on the device", trapped, "not on the host", func(a *acl) int {
			return a.run("BroadcastTo", a.floats(1), upload(a, int64Type, []int64{2}, 1), a.floats(2))
		}},
		{"no bfloat16 ScatterNd", refused, "", func(a *acl) int {
			half := func() tensor { return upload(a, bfloat16Type, []uint16{0}, 1) }
			return a.run("ScatterNd", upload(a, int64Type, []int64{0}, 1, 1), half(), hostList(1), half())
		}},
		{"unnamed Pack input", trapped, "not named x0", func(a *acl) int { return a.run("Pack", a.floats(1), a.floats(1, 1)) }},
		{"miscounted Pack", trapped, "N is not", func(a *acl) int {
			x := a.floats(1)
			x.name = "x0"
			return a.launch(operation{name: "Pack", tensors: []tensor{x, a.floats(1, 1)}, integers: map[string]int{"N": 2}})
		}},
	})
}
