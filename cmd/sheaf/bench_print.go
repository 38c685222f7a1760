package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/sheaf/sheaf/cmd/sheaf/internal/workload"
	"github.com/sheaf/sheaf/device"
)

// A benchTable formats results one row at a time, so its widths are set in advance.
type benchTable struct {
	meter     workload.Meter
	nameWidth int
}

func newBenchTable(meter workload.Meter, specs []workload.Spec) benchTable {
	t := benchTable{meter: meter, nameWidth: len("workload")}
	for _, w := range specs {
		t.nameWidth = max(t.nameWidth, len(w.Name))
	}
	return t
}

func (t benchTable) head(r *benchReport) string {
	text := fmt.Sprintf("%s (%s), GOMAXPROCS %d, copy rate %.1f GB/s\n", r.Device, r.Model, r.Threads, r.CopyRate)
	if r.Platform != device.Hardware {
		text += fmt.Sprintf("platform: %s, so these times say nothing about real hardware\n", r.Platform)
	}
	text += fmt.Sprintf("\n%-*s %11s %8s %8s", t.nameWidth, "workload", "µs", "GB/s", "of copy")
	if t.meter.Loop {
		text += fmt.Sprintf(" %12s %9s", "Go loop µs", "speed-up")
	}
	if t.meter.Free {
		text += fmt.Sprintf(" %13s %9s", "with Free µs", "over Into")
	}
	return text + "\n"
}

func (t benchTable) row(r workload.Result) string {
	text := fmt.Sprintf("%-*s ", t.nameWidth, r.Name)
	if r.Error != "" {
		return text + r.Error + "\n"
	}
	text += fmt.Sprintf("%11.2f %8.1f %7.0f%%", r.Micros, r.Rate, 100*r.CopyShare)
	if r.LoopMicros != 0 {
		text += fmt.Sprintf(" %12.2f %9.2f", r.LoopMicros, r.LoopMicros/r.Micros)
	}
	if r.FreeMicros != 0 {
		text += fmt.Sprintf(" %13.2f %9.2f", r.FreeMicros, r.FreeMicros/r.Micros)
	}
	return text + "\n"
}

func listWorkloads(w io.Writer, specs []workload.Spec, asJSON bool) error {
	if asJSON {
		return writeBenchJSON(w, specs)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range specs {
		fmt.Fprintf(table, "%s\t%s\tx %v", s.Name, s.DType, s.X)
		if s.Index != nil {
			fmt.Fprintf(table, ", index %v", s.Index)
		}
		if s.Full != nil {
			fmt.Fprintf(table, " to %v", s.Full)
		}
		if s.Shifts != nil {
			fmt.Fprintf(table, " by %v on axes %v", s.Shifts, s.Axes)
		}
		if s.Format != "" {
			fmt.Fprintf(table, ", from %s", s.Format)
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

func writeBenchJSON(w io.Writer, v any) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(v)
}

// A benchProgress keeps one line of status on a terminal, and is silent elsewhere.
type benchProgress struct{ terminal io.Writer }

func newBenchProgress(w io.Writer) benchProgress {
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return benchProgress{w}
	}
	return benchProgress{io.Discard}
}

func (p benchProgress) show(status string) { fmt.Fprintf(p.terminal, "\r\x1b[K%s", status) }
func (p benchProgress) clear()             { p.show("") }
