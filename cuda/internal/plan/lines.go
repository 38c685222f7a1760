package plan

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

const (
	stageBytes     = 32 << 10
	linesPerThread = 4

	// minLines gives most multiprocessors a block.
	minLines = 64
	// maxLineLen bounds a line of dst that falls to one block, or that a few entries clear.
	maxLineLen = 1 << 16
)

// lines describe a matrix whose lines are staged in shared memory. See lines.cu.
type lines struct {
	dst, src           uint64
	count              int64
	dstPitch, srcPitch uint32
	srcLen, perBlock   uint32
	ragged, aligned    uint32
	loads, dstLen      divisor
}

type gatherLinesParams struct {
	lines       lines
	indexStride int64
	index       index
}

type scatterLinesParams struct {
	lines                 lines
	status, bounds, order uint64
	width                 divisor
	clear                 uint64
	combiner              combiner
	weights               weights
	weightStride          int64
}

// gatherLines queues a gather that picks the same elements from every line of a
// matrix, if k is one and reads enough of each line to pay for staging it whole.
func (p *Planner) gatherLines(k *device.Gather, g *gatherParams) bool {
	size := int64(k.Src.DType.Size())
	if len(k.Slice) != 1 || len(k.Index.Entries) != 1 || k.Dst.DType != k.Src.DType || size == vectorBytes {
		return false
	}
	var room [2]loop
	both := appendLoops(appendLoops(room[:0], k.Slice, 1), k.Index.Entries, 1)
	across, entries, reach := both[0], both[1], g.index.reach(both[1:].reach())
	srcLen := reach.src + 1
	if entries.dst != 1 || entries.src != 0 || entries.len*sectorBytes < srcLen*size ||
		!p.fitsLines(across, size, entries.len, srcLen) || !p.fits(entries.len, reach) {
		return false
	}
	lines, blocks := p.newLines(g.dst, g.src, across, size, entries.len, srcLen)
	launch(p, Name{"lines_gather", sizeNames[size]}, blocks, &gatherLinesParams{lines, entries.index, g.index})
	return true
}

// scatterLines queues a scatter into the same places of every line of a matrix, if s
// is one. The index is sorted once for all lines.
func (p *Planner) scatterLines(s *scatter) bool {
	const maxSparseness = 32 // places for each entry; every place is visited
	across, entries, width, ok := s.inLines()
	places, size := s.places.count(), s.number.size
	if !ok || places > maxSparseness*entries.len && (!s.clear || places > maxLineLen) {
		return false
	}
	params := scatterLinesParams{
		status: p.status, width: newDivisor(width), clear: flag[uint64](s.clear),
		combiner: s.combiner, weights: s.weights, weightStride: entries.extra,
	}
	name, blocks := Name{"lines_scatter", s.number.name}, int64(0)
	switch {
	case width == 1 && p.fitsLines(across, size, places, entries.len):
		params.lines, blocks = p.newLines(s.dst, s.src, across, size, places, entries.len)
	case p.pulls(s, across, width):
		params.lines = lines{
			dst: s.dst, src: s.src, count: across.len, dstPitch: uint32(across.dst), srcPitch: uint32(across.src), dstLen: newDivisor(places * width),
		}
		name.Stem, blocks = "lines_pull", ceilDiv(ceilDiv(across.len, linesPerThread)*places*width, threads)
	default:
		return false
	}
	sort, bounds := p.sortGroups(s, sortSpec{count: entries.len, span: places})
	params.bounds, params.order = bounds, sort.sorted.payloads
	launch(p, name, blocks, &params)
	return true
}

// inLines returns the loops over the lines and the entries of s, and the width of its
// places, if both its places and its entries' terms are dense within each line.
func (s *scatter) inLines() (across, entries loop, width int64, ok bool) {
	switch {
	case len(s.slice) == 1:
		width = 1
	case len(s.slice) == 2 && s.slice[1].offsets == partsLoop(1).offsets:
		width = s.slice[1].len
	default:
		return across, entries, 0, false
	}
	outer, entries := s.entries.keeping(offsets{dst: 1, src: 1, extra: 1}).split()
	dense := len(outer) == 0 && (entries.len == 1 || entries.dst == 0 && entries.src == width)
	return s.slice[0], entries, width, dense && slices.Concat(s.places, loops{partsLoop(width)}).denseDst()
}

// pulls reports whether lines that are not staged should have a thread for each column
// of a few. Such a thread waits on memory for every term, which a crowded place makes
// felt unless the lines are many or their rows wide.
func (p *Planner) pulls(s *scatter, across loop, width int64) bool {
	manyLines := across.len >= 2*p.Processors
	wideRows := across.len >= 4*linesPerThread && across.len*width >= 128*p.Processors
	entries, places := s.entries.count(), s.places.count()
	reach := across.times(linesPerThread)
	reach.src += entries * width
	return (manyLines || wideRows) && across.dst >= places*width && entries <= p.SortEntries && places <= p.SortPlaces &&
		p.fits(ceilDiv(across.len, linesPerThread)*places*width, reach)
}

// fitsLines reports whether dense lines of these lengths can be staged.
func (p *Planner) fitsLines(across loop, size, dstLen, srcLen int64) bool {
	return across.len >= minLines && srcLen <= stageBytes/size && dstLen <= maxLineLen &&
		p.fits(0, across.times(min(across.len, stageBytes/(srcLen*size))))
}

func (p *Planner) newLines(dst, src uint64, across loop, size, dstLen, srcLen int64) (l lines, blocks int64) {
	perBlock := min(stageBytes/(srcLen*size), ceilDiv(across.len, 4*p.Processors), ceilDiv(maxLineLen, dstLen))
	// Whole items keep all threads busy, and whole vectors let lines that touch be read as one.
	for _, multiple := range [...]int64{linesPerThread, vectorBytes / size} {
		if perBlock > multiple {
			perBlock -= perBlock % multiple
		}
	}
	l = lines{
		dst: dst, src: src, dstPitch: uint32(across.dst), srcPitch: uint32(across.src), count: across.len,
		perBlock: uint32(perBlock), srcLen: uint32(srcLen), loads: newDivisor(srcLen), dstLen: newDivisor(dstLen),
	}
	l.ragged = flag[uint32](loops{across, partsLoop(dstLen)}.ragged(size, dst).width > 0)
	stretch, pitch := srcLen, across.src
	if pitch == srcLen {
		stretch, pitch = perBlock*srcLen, 0
	}
	if n := unitLen(size, stretch|pitch, src); n*size == vectorBytes {
		l.aligned, l.loads = 1, newDivisor(stretch/n)
	}
	return l, ceilDiv(across.len, perBlock)
}
