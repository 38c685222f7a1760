// Package engine holds what the CPU's indexed kernels share: their routines, the limits
// at which they change method, their scratch space, and the tasks that they are cut into.
//
// Results do not depend on the number of workers, because each element of an
// output has one owner at a time, and meets its entries in the index's order.
//
// Offsets, strides and widths count bytes, here and in the packages that build on this one.
package engine

import (
	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// An Engine runs kernels that are valid and whose operands are in host memory.
type Engine struct {
	Routines *routine.IndexedTable
	Dense    *routine.DenseTable
	Pool     *parallel.Pool
	Heap     Allocator
	Limits
}

// An Allocator is a [memory.Heap], or in tests something that counts or refuses.
type Allocator interface {
	Alloc(bytes int) (*memory.Buffer, error)
}

// Limits are the sizes at which an Engine changes its method. None changes a
// result, so tests shrink them to reach every method with small operands.
type Limits struct {
	SmallGather int // rows that a gather takes without planning
	Block       int // entries in a block; at most grid.MaxBlock
	Stage       int // bytes that pass through a worker's staging area at once; at most MaxStage
	Task        int // bytes of traffic in a task; a call with no more runs on its caller
	Stream      int // bytes of output from which it is written past the cache
	Cache       int // bytes of input and output that fit the last-level cache together
	Tile        int // bytes of accumulators that a worker aims for
	MaxTile     int // bytes of accumulators that it accepts, to save bucketizing the entries
	Chunk       int // entries that a task bucketizes or sorts, at least
	Turn        int // bytes of updates that a worker adds to a hot row in one turn
	Round       int // entries that are ordered at once, if the table has parts
	MaxRound    int // the most that are, unless each row must meet all its entries at once
}

// Tuned holds the limits for real work.
var Tuned = Limits{
	SmallGather: 64, // planning costs as much as moving this many
	Block:       grid.MaxBlock,
	Stage:       MaxStage,
	Task:        routine.ChunkBytes,
	Stream:      routine.StreamBytes,
	Cache:       2 * routine.StreamBytes,
	Tile:        256 << 10, // half of the smallest second-level cache in use
	MaxTile:     2 << 20,   // a core's share of the last level
	Chunk:       16 << 10,  // their places and records fit the second level
	Turn:        128 << 10, // stays in the second level until its turn
	Round:       1 << 20,   // enough for every core, in some megabytes of scratch
	MaxRound:    8 << 20,   // enough to fill the lines of a large table, in under 200 MiB
}

const (
	// MaxStage bytes stay in the first-level cache beside a block's lists.
	MaxStage = 8 << 10

	// EntryCost is the traffic that an entry is worth beside its row.
	EntryCost = 16

	// Line is the size of a cache line.
	Line = memory.Align
)

// Traffic estimates the bytes that move for some rows. Strides of 0 let it exceed an int.
func Traffic(rows, width int) float64 { return float64(rows) * (float64(width) + EntryCost) }

// Small reports whether the given traffic is best left to the caller.
func (e *Engine) Small(traffic float64) bool { return traffic <= float64(e.Task) }

// RowsIn returns how many rows, up to a block of them, fit in the given bytes.
func (e *Engine) RowsIn(bytes, width int) int {
	if width <= bytes/grid.MaxBlock {
		return e.Block
	}
	return min(e.Block, max(1, bytes/width))
}
