//go:build cgo && linux && (amd64 || arm64)

package standintest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
)

var (
	root string

	// The go command reuses a result until something changes that was read during the tests.
	dependOnSource func()

	reset func(chip string, memory int, initialized bool)
	fail  func(function string, n int, code int32) bool
	calls func() string
	traps func() string
	live  func() int32
	used  func(device int32) int
)

// Main builds the stand-in from the folder source and runs the tests.
func Main(m *testing.M, source string) int {
	var err error
	if root, err = os.MkdirTemp("", "sheaf-standin"); err == nil {
		defer os.RemoveAll(root)
		err = install(source)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "installing the stand-in for ACL:", err)
		return 1
	}
	return m.Run()
}

// Home returns the root of an installation with the libraries of CANN 8 or 9.
func Home(release int) string { return filepath.Join(root, fmt.Sprint("cann", release)) }

func install(source string) error {
	dependOnSource = sync.OnceFunc(func() { _, _ = os.ReadDir(source) })
	compiler, err := exec.Command("go", "env", "CC").Output()
	if err != nil {
		return fmt.Errorf("go env CC: %w", err)
	}
	for _, release := range []int{8, 9} {
		out, err := exec.Command("make", "-C", source, fmt.Sprint("-j", runtime.NumCPU()), "CC="+strings.TrimSpace(string(compiler)),
			fmt.Sprint("LAYOUT=", release), "OUT="+filepath.Join(Home(release), "lib64"), "OBJ="+filepath.Join(root, "obj")).CombinedOutput()
		if err != nil {
			return fmt.Errorf("make: %w\n%s", err, out)
		}
	}
	library, err := purego.Dlopen(filepath.Join(Home(8), "lib64", "libsheaf_standin.so"), purego.RTLD_NOW)
	if err != nil {
		return err
	}
	functions := map[string]any{"reset": &reset, "fail": &fail, "calls": &calls, "traps": &traps, "live": &live, "used": &used}
	for name, function := range functions {
		purego.RegisterLibFunc(function, library, "sheaf_standin_"+name)
	}
	return os.Setenv("TMPDIR", root) // for the folders of aclop
}

// A Config describes the machine to stand in for. The zero Config is a 910B with CANN 8.
type Config struct {
	Chip        string // "910", "910B" or "310P"
	Release     int    // of CANN: 8 or 9
	API         string // the value of SHEAF_NPU_API
	Memory      int    // bytes on each device
	Initialized bool   // whether another library has called aclInit
}

func (c Config) String() string {
	return fmt.Sprintf("%s-cann%d-%s", cmp.Or(c.Chip, "910B"), cmp.Or(c.Release, 8), cmp.Or(c.API, "default"))
}

// Reset makes the stand-in as it is in a new process, and points the environment at it.
func Reset(t testing.TB, c Config) {
	dependOnSource()
	t.Setenv("ASCEND_HOME_PATH", Home(cmp.Or(c.Release, 8)))
	t.Setenv("SHEAF_NPU_API", c.API)
	reset(c.Chip, c.Memory, c.Initialized)
}

// Start resets the stand-in, and fails t if it breaks a rule or ends with a leak.
func Start(t testing.TB, c Config) {
	Reset(t, c)
	t.Cleanup(func() {
		assert.Empty(t, Traps(), "rules broken")
		assert.Zero(t, Live(), "objects and allocations left")
	})
}

// Any and Task stand for a function in Fail.
const (
	Any  = ""     // every function, and every queued task
	Task = "task" // every queued task
)

// Fail makes call n, from 1, of a function fail with code and do nothing.
func Fail(function string, n, code int) { fail(function, n, int32(code)) }

// Failed cancels Fail, and reports whether the failure had come about.
func Failed() bool { return !fail(Any, 0, 0) }

// Calls returns the log since it was last asked for; the first call after Reset starts it.
// A line is the name of a function, or one of "copy DIRECTION BYTES",
// "operator NAME INPUT...", "compile NAME", "aicpu NAME DTYPE" and "python".
func Calls() []string { return strings.FieldsFunc(calls(), func(r rune) bool { return r == '\n' }) }

// Traps returns a line for each rule that has been broken since it was last asked.
func Traps() string { return traps() }

// Live counts the objects and allocations that have not been released.
func Live() int { return int(live()) }

// Function sets f, a pointer to a func variable, to a function of the runtime, which
// has been loaded. Through it a test can act as another library in the process.
func Function(f any, name string) { purego.RegisterLibFunc(f, purego.RTLD_DEFAULT, name) }

// Used returns the bytes that are allocated on a device.
func Used(device int) int { return used(int32(device)) }
