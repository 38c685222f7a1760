package report

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sheaf/sheaf/internal/atomicfile"
)

// Save replaces the files at those of the two paths that are not empty.
func (r *Report) Save(jsonPath, junitPath string) error {
	var outputs []atomicfile.Output
	for _, o := range []atomicfile.Output{{Path: jsonPath, Write: r.WriteJSON}, {Path: junitPath, Write: r.WriteJUnit}} {
		if o.Path != "" {
			outputs = append(outputs, o)
		}
	}
	return atomicfile.Write(context.Background(), outputs...)
}

// WriteJSON writes the report as JSON.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// CheckPaths reports a path that Save is sure to fail on, so that a long run is
// not wasted. It ignores empty ones.
func CheckPaths(paths ...string) error {
	for _, path := range paths {
		if path == "" {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return fmt.Errorf("cannot write the report %s: it is a folder", path)
		}
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("cannot write the report %s: %w", path, err)
		}
	}
	return nil
}
