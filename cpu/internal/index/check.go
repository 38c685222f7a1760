package index

import (
	"cmp"
	"errors"
	"math"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// Check returns the error of x, if it has one.
func Check(e *engine.Engine, x *device.Index) error {
	r := Open(e, x, 0)
	defer r.Close()
	for i := range x.Entries {
		if a := &x.Entries[i]; a.Index != 0 {
			r.Add(a.Len, grid.Position{grid.InValues: a.Index * r.ValueSize})
		}
	}
	r.SortBy(grid.InValues)
	r.Prepare(r.BlockLimit(e.Task, 0))
	if load := engine.Traffic(r.Entries(0), 0); !e.Small(load) {
		return r.Result(r.RunRanges(r.Blocks, load, r.checkBlocks))
	}
	return r.Result(r.checkBlocks(&r.Own, 0, r.Blocks))
}

func (r *Reader) checkBlocks(w *engine.Worker, first, end int) bool {
	b := &w.Cursor
	b.Seek(&r.Grid, first)
	for range end - first {
		if r.Resolve(w, w.Places[:b.Len], b.At[grid.InValues])&routine.Bad != 0 {
			return false
		}
		b.Next(&r.Grid)
	}
	return true
}

var errIndexChanged = errors.New("cpu: an index changed while a kernel was reading it")

// FirstBad returns the error for the first value of x that is out of range.
// Workers meet values in any order, and only say that there is one.
func FirstBad(x *device.Index) error {
	return cmp.Or(firstBadIn(x, x.Coords, 0, walk.Count(x.Entries)), errIndexChanged)
}

// firstBadIn looks at a range of the entries, whose values must suit the given coordinates.
func firstBadIn(x *device.Index, coords []device.Coord, first, end int) error {
	values, size := memory.Start(&x.Values), x.Values.DType.Size()
	var entry walk.Odometer
	entry.Seek(x.Entries, first)
	for e := first; e < end; e++ {
		for i, c := range coords {
			v := Integer(unsafe.Add(values, (entry.Index+i*x.CoordStride)*size), size)
			if x.HasSkip && v == x.Skip || v < int64(c.Bound) && (v >= 0 || x.FromEnd && v >= -int64(c.Bound)) {
				continue
			}
			return &device.IndexError{Op: x.Op, Position: e*len(coords) + i, Value: reported(v, x.Values.DType), Bound: c.Bound, FromEnd: x.FromEnd}
		}
		entry.Next()
	}
	return nil
}

// Check returns the error of the bags' index x, if it has one.
func (b *Bags) Check(e *engine.Engine, x *device.Index) error {
	switch {
	case b.Entries() == 0:
		return nil
	case b.Tables == 1 && b.Entries() == walk.Count(x.Entries):
		return Check(e, x)
	}
	c := bagCheck{Open(e, x, 0), *b}
	defer c.Close()
	c.PrepareBags(&c.bags, e.Block)
	return b.Result(c.Reader, engine.Ranges(e, b.Len, engine.Traffic(b.Entries(), 0), c, bagCheck.run))
}

type bagCheck struct {
	*Reader
	bags Bags
}

// run checks a range of the bags.
func (c bagCheck) run(w *engine.Worker, first, end int) bool {
	for entry, last := c.bags.At(first), c.bags.At(end); entry < last; {
		_, places, found := c.bags.Resolve(c.Reader, w, entry, last)
		if found&routine.Bad != 0 {
			return false
		}
		entry += len(places)
	}
	return true
}

// Result is like [Reader.Result], but judges each entry within its table, and none outside the bags.
func (b *Bags) Result(r *Reader, ok bool) error {
	if ok {
		return nil
	}
	for table := range b.Tables {
		_, rows := b.TableRows(r, table)
		if first, end := b.At(table*b.PerTable), b.At((table+1)*b.PerTable); first < end {
			if err := firstBadIn(r.Source, []device.Coord{{Bound: rows}}, first, end); err != nil {
				return err
			}
		}
	}
	return errIndexChanged
}

// reported returns a value that was read by Integer as an error gives it.
func reported(v int64, dtype device.DType) int64 {
	if dtype == device.Uint64 && v < 0 {
		return math.MaxInt64
	}
	return v
}
