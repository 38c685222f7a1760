// Support rewrites the support tables in docs/devices.md from reports of
// `sheaf check --json`. Each device in the reports gets a column.
//
//	go run ./conformance/internal/support docs/devices.md REPORT.json...
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/sheaf/sheaf/conformance/internal/report"
)

// The tables lie between these lines of the page.
const opening, closing = "<!-- support -->\n", "<!-- /support -->"

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: support PAGE REPORT.json...")
	}
	if err := update(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func update(page string, paths []string) error {
	reports := make([]report.Report, len(paths))
	for i, path := range paths {
		if err := load(path, &reports[i]); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(text), opening)
	_, after, found := strings.Cut(rest, closing)
	if !found {
		return fmt.Errorf("%s has no lines %q and %q", page, opening, closing)
	}
	return os.WriteFile(page, []byte(before+opening+runTable(reports)+"\n"+opTable(reports)+closing+after), 0o666)
}

func load(path string, r *report.Report) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, r); err != nil {
		return err
	}
	if r.Version != report.Version || r.Filter != "" {
		return fmt.Errorf("not a version %d report of a whole tier", report.Version)
	}
	return nil
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func header(names ...string) string {
	return row(names...) + "|" + strings.Repeat("---|", len(names)) + "\n"
}

// runTable says what each device ran on, and how it did.
func runTable(reports []report.Report) string {
	const digestLen = 12
	table := header("Device", "Ran on", "Driver", "Tier", "Pass", "Fail", "Unsupported", "Skipped", "Digest")
	for _, r := range reports {
		for _, d := range r.Devices {
			failed := d.Counts[report.Fail] + d.Counts[report.ExpectedFailure] + d.Counts[report.UnexpectedPass] + len(d.Faults)
			driver, _, _ := strings.Cut(d.Driver, " in /") // a folder means nothing on another machine
			table += row("`"+d.Name+"`", fmt.Sprintf("**%s**: %s", d.Platform, d.Model), driver, r.Tier,
				fmt.Sprint(d.Counts[report.Pass]), fmt.Sprint(failed), fmt.Sprint(d.Counts[report.Unsupported]), fmt.Sprint(d.Counts[report.Skipped]),
				fmt.Sprintf("`%.*s`", digestLen, strings.TrimPrefix(d.Digest, "sha256:")))
		}
	}
	return table
}

// opTable sets ops against devices.
func opTable(reports []report.Report) string {
	var devices []report.Device
	names, ops := []string{"Op"}, []string{}
	for _, r := range reports {
		for _, d := range r.Devices {
			devices, names = append(devices, d), append(names, "`"+d.Name+"`")
			for _, c := range d.Cases {
				if !slices.Contains(ops, c.Op) {
					ops = append(ops, c.Op)
				}
			}
		}
	}
	table := header(names...)
	for _, op := range ops {
		cells := []string{"`" + op + "`"}
		for _, d := range devices {
			cells = append(cells, passes(d.Cases, op))
		}
		table += row(cells...)
	}
	return table
}

// passes says how many of the cases of op that ran have passed.
func passes(cases []report.Result, op string) string {
	var ran, passed int
	for _, c := range cases {
		if c.Op == op && c.Outcome != report.Skipped {
			ran++
			if c.Outcome == report.Pass {
				passed++
			}
		}
	}
	if passed == ran && ran > 0 {
		return "all"
	}
	return fmt.Sprintf("%d of %d", passed, ran)
}
