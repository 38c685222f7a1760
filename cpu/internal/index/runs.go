package index

import (
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// Below a certain length, resolving several runs at once beats starting each.
const (
	// ShortRun is that length for a Runner in assembly.
	ShortRun = 4

	// LongRun is that length where each run is a call in Go, or where the index
	// repeats and is resolved only once.
	LongRun = 32
)

// RunLimit returns the most entries for a block that a routine.Runner can take,
// given the size of an element, or 0 if the loops do not suit one. Such a block
// is part of the innermost loop, or some whole runs of it.
func (r *Reader) RunLimit(size, shortest int) int {
	if x := r.Source; r.Depth == 0 || len(x.Coords) > 1 || x.HasSkip || x.FromEnd || r.Weights != nil || r.Rules[0].Stride != size {
		return 0
	}
	l := &r.Loops[r.Depth-1]
	if l.Step[grid.InTable] != 0 || l.Step[grid.InValues] != r.ValueSize || l.Len < min(shortest, r.Block) {
		return 0
	}
	return min(r.Entries(max(r.Depth-2, 0)), r.Block)
}

// RunsOf describes such a block of n entries.
func (r *Reader) RunsOf(n int) routine.Runs {
	l := &r.Loops[r.Depth-1]
	runs := routine.Runs{Count: 1, Len: n, Bound: r.Rules[0].Bound, Step: l.Step[grid.InData]}
	if n > l.Len {
		step := &r.Loops[r.Depth-2].Step
		runs.Count, runs.Len, runs.TableStep, runs.DataStep, runs.ValueStep = n/l.Len, l.Len, step[grid.InTable], step[grid.InData], step[grid.InValues]
	}
	return runs
}
