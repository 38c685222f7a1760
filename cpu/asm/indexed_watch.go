//go:build (amd64 || arm64) && !purego

package asm

import (
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/race"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// watchPicker tells the race detector what pick uses.
func watchPicker(pick routine.Picker, size int) routine.Picker {
	if !race.Enabled {
		return pick
	}
	return func(dst, src unsafe.Pointer, from []int, ahead, aheadStep int) {
		race.Write(dst, len(from)*size)
		for _, offset := range from {
			race.Read(unsafe.Add(src, offset), size)
		}
		pick(dst, src, from, ahead, aheadStep)
	}
}

// watchRunner does likewise, for a routine that writes either the table or the data.
func watchRunner[I int32 | int64](run routine.Runner, size int, writesTable bool) routine.Runner {
	if !race.Enabled {
		return run
	}
	onTable, onData := race.Read, race.Write
	if writesTable {
		onTable, onData = onData, onTable
	}
	return func(table, data, values unsafe.Pointer, r routine.Runs) bool {
		for k := range r.Count {
			onData(unsafe.Add(data, k*r.DataStep), r.Len*size)
			for i := range r.Len {
				if v := element[I](unsafe.Add(values, k*r.ValueStep), i); uint64(v) < uint64(r.Bound) {
					onTable(unsafe.Add(table, k*r.TableStep+int(v)*size), size)
				}
			}
		}
		return run(table, data, values, r)
	}
}

// watchTakes does likewise, for routines that are listed by the size of an element.
func watchTakes[I int32 | int64](takes [9]routine.Runner) [9]routine.Runner {
	for size, take := range takes {
		if take != nil {
			takes[size] = watchRunner[I](take, size, false)
		}
	}
	return takes
}

// watchRowTaker does likewise.
func watchRowTaker[I int32 | int64](take routine.RowTaker) routine.RowTaker {
	if !race.Enabled {
		return take
	}
	return func(table, data, values unsafe.Pointer, n, bound, stride, width int) bool {
		race.Write(data, n*width)
		for i := range n {
			if v := element[I](values, i); uint64(v) < uint64(bound) {
				race.Read(unsafe.Add(table, int(v)*stride), width)
			}
		}
		return take(table, data, values, n, bound, stride, width)
	}
}

// watchBagSummer does likewise, for sums of the given size that take the given multiple of the bytes of a row.
func watchBagSummer[I int32 | int64](sum routine.BagSummer, wide, growth int) routine.BagSummer {
	if !race.Enabled {
		return sum
	}
	return func(sums, table, values, weights unsafe.Pointer, ends []int, last, bound, stride, width int, mean bool) bool {
		n := ends[len(ends)-1]
		race.Write(sums, len(ends)*width*growth)
		if weights != nil {
			race.Read(weights, n*wide)
		}
		for i := range n {
			if v := element[I](values, i); uint64(v) < uint64(bound) {
				race.Read(unsafe.Add(table, int(v)*stride), width)
			}
		}
		return sum(sums, table, values, weights, ends, last, bound, stride, width, mean)
	}
}

// watchDrainer does likewise, for a tile with the given multiple of the bytes of dst.
func watchDrainer(drain routine.Drainer, growth int) routine.Drainer {
	if !race.Enabled {
		return drain
	}
	return func(dst, tile unsafe.Pointer, bytes int, stream bool) {
		race.Write(dst, bytes)
		race.Write(tile, growth*bytes)
		drain(dst, tile, bytes, stream)
	}
}

// watchCombiner does likewise, for rows of src with the given dtype.
func watchCombiner(combine routine.Combiner, dtype device.DType) routine.Combiner {
	if !race.Enabled {
		return combine
	}
	size, wide := dtype.Size(), dtype.Wide().Size()
	return func(dst, src unsafe.Pointer, to, from []int, weights unsafe.Pointer, width int) {
		for i, offset := range to {
			race.Read(unsafe.Add(src, from[i]), width)
			race.Write(unsafe.Add(dst, offset), width/size*wide)
		}
		if weights != nil {
			race.Read(weights, len(to)*wide)
		}
		combine(dst, src, to, from, weights, width)
	}
}
