//go:build cgo && linux && (amd64 || arm64)

package standintest_test

import (
	"math"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/npu/internal/standintest"
)

const badArgument = 161002

// view returns an aclTensor over some elements of the vector t.
func (a *acl) view(t tensor, offset, length, stride int64) uintptr {
	return a.raw("aclCreateTensor", pointer(length), 1, t.dtype, pointer(stride), int(offset), formatND, pointer(t.dims[0]), 1, t.data)
}

func (a *acl) whole(t tensor) uintptr { return a.view(t, 0, t.dims[0], 1) }

// A plan is the outcome of an operator's first phase.
type plan struct {
	name           string
	code           int
	size, executor uintptr
}

func (a *acl) plan(name string, arguments ...any) *plan {
	p := &plan{name: name}
	results := new([2]uintptr)
	p.code = a.call(name+"GetWorkspaceSize", append(arguments, unsafe.Pointer(&results[0]), unsafe.Pointer(&results[1]))...)
	p.size, p.executor = results[0], results[1]
	return p
}

func (a *acl) execute(p *plan) int {
	return a.call(p.name, a.malloc(int(p.size)+1), p.size, p.executor, a.stream)
}

func TestAclnnRules(t *testing.T) {
	// good plans a copy from a strided view, which needs a workspace.
	good := func(a *acl) (p *plan, src uintptr) {
		src = a.view(a.floats(8), 1, 4, 2)
		return a.plan("aclnnInplaceCopy", a.whole(a.floats(4)), src), src
	}
	after := func(mistake func(a *acl, p *plan, src uintptr) int) func(*acl) int {
		return func(a *acl) int {
			p, src := good(a)
			require.Zero(a, p.code)
			return mistake(a, p, src)
		}
	}
	testMistakes(t, open, []mistake{
		{"good", 0, "", after(func(a *acl, p *plan, _ uintptr) int { return a.execute(p) })},
		{"executor used twice", 107017, "destroyed or unknown", after(func(a *acl, p *plan, _ uintptr) int {
			a.execute(p)
			return a.execute(p)
		})},
		{"another operator's executor", trapped, "executor is from", after(func(a *acl, p *plan, _ uintptr) int {
			p.name = "aclnnMul"
			return a.execute(p)
		})},
		{"another thread", trapped, "another thread", after(func(a *acl, p *plan, _ uintptr) int {
			code := make(chan int)
			go func() {
				runtime.LockOSThread()
				a.call("aclrtSetDevice", 0)
				code <- a.execute(p)
			}()
			return <-code
		})},
		{"argument destroyed early", trapped, "between the phases", after(func(a *acl, p *plan, src uintptr) int {
			a.must("aclDestroyTensor", src)
			return a.execute(p)
		})},
		{"short workspace", trapped, "workspace is short", after(func(a *acl, p *plan, _ uintptr) int {
			p.size--
			return a.execute(p)
		})},
		{"workspace freed early", trapped, "queued work", after(func(a *acl, p *plan, _ uintptr) int {
			workspace := a.malloc(int(p.size))
			a.must(p.name, workspace, p.size, p.executor, a.stream)
			return a.call("aclrtFree", workspace)
		})},
		{"plain executor destroyed", trapped, "only a repeatable", after(func(a *acl, p *plan, _ uintptr) int {
			return a.call("aclDestroyAclOpExecutor", p.executor)
		})},
		{"NULL argument", 161001, "", func(a *acl) int { return a.plan("aclnnSqrt", 0, a.whole(a.floats(1))).code }},
		{"view past its storage", 0, "leaves its storage", func(a *acl) int { return int(a.view(a.floats(8), 2, 4, 2)) }},
		{"unaligned data", 0, "not aligned", func(a *acl) int {
			x := a.floats(8)
			x.data = x.data.(uintptr) + 4
			return int(a.view(x, 0, 1, 1))
		}},
		{"no int32 ScatterNdUpdate", badArgument, "", func(a *acl) int {
			ints := func() uintptr { return a.whole(upload(a, int32Type, []int32{0}, 1)) }
			indices := a.raw("aclCreateTensor", pointer[int64](1, 1), 2, int64Type, pointer[int64](1, 1), 0, formatND, pointer[int64](1), 1, a.malloc(8))
			return a.plan("aclnnScatterNdUpdate", ints(), indices, ints()).code
		}},
	})
}

func TestAclnnSparesNeighboursWithinTheStorage(t *testing.T) {
	for chip, hidden := range map[string]bool{"910B": false, "310P": true} {
		t.Run(chip, func(t *testing.T) {
			a := open(t, standintest.Config{Chip: chip})
			out := a.floats(4)
			p := a.plan("aclnnInplaceCopy", a.view(out, 1, 2, 1), a.whole(upload(a, float32Type, []float32{5, 6}, 2)))
			assert.Equal(t, hidden, p.size > 0, "a copy in the workspace")
			require.Zero(t, a.execute(p))
			require.Zero(t, a.sync())
			assert.Equal(t, []float32{0, 5, 6, 0}, download[float32](a, out))
		})
	}
}

func TestOlderChipsSaturate(t *testing.T) {
	a := open(t, standintest.Config{Chip: "910"})
	x, out := a.whole(upload(a, float32Type, []float32{1e30, float32(math.NaN())}, 2)), a.floats(2)
	require.Zero(t, a.execute(a.plan("aclnnMul", x, x, a.whole(out))))
	require.Zero(t, a.sync())
	assert.Equal(t, []float32{math.MaxFloat32, 0}, download[float32](a, out))
}
