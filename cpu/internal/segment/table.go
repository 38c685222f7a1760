package segment

import (
	"sort"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/device"
)

// A tableUpdate is the Reducer that combines each segment with its row of a table.
type tableUpdate struct {
	rowio.Matrix
	e           *engine.Engine
	wide        device.DType
	combiner    device.Combiner
	excludeSelf bool
}

// Update combines each segment with its row of a table, in place. With excludeSelf the
// row's old value takes no part. The terms already join as c does, a Mean by adding.
func (l *Entries) Update(table rowio.Matrix, wide device.DType, c device.Combiner, excludeSelf bool) {
	l.table = tableUpdate{table, l.Engine, wide, c, excludeSelf}
	if table.Direct() && !excludeSelf && c != device.Mean {
		l.eachShare(true, (*Entries).updateDirectly)
	} else {
		l.Reduce(&l.table)
	}
}

func (l *Entries) updateDirectly(w *engine.Worker, first, end int, columns engine.Strip) {
	l.combineByKey(w, unsafe.Add(l.table.Base, columns.First*l.table.Size), first, end, columns, 0, l.keyStride)
}

func (u *tableUpdate) Begin(w *engine.Worker, t *Tile) {
	if u.excludeSelf {
		rowio.FillIdentity(t.Rows, t.Bytes, u.combiner, u.wide)
	} else {
		u.Load(w, t.Rows, t.Places, t.Columns)
	}
}

func (u *tableUpdate) End(w *engine.Worker, t *Tile) {
	if u.combiner == device.Mean {
		for i := 0; i < len(t.Counts) && !u.excludeSelf; i++ {
			t.Counts[i]++
		}
		rowio.DivideRows(u.e, t.Rows, u.wide.Size(), t.Columns.Len, t.Counts)
	}
	u.Store(w, t.Rows, t.Places, t.Columns)
}

// Fill writes the whole of a dense table: zeros, combined with each row's segment.
// A row fits a worker's tile.
func (l *Entries) Fill(table rowio.Matrix, rows int) {
	f := filling{Entries: l, table: table, rows: rows, width: l.columns * table.Size, keys: 1}
	if rows > 1 {
		f.keys = f.width / l.keyStride
	}
	// Writing a row takes about as long as adding an entry, so each is a unit of work.
	work := rows + l.groups.Len
	engine.Ranges(l.Engine, work, engine.Traffic(work, f.width), f, filling.run)
}

// A filling gives each task a range of the table's rows.
type filling struct {
	*Entries
	table       rowio.Matrix
	rows, width int
	keys        int // from one row to the next
}

// start returns the first entry of a row.
func (f *filling) start(row int) int { return f.groups.Find(row * f.keys) }

// rowAt returns the row that is being filled once the given amount of work is done.
func (f *filling) rowAt(work int) int {
	rowOf := func(entry int) int { return f.groups.Key(entry) / f.keys }
	entry := sort.Search(f.groups.Len, func(entry int) bool { return entry+rowOf(entry) >= work })
	if entry == f.groups.Len {
		return work - entry
	}
	return min(work-entry, rowOf(entry))
}

// run fills the rows that make a range of the work.
func (f filling) run(w *engine.Worker, from, to int) bool {
	pitch, stream, columns := f.table.Decoded(f.width), f.rows*f.width >= f.Stream, engine.Strip{Len: f.columns}
	row, last, each := f.rowAt(from), f.rowAt(to), max(1, f.Tile/tileShare/pitch)
	for first := f.start(row); row < last; row += each {
		n := min(each, last-row)
		end, dst := f.start(row+n), unsafe.Add(f.table.Base, row*f.width)
		if f.table.Converts() || stream {
			tile := w.Tile(n * pitch)
			f.combineByKey(w, tile, first, end, columns, row*f.keys, pitch/f.keys)
			f.table.Drain(w, dst, tile, n*f.width, stream)
		} else {
			rowio.Clear(dst, n*f.width)
			f.combineByKey(w, dst, first, end, columns, row*f.keys, pitch/f.keys)
		}
		first = end
	}
	return true
}
