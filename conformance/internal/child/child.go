// Package child runs conformance cases in another process, so that a device that
// crashes or hangs costs one case and not the run.
//
// The parent writes the name of a case to the child's standard input, a line for
// each, and closes it when it has no more. The child answers on its standard
// output, in any order. One child serves until it dies, since opening a GPU is slow.
package child

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/conformance/internal/suite"
	"github.com/sheaf/sheaf/device"
)

// marker starts a message. Drivers and sanitizers print to standard output too.
const marker = "\x1esheaf-check "

// A message answers the opening of the device, a case, or the closing.
type message struct {
	To          string // a case's name, opening or closing
	Info        device.Info
	Result      report.Result
	Lost        bool // the device is of no further use
	Err         string
	Unavailable bool
}

const (
	opening = "(opening)"
	closing = "(closing)"
)

// orphanGrace is how long a child waits for its cases once its input has ended.
// A parent that is alive ends the input only after the last answer.
const orphanGrace = 30 * time.Second

// Serve is the child's whole work: it opens a device and runs those of the cases
// that in names. The process should exit when it returns.
func Serve(open func() (*suite.Subject, error), cases []*suite.Case, in io.Reader, out io.Writer) error {
	var mu sync.Mutex
	send := func(m message, err error) {
		if err != nil {
			m.Err, m.Unavailable = err.Error(), errors.Is(err, device.ErrUnavailable)
		}
		line, _ := json.Marshal(m) // a message has only plain fields
		mu.Lock()
		defer mu.Unlock()
		_, _ = fmt.Fprintf(out, "%s%s\n", marker, line) // without a parent, the input ends too
	}
	subject, err := open()
	if err != nil {
		send(message{To: opening}, err)
		return nil
	}
	send(message{To: opening, Info: subject.Info()}, nil)

	named := map[string]*suite.Case{}
	for _, c := range cases {
		named[c.Name] = c
	}
	var running sync.WaitGroup
	for lines := bufio.NewScanner(in); lines.Scan(); {
		c := named[lines.Text()]
		if c == nil {
			return fmt.Errorf("there is no case %q", lines.Text())
		}
		running.Go(func() {
			result, lost := subject.Run(c)
			send(message{To: c.Name, Result: result, Lost: lost}, nil)
		})
	}
	idle := make(chan struct{})
	go func() {
		running.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		send(message{To: closing}, subject.Close())
		return nil
	case <-time.After(orphanGrace):
		return errors.New("the parent process has gone")
	}
}
