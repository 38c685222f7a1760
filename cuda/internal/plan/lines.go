package plan

const (
	stageBytes     = 32 << 10
	linesPerThread = 4

	// minLines gives most multiprocessors a block.
	minLines = 64
	// maxLineLen bounds a line of dst, all of which falls to one block.
	maxLineLen = 1 << 16
)

// lines describe a matrix whose lines are staged in shared memory. See lines.cuh.
type lines struct {
	dst, src           uint64
	count              int64
	dstPitch, srcPitch uint32
	srcLen, perBlock   uint32
	aligned            uint64
	loads, dstLen      divisor
}

// fitsLines reports whether dense lines of these lengths can be staged.
func (p *Planner) fitsLines(across loop, size, dstLen, srcLen int64) bool {
	return across.len >= minLines && srcLen <= stageBytes/size && dstLen <= maxLineLen &&
		p.fits(0, across.times(min(across.len, stageBytes/(srcLen*size))))
}

func (p *Planner) newLines(dst, src uint64, across loop, size, dstLen, srcLen int64) (l lines, blocks int64) {
	perBlock := min(stageBytes/(srcLen*size), ceilDiv(across.len, 4*p.Processors), ceilDiv(maxLineLen, dstLen))
	if perBlock > linesPerThread {
		perBlock -= perBlock % linesPerThread
	}
	l = lines{
		dst: dst, src: src, dstPitch: uint32(across.dst), srcPitch: uint32(across.src), count: across.len,
		perBlock: uint32(perBlock), srcLen: uint32(srcLen), loads: newDivisor(srcLen), dstLen: newDivisor(dstLen),
	}
	if n := unitLen(size, srcLen|across.src, src); n*size == vectorBytes {
		l.aligned, l.loads = 1, newDivisor(srcLen/n)
	}
	return l, ceilDiv(across.len, perBlock)
}
