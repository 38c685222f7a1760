//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"cmp"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// A stream numbers its jobs from 1, so that the pool can tell which have finished.
type stream struct {
	device  *accelerator
	queue   acl.Stream
	wrapped bool // whether the queue is other code's

	queued   atomic.Uint64 // the last job that is wholly in the queue
	finished atomic.Uint64 // the last job that is known to have left it

	submit sync.Mutex // held by the one submitter that ACL allows

	mu     sync.Mutex // held to wait, which other streams and the pool do too
	fault  error      // the first failure of queued work since the last Sync
	closed bool       // written under both locks
}

func (s *stream) Device() device.Device { return s.device }

func (s *stream) Handle() (uintptr, error) {
	if err := s.device.submit(s, func(*job) {}); err != nil {
		return 0, err
	}
	return s.queue.Handle(), nil
}

// ended reports whether s has been closed, and so has no work for good.
func (s *stream) ended() bool { return s.finished.Load() == math.MaxUint64 }

// run gives work a job, and returns the failure that is the job's own.
func (s *stream) run(work func(*job)) error {
	s.submit.Lock()
	defer s.submit.Unlock()
	if s.closed {
		return device.ErrClosed
	}
	j := &job{chip: &s.device.chip, stream: s}
	defer j.end()
	work(j)
	if errors.Is(j.err, errEarlierFault) {
		return nil // Sync reports it
	}
	return j.err
}

// wait blocks until the queue is empty, and keeps any failure for Sync.
// It returns an error if the queue may not be empty after all.
func (s *stream) wait() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	queued := s.queued.Load()
	drained, err := s.queue.Synchronize()
	s.fault = cmp.Or(s.fault, err)
	if !drained {
		return err
	}
	s.finished.Store(queued)
	return nil
}

func (s *stream) faulted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault != nil
}

// drain waits, then returns and forgets the first failure.
func (s *stream) drain() error {
	s.queued.Add(1) // it stands for what other code has queued since the last job
	err := s.wait()
	s.device.pool.trim()
	s.mu.Lock()
	defer s.mu.Unlock()
	err, s.fault = cmp.Or(s.fault, err), nil
	return err
}

func (s *stream) Sync() error {
	return s.device.use(func() error {
		s.submit.Lock()
		defer s.submit.Unlock()
		if s.closed {
			return device.ErrClosed
		}
		return s.drain()
	})
}

func (s *stream) Close() error {
	s.device.life.RLock()
	defer s.device.life.RUnlock()
	return s.device.wrap(s.close())
}

func (s *stream) close() error {
	s.submit.Lock()
	defer s.submit.Unlock()
	if s.closed {
		return nil
	}
	s.device.forget(s)
	err := cmp.Or(s.drain(), s.device.context.Lost())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.finished.Store(math.MaxUint64)
	if s.wrapped {
		return err
	}
	return errors.Join(err, s.queue.Destroy())
}
