// Package api holds the library to api.txt, the list of what it exports, and the
// Go code in the manual to the library.
package api

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	module   = "github.com/sheaf/sheaf"
	listFile = "../../api.txt"
)

var add = flag.Bool("add", false, "add new names to api.txt; nothing is ever removed")

func TestExportedNamesAreThoseListed(t *testing.T) {
	exported := exportedFeatures(t)
	text, err := os.ReadFile(listFile)
	require.NoError(t, err)
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })

	for _, line := range listed {
		if !slices.Contains(exported, line) {
			t.Errorf("removed or changed, which breaks programs: %s", line)
		}
	}
	for _, line := range exported {
		if !slices.Contains(listed, line) && !*add {
			t.Errorf("new; unexport it, or promise it with go test ./internal/api -add: %s", line)
		}
	}
	if *add && !t.Failed() {
		require.NoError(t, os.WriteFile(listFile, []byte(strings.Join(exported, "\n")+"\n"), 0o666))
	}
}

// compile returns an importer for the module and all that it imports, and the paths
// of the packages that another module can import.
func compile(t *testing.T) (packages types.Importer, public []string) {
	if testing.Short() {
		t.Skip("compiles every package")
	}
	out, err := exec.Command("go", "list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", module+"/...").Output()
	require.NoError(t, err)
	dependOn(t, ".") // where a new package would appear
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.SplitN(strings.TrimRight(line, "\r\n"), " ", 3)
		path, name := fields[0], fields[1]
		compiled[path] = fields[2]
		if folder, ours := strings.CutPrefix(path, module+"/"); ours {
			dependOn(t, folder)
		}
		if strings.HasPrefix(path, module) && !strings.Contains(path, "/internal") && name != "main" {
			public = append(public, path)
		}
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path])
	}), public
}

// dependOn makes a change in one of the module's folders void the cached result
// of the test. That cache knows only what this process opens.
func dependOn(t *testing.T, folder string) {
	_, err := os.ReadDir("../../" + folder)
	require.NoError(t, err)
}

// exportedFeatures returns a sorted line for each thing that another module can use.
func exportedFeatures(t *testing.T) []string {
	packages, public := compile(t)
	var lines []string
	for _, path := range public {
		pkg, err := packages.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				for _, feature := range features(pkg.Scope().Lookup(name)) {
					lines = append(lines, strings.TrimPrefix(path, module+"/")+": "+feature)
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func features(object types.Object) []string {
	qualify := func(pkg *types.Package) string {
		if pkg == object.Pkg() {
			return ""
		}
		return pkg.Name()
	}
	whole := types.ObjectString(object, qualify)
	if constant, ok := object.(*types.Const); ok {
		return []string{whole + " = " + constant.Val().ExactString()}
	}
	named, ok := object.Type().(*types.Named)
	if _, isType := object.(*types.TypeName); !ok || !isType {
		return []string{whole}
	}

	// A struct may gain fields, so each has a line. An interface may not change at all.
	lines := []string{whole}
	if fields, ok := named.Underlying().(*types.Struct); ok {
		lines[0] = fmt.Sprintf("type %s struct, comparable: %t", object.Name(), types.Comparable(named))
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("type %s struct, %s", object.Name(), types.ObjectString(field, qualify)))
			}
		}
	}
	for method := range named.Methods() {
		if method.Exported() {
			lines = append(lines, types.ObjectString(method, qualify))
		}
	}
	return lines
}
