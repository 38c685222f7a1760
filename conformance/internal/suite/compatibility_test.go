package suite

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/device"
)

// The hashes are of what the first release's `sheaf check --list` prints. The
// CPU's own test holds the results of the quick tier to that release's digest.
func TestFirstReleaseKeepsItsCases(t *testing.T) {
	for tier, want := range map[Tier]string{
		Short: "c6ce4e7efe3233da00af17a4dba408a83d0fb6f2567335724731f44305bb0829",
		Quick: "4f51b13aa7600fc3453f3af32e91957771cf9f87e49530559da1b1dc3beca7b0",
		Full:  "dfe5b34f8990b2b7230b56c233cebe4550f0fb791d6325d4a21eb02aedeaef6f",
	} {
		names := sha256.New()
		for _, c := range allCases() {
			if c.Tier <= tier && !c.Extended {
				fmt.Fprintln(names, c.Name)
			}
		}
		assert.Equal(t, want, fmt.Sprintf("%x", names.Sum(nil)), tier)
	}
}

// firstReleaseKnows says, without device.Needs, whether k could have come from the first release.
func firstReleaseKnows(k device.Kernel) bool {
	index := func(x *device.Index) bool { return x.Values.DType != device.Uint64 && x.Prepared == device.Span{} }
	bags := func(b *device.Bags) bool {
		return index(&b.Index) && b.Offsets.DType != device.Uint64 && !b.Window && b.FirstRows == device.Operand{} && b.Tables == device.Axis{} &&
			(b.Mode == device.BagSum || b.Index.Weights.Buffer == nil)
	}
	widens := func(dst, src device.Operand) bool { return dst.DType == src.DType || dst.DType == src.DType.Wide() }
	switch k := k.(type) {
	case *device.Copy:
		return true
	case *device.Sum:
		return widens(k.Dst, k.Src) || widens(k.Src, k.Dst)
	case *device.Gather:
		return index(&k.Index) && widens(k.Dst, k.Src) && k.Encoding == device.Encoding{}
	case *device.Scatter:
		return index(&k.Index) && k.Dst.DType == k.Src.DType && k.Combiner <= device.Max
	case *device.Bag:
		return bags(&k.Bags) && widens(k.Dst, k.Src) && k.Encoding == device.Encoding{}
	case *device.BagGrad:
		return bags(&k.Bags) && k.Dst.DType == k.Src.DType && (k.Table.Buffer == nil || k.Table.DType == k.Dst.DType)
	}
	return false
}

// smallExtensions returns the extended cases of the quick tier, but for those of many elements.
func smallExtensions() *Plan {
	plan := matching(Quick, "")
	plan.Cases = slices.DeleteFunc(plan.Cases, func(c *Case) bool { return !c.Extended || strings.Contains(c.Name, "many-") && c.Tier != Short })
	return plan
}

func TestDeviceWithoutTakesIsHandedNothingNew(t *testing.T) {
	spy := fault{withoutTakes: true, launch: func(k device.Kernel, correct launcher) error {
		if !firstReleaseKnows(k) {
			return fmt.Errorf("it was handed %T %[1]v", k)
		}
		return correct(k)
	}}
	plan := smallExtensions()
	plan.Complete = true
	d := runCases(t, spy, plan)
	requirePassed(t, d)
	assert.Greater(t, d.Counts[report.Unsupported], len(d.Cases)/2)
}

func TestOnlyEverythingDemandsExtendedWork(t *testing.T) {
	old := fault{withoutTakes: true}
	plan := matching(Quick, "^(group/int32/dense|roll/int8/flat|contract/wrapped/order)$")
	plan.Complete = true
	d := runCases(t, old, plan)
	requirePassed(t, d)
	assert.Equal(t, 1, d.Counts[report.Unsupported])

	plan.Everything = true
	d = runCases(t, old, plan)
	assert.Equal(t, 1, d.Counts[report.Fail])
	assert.Equal(t, 1, d.Counts[report.Skipped])
	requirePassed(t, runCases(t, fault{}, plan))
}

// A filter that is older than the extended cases may take in some, and must not fail for that.
func TestExtendedCasesDoNotMakeADeviceSupportNothing(t *testing.T) {
	d := runCases(t, fault{withoutTakes: true}, matching(Quick, "^(contract/error/|roll/float32/empty$)"))
	requirePassed(t, d)
	assert.Positive(t, d.Counts[report.Unsupported])
}

// The first release wrote this report, for its CPU and with this list.
func TestFilesOfTheFirstReleaseMeanTheSame(t *testing.T) {
	data, err := os.ReadFile(filepath.Join("testdata", "release-1.json"))
	require.NoError(t, err)
	var stored report.Report
	require.NoError(t, json.Unmarshal(data, &stored))
	require.Equal(t, report.Version, stored.Version)
	then := stored.Devices[0]

	var again strings.Builder
	require.NoError(t, stored.WriteJSON(&again))
	assert.JSONEq(t, string(data), again.String())

	plan := matching(Quick, stored.Filter)
	plan.Expected, err = ReadExpected(filepath.Join("testdata", "release-1.txt"), func(message string) { t.Error(message) })
	require.NoError(t, err)
	now := runCases(t, fault{}, plan)
	assert.Equal(t, then.Digest, now.FirstReleaseDigest)
	for _, r := range now.Cases {
		if r.Extended { // the list's patterns cover some, but were not written about them
			assert.Equal(t, report.Pass, r.Outcome, r.Name)
			continue
		}
		want := then.Cases[0]
		then.Cases = then.Cases[1:]
		r.Seconds, r.Repeat = want.Seconds, want.Repeat
		assert.Equal(t, want, r)
	}
	assert.Empty(t, then.Cases)
}
