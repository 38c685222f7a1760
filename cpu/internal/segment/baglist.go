package segment

import "math/bits"

// A bagList finds the term of an entry from its position. A list with an item for each
// entry would be read at random, and is often too large for the cache. A bagList has only a bit for each.
type bagList struct {
	marks []marks
	terms []bagTerm // of the bags that are not empty
}

// marks covers markBits entries.
type marks struct {
	starts uint64 // a bit for each entry that begins a bag
	before int    // such entries before these
}

const markBits = 64

type bagTerm struct {
	offset int
	count  float32 // of the entries that are not skipped
}

// fill lists the bags of p, which have no window.
func (b *bagList) fill(p *bagPass) {
	clear(b.marks)
	terms, n, start := b.terms, 0, uint(0)
	var starts uint64 // of the marks that have start
	for bag := range terms {
		end := uint(p.bags.At(bag + 1))
		if start == end {
			continue
		}
		terms[n] = bagTerm{bag * p.rows.Step, float32(int(end - start))}
		if p.rows.Divide && p.Source.HasSkip {
			terms[n].count = float32(p.bags.Counts(p.Reader, p.Own.Rows[:1], bag)[0])
		}
		starts |= 1 << (start % markBits)
		b.marks[start/markBits].starts = starts
		if end/markBits != start/markBits {
			starts = 0
		}
		n, start = n+1, end
	}
	for i := 1; i < len(b.marks); i++ {
		b.marks[i].before = b.marks[i-1].before + bits.OnesCount64(b.marks[i-1].starts)
	}
}

// find replaces each position with the offset of its term, and sets counts to those of the bags.
func (b *bagList) find(positions []int, counts []float32) {
	marks, terms, counts := b.marks, b.terms, counts[:len(positions)]
	for i, position := range positions {
		m := &marks[uint(position)/markBits]
		positions[i] = m.before + bits.OnesCount64(m.starts<<(^uint(position)%markBits)) - 1
	}
	// In a loop of their own, more of these loads miss the cache at once.
	for i, bag := range positions {
		term := &terms[bag]
		positions[i], counts[i] = term.offset, term.count
	}
}
