package suite

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/device"
)

// A Runner runs cases on one device, from any goroutine.
type Runner interface {
	Info() device.Info

	// Run also reports whether the device crashed, hung or was lost.
	Run(c *Case) (result report.Result, crashed bool)

	Close() error
}

// maxCrashes is how many crashes and hangs an op may cause before its other cases
// are skipped. Each costs a restart or a timeout, and an op has thousands of cases.
const maxCrashes = 5

// A Plan says which cases to run and how to judge them.
type Plan struct {
	Cases      []*Case
	Jobs       int // cases at a time
	Expected   report.Expected
	Complete   bool // unsupported work of the first release is a failure
	Everything bool // any unsupported work is a failure

	// Repeat returns the command that runs a case alone.
	Repeat func(c *Case) string

	// Visit is called for each case, from several goroutines. A case for which
	// it does not call run is left out of the report.
	Visit func(c *Case, run func() report.Result)
}

// An execution is a plan in progress.
type execution struct {
	*Plan
	runner Runner

	mu      sync.Mutex
	broken  string         // the first prerequisite that failed
	crashes map[string]int // by op
}

// Run runs the cases stage by stage, and closes r.
func (p *Plan) Run(r Runner) report.Device {
	e := &execution{Plan: p, runner: r, crashes: map[string]int{}}
	list := make([]report.Result, len(p.Cases))
	for first, end := 0, 0; first < len(p.Cases); first = end {
		stage, jobs := p.Cases[first].stage, 1
		for end < len(p.Cases) && p.Cases[end].stage == stage {
			end++
		}
		if stage == results {
			jobs = max(p.Jobs, 1)
		}
		e.runAll(p.Cases[first:end], list[first:end], jobs)
	}
	list = slices.DeleteFunc(list, func(r report.Result) bool { return r.Outcome == "" })
	return report.Summarize(r.Info(), list, r.Close())
}

func (e *execution) runAll(cases []*Case, list []report.Result, jobs int) {
	var workers sync.WaitGroup
	var next atomic.Int64
	for range min(jobs, len(cases)) {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < len(cases); i = int(next.Add(1) - 1) {
				e.Visit(cases[i], func() report.Result {
					list[i] = e.runOne(cases[i])
					return list[i]
				})
			}
		})
	}
	workers.Wait()
}

func (e *execution) runOne(c *Case) report.Result {
	if reason := e.reasonToSkip(c); reason != "" {
		return c.result(report.Skipped, reason)
	}
	result, crashed := e.runner.Run(c)
	if (e.Everything || e.Complete && !c.Extended) && result.Outcome == report.Unsupported {
		result.Outcome = report.Fail
	}
	e.Expected.Apply(e.runner.Info().Name, &result)
	if result.Outcome.Bad() {
		result.Repeat = e.Repeat(c)
	}
	if result.Outcome == report.Fail {
		e.mu.Lock()
		defer e.mu.Unlock()
		if c.stage == prerequisite && e.broken == "" {
			e.broken = c.Name
		}
		if crashed {
			e.crashes[c.op]++
		}
	}
	return result
}

func (e *execution) reasonToSkip(c *Case) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.broken != "" && c.stage != prerequisite:
		return "they rely on " + e.broken + ", which failed"
	case e.crashes[c.op] >= maxCrashes:
		return fmt.Sprintf("the device crashed or hung in %d cases of %s", maxCrashes, c.op)
	}
	return ""
}
