package dense

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/cpu/internal/walk"
	"github.com/sheaf/sheaf/device"
)

const (
	// streams is how many places far apart in the source a tile reads in turn.
	// Memory serves several sequential streams about a third faster than one.
	streams = 8

	// minStream is the shortest batch that is worth a stream of its own: a tile of
	// shorter ones costs as much to set up as to read.
	minStream = 256

	// Batches that are folded share a tile, so from this length on they pay, if there are
	// so many that they are unlikely to be in a cache. Shorter ones lose; see BenchmarkSumAlongRows.
	minFoldedStream, manyBatches = 128, 8 << 10

	// sumRowBytes bounds a row of partial sums, and leafBytes the terms that are
	// summed level by level. What the first level leaves of them stays in the
	// first-level cache.
	sumRowBytes = 8 << 10
	leafBytes   = routine.Fan * sumRowBytes

	// chunksPerWorker keeps all workers busy until nearly the end, and leaves few
	// partial sums for one of them to finish.
	chunksPerWorker = 8
)

// A summer is the plan of one sum. Its results form a grid: the outer axes, by
// batches, by columns. A tile is a few batches by a range of columns.
type summer struct {
	adder, wideAdder *routine.Adder    // for terms, and for partial sums
	round            routine.Converter // from partial sums to Dst, if that holds halves
	dst, src         unsafe.Pointer
	srcBytes         int // from src to the end of the last term

	size, wide, dstSize int // of an element of Src, a partial sum, and one of Dst
	parts               int // the real numbers in an element

	outer   box
	batches axis
	columns axis // adjacent in the source

	terms      []device.Axis // as in the kernel
	termStep   int           // if terms has at most one axis
	firstTerm  int
	termCount  int
	batchTerms int // how many terms further on each batch starts than the one before
}

// Sum runs k, whose operands start at dst and src.
func (e *Engine) Sum(dst, src unsafe.Pointer, k *device.Sum) error {
	var s summer
	s.plan(e.Routines, dst, src, k)
	if span := e.span(&s); span > 0 {
		return e.sumBySpans(&s, span)
	}
	return e.sumTiles(&s)
}

// adderDType maps each dtype to that of the real numbers that add up its elements.
var adderDType = [...]device.DType{
	device.Int8: device.Uint8, device.Int16: device.Uint16, device.Int32: device.Uint32, device.Int64: device.Uint64,
	device.Uint8: device.Uint8, device.Uint16: device.Uint16, device.Uint32: device.Uint32, device.Uint64: device.Uint64,
	device.Float16: device.Float16, device.BFloat16: device.BFloat16, device.Float32: device.Float32, device.Float64: device.Float64,
	device.Complex64: device.Float32, device.Complex128: device.Float64,
}

func (s *summer) plan(routines *routine.DenseTable, dst, src unsafe.Pointer, k *device.Sum) {
	number := adderDType[k.Src.DType]
	s.adder, s.wideAdder = &routines.Adders[number], &routines.Adders[number.Wide()]
	s.dst, s.src = dst, src
	s.size, s.wide, s.dstSize = k.Src.DType.Size(), k.Src.DType.Wide().Size(), k.Dst.DType.Size()
	s.parts = s.size / number.Size()
	if s.dstSize < s.wide {
		s.round = routines.Convert[k.Dst.DType][device.Float32]
	}

	s.terms, s.termCount, s.srcBytes = k.Terms, walk.Count(k.Terms), s.size
	for i := range k.Terms {
		s.termStep = k.Terms[i].Src * s.size
		s.srcBytes += (k.Terms[i].Len - 1) * s.termStep
	}
	for i := range k.Kept {
		a := &k.Kept[i]
		s.outer.push(axis{len: a.Len, dst: a.Dst * s.dstSize, src: a.Src * s.size})
		s.srcBytes += (a.Len - 1) * a.Src * s.size
	}
	s.columns = s.outer.take(slices.IndexFunc(s.outer.list(), func(a axis) bool { return a.src == s.size }))
	s.batches = s.outer.take(batchAxis(s.outer.list()))
}

// take removes and returns axis i, or if i is negative returns one of length 1.
func (b *box) take(i int) axis {
	if i < 0 {
		return axis{len: 1}
	}
	a := b.axes[i]
	b.rank = len(slices.Delete(b.list(), i, i+1))
	return a
}

// batchAxis picks the axis along which the source is closest together, among those
// that are long enough to fill a tile; failing those, the longest.
func batchAxis(axes []axis) int {
	best := -1
	for i, a := range axes {
		if best < 0 || a.len > axes[best].len && axes[best].len < shortLoop || a.len >= shortLoop && a.src < axes[best].src {
			best = i
		}
	}
	return best
}

// narrow reports whether a group of terms is read nearly in order, as one stream.
// A tile then takes several batches, to have several streams.
func (s *summer) narrow() bool { return s.columns.len*s.size < routine.Line }

// span returns the length of the aligned subtrees to sum first, if the results are
// too few to occupy the streams or the workers, and otherwise 0.
func (e *Engine) span(s *summer) int {
	// Below these sizes, a second pass costs more than it can gain.
	const minSpan, minBytes = routine.Fan * routine.Fan, leafBytes
	rowBytes := min(s.columns.len*s.size, sumRowBytes)
	if s.termCount < max(2*minSpan, minBytes/rowBytes) {
		return 0
	}
	height := 1
	if s.narrow() {
		height = streams
	}
	spans := 1
	if s.batches.len < height {
		spans = height
	}
	if chunks := s.termCount / (routine.ChunkBytes / (height * rowBytes)); chunks > 1 {
		rows := count(s.outer.list()) * s.batches.len * ceilDiv(s.columns.len*s.size, sumRowBytes)
		if workers := e.Pool.Workers(); workers > 1 && rows < height*workers*chunksPerWorker {
			spans = height * min(chunks, ceilDiv(workers*chunksPerWorker, rows))
		}
	}
	if spans == 1 {
		return 0
	}
	return max(1<<(bits.Len(uint(s.termCount/spans))-1), minSpan)
}

// sumBySpans sums each span of terms into scratch, and then the spans.
// Any aligned power of two of terms is a subtree, so the result is the same.
func (e *Engine) sumBySpans(s *summer, span int) error {
	spans := ceilDiv(s.termCount, span)
	second := *s
	spanBytes := second.packSource()
	scratch, err := e.Heap.Alloc(spans * spanBytes)
	if err != nil {
		return err
	}
	defer scratch.Free()

	// In the first pass the spans are the batches.
	first := *s
	first.dst, first.dstSize, first.round = scratch.Pointer(), s.wide, nil
	first.columns.dst = second.columns.src
	for i, a := range second.outer.list() {
		first.outer.axes[i].dst = a.src
	}
	first.outer.push(axis{len: s.batches.len, dst: second.batches.src, src: s.batches.src})
	first.batches = axis{len: s.termCount / span, dst: spanBytes}
	first.batchTerms, first.termCount = span, span
	if err := e.sumTiles(&first); err != nil {
		return err
	}
	if rest := s.termCount % span; rest > 0 {
		first.dst = unsafe.Add(first.dst, (spans-1)*spanBytes)
		first.batches = first.outer.take(first.outer.rank - 1)
		first.batchTerms, first.firstTerm, first.termCount = 0, s.termCount-rest, rest
		if err := e.sumTiles(&first); err != nil {
			return err
		}
	}

	second.adder, second.size = s.wideAdder, s.wide
	second.src, second.srcBytes = scratch.Pointer(), spans*spanBytes
	second.terms, second.termStep, second.termCount = nil, spanBytes, spans
	return e.sumTiles(&second)
}

// packSource gives the source the strides of a dense array of partial sums, one
// for each result, and returns its size.
func (s *summer) packSource() int {
	s.columns.src = s.wide
	s.batches.src = s.columns.len * s.wide
	bytes := s.batches.len * s.batches.src
	for i := s.outer.rank - 1; i >= 0; i-- {
		s.outer.axes[i].src = bytes
		bytes *= s.outer.axes[i].len
	}
	return bytes
}
