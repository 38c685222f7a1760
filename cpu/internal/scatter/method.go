package scatter

import (
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/engine"
	"github.com/sheaf/sheaf/cpu/internal/index"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

// A method is a way to run a scatter. The package's comment says which suits what.
type method int

const (
	serial method = iota
	byParts
	privateCopy
	bucketed
	sorted
)

func (m method) String() string {
	return [...]string{"serial", "by parts", "private copy", "bucketed", "sorted"}[m]
}

// choose returns the method for s.
func (s *scatter) choose() method {
	switch {
	case s.combiner == device.Mean || s.irregularBags():
		return sorted
	case s.privateCopyPays():
		return privateCopy
	case s.Small(s.load()):
		return serial
	case !s.orderPays():
		return byParts
	case s.needsSlots() || s.sortingPays():
		return sorted
	}
	return bucketed
}

// irregularBags reports whether the bags are of a kind that a grid cannot describe.
func (s *scatter) irregularBags() bool {
	return s.bags.Len > 0 && (s.bags.Tables > 1 || s.bagRows.Divide || s.bags.Entries() != s.Entries(0) || s.table.Step != s.table.Size)
}

// prepared reports whether the index carries the order of all the scatter's entries.
func (s *scatter) prepared() bool { return s.Source.Prepared.Buffer != nil && s.outer == 0 }

// indirect reports whether the table cannot hold a row between one of its entries and the
// next: halves are rounded only once, and ExcludeSelf and Mean must know which entry is first.
func (s *scatter) indirect() bool {
	return s.table.Converts() || s.excludeSelf || s.combiner == device.Mean
}

// needsSlots reports whether entries in the index's order must look up their row's accumulators.
func (s *scatter) needsSlots() bool { return s.indirect() && !s.fused }

// copyShare is how many times a copy of the table must go into the updates for its cost not to count.
const copyShare = 16

// privateCopyPays reports whether copying the table costs less than what it saves:
// a pass to check the index, slots, or the scratch space for ordering a long part.
func (s *scatter) privateCopyPays() bool {
	const (
		// Sorting an entry takes this many bytes of scratch space, and longer than copying them.
		sortBytes = 16
		// Looking up a slot takes longer than copying this many narrow rows in the cache.
		slotCost = 8
		// A copy of this many of the largest tiles still stays in a last-level cache.
		cachedCopy = 4
	)
	entries := s.Entries(0)
	if !s.dense || s.copied || s.Small(engine.Traffic(entries, s.width())) {
		return false
	}
	rows, part := s.tableSize/s.width(), s.Entries(s.outer)
	beatsSorting := s.indirect() && s.tableSize/s.table.Stored(sortBytes) <= part
	switch {
	case beatsSorting && part > s.MaxRound:
		return true
	case !s.inPlace || s.width() > engine.Line: // beside wider rows, neither the check nor the slots cost much
		return false
	case s.indirect():
		return beatsSorting || s.tableSize/cachedCopy <= s.table.Stored(s.MaxTile) && rows/slotCost <= entries
	}
	return s.tableSize <= s.MaxTile && rows*copyShare <= entries
}

// orderPays reports whether ordering the entries by place beats taking whole parts.
func (s *scatter) orderPays() bool {
	const (
		// With this many parts for each worker, few stand idle at the end.
		partsPerWorker = 2
		// Setting up buckets costs about as much as this many tasks.
		fixedCost = 2
		// Bucketizing an entry costs about as much as combining this many bytes in the cache.
		entryCost = 128
		// A table of this many of the largest tiles still stays in a last-level cache.
		lastLevel = 8
	)
	cached := s.innerSize <= s.table.Stored(s.MaxTile)
	switch parts, workers := s.Blocks/s.partLen, s.Pool.Workers(); {
	case s.fused && !cached:
		return true // so that each range of the table is cleared and filled while it is in the cache
	case s.needsSlots() && engine.Traffic(s.partLen*s.BlockLen(), s.width()) > float64(s.MaxTile):
		return true // to bound the slots
	case parts%workers == 0 || parts >= partsPerWorker*workers || s.Small(s.load()/fixedCost):
		return false
	case cached || s.innerSize/lastLevel <= s.MaxTile:
		return float64(parts)*(float64(s.width())+entryCost) < engine.Traffic(workers, s.width())
	}
	return true
}

// sortingPays reports whether sorting the entries beats putting them in buckets. It takes
// longer, unless the index is prepared, but each row's sums then stay in registers.
func (s *scatter) sortingPays() bool {
	const (
		// Sorting an entry takes as long as what that saves on a row of this many bytes,
		// for each worker that waits while a short index is sorted by one.
		sortCost, mostWaiting = 256, 4
		// That is saved only if each row has this many entries.
		// The workload gather_grad/tokens has fewer, and gains nothing.
		repeats = 2
	)
	entries, workers := s.Entries(0), s.Pool.Workers()
	wide := s.columns*s.updates.Size >= sortCost*min(max(workers, 2), mostWaiting)
	saves := s.outer == 0 && wide && entries <= s.MaxRound && entries/repeats >= s.tableSize/s.width()
	return (saves || s.prepared() && s.width() >= engine.Line) && !s.hasHotRow(workers)
}

// hasHotRow guesses from a sample whether one row has more entries than a worker should take.
// Buckets suit that better, since their workers can relay a row.
func (s *scatter) hasHotRow(workers int) bool {
	// Among the samples a value may be met a few times by chance.
	const samples, chance = 32, 3
	x := s.Source
	var entry walk.Odometer
	var room [samples]int64
	values, n := room[:0], walk.Count(x.Entries)
	for i := range samples {
		first, _ := parallel.Share(n, samples, i)
		entry.Seek(x.Entries, first%n)
		if v := index.Integer(unsafe.Add(s.Values, entry.Index*s.ValueSize), s.ValueSize); !x.HasSkip || v != x.Skip {
			values = append(values, v)
		}
	}
	slices.Sort(values)
	// A worker can take half as much again as its share before the others wait long.
	most := max(chance, len(values)*3/2/workers)
	for i := most; i < len(values); i++ {
		if values[i] == values[i-most] {
			return true
		}
	}
	return false
}

// roundLen returns how many blocks are ordered at once. A round has whole parts, so that axes
// that repeat the index add no scratch space, or a piece of a long one if the table can hold its sums.
func (s *scatter) roundLen() int {
	if s.cutsParts() {
		return min(s.Blocks, max(1, s.MaxRound/s.BlockLen()))
	}
	return min(s.Blocks, s.partLen*max(1, s.Round/s.BlockLen()/s.partLen))
}

func (s *scatter) cutsParts() bool { return !s.indirect() && s.Entries(s.outer) > s.MaxRound }
