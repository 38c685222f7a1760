package suite

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/device"
)

// DefaultTimeout is how long a case may take before it counts as hung. On an
// idle machine the slowest take a few seconds.
const DefaultTimeout = 2 * time.Minute

// A Subject is an open device in this process. It may be used from any goroutine.
type Subject struct {
	// SaveDir, if it is not empty, receives a folder for each failing call.
	SaveDir string

	// Timeout, if it is positive, bounds a case. One that hangs keeps its goroutine.
	Timeout time.Duration

	open func() (device.Device, error)
	dev  device.Device
	info device.Info

	mu   sync.Mutex
	idle []device.Stream // on which nothing has failed; reuse shows state that outlives a call
}

// Open opens a device to be checked. Some cases call open again.
func Open(open func() (device.Device, error)) (*Subject, error) {
	s := &Subject{open: open}
	err := catch(func() {
		t := trial{Subject: s}
		s.dev = t.openDevice()
		s.info = s.dev.Info()
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (t *trial) openDevice() device.Device {
	dev, err := t.open()
	t.must(err)
	if dev == nil {
		t.failf("opening the device gave neither a device nor an error")
	}
	return dev
}

// Info describes the device.
func (s *Subject) Info() device.Info { return s.info }

// Close closes the device.
func (s *Subject) Close() error {
	err := s.watch(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		var errs []error
		for _, stream := range s.idle {
			errs = append(errs, stream.Close())
		}
		s.idle = nil
		return errors.Join(append(errs, s.dev.Close())...)
	})
	if err != nil {
		return fmt.Errorf("closing the device: %w", err)
	}
	return nil
}

var errHung = errors.New("the device hung")

// Hung returns the error for work that outlasted a timeout.
func Hung(timeout time.Duration) error { return fmt.Errorf("%w: no answer in %v", errHung, timeout) }

// watch runs f, and gives up on it after the timeout.
func (s *Subject) watch(f func() error) error {
	done := make(chan error, 1)
	go func() {
		var err error
		panicked := catch(func() { err = f() })
		done <- errors.Join(panicked, err)
	}()
	if s.Timeout <= 0 {
		return <-done
	}
	select {
	case err := <-done:
		return err
	case <-time.After(s.Timeout):
		return Hung(s.Timeout)
	}
}

// Run implements [Runner].
func (s *Subject) Run(c *Case) (result report.Result, crashed bool) {
	t := &trial{Subject: s, name: c.Name, src: newSource(c.Name), digest: sha256.New()}
	start := time.Now()
	err := s.watch(func() error { return t.runCase(c) })
	if errors.Is(err, errHung) { // t is still in use
		return c.Failed(err, time.Since(start)), true
	}
	switch {
	case err == nil:
		result = c.result(report.Pass, "")
	case errors.As(err, new(skipError)), c.stage == huge && errors.Is(err, device.ErrOutOfMemory):
		result = c.result(report.Skipped, err.Error())
	case errors.Is(err, device.ErrUnsupported) && c.stage != prerequisite && !t.evidence.wasSupported():
		result = c.result(report.Unsupported, err.Error())
	default:
		result = c.result(report.Fail, err.Error()+t.explain())
	}
	if c.stage == results {
		t.digest.Write([]byte(result.Outcome))
		result.Digest = hex.EncodeToString(t.digest.Sum(nil)[:8])
	}
	result.Worked, result.Seconds = t.worked, seconds(time.Since(start))
	return result, errors.Is(err, device.ErrDeviceLost)
}

func (t *trial) runCase(c *Case) error {
	err := t.attempt(func(t *trial) {
		t.s = t.takeStream()
		c.run(t)
	})
	switch {
	case t.s == nil:
	case err != nil:
		_ = t.s.Close() // the case has its verdict
	default:
		t.mu.Lock()
		defer t.mu.Unlock()
		t.idle = append(t.idle, t.s)
	}
	return err
}

func (t *trial) takeStream() device.Stream {
	if s := t.idleStream(); s != nil {
		return s
	}
	s, err := t.dev.Stream()
	t.must(err)
	return s
}

func (s *Subject) idleStream() device.Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return nil
	}
	stream := s.idle[0]
	s.idle = s.idle[1:]
	return stream
}

func (c *Case) result(outcome report.Outcome, message string) report.Result {
	r := report.Result{Name: c.Name, Op: c.op, Extended: c.Extended, Outcome: outcome, Message: message}
	if c.dtype != 0 {
		r.DType = c.dtype.String()
	}
	return r
}

// Failed returns the result of a case that did not run to its end.
func (c *Case) Failed(cause error, took time.Duration) report.Result {
	r := c.result(report.Fail, cause.Error())
	r.Seconds = seconds(took)
	if c.stage == results {
		r.Digest = "none"
	}
	return r
}

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }
