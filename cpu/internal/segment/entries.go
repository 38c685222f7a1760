// Package segment reduces the entries of an index once they are sorted by place, so that
// those of each row of the table are one segment. A worker then takes a few rows at a time,
// from their first term to their last, and holds accumulators for no others.
package segment

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/group"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// Entries is an index in the order of its places, with the way to each entry's term.
// It is sorted here, by Set and Sort, or comes sorted from a prepared index.
// It is pooled, so that a small kernel allocates nothing.
type Entries struct {
	*engine.Engine
	terms   rowio.Source
	columns int

	groups    group.Groups
	sorter    *group.Sorter // nil for a prepared index
	keyStride int           // a place is a key times this

	// An entry's term is found by bags or at offsets[item], if there is such a list,
	// and otherwise lies at item*itemStride.
	bags       bagList
	offsets    []int
	itemStride int
	divide     bool           // the terms' Join takes the counts of the bags for weights
	weights    unsafe.Pointer // by item, in the wide dtype

	scratch engine.Scratch
	reducer Reducer
	table   tableUpdate
}

var pool = sync.Pool{New: func() any { return new(Entries) }}

// A Shape describes the entries and their terms.
type Shape struct {
	Len       int // entries, at most
	Terms     rowio.Source
	Columns   int
	Weighted  bool
	KeyStride int // of the table, from one key to the next
	Largest   int // key or offset of a term

	// Prepared, if not nil, carries the groups. Its values are the keys, and Set ignores
	// those that it is given. With Linear too, the term of entry i lies at i*Step.
	Prepared *device.Index
	Linear   bool
	Step     int
}

// New allocates all the scratch space for some entries. Unless it fails, the caller must call Free.
func New(e *engine.Engine, shape Shape) (*Entries, error) {
	l, err := open(e, &shape)
	if err != nil || !shape.Weighted && (shape.Prepared == nil || shape.Linear) {
		return l, err
	}
	l.offsets = engine.List[int](e, &l.scratch, shape.Len)
	if shape.Weighted && l.scratch.Err == nil {
		l.weights = unsafe.Pointer(unsafe.SliceData(engine.List[byte](e, &l.scratch, shape.Len*l.terms.WideSize)))
	}
	return l.keepUnless(l.scratch.Err)
}

// open is New without the lists of offsets and weights.
func open(e *engine.Engine, shape *Shape) (l *Entries, err error) {
	l = pool.Get().(*Entries)
	l.Engine, l.terms, l.columns, l.keyStride, l.itemStride = e, shape.Terms, shape.Columns, shape.KeyStride, 1
	if shape.Prepared != nil {
		l.groups, err = group.Prepared(shape.Prepared)
		l.itemStride = shape.Step
	} else {
		l.sorter, err = group.NewSorter(e, shape.Len, max(shape.Len, shape.Largest))
	}
	return l.keepUnless(err)
}

// keepUnless returns l, or frees it if there is an error.
func (l *Entries) keepUnless(err error) (*Entries, error) {
	if err != nil {
		l.Free()
		return nil, err
	}
	return l, nil
}

// Free ends the use of l.
func (l *Entries) Free() {
	if l.sorter != nil {
		l.sorter.Free()
	}
	l.scratch.Free()
	*l = Entries{scratch: l.scratch}
	pool.Put(l)
}

// Ready reports whether a prepared index has left nothing to set or sort.
func (l *Entries) Ready() bool { return l.sorter == nil && l.offsets == nil }

// Set takes the entries from position on as a batch, whose To are keys, and Nowhere where an
// entry is skipped. Workers may set different entries at once.
func (l *Entries) Set(position int, b *rowio.Batch) {
	if l.offsets == nil {
		l.sorter.Set(position, b.To, b.Dst, b.From, b.Src)
		return
	}
	if l.sorter != nil {
		l.sorter.Set(position, b.To, b.Dst, group.Positions, position)
	}
	offsets := l.offsets[position:][:len(b.To)]
	for i, from := range b.From[:len(offsets)] {
		offsets[i] = b.Src + from
	}
	if size := l.terms.WideSize; l.weights != nil {
		copy(scalar.Bytes(unsafe.Add(l.weights, position*size), len(offsets)*size), scalar.Bytes(b.Weights, len(offsets)*size))
	}
}

// Sort orders the first n entries, which have been set.
func (l *Entries) Sort(n int) {
	if l.sorter != nil {
		l.groups = l.sorter.Sort(n)
	}
}

// read returns the batch of at most a block of sorted entries. Its To are their keys.
func (l *Entries) read(w *engine.Worker, first, n int) rowio.Batch {
	b := rowio.Batch{To: w.Places[:n], From: w.Rows[:n]}
	l.groups.Read(first, b.To, b.From)
	l.readWeights(w, &b)
	switch offsets := l.offsets; {
	case l.bags.marks != nil:
		counts := unsafe.Pointer(&w.Spare) // discarded, unless the terms are divided
		if l.divide {
			counts, b.Weights = unsafe.Pointer(&w.Weights), unsafe.Pointer(&w.Weights)
		}
		l.bags.find(b.From, unsafe.Slice((*float32)(counts), n))
	case offsets != nil:
		for i, item := range b.From {
			b.From[i] = offsets[item]
		}
	case l.itemStride != 1:
		scale(b.From, 0, l.itemStride)
	}
	return b
}

// readWeights gives b any weights, while its From are still items.
func (l *Entries) readWeights(w *engine.Worker, b *rowio.Batch) {
	if l.weights == nil {
		return
	}
	b.Weights = unsafe.Pointer(&w.Weights)
	if l.terms.WideSize == 4 {
		pick[uint32](b.Weights, l.weights, b.From)
	} else {
		pick[uint64](b.Weights, l.weights, b.From)
	}
}

// pick fills dst with the given elements of src.
func pick[T uint32 | uint64](dst, src unsafe.Pointer, items []int) {
	list := unsafe.Slice((*T)(dst), len(items))
	for i, item := range items {
		list[i] = scalar.Load[T](unsafe.Add(src, item*int(unsafe.Sizeof(list[i]))))
	}
}

// scale replaces each number with its distance from origin, times step.
func scale(list []int, origin, step int) {
	for i, v := range list {
		list[i] = (v - origin) * step
	}
}

// combineByKey joins a strip of the terms of a range of entries to the rows at dst, which
// begin with that of the key origin, and lie step apart for each key.
func (l *Entries) combineByKey(w *engine.Worker, dst unsafe.Pointer, first, end int, columns engine.Strip, origin, step int) {
	for each := l.RowsIn(l.Task, columns.Len*l.terms.Size); first < end; first += each {
		b := l.read(w, first, min(each, end-first))
		scale(b.To, origin, step)
		l.terms.Combine(w, dst, &b, columns)
	}
}

// combineByRank is like combineByKey, for a dense list that has a row only for each key that occurs.
func (l *Entries) combineByRank(w *engine.Worker, dst unsafe.Pointer, first, end int, columns engine.Strip) {
	previous, row := l.groups.Key(first), 0
	for each := l.RowsIn(l.Task, columns.Len*l.terms.Size); first < end; first += each {
		b := l.read(w, first, min(each, end-first))
		last := len(b.To) - 1
		key := b.To[last]
		group.Rank(b.To, previous, row, columns.Len*l.terms.WideSize)
		previous, row = key, b.To[last]
		l.terms.Combine(w, dst, &b, columns)
	}
}
