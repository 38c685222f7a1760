package indexed

import "github.com/sheaf/sheaf/cpu/internal/routine"

// Below a certain length, resolving several runs at once beats starting each.
const (
	// shortRun is that length for a Runner in assembly.
	shortRun = 4

	// longRun is that length where each run is a call in Go, or where the index
	// repeats and is resolved only once.
	longRun = 32
)

// runLimit returns the most entries for a block that a routine.Runner can take,
// given the size of an element, or 0 if the loops do not suit one. Such a block
// is part of the innermost loop, or some whole runs of it.
func (c *call) runLimit(size, shortest int) int {
	if x := c.source; c.depth == 0 || len(x.Coords) > 1 || x.HasSkip || x.FromEnd || c.weights != nil || c.rules[0].Stride != size {
		return 0
	}
	l := &c.loops[c.depth-1]
	if l.step[inTable] != 0 || l.step[inValues] != c.valueSize || l.len < min(shortest, c.Block) {
		return 0
	}
	return min(c.entries(max(c.depth-2, 0)), c.Block)
}

// runsOf describes such a block of n entries.
func (c *call) runsOf(n int) routine.Runs {
	l := &c.loops[c.depth-1]
	r := routine.Runs{Count: 1, Len: n, Bound: c.rules[0].Bound, Step: l.step[inData]}
	if n > l.len {
		step := &c.loops[c.depth-2].step
		r.Count, r.Len, r.TableStep, r.DataStep, r.ValueStep = n/l.len, l.len, step[inTable], step[inData], step[inValues]
	}
	return r
}
