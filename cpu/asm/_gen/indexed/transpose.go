package main

import "fmt"

// transpose emits a routine.Transposer. A step reads half a vector from each of as many
// rows as a vector has elements, and so writes whole vectors. The last step in each
// direction may overlap the one before.
func transpose(m machine, size int) {
	m.begin(fmt.Sprint("transpose", 8*size), "func(dst, src unsafe.Pointer, rows, columns, dstStep, srcStep int)")
	dst, src, lastRow, lastColumn := m.arg("dst"), m.arg("src"), m.arg("rows"), m.arg("columns")
	dstStep, srcStep, row, column := m.arg("dstStep"), m.arg("srcStep"), m.register(), m.register()
	from, to, apart, ahead, further := m.register(), m.register(), m.register(), m.register(), m.register()
	width := halfBytes / size // the columns of a step, and half its rows
	m.address(at(lastRow).plus(-2*width), lastRow)
	m.address(at(lastColumn).plus(-width), lastColumn)
	m.set(width, apart)
	m.times(srcStep, apart)
	m.address(sum(apart, apart), ahead)
	m.address(sum(ahead, apart), further)
	// locate sets r to the address of element j of row i of a matrix.
	locate := func(base, step, i, j, r gp) {
		m.address(at(i), r)
		m.times(step, r)
		m.address(sum(r, base), r)
		m.address(mem{r, j, size, 0}, r)
	}
	// load fills v from the next row, and from the one that lies width further on.
	// It prefetches the same place in the rows of the next step.
	load := func(v vec) {
		m.loadHalves(at(from), sum(from, apart), v)
		m.prefetch(sum(from, ahead))
		m.prefetch(sum(from, further))
		m.address(sum(from, srcStep), from)
	}

	m.set(-2*width, row)
	m.label("rows")
	m.address(at(row).plus(2*width), row)
	m.limit(lastRow, row)
	m.set(-width, column)
	m.label("columns")
	m.address(at(column).plus(width), column)
	m.limit(lastColumn, column)
	locate(dst, dstStep, column, row, to)

	// Sixteen vectors of bytes are too many, so pairs of rows are first joined into elements
	// of twice the size: in one pass those of the first columns, and in another the rest.
	joined := max(size, 2)
	for pass := range joined / size {
		locate(src, srcStep, row, column, from)
		vectors, spare := make([]vec, halfBytes/joined), vec(halfBytes/joined)
		for i := range vectors {
			v := vec(i)
			vectors[i] = v
			if size == joined {
				load(v)
				continue
			}
			load(spare)
			load(spare + 1)
			halves := [2]vec{spare + 2, spare + 2}
			halves[pass] = v
			m.interleave(size, spare, spare+1, halves[0], halves[1])
		}
		// Each round is a perfect shuffle, which rotates the bits of an element's position by one.
		for n := len(vectors); n > 1; n /= 2 {
			var next []vec
			for i, a := range vectors[:len(vectors)/2] {
				b := vectors[i+len(vectors)/2]
				m.interleave(joined, a, b, a, spare)
				next, spare = append(next, a, spare), b
			}
			vectors = next
		}
		for _, v := range vectors {
			m.storeVector(vectorBytes, v, at(to))
			m.address(sum(to, dstStep), to)
		}
	}
	m.branch(column, lt, lastColumn, "columns")
	m.branch(row, lt, lastRow, "rows")
	m.end()
}
