package plan

import "github.com/sheaf/sheaf/device"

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
	lines                  lines
	dstType                uint64
	guard                  guard
	sorted                 sortedKeys
	order                  uint64
	width                  divisor
	placePitch, entryPitch uint32
	clear                  uint64
	combiner               combiner
	weights                weights
	weightStride           int64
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

// A stack is a scatter into the same places of every line of a matrix. Each place is
// a dense row of its line, or a single element.
type stack struct{ lines, entries, places, row loop }

// asStack restates s, if it is one that is dense enough for a kernel that visits every place.
func (s *scatter) asStack() (k stack, ok bool) {
	const maxSparseness = 32 // places for each entry
	if len(s.slice) == 0 || len(s.slice) > 2 || len(s.places) > 1 {
		return k, false
	}
	outer, entries := s.entries.keeping(offsets{dst: 1, src: 1, extra: 1}).split()
	k.lines, k.entries = s.slice[0], entries
	_, k.row = s.slice[1:].split()
	_, k.places = s.places.split()
	dense := k.places.len <= maxSparseness*entries.len || s.clear && k.places.len <= maxLineLen
	return k, dense && len(outer) == 0 && (entries.len == 1 || entries.dst == 0) &&
		k.row.offsets == partsLoop(1).offsets && k.lines.dst > k.places.dst
}

// scatterLines queues a stack by stagedLines or pulledLines. The index is sorted once for all lines.
func (p *Planner) scatterLines(s *scatter, method scatterMethod) {
	k, _ := s.asStack()
	dst, places := s.dst.values, k.places.len
	params := scatterLinesParams{
		dstType: uint64(s.dst.as), guard: s.guard(), width: newDivisor(k.row.len), placePitch: uint32(k.places.dst), entryPitch: uint32(k.entries.src),
		clear: flag[uint64](s.clear), combiner: s.combiner, weights: s.weights, weightStride: k.entries.extra,
	}
	name, blocks := Name{"lines_pull", s.number.name}, ceilDiv(k.pullers(), threads)
	if method == stagedLines {
		name.Stem = "lines_scatter"
		params.lines, blocks = p.newLines(dst, s.src, k.lines, s.number.size, places, k.entries.len)
		params.lines.ragged &= flag[uint32](s.dst.as == asSrc) // the stage fetches them as the terms' type
	} else {
		params.lines = lines{
			dst: dst, src: s.src, count: k.lines.len, dstPitch: uint32(k.lines.dst), srcPitch: uint32(k.lines.src),
			dstLen: newDivisor(places * k.row.len), ragged: flag[uint32](k.row.len > 1 && s.table.ragged(s.dstSize, dst).width == k.row.len),
		}
	}
	g := s.grouping()
	if g == nil {
		sorted := p.group(&s.keyed, sortSpec{})
		g, sorted.bounds = &sorted, p.queue.Scratch(4*sorted.boundsLen(0, 0))
		p.findBounds(g, 0, 0)
	}
	params.sorted, params.order = g.sortedKeys(), g.order
	launch(p, name, blocks, &params)
}

// pullers returns the threads that lines take if they are not staged: one for each column of a few.
func (k stack) pullers() int64 {
	return ceilDiv(k.lines.len, linesPerThread) * k.places.len * k.row.len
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
