package plan

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/device"
)

// A recorder is a Queue that lists what it is given, for a card like an H100.
type recorder struct {
	Queue
	t    testing.TB
	work []string
}

func newRecorder(t testing.TB) (*recorder, *Planner) {
	r := &recorder{t: t}
	return r, New(r, 1<<20, LimitsFor(132, 50<<20))
}

func (r *recorder) Address(o *device.Operand) uint64 { return 1 << 30 * flag[uint64](o.Buffer != nil) }
func (r *recorder) Scratch(int64) uint64             { return 1 << 40 }
func (r *recorder) Load(Name)                        {}
func (r *recorder) Resident(Name) int64              { return 6 }
func (r *recorder) Zero(uint64, int64)               { r.work = append(r.work, "memset") }
func (r *recorder) Fail(err error)                   { r.t.Error(err) }

func (r *recorder) Launch(name Name, _, _ int, _ []uint64) { r.work = append(r.work, name.String()) }

func operand(dtype device.DType) device.Operand {
	return device.Operand{Buffer: device.Host(nil), DType: dtype}
}

// alongAxis describes a sum of so many entries into the middle axis of a table of [lines, places, width].
func alongAxis(dtype device.DType, lines, places, width, entries int, clear bool) *device.Scatter {
	k := &device.Scatter{Dst: operand(dtype), Src: operand(dtype), Combiner: device.Add, Clear: clear, Index: device.Index{
		Values: operand(device.Int64), Coords: []device.Coord{{Bound: places, Stride: width}},
		Entries: []device.Axis{{Len: entries, Src: width, Index: 1}},
	}}
	if lines > 1 {
		k.Slice = append(k.Slice, device.Axis{Len: lines, Dst: places * width, Src: entries * width})
	}
	if width > 1 {
		k.Slice = append(k.Slice, device.Axis{Len: width, Dst: 1, Src: 1})
	}
	return k
}

// perLine describes a sum of elements with an index for each line.
func perLine(lines, places, entries int) *device.Scatter {
	k := alongAxis(device.Float32, 1, places, 1, entries, true)
	k.Index.Entries = append([]device.Axis{{Len: lines, Dst: places, Src: entries, Index: entries}}, k.Index.Entries...)
	return k
}

func withPrepared(k *device.Scatter) *device.Scatter {
	k.Index.Prepared = device.Span{Buffer: device.Host(nil), Len: 1 << 30}
	return k
}

func withCombiner(c device.Combiner, k *device.Scatter) *device.Scatter {
	k.Combiner = c
	return k
}

func TestScatterMethods(t *testing.T) {
	const f32, i32, million = device.Float32, device.Int32, 1000000
	for name, c := range map[string]struct {
		k    *device.Scatter
		want scatterMethod
	}{
		"histogram":                 {alongAxis(i32, 1, 1000, 1, million, true), atomics},
		"histogram beyond cache":    {alongAxis(i32, 1, 100*million, 1, 10*million, true), sortedTiles},
		"maximum of integers":       {withCombiner(device.Max, alongAxis(i32, 1, 1000, 8, 5000, false)), sortedRows},
		"router":                    {perLine(4096, 128, 8), directTiles},
		"few long lines":            {perLine(4, 500000, 20000), sortedRows},
		"columns":                   {alongAxis(f32, 4096, 4096, 1, 2048, true), stagedLines},
		"columns too long to stage": {alongAxis(f32, 4096, 4096, 1, 20000, true), pulledLines},
		"middle axis":               {alongAxis(f32, 512, 100, 16, 300, true), pulledLines},
		"middle axis of few lines":  {alongAxis(f32, 2, 100, 16, 300, true), sortedRows},
		"sparse columns in place":   {alongAxis(f32, 4096, 4096, 1, 10, false), sortedRows},
		"degrees":                   {alongAxis(f32, 1, 169343, 1, 2*million, false), buckets},
		"forces":                    {alongAxis(f32, 1, 4096, 3, 100000, false), buckets},
		"degrees of a large graph":  {alongAxis(f32, 1, million, 1, 20*million, false), sortedTiles},
		"few places":                {alongAxis(f32, 1, 100, 1, 2*million, false), sortedRows},
		"narrow gradient":           {alongAxis(f32, 1, 4*million, 8, 2*million, true), sortedTiles},
		"wide gradient":             {alongAxis(f32, 1, 4*million, 64, 2*million, true), sortedRows},
		"mean":                      {withCombiner(device.Mean, alongAxis(f32, 1, million, 1, 20*million, false)), sortedRows},
		"mean of columns":           {withCombiner(device.Mean, alongAxis(f32, 4096, 4096, 1, 2048, false)), stagedLines},
		"prepared degrees":          {withPrepared(alongAxis(f32, 1, 169343, 1, 2*million, false)), sortedRows},
		"prepared counts":           {withPrepared(alongAxis(i32, 1, 1000, 1, million, false)), atomics},
	} {
		_, p := newRecorder(t)
		assert.Equal(t, c.want, p.chooseMethod(p.newScatter(c.k)), name)
	}
}

func TestSortMethods(t *testing.T) {
	const rows = "rows_plain_vector_f32"
	for entries, want := range map[int][]string{
		4096:   {"rank_keys", rows},
		4097:   {"fused_4", rows},
		131072: {"fused_4", rows},
		131073: {"fused_12", rows},
		393216: {"fused_12", rows},
		393217: {"memset", "sort_keys", "sort_pass", "sort_pass", "runs_list", rows},
	} {
		r, p := newRecorder(t)
		p.Run(alongAxis(device.Float32, 1, 50000, 64, entries, false))
		assert.Equal(t, want, r.work, entries)
	}
}

func TestWideOrLongRunsAreStreamed(t *testing.T) {
	for want, k := range map[string]*device.Scatter{
		"streams_plain_vector_f32": alongAxis(device.Float32, 1, 50000, 128, 8000, false),
		"streams_plain_f32":        alongAxis(device.Float32, 1, 4096, 3, 100000, false),
		"rows_plain_f32":           alongAxis(device.Float32, 1, 50000, 3, 100000, false),
	} {
		r, p := newRecorder(t)
		p.Run(withPrepared(k))
		assert.Equal(t, []string{want}, r.work)
	}
}

func TestPreparedScatterIsOneLaunch(t *testing.T) {
	for _, shape := range [][3]int{{1, 1000, 64}, {1, 1000, 1}, {1, 1 << 24, 3}, {512, 4096, 1}, {512, 1 << 17, 1}, {300, 50, 3}} {
		for _, dtype := range []device.DType{device.BFloat16, device.Int64} {
			for _, entries := range []int{100, 5000, 1000000} {
				for _, clear := range []bool{false, true} {
					r, p := newRecorder(t)
					p.Run(withPrepared(alongAxis(dtype, shape[0], shape[1], shape[2], entries, clear)))
					assert.Len(t, r.work, 1, "%v %v, %d entries, clear %v", dtype, shape, entries, clear)
				}
			}
		}
	}
}

func TestPreparedBytesFollowTheIndex(t *testing.T) {
	limits := LimitsFor(132, 50<<20)
	for _, entries := range []int{1, 1000, 1000000} {
		for _, bound := range []int{1, 1 << 16, 4 * entries, min(1<<31, math.MaxInt), min(1<<40, math.MaxInt)} {
			assert.Less(t, limits.PreparedBytes(entries, bound), 48*entries+330<<10, "%d entries below %d", entries, bound)
		}
	}
}

func TestUnknownWorkIsRefused(t *testing.T) {
	assert.True(t, Takes(alongAxis(device.Float32, 1, 9, 9, 9, true)))
	assert.False(t, Takes(alongAxis(device.Complex128+1, 1, 9, 9, 9, true)))
	assert.False(t, Takes(withCombiner(device.Mean+1, alongAxis(device.Float32, 1, 9, 9, 9, false))))
}
