package child

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/sheaf/sheaf/conformance/internal/suite"
)

// ErrCannotStart says that this machine cannot run a child at all.
var ErrCannotStart = errors.New("cannot start a child process")

// A process is one child.
type process struct {
	cmd   *exec.Cmd
	in    io.WriteCloser
	noise *noise
	ended chan struct{} // closed once it has been waited for

	mu      sync.Mutex
	waiting map[string]chan message
}

// start returns a child, and the channel for the answer to its opening.
func start(command []string, log io.Writer) (*process, <-chan message, error) {
	p := &process{
		cmd: exec.Command(command[0], command[1:]...), noise: &noise{log: log},
		ended: make(chan struct{}), waiting: map[string]chan message{},
	}
	out, outEnd := io.Pipe()
	p.cmd.Stdout, p.cmd.Stderr = outEnd, p.noise
	p.cmd.WaitDelay = killGrace // a driver's own child may hold the pipes open
	var err error
	if p.in, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrCannotStart, err)
	}
	opened := p.expect(opening)
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		_ = outEnd.Close()
	}()
	go func() {
		defer close(p.ended)
		p.deliver(bufio.NewReader(out))
	}()
	return p, opened, nil
}

func (p *process) expect(to string) <-chan message {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting[to] = make(chan message, 1)
	return p.waiting[to]
}

// deliver hands each message to whoever expects it, until the output ends.
func (p *process) deliver(out *bufio.Reader) {
	for {
		line, err := out.ReadString('\n')
		other, text, marked := strings.Cut(line, marker)
		_, _ = p.noise.Write([]byte(other))
		var m message
		if marked && json.Unmarshal([]byte(text), &m) == nil {
			p.mu.Lock()
			if answer := p.waiting[m.To]; answer != nil {
				answer <- m
				delete(p.waiting, m.To)
			}
			p.mu.Unlock()
		}
		if err != nil {
			return
		}
	}
}

// run has the child run a case. After an error the child is dead.
func (p *process) run(name string, timeout time.Duration) (message, error) {
	answer := p.expect(name)
	_, _ = io.WriteString(p.in, name+"\n") // await sees a child that has died
	return p.await(answer, timeout)
}

// await returns an answer, or why there will be none.
func (p *process) await(answer <-chan message, timeout time.Duration) (message, error) {
	select {
	case m := <-answer:
		return m, nil
	case <-time.After(timeout):
		p.kill()
		return message{}, suite.Hung(timeout)
	case <-p.ended:
	}
	select {
	case m := <-answer:
		return m, nil
	default:
		return message{}, p.crash()
	}
}

func (p *process) crash() error {
	return fmt.Errorf("the device crashed: its process ended with %v%s", p.cmd.ProcessState, p.noise.lastWords())
}

// killGrace bounds the wait for a killed child, which a driver can hold in the kernel for ever.
const killGrace = 5 * time.Second

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	select {
	case <-p.ended:
	case <-time.After(killGrace):
	}
}

// finish has the child close its device and exit.
func (p *process) finish(timeout time.Duration) error {
	answer := p.expect(closing)
	_ = p.in.Close()
	m, err := p.await(answer, timeout)
	if err == nil {
		_, err = p.await(nil, timeout)
		if p.succeeded() {
			err = nil
		}
	}
	if err != nil {
		return fmt.Errorf("closing the device: %w", err)
	}
	return m.err()
}

func (p *process) succeeded() bool {
	select {
	case <-p.ended:
		return p.cmd.ProcessState.Success()
	default:
		return false
	}
}

// noise passes on what a child prints besides its messages, and remembers the end of it.
type noise struct {
	log io.Writer

	mu   sync.Mutex
	tail []byte
}

func (n *noise) Write(b []byte) (int, error) {
	const kept = 1 << 20 // the stacks of all goroutines follow the cause of a crash
	n.mu.Lock()
	defer n.mu.Unlock()
	n.tail = append(n.tail, b...)
	n.tail = n.tail[max(len(n.tail)-kept, 0):]
	if len(b) > 0 {
		_, _ = n.log.Write(b) // the child must not die for want of a log
	}
	return len(b), nil
}

// lastWords returns a few lines, from where the Go runtime began to report a crash, or else the last.
func (n *noise) lastWords() string {
	const shown = 8
	n.mu.Lock()
	defer n.mu.Unlock()
	lines := strings.FieldsFunc(string(n.tail), func(r rune) bool { return r == '\n' })
	first := max(len(lines)-shown, 0)
	for i, line := range lines {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") || strings.HasPrefix(line, "SIG") {
			first = i
			break
		}
	}
	return strings.Join(append([]string{""}, lines[first:min(first+shown, len(lines))]...), "\n")
}
