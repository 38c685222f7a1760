package indexed

import "github.com/sheaf/sheaf/device"

// The operands that a loop steps through.
const (
	inTable  = iota // the operand that the index chooses from
	inData          // the one with a row for each entry
	inValues        // the index itself
	inWeights
	operands
)

// A position holds an offset for each operand.
type position [operands]int

func (p *position) move(n int, step *position) {
	p[inTable] += n * step[inTable]
	p[inData] += n * step[inData]
	p[inValues] += n * step[inValues]
	p[inWeights] += n * step[inWeights]
}

type loop struct {
	len  int
	step position
}

// maxLoops has room for the axes of Entries, Coords and Slice.
const maxLoops = 3 * device.MaxRank

// A grid cuts a nest of loops into blocks of one shape. A block takes the
// innermost loops whole, and a piece of the next, which is called the cut.
// So the offsets within a block, its ramps, are worked out once for all blocks,
// and short or strided axes cost no more than long dense ones.
type grid struct {
	loops [maxLoops]loop // outermost first
	depth int

	// These are set by divide.
	cut    int
	piece  int // positions of the cut loop in a full block
	inner  int // entries in one such position
	blocks int

	ramps [operands][maxBlock]int
}

// add appends a loop, inside the others.
func (g *grid) add(length int, step position) {
	if length > 1 {
		g.loops[g.depth] = loop{length, step}
		g.depth++
	}
}

// sortBy orders the loops by their falling steps in one operand.
func (g *grid) sortBy(operand int) {
	for i := 1; i < g.depth; i++ {
		for j := i; j > 0 && g.loops[j-1].step[operand] < g.loops[j].step[operand]; j-- {
			g.loops[j-1], g.loops[j] = g.loops[j], g.loops[j-1]
		}
	}
}

// entries returns the number of positions of the loops from the given one inwards.
func (g *grid) entries(outermost int) int {
	n := 1
	for i := outermost; i < g.depth; i++ {
		n *= g.loops[i].len
	}
	return n
}

// divide settles on blocks of at most limit entries.
func (g *grid) divide(limit int) {
	if g.depth == 0 {
		g.loops[0], g.depth = loop{len: 1}, 1
	}
	g.cut, g.inner = g.depth-1, 1
	for g.cut > 0 && g.loops[g.cut].len*g.inner <= limit {
		g.inner *= g.loops[g.cut].len
		g.cut--
	}
	if g.piece = g.loops[g.cut].len; g.piece*g.inner <= limit {
		g.blocks = 1
		return
	}
	g.piece = limit / g.inner
	g.blocks = g.blocksFrom(0)
}

// blocksFrom returns the number of blocks in one run of the given loop.
func (g *grid) blocksFrom(outermost int) int {
	if outermost > g.cut {
		return 1
	}
	n := ceilDiv(g.loops[g.cut].len, g.piece)
	for i := outermost; i < g.cut; i++ {
		n *= g.loops[i].len
	}
	return n
}

// blockLen returns the number of entries in a full block.
func (g *grid) blockLen() int { return g.piece * g.inner }

// even reports whether the entries of a block lie at the given step in an operand.
func (g *grid) even(operand, step int) bool {
	for i := g.depth - 1; i > g.cut; i-- {
		if g.loops[i].step[operand] != step {
			return false
		}
		step *= g.loops[i].len
	}
	return g.piece == 1 || g.loops[g.cut].step[operand] == step
}

var zeros [maxBlock]int

// ramp returns the offsets in an operand of a block's entries, from its first.
func (g *grid) ramp(operand int) []int {
	r := g.ramps[operand][:g.blockLen()]
	step := g.loops[g.depth-1].step[operand]
	if g.even(operand, step) {
		return count(r, step)
	}
	n := g.loops[g.depth-1].len
	fillRamp(r[:n], step)
	for i := g.depth - 2; i >= g.cut; i-- {
		step, end := g.loops[i].step[operand], min(n*g.loops[i].len, len(r))
		later := r[n:end]
		for j, earlier := range r[:len(later)] {
			later[j] = earlier + step
		}
		n = end
	}
	return r
}

// count returns len(room) multiples of step, which may or may not lie in room.
func count(room []int, step int) []int {
	if step == 0 {
		return zeros[:len(room)]
	}
	fillRamp(room, step)
	return room
}

func fillRamp(r []int, step int) {
	offset := 0
	for i := range r {
		r[i] = offset
		offset += step
	}
}

// A cursor visits the blocks of a grid in row-major order.
type cursor struct {
	at     position // of the block's first entry
	len    int      // its entries
	digits [maxLoops]int
}

// seek moves to the given block.
func (c *cursor) seek(g *grid, block int) {
	c.at = position{}
	for i := g.cut; i >= 0; i-- {
		c.digits[i] = 0
		if block == 0 {
			continue
		}
		l, unit := &g.loops[i], 1
		if i == g.cut {
			unit = g.piece
		}
		n := ceilDiv(l.len, unit)
		block, c.digits[i] = block/n, block%n*unit
		c.at.move(c.digits[i], &l.step)
	}
	c.measure(g)
}

// next moves on by one block. After the last comes the first.
func (c *cursor) next(g *grid) {
	for i, unit := g.cut, g.piece; i >= 0; i, unit = i-1, 1 {
		l := &g.loops[i]
		if unit < l.len-c.digits[i] {
			c.digits[i] += unit
			c.at.move(unit, &l.step)
			break
		}
		c.at.move(-c.digits[i], &l.step)
		c.digits[i] = 0
	}
	c.measure(g)
}

func (c *cursor) measure(g *grid) {
	c.len = min(g.piece, g.loops[g.cut].len-c.digits[g.cut]) * g.inner
}
