package suite

import (
	"errors"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/conformance/internal/report"
	"github.com/sheaf/sheaf/device"
)

// afterGather tampers with memory once a Gather has run. It is given the last position.
func afterGather(tamper func(k *device.Gather, last device.Axis)) fault {
	return on(func(k *device.Gather, correct launcher) error {
		err, all := correct(k), positions(k.Index.Entries, k.Slice)
		tamper(k, all[len(all)-1])
		return err
	})
}

func gatherWithIndex(change func(value int64, c device.Coord) int64) fault {
	return on(func(k *device.Gather, correct launcher) error {
		mapIndex(&k.Index, func(v int64) int64 { return change(v, k.Index.Coords[0]) })
		return correct(k)
	})
}

var (
	scattersForwards  = on(func(k *device.Scatter, correct launcher) error { return entryByEntry(k, correct, false) })
	scattersBackwards = on(func(k *device.Scatter, correct launcher) error { return entryByEntry(k, correct, true) })

	supportsNothing = fault{launch: func(device.Kernel, launcher) error { return device.ErrUnsupported }}
	copiesToEven    = fault{copy: func(dst, _ *device.Span) { dst.Offset &^= 1 }}

	writesPastTheEnd = afterGather(func(k *device.Gather, last device.Axis) {
		*at[byte](k.Dst, (last.Dst+1)*k.Dst.DType.Size()) ^= 1
	})

	dropsTheTail = on(func(k *device.Gather, correct launcher) error {
		if len(k.Slice) == 1 && k.Slice[0].Len > 8 {
			k.Slice[0].Len &^= 7
		}
		return correct(k)
	})
)

func fusedScatter(k *device.Scatter, _ launcher) error {
	for _, p := range positions(k.Index.Entries, k.Slice) {
		total := at[float32](k.Dst, p.Dst+int(indexValue(&k.Index, p.Index))*k.Index.Coords[0].Stride)
		*total = float32(math.FMA(float64(*at[float32](k.Index.Weights, p.Weight)), float64(*at[float32](k.Src, p.Src)), float64(*total)))
	}
	return nil
}

func changingOrder() fault {
	var launches atomic.Int32
	return on(func(k *device.Scatter, correct launcher) error {
		return entryByEntry(k, correct, launches.Add(1)%2 == 0)
	})
}

var sink atomic.Uint32

// A brokenDevice has a fault, which the named case must report in the given words.
type brokenDevice struct {
	name     string
	fault    fault
	caughtBy string
	says     string
}

var brokenDevices = []brokenDevice{
	{"writes one byte past the end", writesPastTheEnd,
		"gather/float32/rows/i64", "a write strayed from the result: byte 1 past its end"},
	{"writes one byte before the start", afterGather(func(k *device.Gather, _ device.Axis) { *at[byte](k.Dst, -1) ^= 1 }),
		"gather/uint8/known/width-3", "byte 1 before its start"},
	{"writes between the rows of a view", on(func(k *device.Bag, correct launcher) error {
		*at[float32](k.Dst, k.Bags.Columns.Len) = 0
		return correct(k)
	}), "embedding_bag/float32/known/column-range", "of the tensor that it is a view of"},
	{"reads past the end", on(func(k *device.Scatter, correct launcher) error {
		sink.Store(uint32(*at[byte](k.Dst, k.Dst.Buffer.Len())))
		return correct(k)
	}), "scatter/float16/known/last-of-6-bytes", "invalid memory address"},
	{"leaves the tail of a row", dropsTheTail,
		"gather/uint8/known/width-9", "3 of 27 elements differ; at [0 8] got 228 (0xe4), want 27 (0x1b); it was never written"},
	{"has 32-bit offsets", gatherWithIndex(func(v int64, c device.Coord) int64 { return int64(uint32(v*int64(c.Stride))) / int64(c.Stride) }),
		"gather/uint8/huge/last-row", "got 0 (0x00), want 7 (0x07)"},
	{"sums from left to right", sumWith(leftToRight), "sum_to/float32/trailing", "the result is wrong"},
	{"scatters in another order", scattersBackwards, "scatter/float32/rows/add", "the result is wrong"},
	{"rounds half precision at each step", scattersForwards, "scatter/bfloat16/known/1000-ones", "got 256 (0x4380), want 1000 (0x447a)"},
	{"fuses multiply and add", on(fusedScatter), "scatter/float32/rows/add/weights", "the result is wrong"},
	{"flushes subnormals", afterSum(func(v float32) float32 {
		if math.Abs(float64(v)) < 0x1p-126 {
			return v * 0
		}
		return v
	}), "sum_to/float32/leading/subnormal", "0 (0x"},
	{"starts a sum from +0", afterSum(func(v float32) float32 { return v + 0 }),
		"sum_to/float32/leading/minus-zero", "got 0 (0x00000000), want -0 (0x80000000)"},
	{"makes a NaN that it moves quiet", afterGather(func(k *device.Gather, last device.Axis) {
		for i := range last.Dst + 1 {
			if bits := at[uint16](k.Dst, i); *bits&0x7fff > 0x7c00 {
				*bits |= 0x200
			}
		}
	}), "gather/float16/rows/i32", "got NaN"},
	{"has no zero fill", on(func(k *device.Scatter, correct launcher) error {
		k.Clear = false
		return correct(k)
	}), "gather_grad/float32/known/65537-rows", "at [0 0] got NaN (0xffffffff), want 0 (0x00000000); it was never written"},
	{"lets the first duplicate win", scattersBackwards, "scatter/int32/rows/assign", "the result is wrong"},
	{"modifies an input", afterGather(func(k *device.Gather, _ device.Axis) { *at[byte](k.Src, 0) ^= 1 }),
		"gather/int16/rows/i32", "x was changed: 1 of 703 elements differ; at [0 0]"},

	{"clamps a bad index", gatherWithIndex(func(v int64, c device.Coord) int64 { return min(v, int64(c.Bound-1)) }),
		"index_sample/float32/known/one-past-the-row", "a bad call gave no error, want IndexError{Op:IndexSample Position:0 Value:3 Bound:3"},
	{"reads half of an int64 index", gatherWithIndex(func(v int64, _ device.Coord) int64 { return int64(int32(v)) }),
		"gather/float32/rows/bad-low-half-good/i64", "a bad call gave no error"},
	{"reports a later bad index", on(func(k *device.Gather, correct launcher) error {
		err := correct(k)
		if e, ok := errors.AsType[*device.IndexError](err); ok {
			e.Position = k.Index.Entries[0].Len - 1
		}
		return err
	}), "gather/float32/rows/bad-bound", "Position:52 Value:37 Bound:37 FromEnd:false}, want IndexError{Op:Gather Position:17"},
	{"changes an in-place target before the error", on(func(k *device.Scatter, correct launcher) error {
		_ = entryByEntry(k, correct, false)
		return checkIndex(k.Index, correct)
	}), "scatter_nd/float32/known/column-in-the-next-row", "the in-place target was changed by a call that failed: 1 of 8 elements differ; at [1 1]"},

	{"is inexact, and rounds half precision at each step", scattersForwards.declaredInexact(), "scatter/float16/rows/add", "or from"},
	{"is inexact, and drops a term", sumWith(func(terms []float32) float32 { return leftToRight(terms[1:]) }).declaredInexact(),
		"sum_to/float32/trailing", "or from"},
	{"is inexact, and multiplies in another order", scattersBackwards.declaredInexact(), "scatter/float32/rows/mul", "the result is wrong"},
	{"is inexact, and does not repeat", changingOrder().declaredInexact(), "scatter/float32/rows/add", "the result of run 2 is not that of run 1"},

	{"returns early from Sync", fault{queued: true, syncReturnsEarly: true}, "contract/stream/sync-waits", "read on another stream"},
	{"has a stream that is dead after an error", fault{queued: true, diesOfError: true}, "contract/error/next-call-works", "after the error was reported, Sync gave"},
	{"reports the last error", fault{queued: true, lastErrorWins: true}, "contract/error/first-is-reported", "gave IndexError{Op:GatherND"},
	{"updates a table after a failure", fault{queued: true, runsOnAfterError: true}, "contract/error/later-in-place", "between a failure and its report"},
	{"drops an error at Close", fault{queued: true, closeDrops: true}, "contract/error/by-close", "a bad call gave no error"},
	{"keeps a kernel's description", fault{queued: true, keepsKernel: true}, "contract/kernel/not-kept", "description was changed"},
	{"frees under queued work", fault{queued: true, freesAtOnce: true}, "contract/free/under-queued-work", "freed while it was queued"},
	{"lets copies overtake kernels", fault{queued: true, copiesOvertake: true}, "contract/stream/order", "bytes differ"},
	{"copies only to even offsets", copiesToEven, "contract/copy/odd-offsets", "to offset 5 of the device"},
	{"calls a full memory something else", fault{alloc: func(b device.Buffer, err error) (device.Buffer, error) {
		if err != nil {
			err = errors.New("code 207001")
		}
		return b, err
	}}, "contract/alloc/too-many", `gave "code 207001", want an error that wraps "out of memory"`},
	{"ignores an unknown kernel", fault{launch: func(k device.Kernel, correct launcher) error {
		_ = correct(k)
		return nil
	}}, "contract/kernel/unknown", "a kernel of an unknown type gave no error"},
	{"supports nothing", supportsNothing, "contract/kernel/any-supported", "the device supports nothing"},
}

func TestBrokenDevicesAreCaught(t *testing.T) {
	cases := allCases()
	for _, b := range slices.Concat(brokenDevices, brokenExtensions) {
		t.Run(b.name, func(t *testing.T) {
			i := slices.IndexFunc(cases, func(c *Case) bool { return c.Name == b.caughtBy })
			require.GreaterOrEqual(t, i, 0, "there is no case %s", b.caughtBy)
			c := cases[i]
			if strconv.IntSize < 64 && (c.stage == huge || strings.HasSuffix(c.Name, "too-many")) {
				t.Skip("the case needs a 64-bit int")
			}
			if (c.stage == huge || b.name == "reads past the end") && slices.Contains([]string{"windows", "wasip1", "js"}, runtime.GOOS) {
				t.Skip("the case needs mapped pages")
			}
			require.True(t, c.Tier <= Quick || c.stage == huge, "the quick tier misses it")

			correct := runCases(t, fault{queued: b.fault.queued, inexact: b.fault.inexact}, &Plan{Cases: []*Case{c}})
			require.Equal(t, report.Pass, correct.Cases[0].Outcome, "without the fault: %s", correct.Cases[0].Message)

			broken := runCases(t, b.fault, &Plan{Cases: []*Case{c}})
			assert.False(t, broken.Passed)
			assert.Equal(t, report.Fail, broken.Cases[0].Outcome)
			assert.Contains(t, broken.Cases[0].Message, b.says)
		})
	}
}

var allCases = sync.OnceValue(func() []*Case { return Select(Full, nil) })

func matching(tier Tier, pattern string) *Plan {
	filter := regexp.MustCompile(pattern)
	return &Plan{Cases: slices.DeleteFunc(slices.Clone(allCases()), func(c *Case) bool { return c.Tier > tier || !filter.MatchString(c.Name) })}
}

func openFaulty(t *testing.T, q fault) *Subject {
	t.Helper()
	subject, err := Open(q.open)
	require.NoError(t, err)
	return subject
}

func runCases(t *testing.T, q fault, plan *Plan) report.Device {
	t.Helper()
	return runPlan(openFaulty(t, q), plan)
}

func runPlan(subject *Subject, plan *Plan) report.Device {
	plan.Jobs = 2
	plan.Repeat = func(c *Case) string { return "again " + c.Name }
	plan.Visit = func(_ *Case, run func() report.Result) { run() }
	return plan.Run(subject)
}

func requirePassed(t *testing.T, d report.Device) {
	t.Helper()
	require.True(t, d.Passed, report.New("", "").Text(&d))
}
