package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/sheaf/sheaf/device"
)

// shownFailures keeps the first failures within reach on a terminal.
const shownFailures = 20

// Text describes one device's run for a terminal. Its last line is the digest.
func (r *Report) Text(d *Device) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s (%s), driver %s\n", d.Name,
		cmp.Or(d.Model, "unknown model"), cmp.Or(string(d.Platform), "unknown platform"), cmp.Or(d.Driver, "none"))
	fmt.Fprintf(&b, "sheaf %s, %s, %s; %s tier", r.Library, r.Go, r.Host, r.Tier)
	if r.Filter != "" {
		fmt.Fprintf(&b, ", cases matching %s", r.Filter)
	}
	if d.InexactSums {
		b.WriteString("; float sums are held to an error bound")
	}
	b.WriteString("\n\n" + failures(d.Cases) + table(d.Cases) + skips(d.Cases))
	for _, fault := range d.Faults {
		b.WriteString(fault + "\n")
	}
	verdict := "FAIL"
	if d.Passed {
		verdict = "PASS"
	}
	var counts []string
	for _, o := range outcomes {
		counts = append(counts, fmt.Sprint(d.Counts[o], " ", o))
	}
	if d.FirstReleaseDigest != "" {
		fmt.Fprintf(&b, "the first release's cases alone give %s\n", d.FirstReleaseDigest)
	}
	fmt.Fprintf(&b, "%s %s: %s\ndigest %s\n", verdict, d.Name, strings.Join(counts, ", "), d.Digest)
	return strings.Map(printable, b.String())
}

// printable keeps text from a driver or a file from driving the terminal.
func printable(r rune) rune {
	if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
		return r
	}
	return unicode.ReplacementChar
}

func failures(results []Result) string {
	var b strings.Builder
	count := 0
	for _, r := range results {
		if !r.Outcome.Bad() {
			continue
		}
		count++
		if count <= shownFailures {
			details := strings.ReplaceAll(r.Details(), "\n", "\n    ")
			fmt.Fprintf(&b, "%s %s\n    %s\n\n", strings.ToUpper(string(r.Outcome)), r.Name, details)
		}
	}
	if count > shownFailures {
		fmt.Fprintf(&b, "... and %d more, which the JSON and JUnit reports hold\n\n", count-shownFailures)
	}
	return b.String()
}

// skips says why cases were skipped, once for each reason.
func skips(results []Result) string {
	var reasons []string
	counts := map[string]int{}
	for _, r := range results {
		if r.Outcome == Skipped {
			counts[r.Message]++
			if counts[r.Message] == 1 {
				reasons = append(reasons, r.Message)
			}
		}
	}
	var b strings.Builder
	for _, reason := range reasons {
		fmt.Fprintf(&b, "skipped %d: %s\n", counts[reason], reason)
	}
	return b.String()
}

var shortDType = strings.NewReplacer("uint", "u", "int", "i", "bfloat", "bf", "float", "f", "complex", "c")

const legend = "N: N cases, all pass   N/M: N of M pass, the rest are unsupported, skipped or expected failures\n" +
	"N!: N fail or pass unexpectedly   .: no case\n\n"

// table sets ops against dtypes. Cases of no dtype have the first column.
func table(results []Result) string {
	if len(results) == 0 {
		return ""
	}
	columns := []string{""}
	for d := device.Bool; d <= device.Complex128; d++ {
		columns = append(columns, d.String())
	}
	var ops []string
	cells := map[[2]string]cell{}
	for _, r := range results {
		if !slices.Contains(ops, r.Op) {
			ops = append(ops, r.Op)
		}
		key := [2]string{r.Op, r.DType}
		cells[key] = cells[key].with(r.Outcome)
	}
	width := len(slices.MaxFunc(ops, func(a, b string) int { return len(a) - len(b) }))
	rows := fmt.Sprintf("%*s\t%s\t\n", width, "", shortDType.Replace(strings.Join(columns, "\t")))
	for _, op := range ops {
		row := []string{fmt.Sprintf("%-*s", width, op)}
		for _, dtype := range columns {
			row = append(row, cells[[2]string{op, dtype}].String())
		}
		rows += strings.Join(row, "\t") + "\t\n"
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 1, ' ', tabwriter.AlignRight)
	_, _ = w.Write([]byte(rows)) // a Builder takes everything
	_ = w.Flush()
	return b.String() + legend
}

type cell struct{ cases, passed, bad int }

func (c cell) with(o Outcome) cell {
	c.cases++
	if o == Pass {
		c.passed++
	} else if o.Bad() {
		c.bad++
	}
	return c
}

func (c cell) String() string {
	switch {
	case c.cases == 0:
		return "."
	case c.bad > 0:
		return fmt.Sprintf("%d!", c.bad)
	case c.passed < c.cases:
		return fmt.Sprintf("%d/%d", c.passed, c.cases)
	default:
		return fmt.Sprint(c.cases)
	}
}
