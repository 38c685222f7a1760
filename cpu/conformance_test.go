package cpu_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/conformance"
	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

var thorough = flag.Bool("thorough", false, "run the quick tier on every path, as make test-thorough does")

// Only large operands are divided among workers, so one worker need not rerun the rest.
// Without -thorough, the quick tier is for the best instruction set on several workers,
// and the other paths take the short one.
func TestConformance(t *testing.T) {
	for _, name := range device.Names() {
		isa, ok := strings.CutPrefix(name, "cpu:")
		if !ok {
			continue
		}
		for workers, cases := range map[int]string{1: "^contract/|/many-", 7: ""} {
			t.Run(fmt.Sprintf("%s-%d", isa, workers), func(t *testing.T) {
				if !*thorough && (workers == 1 || isa != routine.Usable()[0].String()) {
					shorten(t)
				}
				open := func() (device.Device, error) { return cpu.New(workers, cpu.ISA(isa)) }
				report := filepath.Join(t.TempDir(), "report.json")
				conformance.Run(t, open, conformance.Everything(), conformance.Only(cases), conformance.JSON(report))
				checkFirstReleaseDigest(t, report)
			})
		}
	}
}

// shorten sets the flag -short until t ends.
func shorten(t *testing.T) {
	short := flag.Lookup("test.short").Value
	before := short.String()
	require.NoError(t, short.Set("true"))
	t.Cleanup(func() { require.NoError(t, short.Set(before)) })
}

// checkFirstReleaseDigest holds a run of the whole quick tier to the bits of the first release.
func checkFirstReleaseDigest(t *testing.T, path string) {
	var report struct {
		Devices []struct {
			Digest string `json:"first_release_digest"`
			Cases  []struct{ Extended bool }
		}
	}
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &report))
	count := 0
	for _, c := range report.Devices[0].Cases {
		if !c.Extended {
			count++
		}
	}
	if count == 9981 { // the suite's own tests pin this number; -short and -run select fewer
		assert.Equal(t, "sha256:51ed9d0fad9ecdc2df1d430fb0291766b95a4097f9f4bbbcd2b0d697cb610001", report.Devices[0].Digest)
	}
}
