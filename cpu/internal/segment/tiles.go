package segment

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
)

// A Tile is a strip of the accumulators of some segments, which a worker holds at once.
type Tile struct {
	Rows    unsafe.Pointer // dense, and in the wide dtype
	Bytes   int            // of the rows
	Columns engine.Strip
	Keys    []int // of the segments
	Places  []int // of their rows in the table
	Counts  []int // of their entries

	lists [3][maxRows]int
}

const (
	// maxRows in a tile are enough to hide the wait for the first, which nothing prefetches.
	maxRows = 512

	// A tile is so many times smaller than a worker aims for elsewhere, since each is passed
	// over several times, and beside the rows of the table.
	tileShare = 4
)

var tiles = sync.Pool{New: func() any { return new(Tile) }}

// A Reduction says what becomes of each segment.
type Reduction struct {
	Columns   int
	WholeRows bool // a tile must have all the columns

	// Begin, if not nil, replaces the zeros that the accumulators start from.
	// End takes them when they have met their terms, and may overwrite them and the lists.
	Begin, End func(w *engine.Worker, t *Tile)
}

// Reduce passes every segment through a tile. It can fail only with WholeRows, for lack
// of memory, and then before it has begun.
func (l *Entries) Reduce(r Reduction) error {
	if pitch := r.Columns * l.Terms.WideSize; r.WholeRows && pitch > l.Tile {
		return l.reduceWideRows(&r, pitch)
	}
	l.eachShare(r.Columns, !r.WholeRows, func(w *engine.Worker, first, end int, strip engine.Strip) {
		for columns := range strip.Pieces(l.Tile / l.Terms.WideSize) {
			pitch := columns.Len * l.Terms.WideSize
			n := min(maxRows, l.RowsIn(l.Tile/tileShare, pitch), end-first)
			l.reduce(w, &r, w.Tile(n*pitch), n, first, end, columns)
		}
	})
	return nil
}

// reduceWideRows gives each worker room for one row.
func (l *Entries) reduceWideRows(r *Reduction, pitch int) error {
	cuts := l.groups.Split(l.Pool.Workers())
	lanes := len(cuts) - 1
	rows, err := l.Alloc(lanes, pitch)
	if err != nil {
		return err
	}
	defer rows.Free()
	l.RunTasks(lanes, func(w *engine.Worker, i int) bool {
		row := unsafe.Add(rows.Pointer(), i*pitch)
		rowio.Clear(row, pitch)
		l.reduce(w, r, row, 1, cuts[i], cuts[i+1], engine.Strip{Len: r.Columns})
		return true
	})
	return nil
}

// reduce takes a range of entries through room for so many rows, which it finds and leaves zero.
func (l *Entries) reduce(w *engine.Worker, r *Reduction, room unsafe.Pointer, rows, first, end int, columns engine.Strip) {
	t := tiles.Get().(*Tile)
	for t.Rows, t.Columns = room, columns; first < end; {
		n := l.groups.Scan(first, end, t.lists[0][:rows], t.lists[2][:rows])
		t.Keys, t.Places, t.Counts, t.Bytes = t.lists[0][:n], t.lists[1][:n], t.lists[2][:n], n*columns.Len*l.Terms.WideSize
		stop := first
		for i, key := range t.Keys {
			t.Places[i], t.Counts[i], stop = key*l.keyStride, t.Counts[i]-stop, t.Counts[i]
		}
		if r.Begin != nil {
			r.Begin(w, t)
		}
		l.combineByRank(w, room, first, stop, columns)
		r.End(w, t)
		rowio.Clear(room, t.Bytes)
		first = stop
	}
	t.Rows = nil
	tiles.Put(t)
}

// eachShare has the workers call f for ranges of whole segments. If rows may be divided,
// a segment that would keep the other workers waiting is shared among them by columns.
func (l *Entries) eachShare(columns int, divide bool, f func(w *engine.Worker, first, end int, columns engine.Strip)) {
	load := engine.Traffic(l.groups.Len, columns*l.Terms.WideSize)
	if l.Small(load) {
		l.RunRanges(l.groups.Len, load, func(w *engine.Worker, first, end int) bool {
			f(w, first, end, engine.Strip{Len: columns})
			return true
		})
		return
	}
	cuts, workers := l.groups.Split(l.Tasks(load)), l.Pool.Workers()
	loads := make([]int64, len(cuts)-1)
	for i := range loads {
		loads[i] = int64(cuts[i+1] - cuts[i])
	}
	byColumns := engine.ByColumns(columns, l.Terms.Size)
	tasks := engine.Shares(loads, workers, func(list []engine.Share, item, ways int) []engine.Share {
		if !divide {
			ways = 1
		}
		return byColumns(list, item, ways)
	})
	l.RunTasks(len(tasks), func(w *engine.Worker, i int) bool {
		f(w, cuts[tasks[i].Item], cuts[tasks[i].Item+1], tasks[i].Columns)
		return true
	})
}
