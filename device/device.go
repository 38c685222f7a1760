// Package device defines what Sheaf asks of a processor.
//
// Programs need only [Open], a [Stream] and the errors. The rest is for the
// author of a device: package ops checks each call, merges its axes and lowers
// it to a [Kernel], so a device knows no op and only runs kernels.
//
// The interfaces here will not gain methods. Further abilities are optional
// interfaces: [Taker] for more kinds of work, and [MemorySharer] and
// [StreamWrapper] for memory and streams that other code owns.
package device

// A Device holds memory and runs kernels. It may be used from any goroutine,
// and must be comparable; a pointer is.
//
// A wrapper may embed a Device and pass its buffers through. Its streams must
// return the wrapper, and it hands the inner stream to the inner device.
type Device interface {
	// Info describes the device. It is called for every op, so it must be cheap.
	Info() Info

	// Alloc returns a buffer with unspecified contents, aligned for every DType.
	// Zero bytes are allowed. Too many are ErrOutOfMemory.
	Alloc(bytes int) (Buffer, error)

	// Copy copies src to dst in the order of s. Each is a span of one of the
	// device's buffers or of a HostBuffer, and they must pass ValidateCopy.
	// Copy is done with host memory when it returns.
	Copy(s Stream, dst, src Span) error

	// Launch runs k, or queues it on s, and keeps nothing of k itself.
	// A kernel that the device does not know or cannot run exactly is
	// ErrUnsupported, and one that fails its Validate method gets that error.
	Launch(s Stream, k Kernel) error

	// Stream returns a new stream.
	Stream() (Stream, error)

	// Close waits for running work and ends the device's streams. Later calls get
	// ErrClosed. It may be repeated, and buffers may still be freed after it.
	// The contents of a HostBuffer outlive the device; other memory does not.
	Close() error
}

// A Stream runs work in the order of its submission. It is for one goroutine at
// a time. Another stream may use a result after its writer's Sync.
//
// A failure is reported once: by the call that submitted the work, or by the
// next Sync or Close. What the stream writes in between is unspecified, except
// that a Step, or a Scatter or BagGrad without Clear, then changes nothing.
type Stream interface {
	// Device returns the device that runs the stream's work.
	Device() Device

	// Sync waits, and reports the first failure since the last Sync.
	Sync() error

	// Close is a Sync that also ends the stream. It may be repeated.
	Close() error
}

// Info describes a device.
type Info struct {
	Name     string   // as Open takes it, in full: "cpu:avx2", "cuda:0"
	Model    string   // the processor's or the card's own name
	Driver   string   // the software beneath Sheaf, with its version
	Platform Platform // what really does the work
	Memory   int64    // bytes in all, or 0 if unknown

	// HostMemory says that Alloc returns HostBuffers and that kernels take any
	// HostBuffer. Launch is then done, when it returns, with every buffer that
	// the device did not allocate.
	HostMemory bool

	// InexactSums says that float sums may be taken in another order than the
	// kernels state. The same call still gives the same bits, and every other rule holds.
	InexactSums bool
}

// A Platform says how far results speak for real hardware.
type Platform string

// The platforms.
const (
	Hardware Platform = "hardware"
	Emulator Platform = "emulator" // the real instructions, run by software
	StandIn  Platform = "stand-in" // test equipment in place of the vendor's libraries
)
