package kernels

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func eachFamily(t *testing.T, test func(t *testing.T, prelude string, entries []string)) {
	for _, family := range families() {
		prelude, entries, err := split(family)
		require.NoError(t, err)
		require.NotEmpty(t, entries)
		t.Run(family, func(t *testing.T) { test(t, prelude, entries) })
	}
}

func TestEverySourceHasItsPTX(t *testing.T) {
	sources, err := filepath.Glob("*.cu")
	require.NoError(t, err)
	for i, source := range sources {
		sources[i] = strings.TrimSuffix(source, ".cu")
	}
	assert.ElementsMatch(t, sources, families())
}

// These instructions would give other bits than a CPU does. A float add or
// multiply with no rounding mode may be fused by the driver's compiler.
// No compiler fuses into fma.rz, with which the kernels find a remainder that is exact.
var inexact = regexp.MustCompile(`^(fma\.r[nmp]|mad\.|atom\.|red\.).*f(16|32|64)|\.ftz|\.approx|\.full|^(add|sub|mul)\.f`)

func TestArithmeticIsExact(t *testing.T) {
	eachFamily(t, func(t *testing.T, _ string, entries []string) {
		words := map[string]bool{}
		for _, entry := range entries {
			for word := range strings.FieldsSeq(entry) {
				if strings.Contains(word, ".") {
					words[word] = true
				}
			}
		}
		require.Contains(t, words, ".param")
		for word := range words {
			assert.NotRegexp(t, inexact, word)
		}
	})
}

func TestKernelsFitTheOldestGPU(t *testing.T) {
	const maxSharedBytes = 48 << 10
	shared := regexp.MustCompile(`^\.shared \.align \d+ \.\w(\d+) (\w+)(?:\[(\d+)\])?;`)
	eachFamily(t, func(t *testing.T, prelude string, entries []string) {
		assert.Contains(t, prelude, ".version 8.0\n.target sm_75\n")
		for _, entry := range entries {
			assert.True(t, strings.HasSuffix(entry, "}\n") && !strings.Contains(entry, ".func"), "%s is not self-contained", entryName(entry))
			bytes := 0
			for line := range strings.Lines(prelude + entry) {
				if !strings.HasPrefix(line, ".shared") {
					continue
				}
				match := shared.FindStringSubmatch(line)
				require.NotNil(t, match, line)
				bits, _ := strconv.Atoi(match[1])
				count, _ := strconv.Atoi(match[3])
				if strings.Contains(entry, match[2]) {
					bytes += bits / 8 * max(count, 1)
				}
			}
			assert.LessOrEqual(t, bytes, maxSharedBytes, entryName(entry))
		}
	})
}

func TestModuleHasOneKernel(t *testing.T) {
	ptx, err := Module("gather_1")
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(ptx, entryStart))
	assert.Contains(t, ptx, entryStart+"gather_1(")
	for _, name := range []string{"gather_3", "nothing", ""} {
		_, err := Module(name)
		assert.Error(t, err)
	}
}
