// Package segment reduces the entries of an index once they are sorted by place, so that
// those of each row of the table are one segment. A worker then takes a few rows at a time,
// from their first term to their last, and holds accumulators for no others.
package segment

import (
	"math/bits"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/group"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/rowio"
	"github.com/sheaf/sheaf/cpu/internal/scalar"
	"github.com/sheaf/sheaf/device"
)

// Entries is an index in the order of its places, with the way to each entry's term.
// It is sorted here, by Init, Set and Sort, or comes sorted from a prepared index.
type Entries struct {
	*engine.Engine
	Terms rowio.Source

	groups    group.Groups
	keyStride int // a place is a key times this

	// An entry's term lies at offsets[item], or without that list at item*itemStride.
	// Items are positions in the index if there is a list.
	offsets    []int
	itemStride int
	weights    unsafe.Pointer // by position, in the wide dtype

	prepared bool
	sorter   group.Sorter
	lists    *memory.Buffer
}

// A Shape says what Set will be given.
type Shape struct {
	Len       int // entries, at most
	KeyStride int // of the table, from one key to the next
	Largest   int // key or offset of a term
	Weighted  bool

	// Prepared, if not nil, carries the groups. Its values are the keys, and Set ignores
	// those that it is given. With Linear too, the term of entry i lies at i*Step.
	Prepared *device.Index
	Linear   bool
	Step     int
}

// Init allocates all the scratch space. Unless it fails, the caller must call Free.
func (l *Entries) Init(e *engine.Engine, terms rowio.Source, shape Shape) (err error) {
	l.Engine, l.Terms, l.keyStride, l.itemStride, l.prepared = e, terms, shape.KeyStride, 1, shape.Prepared != nil
	if l.prepared {
		l.groups, err = group.Prepared(shape.Prepared)
		l.itemStride = shape.Step
	} else {
		err = l.sorter.Init(e, shape.Len, max(shape.Len, shape.Largest))
	}
	if err != nil || !shape.Weighted && (!l.prepared || shape.Linear) {
		return err
	}
	const intSize = bits.UintSize / 8
	weightSize := 0
	if shape.Weighted {
		weightSize = terms.WideSize
	}
	if l.lists, err = e.Alloc(shape.Len, intSize+weightSize); err != nil {
		l.Free()
		return err
	}
	if l.offsets = unsafe.Slice((*int)(l.lists.Pointer()), shape.Len); shape.Weighted {
		l.weights = unsafe.Add(l.lists.Pointer(), shape.Len*intSize)
	}
	return nil
}

// Free gives the scratch space back.
func (l *Entries) Free() {
	if !l.prepared {
		l.sorter.Free()
	}
	if l.lists != nil {
		l.lists.Free()
	}
}

// Complete reports whether a prepared index has left nothing to set.
func (l *Entries) Complete() bool { return l.prepared && l.offsets == nil }

// Set takes the entries from position on as a batch, whose To are keys, and Nowhere where an
// entry is skipped. Workers may set different entries at once.
func (l *Entries) Set(position int, b *rowio.Batch) {
	if l.offsets == nil {
		l.sorter.Set(position, b.To, b.Dst, b.From, b.Src)
		return
	}
	if !l.prepared {
		l.sorter.Set(position, b.To, b.Dst, group.Positions, position)
	}
	offsets := l.offsets[position:][:len(b.To)]
	for i, from := range b.From[:len(offsets)] {
		offsets[i] = b.Src + from
	}
	if size := l.Terms.WideSize; l.weights != nil {
		copy(scalar.Bytes(unsafe.Add(l.weights, position*size), len(offsets)*size), scalar.Bytes(b.Weights, len(offsets)*size))
	}
}

// Sort orders the first n entries, which have been set.
func (l *Entries) Sort(n int) {
	if !l.prepared {
		l.groups = l.sorter.Sort(n)
	}
}

// read returns the batch of at most a block of sorted entries. Its To are their keys.
func (l *Entries) read(w *engine.Worker, first, n int) rowio.Batch {
	b := rowio.Batch{To: w.Places[:n], From: w.Rows[:n]}
	l.groups.Read(first, b.To, b.From)
	if l.weights != nil {
		size := l.Terms.WideSize
		for i, position := range b.From {
			w.Spare[i] = position * size
		}
		b.Weights = unsafe.Pointer(&w.Weights)
		l.Routines.Pick[size](b.Weights, l.weights, w.Spare[:n], 0, 0)
	}
	if l.offsets != nil {
		for i, position := range b.From {
			b.From[i] = l.offsets[position]
		}
	} else if l.itemStride != 1 {
		scale(b.From, 0, l.itemStride)
	}
	return b
}

// scale replaces each number with its distance from origin, times step.
func scale(list []int, origin, step int) {
	for i, v := range list {
		list[i] = (v - origin) * step
	}
}

// combineByKey joins a strip of the terms of a range of entries to the rows at dst, which
// lie pitch apart and begin with that of the key origin.
func (l *Entries) combineByKey(w *engine.Worker, dst unsafe.Pointer, first, end int, columns engine.Strip, origin, pitch int) {
	for each := l.RowsIn(l.Task, columns.Len*l.Terms.Size); first < end; first += each {
		b := l.read(w, first, min(each, end-first))
		scale(b.To, origin, pitch)
		l.Terms.Combine(w, dst, &b, columns)
	}
}

// combineByRank is like combineByKey, for a dense list that has a row only for each key that occurs.
func (l *Entries) combineByRank(w *engine.Worker, dst unsafe.Pointer, first, end int, columns engine.Strip) {
	previous, row := l.groups.Key(first), 0
	for each := l.RowsIn(l.Task, columns.Len*l.Terms.Size); first < end; first += each {
		b := l.read(w, first, min(each, end-first))
		last := len(b.To) - 1
		key := b.To[last]
		group.Rank(b.To, previous, row, columns.Len*l.Terms.WideSize)
		previous, row = key, b.To[last]
		l.Terms.Combine(w, dst, &b, columns)
	}
}
