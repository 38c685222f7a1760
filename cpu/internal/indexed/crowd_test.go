package indexed

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyQuickAdditionsToFewRowsAreRelayed(t *testing.T) {
	const entries, ways = 4096, 2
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
		p := partition[uint32]{
			scatter: scatter{call: &call{Engine: tuned(ways)}, columns: c.columns, growth: 1, quick: c.quick, updates: source{size: 4, step: c.step}},
			buckets: buckets{count: 1},
			starts:  []int{0, entries},
		}
		p.Leg = 100 * c.columns * 4
		for i := range entries {
			p.records = append(p.records, record[uint32]{place: uint32(i % c.rows * c.columns * 4)})
		}
		assert.Equal(t, c.relayed, p.divideBucket(nil, 0, ways)[0].crowd != nil, name)
	}
}
