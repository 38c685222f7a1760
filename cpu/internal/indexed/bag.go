package indexed

import (
	"unsafe"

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
	flat   bool // the entries of all bags lie at one step, so a block may span several
	stream bool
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
	b := bagging{k: k, bags: bags, dst: start(&k.Dst)}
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
	b.table = source{start(&b.k.Src), size, columns.Src * size, dtype.Wide().Size(), e.combiner(combiner, dtype, b.weights != nil)}
	if columns.Len == 1 {
		b.table.step = size
	}
	b.flat = b.prepareBags(&b.bags, b.blockLimit(e.Task, columns.Len*size))
}

// prepareBags readies c for blocks that begin at any entry of a bag, and reports
// whether they may run on into the next.
func (c *call) prepareBags(bags *bounds, limit int) (flat bool) {
	axes := c.source.Entries
	n, step := axes[len(axes)-1].Len, c.step(&axes[len(axes)-1], 0, 0)
	flat = len(axes) == 1
	if !flat {
		var whole position
		whole.move(n, &step)
		switch outer := c.step(&axes[0], 0, 0); {
		case n == 1:
			flat, step = true, outer
		case outer == whole:
			flat = true
		}
	}
	if flat {
		n = bags.at(bags.len)
	}
	c.add(n, step)
	c.prepare(limit)
	return flat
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
	tasks := shares(loads, columns, b.table.size, b.Pool.Workers())
	return b.spread(len(tasks), func(w *worker, i int) bool {
		return b.run(w, cuts[tasks[i].item], cuts[tasks[i].item+1], tasks[i].columns)
	})
}

// run reduces a strip of a range of bags.
func (b *bagging) run(w *worker, first, end int, columns strip) bool {
	for part := range columns.pieces(b.Tile / b.table.wideSize) {
		pitch := part.len * b.table.wideSize
		for bag, each := first, b.rowsIn(b.Stage, pitch); bag < end; bag += each {
			n := min(each, end-bag)
			tile := w.tile(n * pitch)
			if b.k.Bags.Mode == device.BagMax {
				fillIdentity(tile, n*pitch, device.Max, b.k.Src.DType.Wide())
			}
			if !b.reduce(w, tile, bag, bag+n, part) {
				w.zeroed = nil
				return false
			}
			b.finish(tile, bag, n, part.len)
			b.write(w, tile, bag, n, part)
		}
	}
	return true
}

// reduce combines the entries of a range of bags into a row of the tile for each.
func (b *bagging) reduce(w *worker, tile unsafe.Pointer, first, end int, columns strip) bool {
	for bag, entry, last := first, b.bags.at(first), b.bags.at(end); entry < last; {
		stop := last
		if !b.flat {
			bag = entry / b.bags.members
			stop = b.bags.at(bag + 1)
		}
		var at position
		if b.flat {
			at.move(entry, &b.loops[0].step)
		} else {
			at = b.bags.locate(&b.index, bag, entry)
		}
		n := min(b.blockLen(), stop-entry)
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
func (b *bagging) finish(tile unsafe.Pointer, first, n, columns int) {
	mode, size := b.k.Bags.Mode, b.table.wideSize
	if mode == device.BagSum {
		return
	}
	for i := range n {
		row := unsafe.Add(tile, i*columns*size)
		switch members := b.bags.counted(&b.index, first+i); {
		case members == 0:
			clear(scalar.Bytes(row, columns*size))
		case mode == device.BagMean:
			b.divideRow(row, size, columns, members)
		}
	}
}

// divideRow divides n floats of the given size by a count.
func (e *Engine) divideRow(row unsafe.Pointer, size, n, count int) {
	if size == 4 {
		e.Routines.Divide32(row, n, float32(count))
	} else {
		e.Routines.Divide64(row, n, float64(count))
	}
}

// write drains n rows of the tile to the bags from first on.
func (b *bagging) write(w *worker, tile unsafe.Pointer, first, n int, columns strip) {
	dtype := b.k.Dst.DType
	size, wide := dtype.Size(), b.table.wideSize
	rowStep, step := b.k.Bags.Rows.Dst*size, b.k.Bags.Columns.Dst*size
	if columns.len == 1 && b.k.Bags.Columns.Len == 1 {
		step = size
	}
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
