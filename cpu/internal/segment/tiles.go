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

	// tileShare divides the limit for a tile, since these tiles are passed over several
	// times, and share the cache with the rows of the table.
	tileShare = 4
)

var tiles = sync.Pool{New: func() any { return new(Tile) }}

// A Reducer says what becomes of each segment.
type Reducer interface {
	// Begin may replace the zeros that the accumulators start from.
	Begin(w *engine.Worker, t *Tile)

	// End takes them when they have met their terms, and may overwrite them and the lists.
	End(w *engine.Worker, t *Tile)
}

// Reduce passes every segment through a tile, in strips of its columns.
func (l *Entries) Reduce(r Reducer) {
	l.reducer = r
	l.eachShare(true, (*Entries).reduceShare)
}

// ReduceRows is like Reduce, but each tile has all the columns.
// It fails only for lack of memory, and then before it has begun.
func (l *Entries) ReduceRows(r Reducer) error {
	l.reducer = r
	if l.columns <= l.Tile/l.terms.WideSize {
		l.eachShare(false, (*Entries).reduceShare)
		return nil
	}
	cuts, pitch := l.groups.Split(l.Pool.Workers()), l.columns*l.terms.WideSize
	rows, err := l.Alloc(len(cuts)-1, pitch)
	if err != nil {
		return err
	}
	defer rows.Free()
	l.RunTasks(len(cuts)-1, func(w *engine.Worker, i int) bool {
		row := unsafe.Add(rows.Pointer(), i*pitch)
		rowio.Clear(row, pitch)
		l.reduce(w, row, 1, cuts[i], cuts[i+1], engine.Strip{Len: l.columns})
		return true
	})
	return nil
}

func (l *Entries) reduceShare(w *engine.Worker, first, end int, strip engine.Strip) {
	for columns := range strip.Pieces(l.Tile / l.terms.WideSize) {
		pitch := columns.Len * l.terms.WideSize
		n := min(maxRows, l.RowsIn(l.Tile/tileShare, pitch), max(end-first, 1))
		l.reduce(w, w.Tile(n*pitch), n, first, end, columns)
	}
}

// reduce takes a range of entries through room for the given number of rows, which it finds and leaves zero.
func (l *Entries) reduce(w *engine.Worker, room unsafe.Pointer, rows, first, end int, columns engine.Strip) {
	t := tiles.Get().(*Tile)
	for t.Rows, t.Columns = room, columns; first < end; {
		n := l.groups.Scan(first, end, t.lists[0][:rows], t.lists[2][:rows])
		t.Keys, t.Places, t.Counts, t.Bytes = t.lists[0][:n], t.lists[1][:n], t.lists[2][:n], n*columns.Len*l.terms.WideSize
		stop := first
		for i, key := range t.Keys {
			t.Places[i], t.Counts[i], stop = key*l.keyStride, t.Counts[i]-stop, t.Counts[i]
		}
		l.reducer.Begin(w, t)
		l.combineByRank(w, room, first, stop, columns)
		l.reducer.End(w, t)
		rowio.Clear(room, t.Bytes)
		first = stop
	}
	t.Rows = nil
	tiles.Put(t)
}

// eachShare has the workers call f for ranges of whole segments. If rows may be divided,
// a segment that would keep the other workers waiting is shared among them by columns.
func (l *Entries) eachShare(divide bool, f func(l *Entries, w *engine.Worker, first, end int, columns engine.Strip)) {
	load := engine.Traffic(l.groups.Len, l.columns*l.terms.WideSize)
	if l.Small(load) {
		w := engine.GetWorker()
		f(l, w, 0, l.groups.Len, engine.Strip{Len: l.columns})
		w.Release()
		return
	}
	cuts := l.groups.Split(l.Tasks(load))
	loads := make([]int64, len(cuts)-1)
	for i := range loads {
		loads[i] = int64(cuts[i+1] - cuts[i])
	}
	byColumns := engine.ByColumns(l.columns, l.terms.Size)
	tasks := engine.Shares(loads, l.Pool.Workers(), func(list []engine.Share, item, ways int) []engine.Share {
		if !divide {
			ways = 1
		}
		return byColumns(list, item, ways)
	})
	l.RunTasks(len(tasks), func(w *engine.Worker, i int) bool {
		f(l, w, cuts[tasks[i].Item], cuts[tasks[i].Item+1], tasks[i].Columns)
		return true
	})
}
