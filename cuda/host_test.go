//go:build linux

package cuda

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/device"
)

func TestOpenSaysWhyNot(t *testing.T) {
	for _, c := range []struct {
		name, want string
		change     func(*fake)
	}{
		{"cuda", "the driver is for CUDA 11.8; install one for CUDA 12.0", func(f *fake) { f.version = 11080 }},
		{"cuda", "CUDA_VISIBLE_DEVICES", func(f *fake) { f.cards = nil }},
		{"cuda", "compute capability 7.0", func(f *fake) { f.cards[0].Major = 7 }},
		{"cuda:2", "there is no GPU 2; the last is cuda:1", func(*fake) {}},
		{"cuda:-1", "not the number of a GPU", func(*fake) {}},
		{"cuda:", "not the number of a GPU", func(*fake) {}},
	} {
		f := newFake(t)
		c.change(f)
		_, err := f.opener.Open(c.name)
		assert.ErrorIs(t, err, device.ErrUnavailable)
		assert.ErrorContains(t, err, c.want)
	}

	missing := newOpener(func() (driver.Driver, error) { return nil, errors.New("no libcuda") })
	_, err := missing.Open("cuda")
	assert.ErrorIs(t, err, device.ErrUnavailable)
	assert.ErrorContains(t, err, "no libcuda")
	assert.Equal(t, []string{"cuda"}, missing.Names())
	assert.Equal(t, []string{"cuda:0", "cuda:1"}, newFake(t).opener.Names())
}

func TestNoContextIsLeftCurrent(t *testing.T) {
	f := newFake(t)
	g, s := f.open("cuda")
	require.NoError(t, upload(s, alloc(t, g, 4*slotBytes), make([]byte, 4*slotBytes)))
	require.Error(t, g.Launch(s, &device.Copy{}))
	require.NoError(t, g.Close())
	require.NotEmpty(t, f.stacks)
	for _, stack := range f.stacks {
		assert.Empty(t, stack)
	}
}

func TestSmallUploadsNeverWait(t *testing.T) {
	f := newFake(t)
	g, s := f.open("cuda")
	b := alloc(t, g, plan.MaxPut)
	for range 3 * slots {
		require.NoError(t, upload(s, b, make([]byte, b.Len())))
	}
	assert.NotContains(t, f.drain(), "wait")
}

func TestPoolReusesWithoutTheDriver(t *testing.T) {
	f := newFake(t)
	g, s := f.open("cuda")
	b := alloc(t, g, 1000)
	require.NoError(t, upload(s, b, make([]byte, 1000)))
	b.Free()
	b.Free()
	f.drain()
	again := alloc(t, g, 900)
	require.NoError(t, upload(s, again, make([]byte, 900)))
	assert.Equal(t, b.address, again.address)
	assert.Equal(t, []string{"copy_put"}, f.drain())
	assert.NotEqual(t, b.address, alloc(t, g, 900).address, "a second Free must not list the block twice")
}

func TestStreamsDoNotWaitForEachOther(t *testing.T) {
	f := newFake(t)
	g, first := f.open("cuda")
	streams := []*stream{first, newStream(t, g)}
	f.drain()
	for i := range 20 {
		b := alloc(t, g, 600)
		require.NoError(t, upload(streams[i%2], b, make([]byte, 600)))
		b.Free()
	}
	assert.Equal(t, []string{"alloc", "alloc"}, slices.DeleteFunc(f.drain(), func(call string) bool { return call == "copy_put" }))

	large := alloc(t, g, slots*slotBytes)
	require.NoError(t, upload(first, large, make([]byte, large.Len())))
	values := device.Operand{Buffer: alloc(t, g, 8), DType: device.Int64}
	require.NoError(t, g.Launch(streams[1], &device.Gather{Index: device.Index{Values: values, Coords: []device.Coord{{Bound: 1}}}}))
	require.NoError(t, streams[1].Sync())
	assert.Equal(t, []string{"wait"}, slices.DeleteFunc(f.drain(), func(call string) bool { return !strings.HasSuffix(call, "wait") }))
}

func TestOutOfMemoryEmptiesOtherOpens(t *testing.T) {
	f := newFake(t)
	first, _ := f.open("cuda")
	second, _ := f.open("cuda")
	f.capacity = 4 << 20
	alloc(t, first, 3<<20).Free()
	alloc(t, second, 2<<20)
}

func TestOutOfMemoryEmptiesThePool(t *testing.T) {
	f := newFake(t)
	g, s := f.open("cuda")
	const capacity = 9<<10 + minBlock // which no size class fits exactly
	f.capacity = capacity
	b := alloc(t, g, 4000)
	require.NoError(t, upload(s, b, make([]byte, 4000)))
	_, err := g.Alloc(capacity)
	assert.ErrorIs(t, err, device.ErrOutOfMemory)
	b.Free()
	alloc(t, g, capacity)
	require.NoError(t, s.Sync())

	_, err = g.Alloc(math.MaxInt)
	assert.ErrorIs(t, err, device.ErrOutOfMemory)
	_, err = g.Alloc(-1)
	assert.Error(t, err)
}

func TestCloseReleasesEverything(t *testing.T) {
	f := newFake(t)
	g, s := f.open("cuda")
	other, otherStream := f.open("cuda")
	b := alloc(t, g, 5000)
	require.NoError(t, upload(s, b, make([]byte, 5000)))
	require.NoError(t, g.Close())
	require.NoError(t, g.Close())
	require.NoError(t, s.Close())
	b.Free()
	_, err := g.Alloc(1)
	assert.ErrorIs(t, err, device.ErrClosed)
	assert.ErrorIs(t, s.Sync(), device.ErrClosed)

	require.NoError(t, otherStream.Close())
	assert.ErrorIs(t, otherStream.Sync(), device.ErrClosed)
	require.NoError(t, other.Close())
	assert.Empty(t, f.owners)
	assert.Equal(t, 1, f.pinned, "only the card's mirrors stay")
}

func TestForeignAndFreedOperands(t *testing.T) {
	f := newFake(t)
	g, s := f.open("cuda:0")
	other, otherStream := f.open("cuda:1")
	zero := func(b device.Buffer) *device.Copy {
		return &device.Copy{Dst: device.Operand{Buffer: b, DType: device.Uint8}}
	}
	b := alloc(t, g, 1)
	assert.ErrorContains(t, g.Launch(otherStream, zero(b)), "another device")
	assert.ErrorContains(t, g.Launch(nil, zero(b)), "another device")
	assert.ErrorContains(t, g.Launch(s, zero(alloc(t, other, 1))), "another device")
	assert.ErrorContains(t, g.Launch(s, zero(device.Host([]byte{1}))), "another device")
	assert.ErrorContains(t, g.Launch(s, zero(alloc(t, g, 0))), "outside its buffer")
	assert.Error(t, g.Launch(s, nil))
	assert.NoError(t, g.Launch(s, zero(b)))
	b.Free()
	assert.ErrorIs(t, g.Launch(s, zero(b)), device.ErrClosed)
}

func TestDeviceLostIsPermanent(t *testing.T) {
	for _, code := range []driver.Code{driver.IllegalAddress, 226, 721, 810, 911} {
		f := newFake(t)
		g, s := f.open("cuda")
		f.failure = code
		assert.ErrorIs(t, s.Sync(), device.ErrDeviceLost)
		f.failure = nil
		_, err := g.Alloc(1)
		assert.ErrorIs(t, err, device.ErrDeviceLost)
		assert.ErrorIs(t, err, code)
		_, err = f.opener.Open("cuda")
		assert.ErrorIs(t, err, device.ErrDeviceLost)
	}
}

func TestOtherErrorsGiveCauseAndRemedy(t *testing.T) {
	f := newFake(t)
	_, s := f.open("cuda")
	for _, code := range []driver.Code{223, 802, 803, 804, 805, 806, 807, 808, 809, 900, 901} {
		f.failure = code
		assert.Regexp(t, `^cuda:0: .+; .+ \(CUDA error \d+\)$`, s.Sync())
	}
	f.failure = nil
	assert.NoError(t, s.Sync())
}
