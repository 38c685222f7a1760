package plan

// columns say how threads share the elements of a slice. See columns.cuh.
type columns struct {
	shares, lanes    divisor
	width            int64
	dstStep, srcStep int64
	outer            walk
}

// vectorShare returns the elements that a thread of a vector kernel moves at once.
func vectorShare(n number) int64 { return min(vectorBytes/n.size, 8) }

// inVectors reports whether slices suit a vector kernel, given the addresses of
// dst and src and the strides between slices, each or-ed together.
func inVectors(n number, slice loops, addresses uint64, strides int64) bool {
	outer, row := slice.split()
	dst, src := outer.strides()
	return row.dst == 1 && row.src == 1 && unitLen(n.size, strides|dst|src|row.len, addresses) >= vectorShare(n)
}

// leastLanes returns the fewest threads that can share a row.
func leastLanes(n number, width int64, vector bool) int64 {
	if vector {
		return width / vectorShare(n)
	}
	return ceilDiv(width, min(vectorShare(n), 4))
}

// lanesFor returns the threads that share the innermost axis of each of so many slices.
// Where those would leave most of the card idle, each takes a single element.
func (p *Planner) lanesFor(n number, slice loops, vector bool, slices int64) int64 {
	_, row := slice.split()
	if !vector && slice.count() <= 2*threads*p.Processors/slices {
		return row.len
	}
	return leastLanes(n, row.len, vector)
}

func (p *Planner) setColumns(c *columns, slice loops, lanes int64) {
	outer, row := slice.split()
	c.shares, c.lanes = newDivisor(outer.count()*lanes), newDivisor(lanes)
	c.width, c.dstStep, c.srcStep = row.len, row.dst, row.src
	p.setWalk(&c.outer, outer)
}

// plainSlice reports whether a slice is one dense axis.
func plainSlice(slice loops) bool {
	outer, row := slice.split()
	return len(outer) == 0 && (row.len == 1 || row.dst == 1 && row.src == 1)
}
