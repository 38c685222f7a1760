package dense

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// castLen is the most elements that are converted at once. In all their forms they
// then fit the first-level cache.
const castLen = tileBytes / 8

// A caster is the plan of one cast. It converts dense tiles, which like a copier's are
// some positions of the split axis with all of the axes inside it. A tile that has gaps
// in an operand is copied from there, or to there, by way of scratch.
type caster struct {
	mover
	box
	dst, src         unsafe.Pointer
	dstSize, srcSize int

	// With a second step, the first gives float32.
	first, second routine.Converter

	split, perTile, splitTiles int  // as in a copier
	inner                      int  // elements in one position of the split axis
	denseDst, denseSrc         bool // a tile's elements lie side by side, in order
}

// castScratch holds a tile as it is in Src, as float32, and as it will be in Dst.
type castScratch struct{ src, between, dst [castLen]uint64 }

var castScratches = sync.Pool{New: func() any { return new(castScratch) }}

// Cast runs k, whose operands start at dst and src.
func (e *Engine) Cast(dst, src unsafe.Pointer, k *device.Cast) error {
	c := caster{mover: mover{routines: e.Routines}, dst: dst, src: src, dstSize: k.Dst.DType.Size(), srcSize: k.Src.DType.Size()}
	c.first, c.second = converters(e.Routines, k.Dst.DType, k.Src.DType)
	c.push(axis{len: 1})
	for i := range k.Axes {
		a := &k.Axes[i]
		c.push(axis{len: a.Len, dst: a.Dst * c.dstSize, src: a.Src * c.srcSize})
	}
	c.plan()
	tiles := count(c.axes[:c.split]) * c.splitTiles
	perChunk := routine.ChunkBytes / ((c.dstSize + c.srcSize) * c.perTile * c.inner)
	if tiles < 2*perChunk {
		c.castRange(0, tiles)
		return nil
	}
	shared := c // only this copy escapes
	shared.stream = count(c.list())*c.dstSize >= e.StreamBytes
	return e.forChunks(tiles, perChunk, func(first, end int) error {
		shared.castRange(first, end)
		return nil
	})
}

// converters returns the one or two steps from one dtype to another.
func converters(t *routine.DenseTable, to, from device.DType) (first, second routine.Converter) {
	switch {
	case t.Convert[to][from] != nil:
		return t.Convert[to][from], nil
	case from != from.Wide():
		return t.Convert[device.Float32][from], t.Convert[to][device.Float32]
	}
	return t.RoundToOdd[from], t.Convert[to][device.Float32]
}

// plan chooses the tiles.
func (c *caster) plan() {
	c.denseDst, c.denseSrc = true, true
	for c.split, c.inner = c.rank-1, 1; ; c.split-- {
		a := &c.axes[c.split]
		if c.perTile = min(castLen/c.inner, a.len); c.perTile > 1 {
			c.denseDst = c.denseDst && a.dst == c.inner*c.dstSize
			c.denseSrc = c.denseSrc && a.src == c.inner*c.srcSize
		}
		if c.split == 0 || c.perTile < a.len {
			c.splitTiles = ceilDiv(a.len, c.perTile)
			return
		}
		c.inner *= a.len
	}
}

// castRange converts the tiles from first up to end.
func (c *caster) castRange(first, end int) {
	scratch := castScratches.Get().(*castScratch)
	defer castScratches.Put(scratch)
	split := &c.axes[c.split]
	for tile := first; tile < end; tile++ {
		dst, src := locate(c.axes[:c.split], tile/c.splitTiles)
		start := tile % c.splitTiles * c.perTile
		c.castTile(scratch, unsafe.Add(c.dst, dst+start*split.dst), unsafe.Add(c.src, src+start*split.src), min(c.perTile, split.len-start))
	}
	if c.stream {
		c.routines.Fence()
	}
}

// castTile converts the given number of positions of the split axis.
func (c *caster) castTile(scratch *castScratch, dst, src unsafe.Pointer, positions int) {
	n, out := positions*c.inner, dst
	if !c.denseDst || c.stream {
		out = unsafe.Pointer(&scratch.dst)
	}
	if !c.denseSrc {
		c.copyTile(unsafe.Pointer(&scratch.src), src, positions, true)
		src = unsafe.Pointer(&scratch.src)
	}
	if c.second == nil {
		c.first(out, src, n)
	} else {
		c.first(unsafe.Pointer(&scratch.between), src, n)
		c.second(out, unsafe.Pointer(&scratch.between), n)
	}
	switch {
	case !c.denseDst:
		c.copyTile(dst, out, positions, false)
	case c.stream:
		c.routines.Stream(dst, out, n*c.dstSize)
	}
}

// copyTile packs a tile of Src into scratch, or else unpacks one from there into Dst.
func (c *caster) copyTile(dst, src unsafe.Pointer, positions int, pack bool) {
	size := c.dstSize
	if pack {
		size = c.srcSize
	}
	var b box
	step := positions * c.inner * size
	for i, a := range c.axes[c.split:c.rank] {
		if i == 0 {
			a.len = positions
		}
		step /= a.len
		if pack {
			a.dst = step
		} else {
			a.src = step
		}
		b.push(a)
	}
	b.push(axis{len: size, dst: 1, src: 1})
	cached := mover{routines: c.routines}
	cached.move(dst, src, b.list())
}
