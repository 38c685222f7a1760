package suite

import (
	"errors"
	"fmt"
	"hash"
	"runtime/debug"
	"strings"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
)

// A trial is one run of a case, for one goroutine. Like a testing.T it ends at
// its first failure, by unwinding to attempt.
type trial struct {
	*Subject
	name   string
	s      device.Stream
	src    *source
	digest hash.Hash
	worked bool

	// evidence describes the call in progress, for the report of a failure.
	evidence *evidence

	tensors []*tensor.Tensor
	buffers []device.Buffer
	unmap   []func() error
}

// A verdict is what a trial unwinds with.
type verdict struct{ error }

// A skipError says why a case cannot be run here.
type skipError struct{ error }

func (t *trial) must(err error) {
	if err != nil {
		panic(verdict{err})
	}
}

func (t *trial) failf(format string, args ...any) { t.must(fmt.Errorf(format, args...)) }

func (t *trial) skipf(format string, args ...any) { t.must(skipError{fmt.Errorf(format, args...)}) }

// wantError fails unless err is target or, if target is nil, any error at all.
func (t *trial) wantError(what string, err, target error) {
	switch {
	case errors.Is(err, device.ErrDeviceLost):
		t.must(err)
	case target == nil && err == nil:
		t.failf("%s gave no error", what)
	case target != nil && !errors.Is(err, target):
		t.failf("%s gave %s, want an error that wraps %q", what, quote(err), target)
	}
}

// quote describes an error without wrapping it, so that it cannot decide the outcome.
func quote(err error) string {
	if err == nil {
		return "no error"
	}
	return fmt.Sprintf("%q", err)
}

// tensor passes on the result of a call that must succeed.
func (t *trial) tensor(x *tensor.Tensor, err error) *tensor.Tensor {
	t.must(err)
	return x
}

// owned is like tensor, and frees the result when the trial ends.
func (t *trial) owned(x *tensor.Tensor, err error) *tensor.Tensor {
	t.tensors = append(t.tensors, t.tensor(x, err))
	return x
}

// attempt runs body, frees what it took, and returns what stopped it.
func (t *trial) attempt(body func(*trial)) error {
	err := catch(func() { body(t) })
	cleanup := catch(func() {
		if t.s != nil {
			t.must(t.s.Sync())
		}
	})
	freed := catch(t.release)
	if err == nil && cleanup != nil {
		return fmt.Errorf("the last Sync: %w", cleanup)
	}
	if err == nil {
		return freed
	}
	return err
}

func (t *trial) release() {
	for _, x := range t.tensors {
		x.Free()
	}
	for _, b := range t.buffers {
		b.Free()
	}
	for _, release := range t.unmap {
		t.must(release())
	}
}

// catch runs f, and turns a verdict, a panic or a memory fault into an error.
func catch(f func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case verdict:
			err = cause.error
		default:
			err = fmt.Errorf("panic: %v\n%s", cause, panicSite())
		}
	}()
	f()
	return nil
}

// panicSite returns the innermost frames of the panic that is being recovered.
func panicSite() string {
	const frames = 5
	stack := string(debug.Stack())
	lines := strings.Split(stack[strings.LastIndex(stack, "\npanic(")+1:], "\n")
	return strings.Join(lines[2:min(len(lines), 2+2*frames)], "\n")
}
