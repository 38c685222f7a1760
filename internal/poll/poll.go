// Package poll is the contract between the CUDA device and the C library, whose callers
// may never wait for a stream through Sheaf.
package poll

import "github.com/sheaf/sheaf/device"

// A Stream can report a bad index without a wait, and confine it to the op that met it.
// Any other stream skips all writes in place from a bad index until the next wait.
type Stream interface {
	device.Stream

	// StartPolling comes once, before the other methods.
	StartPolling() error

	// EndOp queues a move of the failure of the work so far, if any, to the host. Later work
	// then runs as if there had been none. Until the host takes that failure, others are dropped.
	EndOp() error

	// HasFailure reports whether a failure has reached the host. Any goroutine may call it.
	HasFailure() bool

	// TakeFailure returns the failure that has reached the host, once. So do Sync and Close.
	TakeFailure() error

	// SyncDevice waits for all work on the device, such as a graph that was captured on the
	// stream and launched on another. It leaves a bad index to TakeFailure.
	SyncDevice() error
}
