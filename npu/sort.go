//go:build cgo && linux && (amd64 || arm64)

package npu

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/npu/internal/acl"
)

// exactInFloat32 is the bound below which float32 holds every integer.
const exactInFloat32 = 1 << 24

// sort returns the positions of keys, which lie below bound, in stable order.
// It sorts the narrowest dtype that holds them, since only floats have an AI Core kernel.
// The first 910, which saturates, would sort float32 as float16.
func (j *job) sort(keys array, bound int) array {
	switch {
	case bound <= exactInFloat32 && !j.context.Saturates:
		keys = j.cast(j.cast(keys, device.Int32), device.Float32)
	case bound <= maxElements:
		keys = j.cast(keys, device.Int32)
	}
	order := j.alloc(j.abilities.SortPositions, keys.len())
	j.launch(acl.Sort, []array{j.alloc(keys.dtype, keys.len()), order}, []array{keys})
	return j.cast(order, device.Int64)
}

// runs divide a list into the stretches in which a key does not change.
type runs struct {
	count        int
	of           array // for each element of the list, the number of its run
	starts, lens array // for each run
}

// runsOf takes keys that never fall and are not negative.
func (j *job) runsOf(keys array) runs {
	starts, counts := j.find(j.flags(j.less(j.previous(keys, -1), keys)))
	r := runs{count: max(starts.len(), 1), of: j.plus(counts, -1)} // a failed job finds none
	r.starts, r.lens = starts.reshape(r.count), j.histogram(r.of, r.count)
	return r
}

// ends returns the position of each run's last element.
func (j *job) ends(r runs) array { return j.plus(j.add(r.starts, r.lens), -1) }

// duplicates say which entries of a view name the same place.
type duplicates struct {
	places view  // the distinct ones
	slots  array // for each entry, the number of its place among those
	last   array // for each place, the last entry that names it

	// If the entries have been sorted, these are their numbers by place, and the runs in that list.
	order array
	runs  runs
}

// placeNumbers numbers the places of the table, and returns the number that each entry of v names.
func (j *job) placeNumbers(v view) (numbers array, bound int) {
	places := view{size: 1, entries: v.entries, picks: v.picks}
	table := places.table()
	return j.number(places.over(table.like(location{})), nil, 1, 0), table.len()
}

// sortByPlace finds duplicates by a sort, whose cost follows the index alone.
func (j *job) sortByPlace(v view) duplicates {
	numbers, bound := j.placeNumbers(v)
	d := duplicates{order: j.sort(numbers, bound)}
	d.runs = j.runsOf(j.take(numbers, d.order))
	d.slots = j.put(j.alloc(device.Int64, v.entries), d.order, d.runs.of)
	d.last = j.take(d.order, j.ends(d.runs))
	d.places = j.chooseEntries(v, d.last)
	return d
}

// findDuplicates may leave out the sort, where an operator can keep the last entry
// for every place of the table. That runs on the AI Core of the chips that sort slowly.
func (j *job) findDuplicates(v view) duplicates {
	bound := view{picks: v.picks}.table().len()
	if !j.abilities.SegmentMax || max(bound, v.entries) > exactInFloat32 {
		return j.sortByPlace(v)
	}
	numbers, _ := j.placeNumbers(v)
	entries := j.sequence(0, v.entries)
	lastAt := j.run(acl.SegmentMax, j.alloc(device.Int32, bound), j.cast(entries, device.Int32), j.cast(numbers, device.Int32))
	lastOf := j.cast(j.take(lastAt, numbers), device.Int64)
	last, counts := j.find(j.flags(j.equal(lastOf, entries)))
	last = last.reshape(max(last.len(), 1)) // a failed job finds none
	return duplicates{places: j.chooseEntries(v, last), slots: j.plus(j.take(counts, lastOf), -1), last: last}
}
