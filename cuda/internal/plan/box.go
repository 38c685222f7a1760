package plan

import "math/bits"

const (
	boxBytes = 32 << 10 // of shared memory, so that several blocks fit a multiprocessor
	leafBits = 5        // a thread sums up to 2^leafBits terms at a time

	// maxStripTerms leaves a strip about a cache line wide.
	maxStripTerms = 256
)

type extent struct {
	len, srcStride     int64
	dstStride, dstStep int64
	stageStride, _     uint32
	part, boxes        divisor
}

func newExtent(a loop) extent {
	e := extent{len: a.len, srcStride: a.src, stageStride: uint32(a.src)}
	e.setPart(a.len)
	return e
}

func (e *extent) setPart(n int64) { e.part, e.boxes = newDivisor(n), newDivisor(ceilDiv(e.len, n)) }

// share makes the parts equal multiples of unit, of at most `most`.
func (e *extent) share(most, unit int64) {
	e.setPart(ceilDiv(ceilDiv(e.len, unit), ceilDiv(e.len, most/unit*unit)) * unit)
}

// flips spread the lanes of a warp over the banks of shared memory. See box.cu.
type flips struct{ shift, factor uint32 }

// newFlips returns the flips for things that lie so many bytes apart in shared
// memory: it counts how often they have come round to the same bank.
func newFlips(bytes, factor int64) flips {
	const bankBits = 7
	return flips{uint32(max(bankBits-bits.TrailingZeros64(uint64(bytes)), 0)), uint32(factor)}
}

// boxParams describe a sum of slabs of terms, each a dense row of columns. See box.cu.
type boxParams struct {
	result                result
	src                   uint64
	termByTerm, chunkBits uint32
	leafFlips, slabFlips  flips
	chunkStride           int64
	loads, sums           divisor
	slabs, terms, columns extent
}

// boxAxes returns the slabs and the columns among the kept axes of s, if there are no others.
func (s *sum) boxAxes() (slabs, columns loop, ok bool) {
	outer, columns := s.kept.split()
	if columns.src != 1 {
		outer, columns = s.kept, partsLoop(1)
	}
	rest, slabs := outer.split()
	return slabs, columns, len(rest) == 0 && len(s.terms) == 1
}

// suitsBox reports whether boxes beat the kernel that s has. That reads memory
// directly, which is best where its threads get whole vectors, or many wide terms.
func (s *sum) suitsBox() bool {
	const (
		maxRowTerms = 2048 // longer rows leave a box part empty, and few lanes idle
		fewTerms    = 16   // leave a thread of the vector kernel too little to do
		manyTerms   = 512  // pay for the setting up of the scalar kernel
	)
	terms, size := s.terms.count(), s.number.size
	if s.inRows() {
		// A lane without a leaf costs as much as one with, which is felt with narrow terms.
		leaves := ceilDiv(terms*size, vectorBytes)
		idleLanes := size < 4 && leaves > warp/2 && 3*leaves < 2<<ceilLog(leaves)
		return terms <= maxRowTerms && (!s.aligned || idleLanes)
	}
	if !s.aligned {
		return size < 4 || terms <= manyTerms
	}
	_, row := s.kept.split()
	return terms < fewTerms || row.len*size <= sectorBytes || size < 4 && row.len*size < lineBytes
}

// shapeBox has s summed box by box, if most of the memory that a box spans is terms.
func (p *Planner) shapeBox(s *sum) {
	slabs, columns, ok := s.boxAxes()
	if !ok {
		return
	}
	b := &boxParams{src: s.src, slabs: newExtent(slabs), terms: newExtent(s.terms[0]), columns: newExtent(columns)}
	chunk := b.cut(s.number.size, p.Processors)
	reach := offsets{dst: b.slabs.part.len*slabs.dst + b.columns.part.len*columns.dst, src: b.terms.part.len * b.terms.srcStride}
	if chunk == 0 || !p.fits(0, reach) {
		return
	}
	b.chunkBits = uint32(max(ceilLog(chunk), leafBits))
	b.sums = newDivisor(b.slabs.part.len * b.columns.part.len)
	// A warp takes neighbouring columns, then slabs, then leaves.
	if b.sums.len < warp {
		b.leafFlips = newFlips(int64(b.terms.stageStride)*s.number.size<<leafBits, 1<<max(ceilLog(b.slabs.part.len), 1))
	}
	if b.columns.part.len < warp/2 && slabs.src*s.number.size%8 == 0 {
		b.slabFlips = newFlips(slabs.src*s.number.size, 2)
	}
	s.box, s.chunks = b, ceilDiv(b.terms.len, chunk)
}

// cut chooses the part of each axis that a box takes. It returns the terms that give
// one result, or 0 if no box suits.
func (b *boxParams) cut(size, processors int64) (chunk int64) {
	const maxFlatBytes = 512 // between terms, for a box of whole terms to hold two leaves
	slabs, terms, columns := &b.slabs, &b.terms, &b.columns
	room := (boxBytes - vectorBytes) / size // a box may start anywhere in a vector
	slab := (terms.len-1)*terms.srcStride + columns.len
	gapless := terms.srcStride <= 2*columns.len
	slabs.setPart(1)
	switch {
	case terms.srcStride < columns.len || slabs.len > 1 && slabs.srcStride < slab:
		return 0 // a broadcast, or slabs that interleave
	case gapless && slab <= room && (slabs.len == 1 || slabs.srcStride <= 2*slab):
		slabs.setPart(min((room-slab)/max(slabs.srcStride, 1)+1, ceilDiv(slabs.len, processors)))
		return terms.len
	case gapless && slab > room && terms.srcStride*size <= maxFlatBytes && (terms.len > maxStripTerms || columns.len*size < lineBytes):
		// Several chunks fill a box better than one, but leave more partial sums.
		chunk = 1 << min(max(floorLog(room/terms.srcStride/4), leafBits), 2*leafBits)
		terms.share(room/terms.srcStride, chunk)
		return chunk
	case columns.len*size >= lineBytes && slab*size >= boxBytes/4:
		return b.cutStrips(size)
	}
	return 0
}

// cutStrips is cut for terms that are too wide to take whole.
func (b *boxParams) cutStrips(size int64) (chunk int64) {
	terms, vector := &b.terms, vectorBytes/size
	if chunk = terms.len; chunk > maxStripTerms {
		chunk = maxStripTerms / 2
	}
	terms.setPart(chunk)
	// A stretch may take a vector more than it fills, and keeps its distance from a vector's start.
	b.columns.share((boxBytes/vectorBytes/chunk-2)*vector, 1)
	loads := ceilDiv(b.columns.part.len+vector-1, vector)
	b.termByTerm, b.loads, terms.stageStride = 1, newDivisor(loads), uint32(loads*vector+terms.srcStride%vector)
	return chunk
}

func (p *Planner) launchBox(s *sum, to result) {
	b := s.box
	slabs, columns, _ := s.boxAxes()
	b.result, b.chunkStride = to, s.params.chunkStride
	b.slabs.dstStride, b.slabs.dstStep = slabs.dst, slabs.dst*b.slabs.part.len
	b.columns.dstStride, b.columns.dstStep = columns.dst, columns.dst*b.columns.part.len
	b.terms.dstStep = b.chunkStride * (b.terms.part.len >> b.chunkBits)
	launch(p, Name{"box", s.number.name}, b.slabs.boxes.len*b.terms.boxes.len*b.columns.boxes.len, b)
}
