package indexed

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// A bagging reduces groups of bags in a tile, and then writes them out.
type bagging struct {
	*call
	k      *device.Bag
	bags   bounds
	table  source
	dst    unsafe.Pointer
	stream bool
	sum    routine.BagSummer // if it suits the work

	rowStep, step int // of Dst, from one bag to the next and from one column to the next
}

// Bag runs k.
func (e *Engine) Bag(k *device.Bag) error {
	bags, err := boundsOf(&k.Bags)
	switch x := &k.Bags.Index; {
	case err != nil || walk.Count(x.Entries) == 0:
		return err
	case k.Dst.Buffer == nil:
		return e.check(x)
	}
	b := bagging{k: k, bags: bags, dst: memory.Start(&k.Dst)}
	b.init(e)
	defer b.release()
	columns := k.Bags.Columns.Len
	if load := traffic(bags.at(bags.len), columns*b.table.size) + traffic(bags.len, columns*b.table.wideSize); !e.small(load) {
		return b.result(b.parallel(load))
	}
	return b.result(b.run(&b.own, 0, bags.len, strip{0, columns}))
}

func (b *bagging) init(e *Engine) {
	x, dtype, columns := &b.k.Bags.Index, b.k.Src.DType, &b.k.Bags.Columns
	size := dtype.Size()
	b.call = e.begin(x, size)
	combiner := device.Add
	if b.k.Bags.Mode == device.BagMax {
		combiner = device.Max
	}
	b.table = source{memory.Start(&b.k.Src), size, columns.Src * size, dtype.Wide().Size(), e.combiner(combiner, dtype, b.weights != nil)}
	dstSize := b.k.Dst.DType.Size()
	b.rowStep, b.step = b.k.Bags.Rows.Dst*dstSize, columns.Dst*dstSize
	if columns.Len == 1 {
		b.table.step, b.step = size, dstSize
	}
	b.prepareBags(&b.bags, b.blockLimit(e.Task, columns.Len*size))
	b.sum = b.summer()
}

// summer returns the routine that takes whole bags in one pass, if one suits the work.
func (b *bagging) summer() routine.BagSummer {
	x, dtype, step := b.source, b.k.Src.DType, &b.loops[0].step
	switch {
	case b.k.Bags.Mode == device.BagMax || x.HasSkip || x.FromEnd:
	case b.table.step != b.table.size || !b.bags.flat || step[inValues] != b.valueSize:
	case b.weights == nil:
		return b.by.SumBags[dtype]
	case dtype == device.Float32 && step[inWeights] == dtype.Size():
		return b.by.WeighBags
	}
	return nil
}

// parallel has a copy for its receiver, so that a small bagging's stays on the stack.
func (b bagging) parallel(load float64) bool {
	columns := b.k.Bags.Columns.Len
	b.stream = traffic(b.bags.len, columns*b.k.Dst.DType.Size()) >= float64(b.Stream)
	cuts := b.bags.split(b.tasks(load))
	loads := make([]int64, len(cuts)-1)
	for i := range loads {
		loads[i] = int64(b.bags.at(cuts[i+1])-b.bags.at(cuts[i])) + int64(cuts[i+1]-cuts[i])
	}
	tasks := shares(loads, b.Pool.Workers(), byColumns(columns, b.table.size))
	return b.spread(len(tasks), func(w *worker, i int) bool {
		return b.run(w, cuts[tasks[i].item], cuts[tasks[i].item+1], tasks[i].columns)
	})
}

// run reduces a strip of a range of bags.
func (b *bagging) run(w *worker, first, end int, columns strip) bool {
	for part := range columns.pieces(b.Tile / b.table.wideSize) {
		each := b.rowsIn(b.Stage, part.len*b.table.wideSize)
		for bag := first; bag < end; {
			n, ok := min(each, end-bag), false
			if ends := b.wholeBags(w.rows[:n], bag); len(ends) > 0 {
				n, ok = len(ends), b.sumWhole(w, bag, ends, part)
			} else {
				ok = b.reduceInTile(w, bag, n, part)
			}
			if !ok {
				w.zeroed = nil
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
	start, limit := b.bags.at(first), b.blockLen()
	for i := range room {
		if room[i] = b.bags.at(first+i+1) - start; room[i] > limit {
			return room[:i]
		}
	}
	return room
}

// sumWhole sums those bags, straight into Dst if they need no rounding or spacing.
func (b *bagging) sumWhole(w *worker, first int, ends []int, columns strip) bool {
	pitch, dtype := columns.len*b.table.wideSize, b.k.Dst.DType
	direct := dtype == dtype.Wide() && !b.stream && b.step == dtype.Size() && b.rowStep == pitch
	sums := unsafe.Add(b.dst, first*b.rowStep+columns.first*b.step)
	if !direct {
		sums = w.tile(len(ends) * pitch)
	}
	entry, last := b.bags.at(first), b.bags.at(b.bags.len)-1
	entry = min(entry, last) // for empty bags at the end
	values, weights := unsafe.Add(b.values, entry*b.valueSize), b.weights
	if weights != nil {
		weights = unsafe.Add(weights, entry*b.table.wideSize)
	}
	table, rule := unsafe.Add(b.table.base, columns.first*b.table.size), &b.rules[0]
	if !b.sum(sums, table, values, weights, ends, last-entry, rule.Bound, rule.Stride, columns.len*b.table.size) {
		return false
	}
	b.finish(w, sums, first, len(ends), columns.len)
	if !direct {
		b.write(w, sums, first, len(ends), columns)
	}
	return true
}

// reduceInTile takes n bags of any kind.
func (b *bagging) reduceInTile(w *worker, first, n int, columns strip) bool {
	bytes := n * columns.len * b.table.wideSize
	tile := w.tile(bytes)
	if b.k.Bags.Mode == device.BagMax {
		fillIdentity(tile, bytes, device.Max, b.k.Src.DType.Wide())
	}
	if !b.reduce(w, tile, first, first+n, columns) {
		return false
	}
	b.finish(w, tile, first, n, columns.len)
	b.write(w, tile, first, n, columns)
	return true
}

// reduce combines the entries of a range of bags into a row of the tile for each.
func (b *bagging) reduce(w *worker, tile unsafe.Pointer, first, end int, columns strip) bool {
	for bag, entry, last := first, b.bags.at(first), b.bags.at(end); entry < last; {
		at, n := b.bags.block(b.call, entry, last)
		found := b.resolve(w, w.places[:n], at[inValues])
		if found&routine.Bad != 0 {
			return false
		}
		bag = b.bags.number(w.rows[:n], entry, bag, first, columns.len*b.table.wideSize)
		var rows batch
		rows.from, rows.to, rows.weights = b.complete(w, w.places[:n], w.rows[:n], found, at[inWeights])
		b.combine(w, &b.table, tile, &rows, columns)
		entry += n
	}
	return true
}

// finish turns n rows of sums into means, or clears the maxima of empty bags.
func (b *bagging) finish(w *worker, tile unsafe.Pointer, first, n, columns int) {
	mode, size := b.k.Bags.Mode, b.table.wideSize
	if mode == device.BagSum {
		return
	}
	counts := b.bags.counts(&b.index, w.rows[:n], first)
	if mode == device.BagMean {
		b.divideRows(tile, size, columns, counts)
		return
	}
	for i, members := range counts {
		if members == 0 {
			clear(scalar.Bytes(unsafe.Add(tile, i*columns*size), columns*size))
		}
	}
}

// divideRows divides each of some dense rows of floats by its count, unless that is 0.
func (e *Engine) divideRows(rows unsafe.Pointer, size, columns int, counts []int) {
	if size == 4 {
		divideEach(rows, columns, counts, e.Routines.Divide32)
	} else {
		divideEach(rows, columns, counts, e.Routines.Divide64)
	}
}

func divideEach[T float32 | float64](rows unsafe.Pointer, columns int, counts []int, divide func(unsafe.Pointer, int, T)) {
	size := int(unsafe.Sizeof(T(0)))
	if members := counts[0]; members > 0 && !slices.ContainsFunc(counts, func(n int) bool { return n != members }) {
		divide(rows, len(counts)*columns, T(members))
		return
	}
	for i, members := range counts {
		row, divisor := unsafe.Add(rows, i*columns*size), T(max(members, 1))
		if columns*size >= routine.Vector {
			divide(row, columns, divisor)
			continue
		}
		for at := 0; at < columns*size; at += size {
			scalar.Store(unsafe.Add(row, at), scalar.Load[T](unsafe.Add(row, at))/divisor)
		}
	}
}

// write drains n rows of the tile to the bags from first on.
func (b *bagging) write(w *worker, tile unsafe.Pointer, first, n int, columns strip) {
	dtype := b.k.Dst.DType
	size, wide := dtype.Size(), b.table.wideSize
	rowStep, step := b.rowStep, b.step
	dst := unsafe.Add(b.dst, first*rowStep+columns.first*step)
	if step == size && rowStep == columns.len*size {
		b.drain(w, dtype, dst, tile, n*columns.len, b.stream)
		return
	}
	for i := range n {
		to, row := unsafe.Add(dst, i*rowStep), unsafe.Add(tile, i*columns.len*wide)
		if step == size {
			b.drain(w, dtype, to, row, columns.len, false)
			continue
		}
		for done, each := 0, b.Stage/wide; done < columns.len; done += each {
			m := min(each, columns.len-done)
			b.drain(w, dtype, w.staging(), unsafe.Add(row, done*wide), m, false)
			copyStrided(unsafe.Add(to, done*step), w.staging(), step, size, size, m)
		}
	}
}
