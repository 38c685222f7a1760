package gather

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A decoding gathers the rows of a quantised table. It decodes a few at a time, straight
// into Dst or else into scratch, from which they are rounded, spaced or streamed.
type decoding struct {
	*index.Reader
	table   rowio.Decoder
	out     rowio.Sink
	columns int

	// The offsets in Dst of a block's rows, of which each run of runLen lies at rowStep.
	rows            []int
	runLen, rowStep int
}

func runDecoding(e *engine.Engine, k *device.Gather) error {
	x, columns := &k.Index, &k.Slice[0]
	g := decoding{
		Reader:  index.Open(e, x, 1),
		table:   rowio.NewDecoder(e, &k.Src, &k.Encoding, columns.Len, x.Coords[0].Stride),
		out:     rowio.NewSink(e, &k.Dst, columns.Len, columns.Dst),
		columns: columns.Len,
	}
	defer g.Close()
	g.UseRowNumbers()
	for i := range x.Entries {
		a := &x.Entries[i]
		g.Add(a.Len, g.Step(a, 0, a.Dst*g.out.Size))
	}
	g.SortBy(grid.InData)
	width := g.out.Decoded(columns.Len * g.out.Size)
	g.Prepare(g.RowsIn(e.Task, width))
	inner := &g.Loops[g.Depth-1]
	g.rows, g.runLen, g.rowStep = g.Ramp(grid.InData), inner.Len, inner.Step[grid.InData]
	if g.Even(grid.InData, g.rowStep) {
		g.runLen = g.BlockLen()
	}
	if load := engine.Traffic(g.Entries(0), width); !e.Small(load) {
		return g.Result(g.parallel(load))
	}
	return g.Result(g.run(&g.Own, 0, g.Blocks))
}

// parallel has a copy for its receiver, so that a small gather's stays on the stack.
func (g decoding) parallel(load float64) bool {
	// Streaming takes a second pass over the values, so it pays only beyond the whole cache.
	g.out.Stream = engine.Traffic(g.Entries(0), g.table.CodeBytes()+g.columns*g.out.Size) >= float64(g.Cache)
	return g.RunRanges(g.Blocks, load, g.run)
}

// run gathers a range of blocks.
func (g *decoding) run(w *engine.Worker, first, end int) bool {
	b := &w.Cursor
	b.Seek(&g.Grid, first)
	for range end - first {
		places := w.Places[:b.Len]
		found := g.Resolve(w, places, b.At[grid.InValues])
		if found&routine.Bad != 0 {
			return false
		}
		for columns := range (engine.Strip{Len: g.columns}).Pieces(g.table.StripLen()) {
			each := g.RowsIn(g.Stage, g.out.Decoded(columns.Len*g.out.Size))
			for i := 0; i < len(places); {
				n := min(each, len(places)-i, g.runLen-i%g.runLen)
				g.decode(w, b.At[grid.InData]+g.rows[i], places[i:], n, columns, found&routine.Skipped != 0)
				i += n
			}
		}
		b.Next(&g.Grid)
	}
	return true
}

// decode writes a strip of the first n rows that are listed, from the given offset in Dst on.
func (g *decoding) decode(w *engine.Worker, offset int, rows []int, n int, columns engine.Strip, skips bool) {
	width, inPlace := g.out.Decoded(columns.Len*g.out.Size), g.out.InPlace(offset, g.rowStep, n, columns)
	switch {
	case inPlace != nil:
		g.decodeTo(w, inPlace, rows, n, columns, skips)
	case g.out.Stream && g.out.Direct() && (n == 1 || g.rowStep == width):
		// A gather has no weights, and unlike a tile their room need not be cleared again.
		values := unsafe.Pointer(&w.Weights)
		g.decodeTo(w, values, rows, n, columns, skips)
		g.Dense.Stream(unsafe.Add(g.out.Base, offset+columns.First*g.out.Size), values, n*width)
	default:
		tile := w.Tile(n * width)
		g.decodeTo(w, tile, rows, n, columns, skips)
		g.out.Write(w, tile, offset, g.rowStep, n, columns)
	}
}

// decodeTo writes that strip to dst as float32, side by side, with zeros for skipped entries.
func (g *decoding) decodeTo(w *engine.Worker, dst unsafe.Pointer, rows []int, n int, columns engine.Strip, skips bool) {
	width := g.out.Decoded(columns.Len * g.out.Size)
	for i := 0; i < n; i++ {
		run := n - i
		if skips {
			if hole := slices.Index(rows[i:n], routine.Nowhere); hole >= 0 {
				run = hole
			}
		}
		if run > 0 {
			g.table.Decode(w, unsafe.Add(dst, i*width), rows[i:], run, columns)
		}
		if i += run; i < n {
			clear(scalar.Bytes(unsafe.Add(dst, i*width), width))
		}
	}
}
