//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/standintest"
	"github.com/sheaf/sheaf/tensor"
)

// The whole of these tests takes minutes, so they are short unless this is set.
var thorough = flag.Bool("thorough", false, "run the long tests too, as make test-npu does")

func TestMain(m *testing.M) {
	if flag.Parse(); !*thorough {
		must(0, flag.Set("test.short", "true"))
	}
	os.Exit(standintest.Main(m, "internal/standin"))
}

func needThorough(t *testing.T) {
	if !*thorough {
		t.Skip("it needs the flag -thorough")
	}
}

var (
	aclnn = standintest.Config{Release: 9}
	aclop = standintest.Config{API: "aclop"}
)

// bothAPIs runs a test through each interface of a 910B.
func bothAPIs(t *testing.T, test func(*testing.T, standintest.Config)) {
	t.Run("aclnn", func(t *testing.T) { test(t, aclnn) })
	t.Run("aclop", func(t *testing.T) { test(t, aclop) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open returns a stream on a new stand-in. The test must break no rule and leak nothing.
func open(t *testing.T, c standintest.Config) device.Stream {
	standintest.Start(t, c)
	dev, err := new(driver).Open("npu")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	return must(dev.Stream())
}

func upload[T tensor.Element](s device.Stream, data []T, shape ...int) *tensor.Tensor {
	return must(must(tensor.FromSlice(data, shape...)).To(s))
}

// logged returns the rest of each line of log that starts with prefix.
func logged(log []string, prefix string) []string {
	var found []string
	for _, line := range log {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			found = append(found, rest)
		}
	}
	return found
}
