package scatter

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/kerneltest"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
)

// heavyBucket returns one bucket, whose entries go to the given number of rows in turn.
func heavyBucket(ways, rows, columns, step int, quick bool) *bucketing[uint32] {
	const entries = 4096
	p := &bucketing[uint32]{
		scatter: scatter{Reader: &index.Reader{Engine: kerneltest.Tuned(ways)}, columns: columns, vectorAdd: quick, updates: rowio.Source{Size: 4, Step: step}},
		buckets: buckets{count: 1},
		starts:  []int{0, entries},
	}
	p.Turn = 100 * columns * 4
	for i := range entries {
		p.records = append(p.records, record[uint32]{place: uint32(i % rows * columns * 4)})
	}
	return p
}

func TestOnlyQuickAdditionsToFewRowsAreRelayed(t *testing.T) {
	const ways = 2
	for name, c := range map[string]struct {
		rows, columns, step int
		quick, relayed      bool
	}{
		"one row":           {1, 128, 4, true, true},
		"a few rows":        {5, 128, 4, true, true},
		"many rows":         {999, 128, 4, true, false},
		"slow arithmetic":   {1, 128, 4, false, false},
		"narrow rows":       {1, 4, 4, true, false},
		"wide rows":         {1, 1024, 4, true, false},
		"broadcast updates": {1, 128, 0, true, false},
	} {
		p := heavyBucket(ways, c.rows, c.columns, c.step, c.quick)
		assert.Equal(t, c.relayed, p.divideBucket(nil, 0, ways)[0].relay != nil, name)
	}
}

func TestManyWorkersFormSeveralRelays(t *testing.T) {
	for ways, want := range map[int][]engine.Strip{
		2:  {{First: 0, Len: 128}},
		8:  {{First: 0, Len: 64}, {First: 64, Len: 64}},
		64: {{First: 0, Len: 32}, {First: 32, Len: 32}, {First: 64, Len: 32}, {First: 96, Len: 32}},
	} {
		p := heavyBucket(ways, 1, 128, 4, true)
		var got []engine.Strip
		shares := p.divideBucket(nil, 0, ways)
		for _, s := range slices.Compact(slices.Clone(shares)) {
			assert.NotNil(t, s.relay)
			got = append(got, s.Columns)
		}
		assert.Equal(t, want, got)
		assert.Len(t, shares, ways)
	}
}
