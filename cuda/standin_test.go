//go:build linux && (amd64 || arm64)

package cuda

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

func openStandIn(t *testing.T) (*gpu, *watcher) {
	g, watch := openWatched(t)
	if g.info.Platform != device.StandIn {
		t.Skip("the driver is not the stand-in")
	}
	return g, watch
}

// A saboteur changes the parameters of each launch.
type saboteur struct {
	driver.Driver
	change func(params []uint64)
}

func (s saboteur) Launch(on driver.Stream, f driver.Function, blocks, threads int, params []uint64) error {
	s.change(params)
	return s.Driver.Launch(on, f, blocks, threads, params)
}

// A trap loses the card, so each fault is planted in a process of its own.
func TestStandInCatchesPlantedFaults(t *testing.T) {
	const dst, src = 0, 1 // the first fields of a copy's parameters
	faults := map[string]struct {
		change func(o other, params []uint64)
		want   string
	}{
		"none":           {func(other, []uint64) {}, "PASS"},
		"swapped-fields": {func(_ other, p []uint64) { p[dst], p[src] = p[src], p[dst] }, "wrong result"},
		"misaligned":     {func(_ other, p []uint64) { p[dst] += 2 }, "misaligned access"},
		"overrun":        {func(_ other, p []uint64) { p[src] += 4 }, "no allocation holds"},
		"stray":          {func(_ other, p []uint64) { p[dst] += 4096 }, "no allocation holds"},
		"use-after-free": {func(o other, p []uint64) { o.call("cuMemFree_v2", uintptr(p[src])) }, "no allocation holds"},
	}
	const variable = "SHEAF_PLANTED_FAULT"
	g, watch := openStandIn(t)
	if fault, ok := faults[os.Getenv(variable)]; ok {
		o, s := newOther(t, g), newStream(t, g)
		x := must(tensor.FromPointer(s, tensor.Int32, o.alloc(12), []int{3}, nil))
		set[int32](t, s, x, 1, 2, 3)
		require.NoError(t, s.Sync())
		watch.Driver = saboteur{watch.Driver, func(params []uint64) { fault.change(o, params) }}
		assert.Equal(t, []int32{3, 1, 2}, get[int32](t, s, must(ops.Roll(s, x, []int{1}, nil))), "wrong result")
		return
	}
	for name, fault := range faults {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+name)
		out, err := child.CombinedOutput()
		assert.Equal(t, name == "none", err == nil, name)
		assert.Contains(t, string(out), fault.want, name)
	}
}

func TestStandInPoisonsMemoryAndRunsWorkLate(t *testing.T) {
	g, _ := openStandIn(t)
	writer, reader, b := newStream(t, g), newStream(t, g), alloc(t, g, 2)
	require.NoError(t, upload(writer, b, []byte{1, 2}))
	assert.Equal(t, []byte{0xa5, 0xa5}, must(download(reader, b)))
	require.NoError(t, writer.Sync())
	assert.Equal(t, []byte{1, 2}, must(download(reader, b)))
}

func TestStandInSpoilsACaptureAsTheDriverDoes(t *testing.T) {
	g, _ := openStandIn(t)
	o := newOther(t, g)
	handle, s := o.stream()
	x := put(s, []uint8{1, 2}, 2)
	o.call("cuStreamBeginCapture_v2", handle, 0)
	assert.EqualValues(t, 900, o.try("cuMemAlloc_v2", uintptr(unsafe.Pointer(new(uintptr))), 1))
	_, err := ops.Roll(s, x, []int{1}, nil)
	assert.ErrorIs(t, err, driver.CaptureInvalidated)
	assert.Equal(t, driver.CaptureInvalidated, o.try("cuStreamEndCapture", handle, uintptr(unsafe.Pointer(new(uintptr)))))
	assert.Equal(t, []uint8{2, 1}, get[uint8](t, s, must(ops.Roll(s, x, []int{1}, nil))))
}

func TestPlansFollowTheCard(t *testing.T) {
	g := openGPU(t)
	cards := map[string]struct{ cacheMiB, tileBlocks int64 }{"T4": {4, 1}, "A10": {6, 2}, "A100": {40, 4}, "H100": {50, 6}}
	for _, word := range strings.Fields(g.info.Model) {
		if want, ok := cards[word]; ok {
			assert.Equal(t, want.cacheMiB<<20, g.limits.CacheBytes)
			require.NoError(t, g.submit(newStream(t, g), func(q *queue) {
				assert.Equal(t, want.tileBlocks, q.Resident(plan.Name{Stem: "tiles_direct", Variant: "f32"}))
			}))
			return
		}
	}
	t.Skipf("the %s is not in the table", g.info.Model)
}
