package reference

import (
	"cmp"
	"math"

	"github.com/sheaf/sheaf/device"
)

// A member is an entry of a bag that is not skipped.
type member struct{ entry, row int }

func (c *Call) bags() ([][]member, error) {
	offsets, err := c.boundaries()
	if err != nil {
		return nil, err
	}
	rows, err := c.resolve(c.X.Shape[:1])
	if err != nil {
		return nil, err
	}
	bags := make([][]member, len(offsets)-1)
	for b := range bags {
		for entry := offsets[b]; entry < offsets[b+1]; entry++ {
			if rows[entry] != skipped {
				bags[b] = append(bags[b], member{entry, rows[entry]})
			}
		}
	}
	return bags, nil
}

func (c *Call) boundaries() ([]int, error) {
	if c.Offsets == nil {
		return Walk([]int{c.Index.Shape[0] + 1}, c.Index.Shape[1:]), nil
	}
	offsets, entries := zeros(c.Offsets.Len()), c.Index.Len()
	last := len(offsets) - 1
	for i := range offsets {
		v := c.Offsets.Int(i)
		if i == 0 && v != 0 || i == last && v != int64(entries) || v > int64(entries) || i > 0 && v < int64(offsets[i-1]) {
			return nil, &device.OffsetError{Position: i, Value: v, Bags: last, Entries: entries}
		}
		offsets[i] = int(v)
	}
	return offsets, nil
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
	var l links
	width := c.X.Shape[1]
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
	bags, err := c.bags()
	if err != nil {
		return nil, err
	}
	l, out := c.link(bags), New(cmp.Or(c.As, c.X.DType), len(bags), c.X.Shape[1])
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
	job := l.fold(c, c.Grad, l.matrix, c.start(c.X.Shape), l.table)
	if c.Mode == device.BagMean {
		job.divisors = l.counts
	}
	return []Result{job.run()}, nil
}
