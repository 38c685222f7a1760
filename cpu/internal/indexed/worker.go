package indexed

import "unsafe"

// A worker is scratch space for one goroutine at a time. It refers to no operand.
//
// The places, rows and weights hold a batch until it has been combined. Any function
// may overwrite kept and the staging area, so neither lasts across a call of another.
type worker struct {
	places, rows, kept [maxBlock]int // offsets in the table; in the data, or the ends of bags; and for passing use
	weights            [maxBlock]float64
	stage              [max(maxStage, 8*maxBlock)]byte // with room for a block of values
	rest               [line]byte                      // see drainRest
	cursor             cursor

	lane          int // see call.spread
	held, heldLen int // the offset and the number of the values that places came from

	fetched byte // keeps the loads of partition.fetch from being optimized away

	zeroed []byte // all zeros, unless it is lent out as a tile
	hand   hand
	slots  slots
}

func (w *worker) staging() unsafe.Pointer { return unsafe.Pointer(&w.stage) }
