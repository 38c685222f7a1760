package routine

import (
	"unsafe"

	"github.com/sheaf/sheaf/device"
)

// Formats is the number of formats of quantised rows, Plain included.
const Formats = device.Uint4Codes + 1

// A Decoder reads one format of quantised rows.
type Decoder struct {
	// BlockLen is the number of values in a block. Only whole blocks are decoded.
	BlockLen int

	// Decode writes to dst, side by side, the float32 values of a strip of each of the
	// first n rows that are listed by number. The strip of row 0 starts at src. It may
	// prefetch the rest of the list.
	Decode func(dst, src unsafe.Pointer, rows []int, n int, s Strip)
}

// A Strip describes the part of each row that a [Decoder] reads.
type Strip struct {
	Len     int // values
	Stride  int // bytes from one row to the next
	Trailer int // bytes from the strip to the row's own scale and bias, if it has them
	Ahead   int // how far on in the list is the row to prefetch
}

// A Scaler replaces each float32 v in some groups of n by v*scale, rounded, plus bias.
// The groups lie side by side, and so do their scales and their biases.
type Scaler func(values, scales, biases unsafe.Pointer, groups, n int)

// A Multiplier begins a dot product, for each i, of the n elements at src+from[i] and
// those at other+to[i], which have their dtype's Wide. It rounds each product and adds
// each [Fan] of them pairwise, as well as any that are left over. It writes these sums
// side by side, row after row, and may overwrite a [Line] more. It may prefetch the
// rows of from that lie beyond len(to).
type Multiplier func(sums, src, other unsafe.Pointer, to, from []int, n int)
