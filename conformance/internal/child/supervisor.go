package child

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/conformance/internal/suite"
	"github.com/sheaf/sheaf/device"
)

// A Supervisor is a [suite.Runner] whose device is in a child process.
//
// Cases share the child. When it dies, each case that was in it is run again
// alone in a new one, to learn which is to blame.
type Supervisor struct {
	command []string
	timeout time.Duration
	log     io.Writer
	info    device.Info

	turn sync.RWMutex // held exclusively by a case that must be alone

	mu      sync.Mutex
	current *generation   // or nil
	crashes []*generation // those that died
}

// A generation is a child and what befell it.
type generation struct {
	*process
	cause     error    // of its death
	victims   []string // the cases that were in it then
	explained bool     // one of them has crashed a child alone
}

// Start runs command, which must call [Serve], and waits for its device to open.
// What the child prints goes to log. The timeout bounds the opening and each case.
func Start(command []string, timeout time.Duration, log io.Writer) (*Supervisor, error) {
	s := &Supervisor{command: command, timeout: timeout, log: log}
	var err error
	if s.current, s.info, err = s.spawn(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Supervisor) spawn() (*generation, device.Info, error) {
	p, opened, err := start(s.command, s.log)
	if err != nil {
		return nil, device.Info{}, err
	}
	m, err := p.await(opened, max(s.timeout, minOpenTimeout))
	if err != nil {
		return nil, device.Info{}, fmt.Errorf("opening the device: %w", err)
	}
	if err := m.err(); err != nil {
		p.kill()
		return nil, device.Info{}, err
	}
	return &generation{process: p}, m.Info, nil
}

// minOpenTimeout lets a driver load, however short the timeout for a case is.
const minOpenTimeout = time.Minute

// A remoteError is an error from the child.
type remoteError struct {
	text        string
	unavailable bool
}

func (e remoteError) Error() string { return e.text }

func (e remoteError) Is(target error) bool { return e.unavailable && target == device.ErrUnavailable }

func (m *message) err() error {
	if m.Err == "" {
		return nil
	}
	return remoteError{m.Err, m.Unavailable}
}

// Info implements [suite.Runner].
func (s *Supervisor) Info() device.Info { return s.info }

// Run implements [suite.Runner].
func (s *Supervisor) Run(c *suite.Case) (result report.Result, crashed bool) {
	s.turn.RLock()
	result, first, crashed := s.try(c)
	s.turn.RUnlock()
	if !crashed || first == nil {
		return result, crashed
	}
	s.turn.Lock() // every case that was in the dead child has now left it
	defer s.turn.Unlock()
	if len(first.victims) > 1 {
		if result, _, crashed = s.try(c); !crashed {
			return result, false
		}
	}
	first.explained = true
	return result, true
}

// try runs c in the current child, which it starts if there is none.
func (s *Supervisor) try(c *suite.Case) (result report.Result, g *generation, crashed bool) {
	began := time.Now()
	g, err := s.enter()
	if err != nil {
		return c.Failed(err, time.Since(began)), nil, true
	}
	m, err := g.run(c.Name, s.timeout)
	switch {
	case err != nil:
		m.Result = c.Failed(err, time.Since(began))
	case m.Lost:
		err = errors.New(m.Result.Message)
	default:
		return m.Result, g, false
	}
	s.bury(g, c, err)
	return m.Result, g, true
}

func (s *Supervisor) enter() (g *generation, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		s.current, _, err = s.spawn()
	}
	return s.current, err
}

func (s *Supervisor) bury(g *generation, victim *suite.Case, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == g {
		g.kill()
		g.cause, s.current, s.crashes = cause, nil, append(s.crashes, g)
	}
	g.victims = append(g.victims, victim.Name)
}

// Close implements [suite.Runner]. It also reports each death of a child that no case repeated alone.
func (s *Supervisor) Close() error {
	var errs []error
	for _, g := range s.crashes {
		if len(g.victims) > 1 && !g.explained {
			errs = append(errs, fmt.Errorf("the cases %v ended well one at a time, but when they ran together %w", g.victims, g.cause))
		}
	}
	if s.current != nil {
		errs = append(errs, s.current.finish(max(s.timeout, minOpenTimeout)))
		s.current = nil
	}
	return errors.Join(errs...)
}
