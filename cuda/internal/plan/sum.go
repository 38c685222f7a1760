package plan

import (
	"cmp"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// The types that a sum's result can have.
const (
	asSrc = iota
	asWide
	asF16
	asBF16
)

type result struct{ dst, as uint64 }

type sumParams struct {
	result                     result
	src                        uint64
	laneBits, rounds, width, _ uint32
	chunkStride                int64
	split                      divisor
	kept, terms                walk
}

// A sum is one launch of a pairwise sum, which adds up each chunk of the terms.
type sum struct {
	number      number
	src         uint64
	kept, terms loops
	exact       bool // nothing beyond the last term may be read

	stem            string
	aligned         bool // that kernel reads vectors
	chunks          int64
	blocks, threads int64
	vector          int64 // dense columns that one kept position stands for
	params          sumParams
	box             *boxParams // if the sum is of that kind
}

func (p *Planner) sum(k *device.Sum) {
	n, parts := numberOf(k.Src.DType)
	kept := append(appendLoops(nil, k.Kept, parts), partsLoop(parts))
	slices.SortStableFunc(kept, func(a, b loop) int { return cmp.Compare(b.src, a.src) })
	dst, src := p.queue.Address(&k.Dst), p.queue.Address(&k.Src)
	s := &sum{number: n, src: src, kept: kept.merged(), terms: appendLoops(nil, k.Terms, parts).merged()}
	s.exact = !p.queue.Padded(&k.Src)
	for p.shapeSum(s); s.chunks > 1; p.shapeSum(s) {
		s = p.partialSums(s)
	}
	p.launchSum(s, result{dst, storedAs(k.Dst.DType, s.number)})
}

// partialSums queues s into scratch memory, and returns the sum that is left.
func (p *Planner) partialSums(s *sum) *sum {
	next := &sum{number: s.number, kept: slices.Clone(s.kept)}
	if s.number.half() {
		next.number = f32
	}
	// The partial sums keep the layout of the terms: in rows, or in columns.
	stride, chunkStride := int64(1), s.kept.count()
	if s.inRows() {
		stride, chunkStride = s.chunks, 1
	}
	for i := len(s.kept) - 1; i >= 0; i-- {
		s.kept[i].dst, next.kept[i].src = stride, stride
		stride *= s.kept[i].len
	}
	next.terms = loops{{s.chunks, offsets{src: chunkStride}}}
	next.src = p.queue.Scratch(s.kept.count() * s.chunks * next.number.size)
	s.params.chunkStride = chunkStride
	p.launchSum(s, result{next.src, asWide})
	return next
}

func (p *Planner) launchSum(s *sum, to result) {
	if s.box != nil {
		p.launchBox(s, to)
		return
	}
	kept := s.kept
	if s.vector > 1 {
		outer, row := slices.Clone(kept).split()
		kept = append(outer, loop{row.len / s.vector, row.times(s.vector)})
	}
	s.params.result, s.params.src = to, s.src
	p.setWalk(&s.params.kept, kept)
	p.setWalk(&s.params.terms, s.terms)
	launchWith(p, Name{s.stem, s.number.name}, s.blocks, s.threads, &s.params)
}

func (s *sum) inRows() bool { return len(s.terms) == 1 && s.terms[0].src == 1 }

// shapeSum chooses the kernel for s, and its grid.
func (p *Planner) shapeSum(s *sum) {
	if s.exact { // the other kernels read whole words and vectors
		p.shapeColumns(s)
		return
	}
	if s.inRows() {
		p.shapeRows(s)
	} else {
		p.shapeColumns(s)
	}
	if s.suitsBox() {
		p.shapeBox(s)
	}
}

// vectors reports whether there is a kernel that reads s 16 bytes at a time,
// given the counts that must be whole vectors.
func (s *sum) vectors(counts int64) bool {
	return s.number.float && unitLen(s.number.size, counts, s.src)*s.number.size == vectorBytes
}

func (p *Planner) shapeRows(s *sum) {
	const (
		shortRows     = 4 // for each group of lanes
		spansInFlight = 8
	)
	rows, terms := s.kept.count(), s.terms.count()
	leaves := ceilDiv(terms, vectorBytes/s.number.size)
	s.threads = threads
	if leaves <= warp && p.fits(rows, s.kept.reach()) {
		s.params.laneBits = uint32(ceilLog(leaves))
		s.stem, s.chunks, s.blocks = "sum_short", 1, ceilDiv(rows, shortRows*threads>>s.params.laneBits)
	} else {
		s.params.laneBits = uint32(ceilLog(min(max(ceilDiv(leaves, spansInFlight), spansInFlight), warp)))
		lanes := int64(1) << s.params.laneBits
		s.stem, s.chunks = "sum_rows", ceilDiv(leaves, lanes*lanes)
		s.blocks = ceilDiv(rows*s.chunks, threads/lanes)
	}
	s.params.split = newDivisor(s.chunks)
	if _, strides := s.kept.strides(); s.vectors(strides | terms) {
		s.stem += "_vector"
		s.aligned = true
	}
}

func (p *Planner) shapeColumns(s *sum) {
	const rowBytes = 256 // that a block reads side by side: two whole cache lines
	outer, row := s.kept.split()
	_, keptStrides := outer.strides()
	_, termStrides := s.terms.strides()
	s.stem, s.vector = "sum_columns", 1
	perLeaf, maxRounds := int64(4), int64(8)
	if s.number.size < 4 {
		perLeaf = 8
	}
	switch {
	case len(s.terms) > 1:
		s.stem = "sum_nested"
	case row.dst == 1 && row.src == 1 && row.len*s.number.size > vectorBytes && s.vectors(keptStrides|termStrides|row.len):
		s.stem, s.vector = "sum_columns_vector", vectorBytes/s.number.size
		s.aligned, perLeaf, maxRounds = true, 8, 4
	}
	positions, columns := s.kept.count()/s.vector, row.len/s.vector
	leaves := int64(1) << ceilLog(ceilDiv(s.terms.count(), perLeaf))

	width := min(columns, rowBytes/(s.vector*s.number.size), threads/2)
	if s.vector == 1 && len(outer) == 0 {
		width = ceilDiv(columns, ceilDiv(columns, width)) // or the last block could have few columns
	}
	// A narrower block has more lanes for the terms. That may save a launch, and a
	// small sum has multiprocessors to spare.
	for width > 2 && positions < width*p.Processors/2 && leaves <= threads/2*maxRounds && leaves > threads/width {
		width /= 2
	}
	lanes := min(int64(1)<<floorLog(threads/width), leaves)
	if lanes == leaves {
		width = min(threads/lanes, positions)
	}
	rounds := min(leaves/lanes, maxRounds)
	across := ceilDiv(positions, width)
	s.chunks = ceilDiv(s.terms.count(), lanes*rounds*perLeaf)
	s.blocks, s.threads = across*s.chunks, width*lanes
	s.params.laneBits, s.params.rounds, s.params.width = uint32(floorLog(lanes)), uint32(rounds), uint32(width)
	s.params.split = newDivisor(across)
}
