// Package bag runs the Bag kernel on the CPU.
package bag

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// A bagging reduces groups of bags in a tile, and then writes them out.
type bagging struct {
	*index.Reader
	k      *device.Bag
	bags   index.Bags
	table  rowio.Source
	output rowio.Codec // between Dst and the sums
	dst    unsafe.Pointer
	stream bool
	sum    routine.BagSummer // if it suits the work

	rowStep, step int // of Dst, from one bag to the next and from one column to the next
}

// Run runs k.
func Run(e *engine.Engine, k *device.Bag) error {
	bags, err := index.BagsOf(&k.Bags)
	switch x := &k.Bags.Index; {
	case err != nil || walk.Count(x.Entries) == 0:
		return err
	case k.Dst.Buffer == nil:
		return index.Check(e, x)
	}
	b := bagging{k: k, bags: bags, dst: memory.Start(&k.Dst)}
	b.init(e)
	defer b.Close()
	columns := k.Bags.Columns.Len
	if load := engine.Traffic(bags.At(bags.Len), columns*b.table.Size) + engine.Traffic(bags.Len, columns*b.table.WideSize); !e.Small(load) {
		return b.Result(b.parallel(load))
	}
	return b.Result(b.run(&b.Own, 0, bags.Len, engine.Strip{Len: columns}))
}

func (b *bagging) init(e *engine.Engine) {
	x, dtype, columns := &b.k.Bags.Index, b.k.Src.DType, &b.k.Bags.Columns
	size := dtype.Size()
	b.Reader = index.Open(e, x, size)
	combiner := device.Add
	if b.k.Bags.Mode == device.BagMax {
		combiner = device.Max
	}
	b.table = rowio.NewSource(e, &b.k.Src, combiner, b.Weights != nil)
	b.table.Step = columns.Src * size
	b.output = rowio.NewCodec(e, b.k.Dst.DType, dtype.Wide())
	dstSize := b.k.Dst.DType.Size()
	b.rowStep, b.step = b.k.Bags.Rows.Dst*dstSize, columns.Dst*dstSize
	if columns.Len == 1 {
		b.table.Step, b.step = size, dstSize
	}
	b.PrepareBags(&b.bags, b.BlockLimit(e.Task, columns.Len*size))
	b.sum = b.summer()
}

// summer returns the routine that takes whole bags in one pass, if one suits the work.
func (b *bagging) summer() routine.BagSummer {
	x, dtype, step := b.Source, b.k.Src.DType, &b.Loops[0].Step
	switch {
	case b.k.Bags.Mode == device.BagMax || x.HasSkip || x.FromEnd:
	case b.table.Step != b.table.Size || !b.bags.Flat || step[grid.InValues] != b.ValueSize:
	case b.Weights == nil:
		return b.By.SumBags[dtype]
	case dtype == device.Float32 && step[grid.InWeights] == dtype.Size():
		return b.By.WeighBags
	}
	return nil
}

// parallel has a copy for its receiver, so that a small bagging's stays on the stack.
func (b bagging) parallel(load float64) bool {
	columns := b.k.Bags.Columns.Len
	b.stream = engine.Traffic(b.bags.Len, columns*b.k.Dst.DType.Size()) >= float64(b.Stream)
	cuts := b.bags.Split(b.Tasks(load))
	loads := make([]int64, len(cuts)-1)
	for i := range loads {
		loads[i] = int64(b.bags.At(cuts[i+1])-b.bags.At(cuts[i])) + int64(cuts[i+1]-cuts[i])
	}
	tasks := engine.Shares(loads, b.Pool.Workers(), engine.ByColumns(columns, b.table.Size))
	return b.RunTasks(len(tasks), func(w *engine.Worker, i int) bool {
		return b.run(w, cuts[tasks[i].Item], cuts[tasks[i].Item+1], tasks[i].Columns)
	})
}

// run reduces a strip of a range of bags.
func (b *bagging) run(w *engine.Worker, first, end int, columns engine.Strip) bool {
	for part := range columns.Pieces(b.Tile / b.table.WideSize) {
		each := b.RowsIn(b.Stage, part.Len*b.table.WideSize)
		for bag := first; bag < end; {
			n, ok := min(each, end-bag), false
			if ends := b.wholeBags(w.Rows[:n], bag); len(ends) > 0 {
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

// wholeBags lists in room where the bags from first on end, for as many as b.sum can
// take in one block.
func (b *bagging) wholeBags(room []int, first int) []int {
	if b.sum == nil {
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
func (b *bagging) sumWhole(w *engine.Worker, first int, ends []int, columns engine.Strip) bool {
	pitch, dtype := columns.Len*b.table.WideSize, b.k.Dst.DType
	direct := dtype == dtype.Wide() && !b.stream && b.step == dtype.Size() && b.rowStep == pitch
	sums := unsafe.Add(b.dst, first*b.rowStep+columns.First*b.step)
	if !direct {
		sums = w.Tile(len(ends) * pitch)
	}
	entry, last := b.bags.At(first), b.bags.At(b.bags.Len)-1
	entry = min(entry, last) // for empty bags at the end
	values, weights := unsafe.Add(b.Values, entry*b.ValueSize), b.Weights
	if weights != nil {
		weights = unsafe.Add(weights, entry*b.table.WideSize)
	}
	table, rule := unsafe.Add(b.table.Base, columns.First*b.table.Size), &b.Rules[0]
	if !b.sum(sums, table, values, weights, ends, last-entry, rule.Bound, rule.Stride, columns.Len*b.table.Size) {
		return false
	}
	b.finish(w, sums, first, len(ends), columns.Len)
	if !direct {
		b.write(w, sums, first, len(ends), columns)
	}
	return true
}

// reduceInTile takes n bags of any kind.
func (b *bagging) reduceInTile(w *engine.Worker, first, n int, columns engine.Strip) bool {
	bytes := n * columns.Len * b.table.WideSize
	tile := w.Tile(bytes)
	if b.k.Bags.Mode == device.BagMax {
		rowio.FillIdentity(tile, bytes, device.Max, b.k.Src.DType.Wide())
	}
	if !b.reduce(w, tile, first, first+n, columns) {
		return false
	}
	b.finish(w, tile, first, n, columns.Len)
	b.write(w, tile, first, n, columns)
	return true
}

// reduce combines the entries of a range of bags into a row of the tile for each.
func (b *bagging) reduce(w *engine.Worker, tile unsafe.Pointer, first, end int, columns engine.Strip) bool {
	for bag, entry, last := first, b.bags.At(first), b.bags.At(end); entry < last; {
		at, n := b.bags.Block(b.Reader, entry, last)
		found := b.Resolve(w, w.Places[:n], at[grid.InValues])
		if found&routine.Bad != 0 {
			return false
		}
		bag = b.bags.Number(w.Rows[:n], entry, bag, first, columns.Len*b.table.WideSize)
		var rows rowio.Batch
		rows.From, rows.To, rows.Weights = b.Complete(w, w.Places[:n], w.Rows[:n], found, at[grid.InWeights])
		b.table.Combine(w, tile, &rows, columns)
		entry += n
	}
	return true
}

// finish turns n rows of sums into means, or clears the maxima of empty bags.
func (b *bagging) finish(w *engine.Worker, tile unsafe.Pointer, first, n, columns int) {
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

// write drains n rows of the tile to the bags from first on.
func (b *bagging) write(w *engine.Worker, tile unsafe.Pointer, first, n int, columns engine.Strip) {
	size, wide := b.k.Dst.DType.Size(), b.table.WideSize
	rowStep, step := b.rowStep, b.step
	dst := unsafe.Add(b.dst, first*rowStep+columns.First*step)
	if step == size && rowStep == columns.Len*size {
		b.output.Drain(w, dst, tile, n*columns.Len*size, b.stream)
		return
	}
	for i := range n {
		to, row := unsafe.Add(dst, i*rowStep), unsafe.Add(tile, i*columns.Len*wide)
		if step == size {
			b.output.Drain(w, to, row, columns.Len*size, false)
			continue
		}
		for done, each := 0, b.Stage/wide; done < columns.Len; done += each {
			m := min(each, columns.Len-done)
			b.output.Drain(w, w.Staging(), unsafe.Add(row, done*wide), m*size, false)
			rowio.CopyStrided(unsafe.Add(to, done*step), w.Staging(), step, size, size, m)
		}
	}
}
