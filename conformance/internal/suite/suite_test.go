package suite

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

func TestNamesAreUniqueAndNeedNoQuoting(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range allCases() {
		if seen[c.Name] || strings.Trim(c.Name, "abcdefghijklmnopqrstuvwxyz0123456789_-/") != "" {
			t.Errorf("the name %q is used twice or has an odd character", c.Name)
		}
		seen[c.Name] = true
	}
}

// Groups are sampled, which must not leave any feature of an op to the full tier alone.
func TestQuickTierHasEveryOpDTypeAndOption(t *testing.T) {
	features := func(cases []*Case) map[[2]string]bool {
		set := map[[2]string]bool{}
		for _, c := range cases {
			for i, part := range strings.Split(c.Name, "/") {
				if isShape := i == 2; c.stage == results && !isShape {
					set[[2]string{c.op, part}] = true
				}
			}
		}
		return set
	}
	quick := features(Select(Quick, nil))
	for feature := range features(allCases()) {
		assert.True(t, quick[feature], feature)
	}
}

// The digest is a promise across machines, so its value for some cases is pinned.
// It changes only with those cases' data, or with the arithmetic.
func TestDigestIsTheSameEverywhere(t *testing.T) {
	const pattern = `^((scatter|gather_grad)/float32/rows(/add)?/(special|subnormal|weights|bad-bound)|sum_to/[bf].*/trailing|` +
		`embedding_bag/.*/ragged/mean/i32|roll/float32/extreme-shifts)$`
	for _, q := range []fault{{}, {queued: true}} {
		d := runCases(t, q, matching(Quick, pattern))
		require.Len(t, d.Cases, 17)
		requirePassed(t, d)
		assert.Equal(t, "sha256:46e907347eacc81525254c340a7be21367381ae116e0a60119a4c64632123ecf", d.Digest)
	}
	assert.NotEqual(t, runCases(t, fault{}, matching(Quick, "^sum_to/float32/trailing$")).Digest,
		runCases(t, sumWith(leftToRight).declaredInexact(), matching(Quick, "^sum_to/float32/trailing$")).Digest)
}

func TestQueuedDevicePasses(t *testing.T) {
	plan := matching(Short, "^contract/|/bad-|/known/[a-z]")
	plan.Cases = append(plan.Cases, matching(Quick, "/(rows|ragged|dense)/.*(prepared.*/bad-|bad-when-prepared)").Cases...)
	plan.Everything = true
	d := runCases(t, fault{queued: true}, plan)
	requirePassed(t, d)
	for _, r := range d.Cases {
		assert.False(t, r.Extended && r.Outcome == report.Skipped, r.Name)
	}
}

func TestInexactDevicePassesInAnyOrder(t *testing.T) {
	backwards := on(func(k *device.Scatter, correct launcher) error {
		if k.Combiner != device.Add || k.Clear || k.ExcludeSelf || k.Dst.DType.Wide() != k.Dst.DType || k.Index.Prepared.Buffer != nil || checkIndex(k.Index, correct) != nil {
			return correct(k)
		}
		return entryByEntry(k, correct, true)
	})
	for pattern, q := range map[string]fault{
		"^sum_to/float32/(leading|trailing|scalar|alternate)(/[^m]|/minus|$)": sumWith(leftToRight),
		"^embedding_bag_weights_grad/float32/level/sum/i(32|64)$":             dotsWith(leftToRight),
		"^scatter/(float32|float64|complex64)/(rows|elements)/add":            backwards,
	} {
		assert.False(t, runCases(t, q, matching(Quick, pattern)).Passed)
		requirePassed(t, runCases(t, q.declaredInexact(), matching(Quick, pattern)))
	}
}

func TestBrokenPrerequisiteSkipsTheRest(t *testing.T) {
	d := runCases(t, copiesToEven, matching(Short, ""))
	assert.False(t, d.Passed)
	assert.Equal(t, 1, d.Counts[report.Fail])
	assert.Equal(t, len(d.Cases)-4, d.Counts[report.Skipped])
	assert.Equal(t, "they rely on contract/copy/odd-offsets, which failed", d.Cases[len(d.Cases)-1].Message)
}

func TestUnsupportedWork(t *testing.T) {
	// Empty tensors need no kernel, so some of these cases pass.
	d := runCases(t, supportsNothing, matching(Short, "^roll/float32/known/"))
	assert.Equal(t, []string{"the device supports none of the work that it was given"}, d.Faults)
	assert.Positive(t, d.Counts[report.Pass])

	const pattern = "^(roll|sum_to)/int8/(flat|scalar)$"
	noSums := on(func(*device.Sum, launcher) error { return fmt.Errorf("sums are %w", device.ErrUnsupported) })
	d = runCases(t, noSums, matching(Quick, pattern))
	requirePassed(t, d)
	assert.Equal(t, 1, d.Counts[report.Unsupported])

	plan := matching(Quick, pattern)
	plan.Complete = true
	assert.Equal(t, 1, runCases(t, noSums, plan).Counts[report.Fail])
}

func TestNoCasesIsAFailure(t *testing.T) {
	assert.Equal(t, []string{"no case was run"}, runCases(t, fault{}, &Plan{}).Faults)
}

func TestExpectedFailures(t *testing.T) {
	plan := matching(Short, "^gather/uint8/known/width-(8|9|10|16)$")
	plan.Expected = report.Expected{{Pattern: "*/width-8", Reason: "old"}, {Pattern: "*/width-9", Reason: "tails"}}
	var got []report.Outcome
	for _, r := range runCases(t, dropsTheTail, plan).Cases {
		got = append(got, r.Outcome)
	}
	assert.Equal(t, []report.Outcome{report.UnexpectedPass, report.ExpectedFailure, report.Fail, report.Pass}, got)
}

func TestHangsFailAndThenSkipTheirOp(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	subject := openFaulty(t, on(func(*device.Gather, launcher) error {
		<-release
		return errors.New("too late")
	}))
	runner := impatient{subject, time.Millisecond}
	plan := matching(Short, "^gather/uint8/known/width-1[0-9]$")
	plan.Repeat, plan.Visit = func(*Case) string { return "" }, func(_ *Case, run func() report.Result) { run() }
	d := plan.Run(runner)
	assert.Equal(t, maxCrashes, d.Counts[report.Fail])
	assert.Equal(t, 10-maxCrashes, d.Counts[report.Skipped])
	assert.Equal(t, "the device hung: no answer in 1ms", d.Cases[0].Message)
}

// impatient times out cases, but not Close.
type impatient struct {
	*Subject
	timeout time.Duration
}

func (r impatient) Run(c *Case) (report.Result, bool) {
	r.Timeout = r.timeout
	defer func() { r.Timeout = 0 }()
	return r.Subject.Run(c)
}

func TestHugeCasesAreSkippedWithoutMemory(t *testing.T) {
	subject := openFaulty(t, fault{})
	subject.info.Memory = 4 << 30
	d := runPlan(subject, matching(Full, "^gather/uint8/huge/"))
	assert.Equal(t, len(d.Cases), d.Counts[report.Skipped])
}

func TestSaveKeepsOperandsAndResults(t *testing.T) {
	subject := openFaulty(t, scattersForwards)
	subject.SaveDir = t.TempDir()
	d := runPlan(subject, matching(Short, "^scatter/bfloat16/known/1000-ones$"))
	dir := filepath.Join(subject.SaveDir, "wrapper", "scatter+bfloat16+known+1000-ones")
	assert.Contains(t, d.Cases[0].Message, "its operands are in "+dir)
	assert.Equal(t, "again scatter/bfloat16/known/1000-ones", d.Cases[0].Repeat)

	for name, want := range map[string]uint16{"x": 0, "updates": 0x3f80, "want": 0x447a, "got": 0x4380} {
		f, err := tensorfile.Open(filepath.Join(dir, name+".safetensors"))
		require.NoError(t, err)
		x, err := f.Tensor("")
		require.NoError(t, err)
		values, err := tensor.Values[tensor.BF16](cpu.Stream(), x)
		require.NoError(t, err)
		assert.Equal(t, []tensor.BF16{tensor.BF16(want)}, values, name)
		require.NoError(t, f.Close())
	}
	text, err := os.ReadFile(filepath.Join(dir, "call.txt"))
	require.NoError(t, err)
	assert.True(t, slices.Contains(strings.Split(string(text), "\n"),
		"sheaf run scatter --device=wrapper --x=x.safetensors --index=index.npy --updates=updates.safetensors --combine=add"), string(text))
}
