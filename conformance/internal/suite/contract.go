package suite

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// contractCases check what package device promises, apart from the results of kernels.
func contractCases() []*Case {
	var cases []*Case
	for _, c := range []struct {
		name  string
		stage stage
		run   func(*trial)
	}{
		{"alloc/sizes", prerequisite, allocSizes},
		{"copy/odd-offsets", prerequisite, copyAtOddOffsets},
		{"copy/done-with-host", prerequisite, copyIsDoneWithHost},
		{"stream/device", prerequisite, streamNamesDevice},

		{"info/fields", contract, infoFields},
		{"alloc/zero", contract, allocZero},
		{"alloc/negative", contract, allocNegative},
		{"alloc/too-many", contract, allocTooMany},
		{"copy/large", contract, copyLarge},
		{"copy/invalid", contract, copyInvalid},
		{"kernel/any-supported", contract, anyKernelSupported},
		{"kernel/unknown", contract, unknownKernel},
		{"kernel/invalid", contract, invalidKernels},
		{"kernel/not-kept", contract, kernelNotKept},
		{"kernel/done-with-host", contract, launchIsDoneWithHost},
		{"kernel/one-buffer", contract, kernelInOneBuffer},
		{"stream/order", contract, streamOrder},
		{"stream/sync-waits", contract, waitsFor(device.Stream.Sync)},
		{"stream/close-waits", contract, waitsFor(device.Stream.Close)},
		{"free/under-queued-work", contract, freeUnderQueuedWork},
		{"error/next-call-works", contract, nextCallWorks},
		{"error/first-is-reported", contract, firstErrorIsReported},
		{"error/by-close", contract, errorByClose},
		{"error/by-bytes", contract, errorByBytes},
		{"error/later-in-place", contract, errorGuardsLaterTargets},
		{"error/other-stream", contract, errorStaysOnItsStream},
		{"close/stream", contract, closeStream},
		{"close/device", contract, closeDevice},
		{"goroutines/own-streams", contract, manyGoroutines},
		{"goroutines/two-devices", contract, twoDevices},
	} {
		cases = append(cases, &Case{Name: "contract/" + c.name, Tier: Short, op: "contract", stage: c.stage, run: c.run})
	}
	return cases
}

// extendedContractCases check what later releases promise. Those about something
// that no device must have are skipped without it.
func extendedContractCases() []*Case {
	var cases []*Case
	for _, c := range []struct {
		name string
		run  func(*trial)
	}{
		{"takes/unknown", unknownWork},
		{"takes/invalid", invalidExtendedKernels},
		{"error/later-step", errorGuardsLaterSteps},
		{"prepared/is-a-copy", preparedIsACopy},
		{"read-only/views", readOnlyViews},
		{"borrow/reads-and-writes", borrowReadsAndWrites},
		{"borrow/never-freed", borrowIsNeverFreed},
		{"borrow/overlap", borrowOverlaps},
		{"borrow/bad-address", borrowBadAddresses},
		{"borrow/lent-under-queued-work", lendUnderQueuedWork},
		{"wrapped/order", wrappedKeepsOrder},
		{"wrapped/close", wrappedSurvivesClose},
		{"wrapped/error", wrappedReportsErrors},
	} {
		cases = append(cases, &Case{Name: "contract/" + c.name, Tier: Short, Extended: true, op: "contract", stage: contract, run: c.run})
	}
	return cases
}

// alloc returns a buffer that is freed when the trial ends.
func (t *trial) alloc(bytes int) device.Buffer {
	b, err := t.dev.Alloc(bytes)
	t.must(err)
	if b == nil {
		t.failf("Alloc(%d) gave neither a buffer nor an error", bytes)
	}
	t.buffers = append(t.buffers, b)
	if b.Len() != bytes {
		t.failf("Alloc(%d) gave a buffer of Len %d", bytes, b.Len())
	}
	return b
}

// free frees a buffer from alloc early.
func (t *trial) free(b device.Buffer) {
	t.buffers = slices.DeleteFunc(t.buffers, func(other device.Buffer) bool { return other == b })
	b.Free()
}

func all(b device.Buffer) device.Span { return device.Span{Buffer: b, Len: b.Len()} }

func span(b device.Buffer, offset, length int) device.Span {
	return device.Span{Buffer: b, Offset: offset, Len: length}
}

// filled returns a buffer that holds data.
func (t *trial) filled(data []byte) device.Buffer {
	b := t.alloc(len(data))
	t.must(t.dev.Copy(t.s, all(b), all(device.Host(data))))
	return b
}

// wantBytes reads a buffer through s, with no Sync.
func (t *trial) wantBytes(what string, s device.Stream, b device.Buffer, want []byte) {
	got := make([]byte, b.Len())
	t.must(s.Device().Copy(s, all(device.Host(got)), all(b)))
	t.sameBytes(what, got, want)
}

func (t *trial) sameBytes(what string, got, want []byte) {
	if first, count := differingBytes(got, want); count > 0 {
		t.failf("%s: %d of %d bytes differ; byte %d is %#02x, want %#02x", what, count, len(want), first, got[first], want[first])
	}
}

func infoFields(t *trial) {
	switch info := t.dev.Info(); {
	case info != t.info:
		t.failf("Info changed from %+v to %+v", t.info, info)
	case info.Name == "":
		t.failf("Info has no Name")
	case info.Memory < 0:
		t.failf("Info.Memory is %d", info.Memory)
	case !slices.Contains([]device.Platform{device.Hardware, device.Emulator, device.StandIn}, info.Platform):
		t.failf("Info.Platform is %q, not Hardware, Emulator or StandIn", info.Platform)
	}
}

func streamNamesDevice(t *trial) {
	if t.s.Device() != t.dev {
		t.failf("a stream's Device is a %T, not the %T that made it", t.s.Device(), t.dev)
	}
}

// allocSizes holds many buffers at once, so that any two that overlap spoil each other.
func allocSizes(t *trial) {
	const widestElement = 16
	sizes := slices.Concat(upTo(17), around(64, 512, 4096, 1<<16), []int{1<<21 + 1})
	var buffers []device.Buffer
	var contents [][]byte
	for _, size := range sizes {
		data := t.src.bytes(size)
		b := t.filled(data)
		buffers, contents = append(buffers, b), append(contents, data)
		if !t.info.HostMemory {
			continue
		}
		host, ok := b.(device.HostBuffer)
		if !ok || len(host.Bytes()) != size {
			t.failf("Info says HostMemory, but Alloc(%d) gave no HostBuffer of that many bytes", size)
		}
		// No Go type needs more than a word, and a buffer need not suit elements that it cannot hold.
		if address := uintptr(unsafe.Pointer(&host.Bytes()[0])); size >= widestElement && address%unsafe.Alignof(complex128(0)) != 0 {
			t.failf("Alloc(%d) gave the address %#x, which is not aligned for every dtype", size, address)
		}
	}
	for i, b := range buffers {
		t.wantBytes("a buffer of "+strconv.Itoa(sizes[i])+" bytes", t.s, b, contents[i])
	}
}

func allocZero(t *trial) {
	a, b := t.alloc(0), t.alloc(0)
	t.must(t.dev.Copy(t.s, all(a), all(device.Host(nil))))
	t.must(t.dev.Copy(t.s, all(b), all(a)))
	t.must(t.dev.Copy(t.s, all(device.Host(nil)), all(b)))
}

func allocNegative(t *trial) {
	_, err := t.dev.Alloc(-1)
	t.wantError("Alloc(-1)", err, nil)
}

func allocTooMany(t *trial) {
	if strconv.IntSize < 64 {
		t.skipf("a device may well have as many bytes as an int can count on this host")
	}
	for _, bytes := range []int{math.MaxInt, math.MaxInt >> 13} { // rounding up overflows; a petabyte
		_, err := t.dev.Alloc(bytes)
		t.wantError("Alloc("+strconv.Itoa(bytes)+")", err, device.ErrOutOfMemory)
	}
	data := t.src.bytes(100)
	t.wantBytes("after ErrOutOfMemory", t.s, t.filled(data), data)
}

func copyAtOddOffsets(t *trial) {
	for _, length := range slices.Concat(upTo(9), around(32, 256), []int{0, 4099}) {
		t.roundTrip(length)
	}
}

func copyLarge(t *trial) { t.roundTrip(9<<20 + 13) } // several times a staging buffer

// roundTrip copies bytes to the device, between two buffers, within one, and back.
func (t *trial) roundTrip(length int) {
	size := 2*length + 64
	source, wantA, wantB, back := t.src.bytes(size), t.src.bytes(size), t.src.bytes(size), t.src.bytes(size)
	a, b, wantBack := t.filled(wantA), t.filled(wantB), slices.Clone(back)
	data, far := source[3:][:length], length+37
	for _, hop := range []struct {
		dst, src device.Span
		want     []byte
	}{
		{span(a, 5, length), span(device.Host(source), 3, length), wantA},
		{span(b, 1, length), span(a, 5, length), wantB},
		{span(b, far, length), span(b, 1, length), wantB},
		{span(device.Host(back), 7, length), span(b, far, length), wantBack},
	} {
		t.must(t.dev.Copy(t.s, hop.dst, hop.src))
		copy(hop.want[hop.dst.Offset:], data)
	}
	what := "a copy of " + strconv.Itoa(length) + " bytes "
	t.wantBytes(what+"to offset 5 of the device", t.s, a, wantA)
	t.wantBytes(what+"within the device", t.s, b, wantB)
	t.sameBytes(what+"to offset 7 of the host", back, wantBack)
}

func copyIsDoneWithHost(t *trial) {
	for _, size := range []int{100, 1 << 20} {
		want := t.src.bytes(size)
		host := slices.Clone(want)
		b := t.filled(host)
		clear(host)
		t.wantBytes("a copy whose source was cleared once Copy had returned", t.s, b, want)
	}
}

func copyInvalid(t *trial) {
	data := t.src.bytes(64)
	b, host := t.filled(data), device.Host(make([]byte, 64))
	for _, c := range []struct {
		what     string
		dst, src device.Span
	}{
		{"past the end of its buffer", span(b, 33, 32), span(host, 0, 32)},
		{"from past the end of its buffer", span(host, 0, 32), span(b, 33, 32)},
		{"at a negative offset", span(b, -1, 32), span(host, 0, 32)},
		{"of unequal lengths", span(b, 0, 31), span(host, 0, 32)},
		{"between overlapping spans", span(b, 8, 32), span(b, 0, 32)},
		{"with no buffer", span(nil, 0, 32), span(b, 0, 32)},
	} {
		t.wantError("a copy "+c.what, errors.Join(t.dev.Copy(t.s, c.dst, c.src), t.s.Sync()), nil)
	}
	t.wantBytes("after copies that were refused", t.s, b, data)
}
