package dense

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
)

const (
	// transposeBytes is the width of the strips in which a transpose writes: enough
	// for the prefetcher, while the lines that a strip reads still fit the cache.
	transposeBytes = 512

	// packBytes of a packed tile are read in runs of several lines.
	packBytes = 32 << 10

	// packRoom holds such a tile, with a line after each of its runs.
	packRoom = packBytes + transposeBytes*routine.Line
)

// transposed returns an axis along which the source is closer together than along
// the axis that lays out the runs, if it is worth reading along that one.
func (c *copier) transposed() int {
	axes := c.list()
	if len(axes) < 3 {
		return -1
	}
	along, run := axes[len(axes)-2], axes[len(axes)-1]
	if run.len >= routine.Line || along.shift != 0 || along.len*run.len <= transposeBytes {
		return -1
	}
	return slices.IndexFunc(axes[:len(axes)-2], func(a axis) bool {
		return 0 < a.src && a.src < min(routine.Line, along.src)
	})
}

// transpose copies in strips of the innermost axis, so that each line of the source
// is used up while it is in the cache.
func (e *Engine) transpose(c *copier, across int) error {
	axes := c.list()
	along, run := axes[len(axes)-2], axes[len(axes)-1]
	strips := func(first, n, width int) error {
		part := copier{mover: c.mover, dst: unsafe.Add(c.dst, first*along.dst), src: unsafe.Add(c.src, first*along.src)}
		for i, a := range axes[:len(axes)-2] {
			if i != across {
				part.push(a)
			}
		}
		part.push(axis{len: n, dst: width * along.dst, src: width * along.src})
		part.push(axes[across])
		part.push(axis{len: width, dst: along.dst, src: along.src})
		part.push(run)
		return e.copyTiles(&part)
	}
	width := transposeBytes / run.len
	rest := along.len % width
	if err := strips(0, along.len/width, width); err != nil || rest == 0 {
		return err
	}
	return strips(along.len-rest, 1, rest)
}

// conflicts reports whether a box ends in more than a packed tile of a transpose whose
// source rows lie a multiple of a large power of two apart. Their lines fall into so
// few sets of the cache that they are gone before they have been used up.
func conflicts(axes []axis) bool {
	const ways, period = 8, 1 << 10
	if len(axes) < 3 {
		return false
	}
	across, along, run := &axes[len(axes)-3], &axes[len(axes)-2], &axes[len(axes)-1]
	row := along.len * run.len
	fitsRoom := across.src == run.len && row <= transposeBytes // gaps would be packed too
	return fitsRoom && along.src > 0 && along.src%period == 0 && along.len > ways && across.len*row > packBytes
}

// movePacked is move for a tile of such a box. It first packs the source's rows together.
func (c *copier) movePacked(dst, src unsafe.Pointer, axes []axis) {
	across, along := &axes[0], &axes[1]
	n := across.len * across.src
	pitch := n + routine.Line
	copyRows(c.scratch, src, axis{len: along.len, dst: pitch, src: along.src}, n)
	along.src = pitch
	c.move(dst, c.scratch, axes)
}
