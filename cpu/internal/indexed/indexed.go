// Package indexed runs the CPU's Gather, Scatter, Bag and BagGrad kernels.
//
// All four walk the entries of an index in blocks (see grid). One routine checks
// a block's values and turns them into offsets in the table, and another moves or
// combines the rows at those offsets. Neither sees a shape. Dense runs of single
// elements and plain sums of bags have routines that do both in one pass.
//
// Results do not depend on the number of workers, because each element of an
// output has one owner at a time, and meets its entries in the index's order.
//
// Offsets, strides and widths count bytes throughout.
package indexed

import (
	"fmt"
	"math"
	"sync"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// An Engine runs kernels that are valid and whose operands are in host memory.
type Engine struct {
	Routines *routine.IndexedTable
	Dense    *routine.DenseTable
	Pool     *parallel.Pool
	Heap     *memory.Heap
	Limits
}

// Limits are the sizes at which an Engine changes its method. None changes a
// result, so tests shrink them to reach every method with small operands.
type Limits struct {
	Few     int // rows that a gather takes without planning
	Block   int // entries in a block; at most maxBlock
	Stage   int // bytes that pass through a worker's staging area at once; at most maxStage
	Task    int // bytes of traffic in a task; a call with no more runs on its caller
	Stream  int // bytes of output from which it is written past the cache
	Tile    int // bytes of accumulators that a worker aims for
	MaxTile int // and that it accepts, to save partitioning the entries
	Chunk   int // entries that a task partitions, at least
	Leg     int // bytes of updates in a leg of a crowd
	Round   int // entries that are partitioned at once, if the table has parts
}

// Tuned holds the limits for real work.
var Tuned = Limits{
	Few:     64, // planning costs as much as so many
	Block:   maxBlock,
	Stage:   maxStage,
	Task:    routine.ChunkBytes,
	Stream:  routine.StreamBytes,
	Tile:    256 << 10, // half of the smallest second-level cache in use
	MaxTile: 2 << 20,   // a core's share of the last level
	Chunk:   16 << 10,  // their places and records fit the second level
	Leg:     128 << 10, // stays in the second level until its turn
	Round:   1 << 20,   // enough for every core, in some megabytes of scratch
}

const (
	// maxBlock entries hide the wait for a block's first rows, which nothing prefetches.
	maxBlock = 2048

	// elementBlock is the limit for entries that move little, where reading the index
	// is much of the work. Short blocks let that overlap with the rest.
	elementBlock = 384

	// maxStage bytes stay in the first-level cache beside those lists.
	maxStage = 8 << 10

	// entryCost is the traffic that an entry is worth beside its row.
	entryCost = 16

	// line is the size of a cache line.
	line = memory.Align
)

// A call is the state of one kernel that all its workers read. It is pooled, so
// that a small kernel allocates nothing.
type call struct {
	*Engine
	index
	grid
	own worker // for work that stays on the caller
}

var (
	calls   = sync.Pool{New: func() any { return new(call) }}
	workers = sync.Pool{New: func() any { return new(worker) }}
)

// begin returns a call with no loops, for a table whose elements have the given size.
func (e *Engine) begin(x *device.Index, size int) *call {
	c := calls.Get().(*call)
	c.Engine = e
	c.depth = 0
	c.by, c.valueSize = e.valueRoutines(x)
	c.init(x, size)
	return c
}

// valueRoutines returns the routines that read x, and the size of its values.
func (e *Engine) valueRoutines(x *device.Index) (by *routine.ValueRoutines, size int) {
	if x.Values.DType == device.Int32 {
		return &e.Routines.By32, 4
	}
	return &e.Routines.By64, 8
}

// result returns the error of the index, if a task has met one.
func (c *call) result(ok bool) error {
	if ok {
		return nil
	}
	return firstBad(c.source)
}

func (c *call) release() {
	c.Engine, c.source, c.values, c.weights = nil, nil, nil, nil
	calls.Put(c)
}

// traffic estimates the bytes that move for some rows. Strides of 0 let it exceed an int.
func traffic(rows, width int) float64 { return float64(rows) * (float64(width) + entryCost) }

// small reports whether so much traffic is best left to the caller.
func (e *Engine) small(traffic float64) bool { return traffic <= float64(e.Task) }

// rowsIn returns how many rows, up to a block of them, fit in the given bytes.
func (e *Engine) rowsIn(bytes, width int) int {
	if width <= bytes/maxBlock {
		return e.Block
	}
	return min(e.Block, max(1, bytes/width))
}

// ceilDiv returns a/b rounded up, for positive a and b.
func ceilDiv(a, b int) int { return (a-1)/b + 1 }

// alloc returns scratch space for n items.
func (e *Engine) alloc(n, size int) (*memory.Buffer, error) {
	if uint(n) > uint(math.MaxInt/size) {
		return nil, fmt.Errorf("cpu: %w: scratch space for %d items of %d bytes", device.ErrOutOfMemory, n, size)
	}
	return e.Heap.Alloc(n * size)
}
