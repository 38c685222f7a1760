// Package workload defines Sheaf's benchmarks, and checks and times them on any
// device. A workload is one call of an op, or a job of several. The sheaf command,
// the Go benchmarks and, through the command's listing, the peers in bench/ all
// take their work from here.
package workload

import (
	"slices"
	"strings"

	"github.com/sheaf/sheaf/device"
)

// A Spec describes one piece of work.
type Spec struct {
	Name   string `json:"name"`
	Op     string `json:"op"` // a read, with "_grad" for its gradient; a scatter, a transfer or a job
	DType  string `json:"dtype"`
	Axis   int    `json:"axis"`
	Shifts []int  `json:"shifts,omitempty"`
	Axes   []int  `json:"axes,omitempty"`
	Dist   Dist   `json:"dist,omitempty"`
	Int32  bool   `json:"int32,omitempty"` // the index is int32, not int64
	Layout Layout `json:"layout,omitempty"`
	Shapes

	Prepared bool `json:"prepared,omitempty"` // the index has been through ops.Prepare

	// Only jobs have the rest.
	Format  string    `json:"format,omitempty"`  // of a quantised table, whose decoded shape is X
	Tables  []int     `json:"tables,omitempty"`  // the rows of each table in X
	Skew    []float64 `json:"skew,omitempty"`    // of a graph's sources, and of its targets
	Experts int       `json:"experts,omitempty"` // among which tokens are routed
}

// Shapes holds the shapes of a read's operands, which its gradient shares.
type Shapes struct {
	X     []int `json:"x"`
	Index []int `json:"index,omitempty"`
	Full  []int `json:"full,omitempty"` // what X is broadcast to
}

// A Dist says how the values of an index are drawn.
type Dist string

// The distributions.
const (
	Uniform Dist = "uniform"
	Sorted  Dist = "sorted" // uniform, in rising order
	Zipf    Dist = "zipf"   // rank r has weight 1/r, and the ranks are shuffled
	Same    Dist = "same"   // every entry picks one row
)

// A Layout says where the operands lie.
type Layout string

// The layouts. GoMemory and Unaligned need a device that uses host memory.
const (
	Dense       Layout = ""          // at the start of a buffer from the device's Alloc
	Offset      Layout = "offset"    // one element into such a buffer
	ColumnRange Layout = "range"     // a range of the columns of a wider tensor
	GoMemory    Layout = "make"      // in a slice from make
	Unaligned   Layout = "unaligned" // one byte into such a slice
)

// A Size is the class of machine that work is scaled for.
type Size string

// The sizes.
const (
	CPU Size = "cpu"
	GPU Size = "gpu"
)

// SizeFor returns the size that suits a device.
func SizeFor(info device.Info) Size {
	if info.HostMemory || info.Platform != device.Hardware {
		return CPU
	}
	return GPU
}

// The single calls that a Spec may name. The scatters work in place, on axis 0.
const (
	opGather      = "gather"
	opGatherND    = "gather_nd"
	opIndexSample = "index_sample"
	opBag         = "embedding_bag"
	opRoll        = "roll"
	opBroadcast   = "broadcast"
	opScatterAdd  = "scatter_add"
	opScatterMax  = "scatter_max"
	opUpload      = "upload"
	opDownload    = "download"

	gradSuffix = "_grad"
)

// read returns the op without its suffix, and whether the work is its gradient.
func (w *Spec) read() (op string, grad bool) { return strings.CutSuffix(w.Op, gradSuffix) }

// inPlace reports whether the work is a call that updates X.
func (w *Spec) inPlace() bool { return w.Op == opScatterAdd || w.Op == opScatterMax }

// adds reports whether the work does arithmetic, rather than only moving data.
func (w *Spec) adds() bool {
	op, grad := w.read()
	return op == opBag || w.inPlace() || grad && op != opRoll
}

// dataShapes returns the shapes of the data that the work reads and writes.
func (w *Spec) dataShapes() (in, out []int) {
	op, grad := w.read()
	y := w.X
	switch op {
	case opGather, opScatterAdd, opScatterMax:
		y = slices.Concat(w.X[:w.Axis], w.Index, w.X[w.Axis+1:])
	case opGatherND:
		y = slices.Concat(w.Index[:1], w.X[w.Index[1]:])
	case opIndexSample:
		y = w.Index
	case opBag:
		y = []int{w.Index[0], w.X[1]}
	case opBroadcast:
		y = w.Full
	}
	if grad || w.inPlace() {
		return y, w.X
	}
	return w.X, y
}

// bounds returns the limit of each coordinate of an index entry, or nil if the
// work has no index.
func (w *Spec) bounds() []int {
	switch op, _ := w.read(); op {
	case opGather, opBag, opScatterAdd, opScatterMax:
		return w.X[w.Axis : w.Axis+1]
	case opGatherND:
		return w.X[:w.Index[1]]
	case opIndexSample:
		return w.X[1:]
	}
	return nil
}

func count(shape []int) int {
	n := 1
	for _, d := range shape {
		n *= d
	}
	return n
}
