package engine

import (
	"sync"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/grid"
	"github.com/sheaf/sheaf/cpu/internal/routine"
)

// A Worker is scratch space for one goroutine at a time. It refers to no operand.
//
// The places, rows and weights hold a batch until it has been combined. Any function
// may overwrite the spare list and the staging area, so neither lasts across a call of another.
type Worker struct {
	Places  [grid.MaxBlock]int // offsets in the table
	Rows    [grid.MaxBlock]int // offsets in the data, or the ends of bags
	Weights [grid.MaxBlock]float64
	Spare   [grid.MaxBlock]int
	Stage   [max(MaxStage, 8*grid.MaxBlock)]byte // with room for a block of values
	Rest    [Line]byte                           // the end of a row that fills no cache line
	Cursor  grid.Cursor
	Rule    routine.Rule // of one among several tables

	// The places were resolved from HeldLen values at the offset Held. A length of 0 means none.
	Held, HeldLen int

	Lane int // no other worker of the same job has this number

	zeroed []byte // all zeros, unless it is lent out as a tile
}

var workers = sync.Pool{New: func() any { return new(Worker) }}

// GetWorker returns a worker, which the caller gives back with Release.
func GetWorker() *Worker { return workers.Get().(*Worker) }

// Release gives w back.
func (w *Worker) Release() { workers.Put(w) }

// Staging returns the address of the staging area.
func (w *Worker) Staging() unsafe.Pointer { return unsafe.Pointer(&w.Stage) }

// DropTile forgets a tile that its borrower will not clear, as after a bad index.
func (w *Worker) DropTile() { w.zeroed = nil }

// Tile lends n bytes of zeros, which the borrower must clear again.
func (w *Worker) Tile(n int) unsafe.Pointer {
	if len(w.zeroed) < n {
		room := make([]byte, max(n, 2*len(w.zeroed))+Line)
		w.zeroed = room[-uintptr(unsafe.Pointer(&room[0]))%Line:]
	}
	return unsafe.Pointer(&w.zeroed[0])
}
