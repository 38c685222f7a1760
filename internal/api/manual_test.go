package api

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// given is what a fragment may use without declaring it.
const given = `package manual
import (
	"fmt"
	"testing"

	"` + module + `/conformance"
	"` + module + `/cpu"
	"` + module + `/device"
	"` + module + `/ops"
	"` + module + `/tensor"
	"` + module + `/tensorfile"
)
var (
	t            *testing.T
	table, index *tensor.Tensor
	mydevice     struct{ Open func() (device.Device, error) }
)
type driver struct{ device.Driver }
`

var (
	goBlock    = regexp.MustCompile("(?ms)^(?:<!-- from (\\S+) -->\r?\n)?```go\r?\n(.*?)^```")
	importLine = regexp.MustCompile(`(?m)^import .*$`)
)

func TestGoInTheManualCompiles(t *testing.T) {
	packages, _ := compile(t)
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		blocks := goBlock.FindAllStringSubmatch(string(text), -1)
		require.Len(t, blocks, strings.Count(string(text), "```go"), page)
		for _, block := range blocks {
			if source, code := block[1], block[2]; source == "" {
				assert.NoError(t, typeCheck(packages, code), "%s:\n%s", page, code)
			} else { // a quotation of code that has tests of its own
				quoted, err := os.ReadFile("../../" + source)
				require.NoError(t, err)
				assert.Contains(t, string(quoted), code, "%s quotes %s", page, source)
			}
		}
	}
}

func TestWrongGoIsFound(t *testing.T) {
	packages, _ := compile(t)
	for code, says := range map[string]string{
		"ops.Gather(cpu.Stream(), table, index)":     "not enough arguments",
		"func f() { tensor.Ones() }":                 "undefined: tensor.Ones",
		`import _ "` + module + `/gpu"`:              "could not import",
		"package main\nfunc main() { cpu.Stream() }": "undefined: cpu",
		"package main\nfunc main() { unused := 1 }":  "not used",
		"if {": "missing condition",
	} {
		assert.ErrorContains(t, typeCheck(packages, code), says, code)
	}
}

// typeCheck takes a whole file, or a fragment: some imports, and then either
// functions or statements. A fragment may leave names unused.
func typeCheck(packages types.Importer, code string) error {
	whole := strings.HasPrefix(code, "package ")
	if !whole {
		imports := strings.Join(importLine.FindAllString(code, -1), "\n")
		body := strings.TrimSpace(importLine.ReplaceAllString(code, ""))
		if !strings.HasPrefix(body, "func ") {
			body = fmt.Sprintf("func _() error {\n%s\nreturn nil\n}", body)
		}
		code = strings.Replace(given, "\n", "\n"+imports+"\n", 1) + body
	}
	// The reader's own module stands where the example device does.
	code = strings.ReplaceAll(code, "example.com/mydevice", module+"/examples/plaindevice")

	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", code, 0)
	if err != nil {
		return err
	}
	var faults []error
	config := types.Config{Importer: packages, Error: func(err error) {
		if whole || !strings.Contains(err.Error(), "and not used") {
			faults = append(faults, err)
		}
	}}
	_, _ = config.Check("", files, []*ast.File{file}, nil) // Error has seen every fault
	return errors.Join(faults...)
}
