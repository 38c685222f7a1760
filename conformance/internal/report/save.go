package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/sheaf/sheaf/internal/atomicfile"
)

// Files says where a report goes. An empty path leaves its format out.
type Files struct {
	JSON, JUnit string
	Stdout      io.Writer // for the path "-", and any other name of standard output
}

func isStdout(path string) bool { return path == "-" || atomicfile.IsStdout(path) }

// UseStdout reports whether a report goes to standard output, which must then hold nothing else.
func (f Files) UseStdout() bool { return isStdout(f.JSON) || isStdout(f.JUnit) }

// Collide reports whether both formats would go to one file.
func (f Files) Collide() bool {
	if isStdout(f.JSON) || isStdout(f.JUnit) {
		return isStdout(f.JSON) && isStdout(f.JUnit)
	}
	return atomicfile.Same(f.JSON, f.JUnit)
}

// Check reports what Save is sure to fail on, so that a long run is not wasted.
func (f Files) Check() error {
	if f.Collide() {
		return errors.New("the JSON and JUnit reports name the same file")
	}
	for _, path := range []string{f.JSON, f.JUnit} {
		if path == "" || isStdout(path) {
			continue
		}
		if err := atomicfile.Check(path); err != nil {
			return fmt.Errorf("cannot write the report %s: %w", path, err)
		}
	}
	return nil
}

// Save writes r to the files, which it replaces whole or not at all.
func (f Files) Save(r *Report) error {
	var outputs []atomicfile.Output
	var printed error
	for _, o := range []atomicfile.Output{{Path: f.JSON, Write: r.WriteJSON}, {Path: f.JUnit, Write: r.WriteJUnit}} {
		if isStdout(o.Path) {
			printed = o.Write(f.Stdout)
		} else if o.Path != "" {
			outputs = append(outputs, o)
		}
	}
	return errors.Join(printed, atomicfile.Write(context.Background(), outputs...))
}

// WriteJSON writes the report as JSON.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}
