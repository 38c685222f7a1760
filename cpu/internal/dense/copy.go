package dense

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

const (
	// tileBytes of output, with their input, fit every first-level cache.
	tileBytes = 8 << 10

	// longRun is the length from which a run pays for calls of its own.
	longRun = 1 << 10

	// runCost is how many bytes could be copied in the time that a run takes to start.
	runCost = 16

	// manyRepeats makes a broadcast's source negligible beside its output.
	manyRepeats = 16
)

// zero is the source of a fill with zeros, as large as any element.
var zero [16]byte

// Copy runs a [device.Copy] on elements of the given size. A nil src is zeros, for
// elements no larger than those of a dtype.
func (e *Engine) Copy(dst, src unsafe.Pointer, axes []device.Axis, size int) error {
	srcSize := size
	if src == nil {
		src, srcSize = unsafe.Pointer(&zero), 0
	}
	c := copier{mover: mover{routines: e.Routines}, dst: dst, src: src}
	for i := range axes {
		a := &axes[i]
		c.push(axis{a.Len, a.Dst * size, a.Src * srcSize, a.Shift})
	}
	c.push(axis{len: size, dst: 1, src: 1})
	if count(c.list()) <= 2*tileBytes {
		c.move(dst, src, c.list())
		return nil
	}
	if across := c.transposed(); across >= 0 {
		return e.transpose(&c, across)
	}
	return e.copyTiles(&c)
}

// A copier is the plan of one copy. Its last axis is a run: adjacent bytes in
// both operands, perhaps with a shift.
//
// A tile is some positions of the split axis, with all of the axes inside it.
type copier struct {
	mover
	box
	dst, src unsafe.Pointer

	split      int // an index of axes
	perTile    int // positions of the split axis
	splitTiles int // tiles along the split axis
	rowBytes   int // of output in one position of the split axis

	// With staged, a tile is put together in scratch and then streamed out, so that
	// short runs still reach memory as whole lines.
	staged bool
}

func (e *Engine) copyTiles(c *copier) error {
	bytes := count(c.list())
	c.plan(bytes >= e.StreamBytes)
	tiles := count(c.axes[:c.split]) * c.splitTiles
	// Short runs take longer than their bytes suggest, but a fill does not.
	weight := 1
	if run := c.axes[c.rank-1].len; run < runCost && !isFill(c.list()) {
		weight = runCost / run
	}
	perChunk := max(routine.ChunkBytes/(weight*c.perTile*c.rowBytes), 1)
	if tiles < 2*perChunk {
		return e.copyRange(c, 0, tiles)
	}
	// A source that repeats leaves the cache free, so the end of the output stays
	// there for the next op, and need not wait for memory.
	cachedFrom := tiles
	if repeats(c.list()) >= manyRepeats {
		cachedFrom -= min(e.StreamBytes, bytes) / (bytes / tiles)
	}
	shared := *c // only this copy escapes
	return e.forChunks(tiles, perChunk, func(first, end int) error {
		own := shared
		if first >= cachedFrom {
			own.stream, own.staged = false, false
		}
		return e.copyRange(&own, first, end)
	})
}

// repeats returns how many times a copy reads each byte of its source.
func repeats(axes []axis) int {
	n := 1
	for i := range axes {
		if axes[i].src == 0 {
			n *= axes[i].len
		}
	}
	return n
}

// plan chooses the tiles, and how they are stored. A large output bypasses the cache.
func (c *copier) plan(large bool) {
	axes := c.list()
	direct := axes[c.rank-1].len >= longRun || c.rank > 1 && blends(axes[c.rank-2], axes[c.rank-1])
	limit := tileBytes
	if direct || !large && onePass(axes) {
		limit = routine.ChunkBytes
	}
	dense := true
	c.split, c.rowBytes = c.rank-1, 1
	for c.split > 0 && c.rowBytes*axes[c.split].len <= limit {
		c.rowBytes *= axes[c.split].len
		c.split--
		dense = dense && axes[c.split].dst == c.rowBytes
	}
	c.perTile = min(limit/c.rowBytes, axes[c.split].len)
	c.splitTiles = ceilDiv(axes[c.split].len, c.perTile)
	if large {
		c.stream, c.staged = direct, !direct && dense
	}
}

// copyRange copies the tiles from first up to end.
func (e *Engine) copyRange(c *copier, first, end int) error {
	var stage unsafe.Pointer
	if c.staged {
		scratch, err := e.Heap.Alloc(tileBytes)
		if err != nil {
			return err
		}
		defer scratch.Free()
		stage = scratch.Pointer()
	}
	split := &c.axes[c.split]
	var held struct{ src, start, n int } // what the scratch holds
	for tile := first; tile < end; tile++ {
		dst, src := locate(c.axes[:c.split], tile/c.splitTiles)
		start := tile % c.splitTiles * c.perTile
		n := min(c.perTile, split.len-start)
		out := unsafe.Add(c.dst, dst+start*split.dst)
		if !c.staged {
			c.copyTile(out, src, start, n)
			continue
		}
		// A broadcast repeats its tiles.
		if held.n < n || held.src != src || held.start != start*split.src {
			c.copyTile(stage, src, start, n)
			held.src, held.start, held.n = src, start*split.src, n
		}
		c.routines.Stream(out, stage, n*c.rowBytes)
	}
	if c.stream || c.staged {
		c.routines.Fence()
	}
	return nil
}

// copyTile writes n positions of the split axis, from start on, to dst.
func (c *copier) copyTile(dst unsafe.Pointer, src, start, n int) {
	split := &c.axes[c.split]
	var room [maxAxes]axis
	for done := 0; done < n; {
		from := split.source(start + done)
		part := min(n-done, split.len-from)
		axes := append(room[:0], c.axes[c.split:c.rank]...)
		axes[0].len, axes[0].shift = part, 0
		c.move(unsafe.Add(dst, done*split.dst), unsafe.Add(c.src, src+from*split.src), axes)
		done += part
	}
}
