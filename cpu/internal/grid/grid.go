// Package grid cuts a nest of loops over an index and its operands into blocks of one shape.
package grid

import "github.com/sheaf/sheaf/device"

// MaxBlock is the most entries in a block. This many hide the wait for a block's first
// rows, which nothing prefetches.
const MaxBlock = 2048

// The operands that a loop steps through.
const (
	InTable  = iota // the operand that the index chooses from
	InData          // the one with a row for each entry
	InValues        // the index itself
	InWeights
	operands
)

// A Position holds an offset for each operand.
type Position [operands]int

// Move advances p by n steps.
func (p *Position) Move(n int, step *Position) {
	p[InTable] += n * step[InTable]
	p[InData] += n * step[InData]
	p[InValues] += n * step[InValues]
	p[InWeights] += n * step[InWeights]
}

// A Loop has a length, and a step in each operand.
type Loop struct {
	Len  int
	Step Position
}

// maxLoops has room for the axes of Entries, Coords and Slice.
const maxLoops = 3 * device.MaxRank

// A Grid cuts a nest of loops into blocks of one shape. A block takes the
// innermost loops whole, and a piece of the next, which is called the cut.
// So the offsets within a block, its ramps, are worked out once for all blocks,
// and short or strided axes cost no more than long dense ones.
type Grid struct {
	Loops [maxLoops]Loop // outermost first
	Depth int

	// These are set by divide.
	Cut    int
	Piece  int // positions of the cut loop in a full block
	inner  int // entries in one such position
	Blocks int

	ramps [operands][MaxBlock]int
}

// Add appends a loop, inside the others.
func (g *Grid) Add(length int, step Position) {
	if length > 1 {
		g.Loops[g.Depth] = Loop{length, step}
		g.Depth++
	}
}

// SortBy orders the loops by their falling steps in one operand.
func (g *Grid) SortBy(operand int) {
	for i := 1; i < g.Depth; i++ {
		for j := i; j > 0 && g.Loops[j-1].Step[operand] < g.Loops[j].Step[operand]; j-- {
			g.Loops[j-1], g.Loops[j] = g.Loops[j], g.Loops[j-1]
		}
	}
}

// Entries returns the number of positions of the loops from the given one inwards.
func (g *Grid) Entries(outermost int) int {
	n := 1
	for i := outermost; i < g.Depth; i++ {
		n *= g.Loops[i].Len
	}
	return n
}

// Divide settles on blocks of at most limit entries.
func (g *Grid) Divide(limit int) {
	if g.Depth == 0 {
		g.Loops[0], g.Depth = Loop{Len: 1}, 1
	}
	g.Cut, g.inner = g.Depth-1, 1
	for g.Cut > 0 && g.Loops[g.Cut].Len*g.inner <= limit {
		g.inner *= g.Loops[g.Cut].Len
		g.Cut--
	}
	if g.Piece = g.Loops[g.Cut].Len; g.Piece*g.inner <= limit {
		g.Blocks = 1
		return
	}
	g.Piece = limit / g.inner
	g.Blocks = g.BlocksFrom(0)
}

// BlocksFrom returns the number of blocks in one run of the given loop.
func (g *Grid) BlocksFrom(outermost int) int {
	if outermost > g.Cut {
		return 1
	}
	n := CeilDiv(g.Loops[g.Cut].Len, g.Piece)
	for i := outermost; i < g.Cut; i++ {
		n *= g.Loops[i].Len
	}
	return n
}

// EntryAt returns the number of entries before a block, or for Blocks of all.
func (g *Grid) EntryAt(block int) int {
	length := g.Loops[g.Cut].Len
	pieces := CeilDiv(length, g.Piece)
	return (block/pieces*length + block%pieces*g.Piece) * g.inner
}

// BlockLen returns the number of entries in a full block.
func (g *Grid) BlockLen() int { return g.Piece * g.inner }

// Even reports whether the entries of a block lie at the given step in an operand.
func (g *Grid) Even(operand, step int) bool {
	for i := g.Depth - 1; i > g.Cut; i-- {
		if g.Loops[i].Step[operand] != step {
			return false
		}
		step *= g.Loops[i].Len
	}
	return g.Piece == 1 || g.Loops[g.Cut].Step[operand] == step
}

// Zeros is the ramp of an operand that a block does not step through.
var Zeros [MaxBlock]int

// Ramp returns the offsets in an operand of a block's entries, from its first.
func (g *Grid) Ramp(operand int) []int {
	r := g.ramps[operand][:g.BlockLen()]
	step := g.Loops[g.Depth-1].Step[operand]
	if g.Even(operand, step) {
		return Multiples(r, step)
	}
	n := g.Loops[g.Depth-1].Len
	fillRamp(r[:n], step)
	for i := g.Depth - 2; i >= g.Cut; i-- {
		step, end := g.Loops[i].Step[operand], min(n*g.Loops[i].Len, len(r))
		later := r[n:end]
		for j, earlier := range r[:len(later)] {
			later[j] = earlier + step
		}
		n = end
	}
	return r
}

// Multiples returns len(room) multiples of step, which may or may not lie in room.
func Multiples(room []int, step int) []int {
	if step == 0 {
		return Zeros[:len(room)]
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

// A Cursor visits the blocks of a grid in row-major order.
type Cursor struct {
	At     Position // of the block's first entry
	Len    int      // its entries
	Digits [maxLoops]int
}

// Seek moves to the given block.
func (c *Cursor) Seek(g *Grid, block int) {
	c.At = Position{}
	for i := g.Cut; i >= 0; i-- {
		c.Digits[i] = 0
		if block == 0 {
			continue
		}
		l, unit := &g.Loops[i], 1
		if i == g.Cut {
			unit = g.Piece
		}
		n := CeilDiv(l.Len, unit)
		block, c.Digits[i] = block/n, block%n*unit
		c.At.Move(c.Digits[i], &l.Step)
	}
	c.measure(g)
}

// Next moves on by one block. After the last comes the first.
func (c *Cursor) Next(g *Grid) {
	for i, unit := g.Cut, g.Piece; i >= 0; i, unit = i-1, 1 {
		l := &g.Loops[i]
		if unit < l.Len-c.Digits[i] {
			c.Digits[i] += unit
			c.At.Move(unit, &l.Step)
			break
		}
		c.At.Move(-c.Digits[i], &l.Step)
		c.Digits[i] = 0
	}
	c.measure(g)
}

func (c *Cursor) measure(g *Grid) {
	c.Len = min(g.Piece, g.Loops[g.Cut].Len-c.Digits[g.Cut]) * g.inner
}

// CeilDiv returns a/b rounded up, for positive a and b.
func CeilDiv(a, b int) int { return (a-1)/b + 1 }
