package command

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/conformance/internal/suite"
)

// redraw is the least time between two lines of progress.
const redraw = 100 * time.Millisecond

// A progress keeps one line of a terminal up to date. Anywhere else it prints nothing.
type progress struct {
	terminal io.Writer
	device   string
	total    int

	mu           sync.Mutex
	done, failed int
	drawn        time.Time
}

func newProgress(w io.Writer, device string, total int) *progress {
	if !isTerminal(w) {
		w = io.Discard
	}
	return &progress{terminal: w, device: device, total: total}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func (p *progress) visit(_ *suite.Case, run func() report.Result) {
	result := run()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	if result.Outcome.Bad() {
		p.failed++
	}
	if time.Since(p.drawn) >= redraw {
		p.drawn = time.Now()
		fmt.Fprintf(p.terminal, "\r%s: %d of %d cases, %d failed; %s\x1b[K", p.device, p.done, p.total, p.failed, result.Op)
	}
}

func (p *progress) erase() { fmt.Fprint(p.terminal, "\r\x1b[K") }
