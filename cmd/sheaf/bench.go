package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/cmd/sheaf/internal/workload"
	"github.com/sheaf/sheaf/device"
)

// sweepBudget keeps a sweep of hundreds of cases to minutes.
const sweepBudget = 35 * time.Millisecond

type benchFlags struct {
	device, run, size        string
	json, sweep, list, stdin bool
	sets                     []string
	meter                    workload.Meter
	loopSet                  bool
}

func newBenchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Time the workloads, beside this machine's copy rate",
		Long: `Bench times workloads through the public ops, writing into existing outputs.
It first checks every bit of each result against plain Go. The sets are:

  large      28 calls that run at the rate of memory, and 2 small ones
  everyday   20 calls of the sizes that training and serving steps have
  prepared   the everyday scatters and gradients, by a prepared index
  jobs       9 whole jobs: training steps, graph layers, routing to experts
  serve      5 lookups in quantised tables, or 3 on a GPU

GB/s counts the fewest bytes that the op must read and write, and "of copy" is
that rate over the best one at which this machine copies memory. A CPU uses
GOMAXPROCS threads, and a call is also compared with a loop on one goroutine.

With --sweep it times several hundred cases named KIND/WHAT/VALUE instead, which
vary the row width, dtype, index type, layout, table size and amount of work.`,
		Example: `  sheaf bench
  sheaf bench --set everyday,jobs
  sheaf bench --device cuda --run 'gather_grad/' --json
  sheaf bench --sweep --list
  sheaf bench --sweep --run '^gather/(width|int32)/'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.loopSet = cmd.Flags().Changed("loop")
			if f.sweep && !cmd.Flags().Changed("time") {
				f.meter.Budget = sweepBudget
			}
			return f.bench(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.device, "device", "cpu", "the device to time; see 'sheaf devices'")
	flags.StringVar(&f.run, "run", "", "only the workloads whose names match this `regexp`")
	flags.StringSliceVar(&f.sets, "set", nil, "only these `sets` (default: all, but prepared only at a gpu's size)")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	flags.BoolVar(&f.sweep, "sweep", false, "time the sweep over widths, layouts and sizes")
	flags.BoolVar(&f.list, "list", false, "list the workloads without running them")
	flags.StringVar(&f.size, "size", "", "scale the work for a cpu or a gpu (default: as suits the device)")
	flags.DurationVar(&f.meter.Budget, "time", workload.FullBudget, "about how long one timing takes; "+sweepBudget.String()+" with --sweep")
	flags.BoolVar(&f.meter.Loop, "loop", false, "also time the plain Go loop (default: on a CPU)")
	flags.BoolVar(&f.meter.Free, "free", false, "also time the op without Into, freeing each result")
	flags.BoolVar(&f.stdin, "stdin", false, "answer each name on standard input with a line of JSON, for make bench")
	cmd.MarkFlagsMutuallyExclusive("stdin", "list")
	cmd.MarkFlagsMutuallyExclusive("set", "sweep")
	return cmd
}

func (f *benchFlags) bench(cmd *cobra.Command) (err error) {
	pattern, err := f.validate()
	if err != nil {
		return err
	}
	dev, err := device.Open(f.device)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	info := dev.Info()
	if f.size == "" {
		f.size = string(workload.SizeFor(info))
	}
	if !f.loopSet {
		f.meter.Loop = info.HostMemory
	}
	specs, err := f.choose(pattern, info)
	if err != nil {
		return err
	}
	if f.list {
		return listWorkloads(cmd.OutOrStdout(), specs, f.json)
	}

	b := benchRun{meter: f.meter, out: cmd.OutOrStdout(), progress: newBenchProgress(cmd.ErrOrStderr())}
	if err := b.start(dev, workload.Size(f.size)); err != nil {
		return err
	}
	if f.stdin {
		return b.answer(cmd.InOrStdin(), specs)
	}
	return b.measureAll(specs, f.json)
}

// validate checks the flags, and returns --run compiled.
func (f *benchFlags) validate() (*regexp.Regexp, error) {
	if size := workload.Size(f.size); size != "" && size != workload.CPU && size != workload.GPU {
		return nil, usagef("--size is %q; choose from cpu, gpu", f.size)
	}
	for _, set := range f.sets {
		if !slices.Contains(workload.Sets(), workload.Set(set)) {
			return nil, usagef("--set has %q; choose from %v", set, workload.Sets())
		}
	}
	if f.meter.Budget < 0 {
		return nil, usagef("--time is %v; it cannot be negative", f.meter.Budget)
	}
	pattern, err := regexp.Compile(f.run)
	if err != nil {
		return nil, usagef("--run: %w", err)
	}
	return pattern, nil
}

// choose returns the workloads that the flags select.
func (f *benchFlags) choose(pattern *regexp.Regexp, info device.Info) ([]workload.Spec, error) {
	size := workload.Size(f.size)
	specs, err := workload.Load(size, slices.DeleteFunc(workload.Sets(), f.omits)...)
	if err != nil {
		return nil, err
	}
	switch sweep := workload.Sweep(size, info.HostMemory); {
	case f.stdin:
		specs = append(specs, sweep...)
	case f.sweep:
		specs = sweep
	}
	specs = slices.DeleteFunc(specs, func(w workload.Spec) bool { return !pattern.MatchString(w.Name) })
	if len(specs) == 0 {
		return nil, fmt.Errorf("no workload matches --run %q; --list shows their names", f.run)
	}
	return specs, nil
}

// omits reports whether the flags leave a set out.
func (f *benchFlags) omits(set workload.Set) bool {
	if len(f.sets) > 0 {
		return !slices.Contains(f.sets, string(set))
	}
	return set == workload.Prepared && workload.Size(f.size) == workload.CPU && !f.stdin
}

// A benchReport is what --json prints.
type benchReport struct {
	Sheaf    string            `json:"sheaf"`
	Device   string            `json:"device"`
	Model    string            `json:"model"`
	Driver   string            `json:"driver,omitempty"`
	Platform device.Platform   `json:"platform"`
	Threads  int               `json:"threads"`
	Size     workload.Size     `json:"size"`
	CopyRate float64           `json:"copy_gb_per_s"`
	Results  []workload.Result `json:"results,omitempty"`
}

// A benchRun times workloads on one stream.
type benchRun struct {
	meter    workload.Meter
	out      io.Writer
	progress benchProgress
	stream   device.Stream
	report   benchReport
}

// start opens the stream and fills in the head of the report.
func (b *benchRun) start(dev device.Device, size workload.Size) (err error) {
	if b.stream, err = dev.Stream(); err != nil {
		return err
	}
	info := dev.Info()
	b.report = benchReport{
		Sheaf: buildName(), Threads: runtime.GOMAXPROCS(0), Size: size,
		Device: info.Name, Model: info.Model, Driver: info.Driver, Platform: info.Platform,
	}
	b.progress.show("copy rate")
	defer b.progress.clear()
	if b.report.CopyRate, err = b.meter.CopyRate(b.stream, size); err != nil {
		return fmt.Errorf("measuring the copy rate: %w", err)
	}
	return nil
}

// measureAll prints a table as the results come, or JSON at the end. It goes on
// after a failure. Unsupported work is a failure only if there is no other.
func (b *benchRun) measureAll(specs []workload.Spec, asJSON bool) error {
	table := newBenchTable(b.meter, specs)
	var failures []error
	write := func(text string) {
		if asJSON {
			return
		}
		if _, err := io.WriteString(b.out, text); err != nil {
			failures = append(failures, err)
		}
	}
	write(table.head(&b.report))
	for i, w := range specs {
		b.progress.show(fmt.Sprintf("[%d/%d] %s", i+1, len(specs), w.Name))
		result, err := b.meter.Measure(b.stream, w, b.report.CopyRate)
		b.progress.clear()
		if err != nil && !errors.Is(err, device.ErrUnsupported) {
			failures = append(failures, fmt.Errorf("%s: %w", w.Name, err))
		}
		b.report.Results = append(b.report.Results, result)
		write(table.row(result))
	}
	if len(failures) == 0 && !slices.ContainsFunc(b.report.Results, func(r workload.Result) bool { return r.Error == "" }) {
		failures = append(failures, fmt.Errorf("every chosen workload is unsupported on %s", b.report.Device))
	}
	if asJSON {
		failures = append(failures, writeBenchJSON(b.out, &b.report))
	}
	return errors.Join(failures...)
}

// answer prints the head of the report, and then a result for each name that it
// reads, so that a caller can time other programs in between.
func (b *benchRun) answer(names io.Reader, specs []workload.Spec) error {
	out := json.NewEncoder(b.out)
	if err := out.Encode(&b.report); err != nil {
		return err
	}
	lines := bufio.NewScanner(names)
	for lines.Scan() {
		result := workload.Result{Name: lines.Text(), Error: "no workload has this name"}
		if i := slices.IndexFunc(specs, func(w workload.Spec) bool { return w.Name == result.Name }); i >= 0 {
			result, _ = b.meter.Measure(b.stream, specs[i], b.report.CopyRate) // the result holds the error
		}
		if err := out.Encode(result); err != nil {
			return err
		}
	}
	return lines.Err()
}
