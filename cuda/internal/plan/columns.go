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

func (p *Planner) setColumns(c *columns, n number, slice loops, vector bool) {
	share := vectorShare(n)
	if !vector {
		share = min(share, 4)
	}
	outer, row := slice.split()
	lanes := ceilDiv(row.len, share)
	c.shares, c.lanes = newDivisor(outer.count()*lanes), newDivisor(lanes)
	c.width, c.dstStep, c.srcStep = row.len, row.dst, row.src
	p.setWalk(&c.outer, outer)
}

// plainSlice reports whether a slice is one dense axis.
func plainSlice(slice loops) bool {
	outer, row := slice.split()
	return len(outer) == 0 && (row.len == 1 || row.dst == 1 && row.src == 1)
}

// variantStem names one of the four kernels of a family that shares out columns.
func variantStem(family string, plain, vector bool) string {
	if plain {
		family += "_plain"
	}
	if vector {
		family += "_vector"
	}
	return family
}
