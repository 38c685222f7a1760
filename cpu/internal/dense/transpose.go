package dense

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
)

const (
	// transposeRun is the length of the runs in which a transpose writes: enough for the
	// prefetcher, or for streaming stores.
	transposeRun = 512

	// transposeTile bytes are turned at once. They stay in the second-level cache.
	transposeTile = 64 << 10

	// minTranspose bytes in a matrix pay for setting up its tile.
	minTranspose = 1 << 10
)

// A transposer is the plan of a copy of matrices whose source is close together along one
// axis, and whose destination along another. It turns a tile into scratch, whose rows do
// not compete for the sets of the cache, and copies it out from there. So it uses up
// each line of both operands at once, whatever their strides.
type transposer struct {
	mover
	outer    box
	dst, src unsafe.Pointer

	rows, columns axis // of the source
	element       axis // the run that moves as one

	height, width int // the most rows and columns in a tile
	down, across  int // tiles in a matrix
}

// transposed returns the axis along which the source is closer together than along the
// one that lays out the runs, if a transposer is worth its cost, and otherwise -1.
func (c *copier) transposed() int {
	axes := c.list()
	if len(axes) < 3 {
		return -1
	}
	rows, run := axes[len(axes)-2], axes[len(axes)-1]
	if run.len >= routine.Line || rows.shift != 0 {
		return -1
	}
	return slices.IndexFunc(axes[:len(axes)-2], func(columns axis) bool {
		vectors := c.vectorTransposer(rows, columns, run) != nil && rows.len*columns.len*run.len >= minTranspose
		return 0 < columns.src && columns.src < min(routine.Line, rows.src) && (vectors || rows.len*run.len > transposeRun)
	})
}

// vectorTransposer returns the routine that turns a matrix, if there is one.
func (m *mover) vectorTransposer(rows, columns, element axis) routine.Transposer {
	size := element.len
	if size >= len(m.routines.Transpose) || element.shift != 0 || columns.src != size || min(rows.len, 2*columns.len)*size < routine.Vector {
		return nil
	}
	return m.routines.Transpose[size]
}

// transpose runs c, whose source has its columns along the given axis.
func (e *Engine) transpose(c *copier, columns int) error {
	t := transposer{mover: c.mover, outer: c.box, dst: c.dst, src: c.src}
	t.element = t.outer.take(t.outer.rank - 1)
	t.rows, t.columns = t.outer.take(t.outer.rank-1), t.outer.take(columns)
	large := count(c.list()) >= e.StreamBytes
	// With a shift, the last columns of the source come first.
	if shift := t.columns.shift; shift > 0 {
		t.columns.len, t.columns.shift = t.columns.len-shift, 0
		last := t
		last.columns.len, last.src = shift, unsafe.Add(t.src, t.columns.len*t.columns.src)
		if err := e.transposeTiles(last, large); err != nil {
			return err
		}
		t.dst = unsafe.Add(t.dst, shift*t.columns.dst)
	}
	return e.transposeTiles(t, large)
}

func (e *Engine) transposeTiles(t transposer, large bool) error {
	size := t.element.len
	t.height = min(max(transposeRun/size, transposeTile/size/t.columns.len/transposeRun*transposeRun), t.rows.len)
	t.width = min(transposeTile/(t.height*size), t.columns.len)
	t.down, t.across = ceilDiv(t.rows.len, t.height), ceilDiv(t.columns.len, t.width)
	t.stream = large && t.rows.dst == size && t.height*size >= transposeRun
	tiles, perChunk := count(t.outer.list())*t.down*t.across, routine.ChunkBytes/(t.height*t.width*size)
	if tiles < 2*perChunk {
		return e.transposeRange(&t, 0, tiles)
	}
	shared := t // only this copy escapes
	return e.forChunks(tiles, perChunk, func(first, end int) error { return e.transposeRange(&shared, first, end) })
}

// transposeRange copies the tiles from first up to end, in the order of the source.
func (e *Engine) transposeRange(t *transposer, first, end int) error {
	size := t.element.len
	pitch := t.height * size
	if pitch%(2*routine.Line) == 0 {
		pitch += routine.Line
	}
	scratch, err := e.Heap.Alloc(t.width * pitch)
	if err != nil {
		return err
	}
	defer scratch.Free()
	turned, cached := scratch.Pointer(), mover{routines: t.routines}
	for tile := first; tile < end; tile++ {
		row, column := tile/t.across%t.down*t.height, tile%t.across*t.width
		to, from := locate(t.outer.list(), tile/t.across/t.down)
		dst := unsafe.Add(t.dst, to+row*t.rows.dst+column*t.columns.dst)
		src := unsafe.Add(t.src, from+row*t.rows.src+column*t.columns.src)
		rows := axis{len: min(t.height, t.rows.len-row), dst: size, src: t.rows.src}
		columns := axis{len: min(t.width, t.columns.len-column), dst: pitch, src: t.columns.src}
		cached.move(turned, src, []axis{rows, columns, t.element})

		columns.dst, columns.src = t.columns.dst, pitch
		if t.stream {
			eachRun(t.routines.Stream, dst, turned, columns, axis{len: rows.len * size})
			continue
		}
		var out box
		out.push(columns)
		out.push(axis{len: rows.len, dst: t.rows.dst, src: size})
		out.push(axis{len: size, dst: 1, src: 1})
		cached.move(dst, turned, out.list())
	}
	if t.stream {
		t.routines.Fence()
	}
	return nil
}
