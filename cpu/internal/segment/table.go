package segment

import (
	"sort"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/device"
)

// Update combines each segment with its row of a table, in place. With excludeSelf the
// row's old value takes no part. The terms already join as c does, a Mean by adding.
func (l *Entries) Update(table *rowio.Matrix, wide device.DType, columns int, c device.Combiner, excludeSelf bool) {
	if table.Direct() && !excludeSelf && c != device.Mean {
		l.eachShare(columns, true, func(w *engine.Worker, first, end int, strip engine.Strip) {
			l.combineByKey(w, unsafe.Add(table.Base, strip.First*table.Size), first, end, strip, 0, l.keyStride)
		})
		return
	}
	_ = l.Reduce(Reduction{
		Columns: columns,
		Begin: func(w *engine.Worker, t *Tile) {
			if excludeSelf {
				rowio.FillIdentity(t.Rows, t.Bytes, c, wide)
			} else {
				table.Load(w, t.Rows, t.Places, t.Columns)
			}
		},
		End: func(w *engine.Worker, t *Tile) {
			if c == device.Mean {
				for i := 0; i < len(t.Counts) && !excludeSelf; i++ {
					t.Counts[i]++
				}
				rowio.DivideRows(l.Engine, t.Rows, wide.Size(), t.Columns.Len, t.Counts)
			}
			table.Store(w, t.Rows, t.Places, t.Columns)
		},
	})
}

// Fill writes the whole of a dense table: zeros, combined with each row's segment.
// A row fits a worker's tile, and its key is its number.
func (l *Entries) Fill(table *rowio.Matrix, rows, columns int) {
	width := columns * table.Size
	pitch, stream := table.Decoded(width), rows*width >= l.Stream
	// A row is written in about the time that an entry is added.
	work := func(row int) int { return row + l.groups.Find(row) }
	total := work(rows)
	l.RunRanges(total, engine.Traffic(total, width), func(w *engine.Worker, from, to int) bool {
		rowAt := func(goal int) int { return sort.Search(rows, func(row int) bool { return work(row) >= goal }) }
		row, last, each := rowAt(from), rowAt(to), max(1, l.Tile/tileShare/pitch)
		for first := l.groups.Find(row); row < last; row += each {
			n := min(each, last-row)
			end, tile := l.groups.Find(row+n), w.Tile(n*pitch)
			l.combineByKey(w, tile, first, end, engine.Strip{Len: columns}, row, pitch)
			table.Drain(w, unsafe.Add(table.Base, row*width), tile, n*width, stream)
			first = end
		}
		return true
	})
}
