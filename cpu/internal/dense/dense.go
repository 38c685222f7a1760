// Package dense runs the kernels that have no index: Copy, Cast and Sum.
//
// They cut their work into tiles that fit the first-level cache, and hand runs of
// tiles to the workers. Within this package, strides count bytes.
package dense

import (
	"sync/atomic"

	"github.com/sheaf/sheaf/cpu/internal/memory"
	"github.com/sheaf/sheaf/cpu/internal/parallel"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

// An Engine has what the kernels need of a device.
type Engine struct {
	Routines *routine.DenseTable
	Pool     *parallel.Pool
	Heap     *memory.Heap

	// StreamBytes is the size of an output from which stores bypass the cache.
	StreamBytes int
}

// StreamThreshold returns an Engine's StreamBytes for a last-level cache of the
// given size, which is not positive if unknown. Plain stores are faster while the
// input and the output fit it together.
func StreamThreshold(cacheBytes int) int {
	// A very large cache is shared with many other programs.
	const most = 32 << 20
	if cacheBytes <= 0 {
		return routine.StreamBytes
	}
	return min(cacheBytes/2, most)
}

// An axis is a [device.Axis] with strides in bytes.
type axis struct {
	len, dst, src, shift int
}

// maxAxes is a kernel's own, one more that splits one of them, and a last for the
// bytes of an element.
const maxAxes = device.MaxRank + 2

// A box is a list of axes, outermost first.
type box struct {
	axes [maxAxes]axis
	rank int
}

// push appends a, or merges it into the last axis if together they act as one.
// Only the last axis may be left with a length of 1.
func (b *box) push(a axis) {
	if a.src == 0 {
		a.shift = 0
	}
	if b.rank > 0 && b.axes[b.rank-1].len == 1 {
		b.rank--
	}
	if b.rank > 0 {
		if last := &b.axes[b.rank-1]; a.shift == 0 && last.dst == a.len*a.dst && last.src == a.len*a.src {
			*last = axis{last.len * a.len, a.dst, a.src, last.shift * a.len}
			return
		}
	}
	b.axes[b.rank] = a
	b.rank++
}

func (b *box) list() []axis { return b.axes[:b.rank] }

// source returns the position of the source that goes to position i.
func (a *axis) source(i int) int {
	if i < a.shift {
		return i - a.shift + a.len
	}
	return i - a.shift
}

// locate returns the offsets of a position of axes, in row-major order.
func locate(axes []axis, position int) (dst, src int) {
	for i := len(axes) - 1; i >= 0; i-- {
		a := &axes[i]
		digit := position % a.len
		position /= a.len
		dst += digit * a.dst
		src += a.source(digit) * a.src
	}
	return dst, src
}

func count(axes []axis) int {
	n := 1
	for i := range axes {
		n *= axes[i].len
	}
	return n
}

// ceilDiv is for a positive n.
func ceilDiv(n, d int) int {
	if n <= d {
		return 1
	}
	return (n-1)/d + 1
}

// forChunks has the workers call f on ranges that cover n items, and returns one
// of its errors.
func (e *Engine) forChunks(n, perChunk int, f func(first, end int) error) error {
	var failure atomic.Pointer[error]
	e.Pool.For(ceilDiv(n, perChunk), func(chunk int) {
		first := chunk * perChunk
		if err := f(first, first+min(perChunk, n-first)); err != nil {
			failure.Store(new(err))
		}
	})
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
