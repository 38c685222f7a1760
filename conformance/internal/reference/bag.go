package reference

import (
	"cmp"
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// A member is an entry of a bag that is not skipped.
type member struct{ entry, row int }

// bags returns the members of each row of the bags' matrix. With Tables that is not
// the order of the index, but the bags of one table keep theirs.
func (c *Call) bags() (bags [][]member, err error) {
	firstRows := []int{0, c.X.Shape[0]}
	if c.FirstRows != nil {
		if firstRows, err = boundaries(c.FirstRows, device.OffsetError{Entries: c.X.Shape[0], Tables: true}); err != nil {
			return nil, err
		}
	}
	offsets, err := c.offsets()
	if err != nil {
		return nil, err
	}
	bags = make([][]member, len(offsets)-1)
	tables := len(firstRows) - 1
	for b := range bags {
		table, within := b/(len(bags)/tables), b%(len(bags)/tables)
		members := make([]member, 0, offsets[b+1]-offsets[b])
		for entry := offsets[b]; entry < offsets[b+1]; entry++ {
			row, err := c.resolveOne(entry, firstRows[table+1]-firstRows[table])
			if err != nil {
				return nil, err
			}
			if row != skipped {
				members = append(members, member{entry, firstRows[table] + row})
			}
		}
		bags[within*tables+table] = members
	}
	return bags, nil
}

func (c *Call) offsets() ([]int, error) {
	if c.Offsets == nil {
		return Walk([]int{c.Index.Shape[0] + 1}, c.Index.Shape[1:]), nil
	}
	return boundaries(c.Offsets, device.OffsetError{Entries: c.Index.Len(), Window: c.Window})
}

// boundaries checks a by the rule that e describes, and completes e if it is broken.
func boundaries(a *Array, e device.OffsetError) ([]int, error) {
	list, end, previous := zeros(a.Len()), int64(e.Entries), int64(0)
	e.Bags = len(list) - 1
	for i := range list {
		v, _ := a.position(i)
		if v < previous || v > end || !e.Window && (i == 0 && v != 0 || i == e.Bags && v != end) {
			e.Position, e.Value = i, v
			return nil, &e
		}
		list[i], previous = int(v), v
	}
	return list, nil
}

// BagShape returns the shape of the bags' matrix, given the number of bags.
func (c *Call) BagShape(bags, width int) []int {
	if c.FirstRows == nil {
		return []int{bags, width}
	}
	tables := c.FirstRows.Len() - 1
	return []int{bags / tables, tables, width}
}

// links pairs elements of the table with elements of the bags' matrix, in the
// order of the index.
type links struct {
	table, matrix []int
	entries       []int
	counts        []int // of the members of the link's bag
}

// link pairs each element of the matrix with its column of every member of its
// bag, or under BagMax of the first largest.
func (c *Call) link(bags [][]member) links {
	width := c.X.Shape[1]
	room := func() []int { return make([]int, 0, c.Index.Len()*width) }
	l := links{room(), room(), room(), room()}
	for b, members := range bags {
		for column := range width {
			chosen := members
			if c.Mode == device.BagMax && len(members) > 0 {
				chosen = []member{c.firstLargest(members, column)}
			}
			for _, m := range chosen {
				l.table = append(l.table, m.row*width+column)
				l.matrix = append(l.matrix, b*width+column)
				l.entries = append(l.entries, m.entry)
				l.counts = append(l.counts, len(members))
			}
		}
	}
	return l
}

func (c *Call) firstLargest(members []member, column int) member {
	value := func(m member) float64 { return c.X.Float(m.row*c.X.Shape[1] + column) }
	best := members[0]
	for _, m := range members[1:] {
		old := value(best)
		if !math.IsNaN(old) && math.Float64bits(max(old, value(m))) != math.Float64bits(old) {
			best = m
		}
	}
	return best
}

// fold returns the sum that carries elements of from along the links, to start.
func (l *links) fold(c *Call, from *Array, sources []int, start *Array, places []int) fold {
	shape := []int{len(places)}
	job := fold{start: start, terms: from.Take(shape, sources), places: places, combiner: device.Add}
	if c.Weights != nil {
		job.factors = c.Weights.Broadcast(c.Index.Shape).Take(shape, l.entries)
	}
	return job
}

// Bag is the reference for EmbeddingBag.
func Bag(c *Call) ([]Result, error) {
	c = c.decoded()
	bags, err := c.bags()
	if err != nil {
		return nil, err
	}
	l, out := c.link(bags), New(cmp.Or(c.As, c.X.DType), c.BagShape(len(bags), c.X.Shape[1])...)
	job := l.fold(c, c.X, l.table, out, l.matrix)
	job.excludeSelf = c.Mode == device.BagMax
	if c.Mode == device.BagMean {
		job.counts = zeros(out.Len())
		for i, place := range l.matrix {
			job.counts[place] = l.counts[i]
		}
	}
	result := job.run()
	if c.Mode == device.BagMax {
		result.Bounds = nil
	}
	return []Result{result}, nil
}

// BagGrad is the reference for EmbeddingBagGrad.
func BagGrad(c *Call) ([]Result, error) {
	bags, err := c.bags()
	if err != nil {
		return nil, err
	}
	l := c.link(bags)
	job := l.fold(c, c.Grad, l.matrix, c.start(c.X.DType, c.X.Shape), l.table)
	if c.Mode == device.BagMean {
		job.divisors = l.counts
	}
	return c.train(job.run()), nil
}

// BagWeightsGrad is the reference for EmbeddingBagWeightsGrad.
func BagWeightsGrad(c *Call) ([]Result, error) {
	c = c.decoded()
	bags, err := c.bags()
	if err != nil {
		return nil, err
	}
	out, width := New(cmp.Or(c.As, c.X.DType), c.Index.Shape...), c.X.Shape[1]
	shape := []int{out.Len(), width}
	if Count(shape) == 0 {
		return moved(out), nil
	}
	// Each entry has a row of products. Those of an entry that is in no bag go nowhere.
	table, matrix := minusOnes(Count(shape)), minusOnes(Count(shape))
	job := fold{
		start: out, places: minusOnes(Count(shape)), combiner: device.Add, excludeSelf: true,
		counts: slices.Repeat([]int{1}, out.Len()), tree: []group{{length: out.Len()}, {length: width, summed: true}},
	}
	for b, members := range bags {
		for _, m := range members {
			for column := range width {
				i := m.entry*width + column
				table[i], matrix[i], job.places[i] = m.row*width+column, b*width+column, m.entry
			}
			if c.Mode == device.BagMean {
				job.counts[m.entry] = len(members)
			}
		}
	}
	job.terms, job.factors = c.X.Take(shape, table), c.Grad.Take(shape, matrix)
	return []Result{job.run()}, nil
}
