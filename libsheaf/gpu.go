//go:build cgo && linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	_ "github.com/sheaf/sheaf/cuda" // registers the device
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/poll"
)

// A stream wraps one of the caller's. Callers may share it between threads, which a
// device's stream does not allow, so they take turns.
type stream struct {
	sync.Mutex
	poll.Stream
	ordinal int32
	handle  uintptr
}

// The GPUs stay open for the life of the process, and the streams until they are released.
var (
	gpusMu  sync.Mutex
	gpus    = map[int32]device.Device{}
	streams []*stream // its items never change, so a copy may be read without the lock
)

func knownStreams() []*stream {
	gpusMu.Lock()
	defer gpusMu.Unlock()
	return streams
}

// wrap returns the stream for a handle, and all that are known.
func wrap(ordinal int32, handle uintptr) (_ *stream, all []*stream, err error) {
	gpusMu.Lock()
	defer gpusMu.Unlock()
	if i := indexOf(streams, ordinal, handle); i >= 0 {
		return streams[i], streams, nil
	}
	if gpus[ordinal] == nil {
		if gpus[ordinal], err = device.Open(place{dlCUDA, ordinal}.String()); err != nil {
			return nil, nil, err
		}
	}
	wrapped, err := device.WrapStream(gpus[ordinal], handle)
	if err != nil {
		return nil, nil, err
	}
	s := &stream{Stream: wrapped.(poll.Stream), ordinal: ordinal, handle: handle}
	if err := s.StartPolling(); err != nil {
		return nil, nil, cmp.Or(err, s.Close())
	}
	streams = append(streams, s)
	return s, streams, nil
}

func indexOf(streams []*stream, ordinal int32, handle uintptr) int {
	return slices.IndexFunc(streams, func(s *stream) bool { return s.ordinal == ordinal && s.handle == handle })
}

// onGPU lets work queue one op, unless an earlier one on that GPU is known to have failed.
func onGPU(ordinal int32, handle uintptr, work func(device.Stream) error) error {
	s, all, err := wrap(ordinal, handle)
	if err != nil {
		return err
	}
	for _, other := range all {
		if other.ordinal != ordinal {
			continue
		}
		if err := other.failure(); err != nil {
			return fmt.Errorf("this call did nothing, because an earlier one on the GPU failed: %w", err)
		}
	}
	s.Lock()
	defer s.Unlock()
	err = work(s.Stream)
	if failure := s.EndOp(); failure != nil && err == nil {
		return fmt.Errorf("%w: %w", errFailed, failure)
	}
	return err
}

// failure takes the bad index that s has met, if any, without waiting for the GPU.
func (s *stream) failure() error {
	if !s.HasFailure() {
		return nil
	}
	s.Lock()
	defer s.Unlock()
	return s.TakeFailure()
}

func synchronize() error {
	all := knownStreams()
	for _, s := range all {
		if err := s.syncDevice(); err != nil {
			return err
		}
	}
	var first error
	for _, s := range all {
		first = cmp.Or(first, s.failure())
	}
	return first
}

func (s *stream) syncDevice() error {
	s.Lock()
	defer s.Unlock()
	if err := s.SyncDevice(); !errors.Is(err, device.ErrClosed) { // another thread may have released it
		return err
	}
	return nil
}

func releaseStream(ordinal int32, handle uintptr) error {
	all := knownStreams()
	i := indexOf(all, ordinal, handle)
	if i < 0 {
		return nil
	}
	closed, err := all[i].close()
	if closed {
		gpusMu.Lock()
		defer gpusMu.Unlock()
		streams = slices.DeleteFunc(slices.Clone(streams), func(s *stream) bool { return s == all[i] })
	}
	return err
}

// close closes s, unless it is under capture.
func (s *stream) close() (closed bool, err error) {
	s.Lock()
	defer s.Unlock()
	err = s.Close()
	_, unusable := device.StreamHandle(s.Stream)
	return unusable != nil, err
}
