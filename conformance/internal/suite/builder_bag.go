package suite

import (
	"slices"

	"github.com/sheaf/sheaf/conformance/internal/reference"
	"github.com/sheaf/sheaf/device"
)

func drawBag(b *builder) {
	if b.r.window != nil || b.r.tables > 0 {
		b.partitionedBags()
		return
	}
	b.index(b.r.x[:1])
	b.X = b.table()
	if len(b.r.index) == 1 {
		b.Offsets = b.boundaries(b.cuts(b.r.bags, 0, b.r.index[0]), b.r.badOffsets)
	}
}

func drawBagGrad(b *builder) {
	drawBagAndGrad(b)
	b.accumulate()
	if b.r.intoTable || b.r.rule != 0 {
		b.X = b.Start
	}
}

func drawBagAndGrad(b *builder) {
	drawBag(b)
	if b.r.values == ties { // they choose the row; the gradient must tell the rows apart
		b.r.values = ordinary
	}
	b.Grad = b.terms(b.BagShape(b.bagCount(), b.r.x[1]))
}

func (b *builder) bagCount() int {
	if len(b.r.index) == 2 {
		return b.r.index[0]
	}
	return b.r.bags
}

// cuts returns the boundaries of the given number of runs from first to last.
func (b *builder) cuts(runs, first, last int) []int {
	list := b.src.places(runs+1, last-first+1, pick(b.src, uniform, uniform, heavyTailed))
	slices.Sort(list)
	list[0], list[runs] = 0, last-first
	for i := range list {
		list[i] += first
	}
	return list
}

// boundaries returns a list as an operand, with one boundary out of place if spoil is not nil.
func (b *builder) boundaries(list []int, spoil badOffsets) *reference.Array {
	dtype := b.integerType()
	if int64(list[len(list)-1]) >= largest(dtype) {
		dtype = device.Uint32
	}
	a := reference.Of(dtype, dims{len(list)}, list...)
	if spoil != nil {
		position, value := spoil(a)
		a.SetBits(position, uint64(value))
	}
	b.layouts[a] = b.r.layout.choose(b.src).writable()
	return a
}

// partitionedBags draws bags with Window or Tables, where an entry's bound depends on its bag.
func (b *builder) partitionedBags() {
	tables := max(b.r.tables, 1)
	b.r.x, b.r.bags = dims{max(b.r.x[0], b.r.tables), b.r.x[1]}, roundUp(b.r.bags, tables)
	var offsets []int
	if len(b.r.index) == 2 {
		b.r.index = dims{roundUp(b.r.index[0], tables), b.r.index[1]}
		offsets = reference.Walk(dims{b.r.index[0] + 1}, b.r.index[1:])
	} else {
		first, last := 0, b.r.index[0]
		if b.r.window != nil {
			first, last = b.r.window(last)
		}
		offsets = b.cuts(b.r.bags, first, last)
		b.Offsets = b.boundaries(offsets, b.r.badOffsets)
	}
	starts := make([]int, tables+1) // of each table's entries
	for i := range starts {
		starts[i] = offsets[i*b.bagCount()/tables]
	}
	firstRows := []int{0, b.r.x[0]}
	if b.r.tables > 0 {
		firstRows = b.firstRows(starts)
		b.FirstRows = b.boundaries(firstRows, b.r.badFirstRows)
	}
	b.entryBounds = make([]int, reference.Count(b.r.index))
	for i := range tables {
		for entry := starts[i]; entry < starts[i+1]; entry++ {
			b.entryBounds[entry] = firstRows[i+1] - firstRows[i]
		}
	}
	b.index(b.r.x[:1])
	b.X = b.table()
}

// firstRows shares the rows among the tables. One that has entries gets at least one.
func (b *builder) firstRows(starts []int) []int {
	reserved := make([]int, len(starts))
	for i := 1; i < len(starts); i++ {
		reserved[i] = reserved[i-1] + min(starts[i]-starts[i-1], 1)
	}
	list := b.cuts(len(starts)-1, 0, b.r.x[0]-reserved[len(starts)-1])
	for i := range list {
		list[i] += reserved[i]
	}
	return list
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
