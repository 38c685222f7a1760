// Package bag runs the kernels that read a table by bags: Bag and BagWeightsGrad.
//
// A Bag goes one of two ways. Sums and means of whole bags, by a dense index without
// Skip or FromEnd, have a routine that checks, prefetches and adds in one pass. All other
// work resolves a block of the index, and then combines its rows in a tile.
package bag

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// A reduction is the plan of one Bag kernel.
type reduction struct {
	*index.Reader
	k       *device.Bag
	bags    index.Bags
	table   rowio.Source
	decoder rowio.Decoder // reads the table in place of that source, if it is quantised
	out     rowio.Sink
	sum     routine.BagSummer // nil unless it suits the work
}

// Run runs k.
func Run(e *engine.Engine, k *device.Bag) error {
	bags, err := index.BagsOf(&k.Bags)
	switch {
	case err != nil:
		return err
	case k.Dst.Buffer == nil:
		return bags.Check(e, &k.Bags.Index)
	}
	b := reduction{k: k, bags: bags}
	b.init(e)
	defer b.Close()
	columns := k.Bags.Columns.Len
	if load := engine.Traffic(bags.Entries(), columns*b.table.Size) + engine.Traffic(bags.Len, columns*b.table.WideSize); !e.Small(load) {
		return bags.Result(b.Reader, b.parallel(load))
	}
	return bags.Result(b.Reader, b.run(&b.Own, 0, bags.Len, engine.Strip{Len: columns}))
}

func (b *reduction) init(e *engine.Engine) {
	src, columns, combiner := b.k.Src, &b.k.Bags.Columns, device.Add
	if b.k.Bags.Mode == device.BagMax {
		combiner = device.Max
	}
	b.Reader, b.decoder = open(e, &b.k.Bags.Index, &src, &b.k.Encoding, columns.Len)
	if b.decoder.Decodes() {
		src.DType = device.Float32
	}
	b.table = rowio.NewSource(e, &src, combiner, b.Weights != nil)
	if columns.Len > 1 {
		b.table.Step = columns.Src * b.table.Size
	}
	b.out = rowio.NewSink(e, &b.k.Dst, columns.Len, columns.Dst)
	b.PrepareBags(&b.bags, b.BlockLimit(e.Task, columns.Len*b.table.Size))
	b.sum = b.summer()
}

// open returns the reader of an index, and the decoder of its table. If that is
// quantised, the reader's places are the numbers of rows.
func open(e *engine.Engine, x *device.Index, table *device.Operand, how *device.Encoding, columns int) (*index.Reader, rowio.Decoder) {
	r, d := index.Open(e, x, table.DType.Size()), rowio.NewDecoder(e, table, how, columns, x.Coords[0].Stride)
	if d.Decodes() {
		r.UseRowNumbers()
	}
	return r, d
}

// summer returns the routine that takes whole bags in one pass, if one suits the work.
func (b *reduction) summer() routine.BagSummer {
	x, dtype, step := b.Source, b.k.Src.DType, &b.Loops[0].Step
	weighted := b.Weights != nil
	switch {
	case b.k.Bags.Mode == device.BagMax || x.HasSkip || x.FromEnd || !b.bags.Flat || step[grid.InValues] != b.ValueSize:
	case weighted && (x.Weights.DType != device.Float32 || step[grid.InWeights] != x.Weights.DType.Size()):
	case b.decoder.Decodes():
		return b.decodingSummer()
	case b.table.Step != b.table.Size:
	case !weighted:
		return b.By.SumBags[dtype]
	case dtype == device.Float32:
		return b.By.WeighBags
	}
	return nil
}

// decodingSummer is summer for a quantised table, once the index and the weights suit it.
func (b *reduction) decodingSummer() routine.BagSummer {
	format, weighted, scaled := b.k.Encoding.Format, b.Weights != nil, b.k.Encoding.Scale.Buffer != nil
	switch {
	case b.k.Bags.Columns.Len < routine.Fan || scaled && (weighted || !b.decoder.ScalesRows()):
		return nil
	case weighted || scaled:
		return b.By.WeighDecodedBags[format]
	}
	return b.By.SumDecodedBags[format]
}

// parallel has a copy for its receiver, so that a small reduction's stays on the stack.
func (b reduction) parallel(load float64) bool {
	columns := b.k.Bags.Columns.Len
	b.out.Stream = engine.Traffic(b.bags.Len, columns*b.out.Size) >= float64(b.Stream)
	cuts := b.bags.Split(b.Tasks(load))
	loads := make([]int64, len(cuts)-1)
	for i := range loads {
		loads[i] = int64(b.bags.At(cuts[i+1])-b.bags.At(cuts[i])) + int64(cuts[i+1]-cuts[i])
	}
	// A long bag is shared by columns, which for a quantised table are whole blocks.
	block := b.decoder.BlockLen()
	tasks := engine.Shares(loads, b.Pool.Workers(), engine.ByColumns(columns/block, min(block*b.table.Size, engine.Line)))
	return b.RunTasks(len(tasks), func(w *engine.Worker, i int) bool {
		t := &tasks[i]
		return b.run(w, cuts[t.Item], cuts[t.Item+1], engine.Strip{First: t.Columns.First * block, Len: t.Columns.Len * block})
	})
}

// run reduces a strip of a range of bags, in groups that pick from one table and whose
// results fit the first-level cache.
func (b *reduction) run(w *engine.Worker, first, end int, columns engine.Strip) bool {
	for part := range columns.Pieces(max(b.Tile/b.table.WideSize, b.decoder.BlockLen())) {
		each := b.RowsIn(b.Stage, part.Len*b.table.WideSize)
		for bag := first; bag < end; {
			n, ok := min(each, end-bag, b.bags.PerTable-bag%b.bags.PerTable), false
			if ends := b.wholeBags(w.Rows[:n], bag, part); len(ends) > 0 {
				n, ok = len(ends), b.sumWhole(w, bag, ends, part)
			} else {
				ok = b.reduceInTile(w, bag, n, part)
			}
			if !ok {
				w.DropTile()
				return false
			}
			bag += n
		}
	}
	return true
}

// locate returns the offset in Dst of a bag's row, and the step to the next bag of its table.
func (b *reduction) locate(bag int) (offset, rowStep int) {
	rowStep = b.k.Bags.Rows.Dst * b.out.Size
	return bag%b.bags.PerTable*rowStep + bag/b.bags.PerTable*b.k.Bags.Tables.Dst*b.out.Size, rowStep
}

// wholeBags lists in room where the bags from first on end, for as many as b.sum can
// take in one block.
func (b *reduction) wholeBags(room []int, first int, columns engine.Strip) []int {
	if b.sum == nil || b.decoder.Decodes() && columns.Len < b.k.Bags.Columns.Len {
		return nil
	}
	start, limit := b.bags.At(first), b.BlockLen()
	for i := range room {
		if room[i] = b.bags.At(first+i+1) - start; room[i] > limit {
			return room[:i]
		}
	}
	return room
}

// sumWhole sums those bags, straight into Dst if they need no rounding or spacing.
// The scales of a quantised table serve as the weights.
func (b *reduction) sumWhole(w *engine.Worker, first int, ends []int, columns engine.Strip) bool {
	offset, rowStep := b.locate(first)
	sums := b.out.InPlace(offset, rowStep, len(ends), columns)
	inPlace := sums != nil
	if !inPlace {
		sums = w.Tile(len(ends) * columns.Len * b.table.WideSize)
	}
	// Empty bags and tables at the end begin beyond their operands, where no pointer may point.
	last, stride := b.bags.At(b.bags.Len)-1, b.Source.Coords[0].Stride*b.k.Src.DType.Size()
	entry := min(b.bags.At(first), last)
	firstRow, rows := b.bags.TableRows(b.Reader, first/b.bags.PerTable)
	table := unsafe.Add(b.table.Base, min(firstRow, b.Rules[0].Bound-1)*stride+columns.First*b.table.Size)
	values, weights := unsafe.Add(b.Values, entry*b.ValueSize), b.Weights
	if weights != nil {
		weights = unsafe.Add(weights, entry*b.table.WideSize)
	}
	if n := ends[len(ends)-1]; b.k.Encoding.Scale.Buffer != nil && n > 0 {
		_, places, found := b.bags.Resolve(b.Reader, w, entry, entry+n)
		if found&routine.Bad != 0 {
			return false
		}
		weights = unsafe.Pointer(&w.Weights)
		b.decoder.RowScales(w, weights, places)
	}
	width := columns.Len * b.table.Size
	if b.decoder.Decodes() {
		width = b.decoder.CodeBytes()
	}
	if !b.sum(sums, table, values, weights, ends, last-entry, rows, stride, width, b.k.Bags.Mode == device.BagMean) {
		return false
	}
	if !inPlace {
		b.out.Write(w, sums, offset, rowStep, len(ends), columns)
	}
	return true
}

// reduceInTile takes n bags of any kind.
func (b *reduction) reduceInTile(w *engine.Worker, first, n int, columns engine.Strip) bool {
	bytes := n * columns.Len * b.table.WideSize
	tile := w.Tile(bytes)
	if b.k.Bags.Mode == device.BagMax {
		rowio.FillIdentity(tile, bytes, device.Max, b.k.Dst.DType.Wide())
	}
	if !b.reduce(w, tile, first, first+n, columns) {
		return false
	}
	b.finish(w, tile, first, n, columns.Len)
	offset, rowStep := b.locate(first)
	b.out.Write(w, tile, offset, rowStep, n, columns)
	return true
}

// reduce combines the entries of a range of bags into a row of the tile for each.
func (b *reduction) reduce(w *engine.Worker, tile unsafe.Pointer, first, end int, columns engine.Strip) bool {
	for bag, entry, last := first, b.bags.At(first), b.bags.At(end); entry < last; {
		at, places, found := b.bags.Resolve(b.Reader, w, entry, last)
		if found&routine.Bad != 0 {
			return false
		}
		n := len(places)
		bag = b.bags.Number(w.Rows[:n], entry, bag, first, columns.Len*b.table.WideSize)
		var rows rowio.Batch
		rows.From, rows.To, rows.Weights = b.Complete(w, places, w.Rows[:n], found, at[grid.InWeights])
		if b.decoder.Decodes() {
			b.decoder.Combine(w, b.table.Join, tile, &rows, columns)
		} else {
			b.table.Combine(w, tile, &rows, columns)
		}
		entry += n
	}
	return true
}

// finish turns n rows of sums into means, or clears the maxima of empty bags.
func (b *reduction) finish(w *engine.Worker, tile unsafe.Pointer, first, n, columns int) {
	mode, size := b.k.Bags.Mode, b.table.WideSize
	if mode == device.BagSum {
		return
	}
	counts := b.bags.Counts(b.Reader, w.Rows[:n], first)
	if mode == device.BagMean {
		rowio.DivideRows(b.Engine, tile, size, columns, counts)
		return
	}
	for i, members := range counts {
		if members == 0 {
			clear(scalar.Bytes(unsafe.Add(tile, i*columns*size), columns*size))
		}
	}
}
