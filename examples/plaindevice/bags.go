package plaindevice

import (
	"math"
	"slices"

	"github.com/sheaf/sheaf/device"
)

// resolveBags checks the offsets and then the index, and returns the entries of
// each bag that are not skipped.
func (d *plain) resolveBags(b *device.Bags) ([][]entry, error) {
	if err := d.owns(b.Offsets.Buffer, b.Index.Values.Buffer, b.Index.Weights.Buffer); err != nil {
		return nil, err
	}
	starts, err := boundaries(b)
	if err != nil {
		return nil, err
	}
	entries, err := resolve(&b.Index)
	bags := make([][]entry, b.Rows.Len)
	for i := range bags {
		bags[i] = slices.DeleteFunc(entries[starts[i]:starts[i+1]], isSkipped)
	}
	return bags, err
}

func boundaries(b *device.Bags) ([]int, error) {
	starts, offsets, last := make([]int, b.Rows.Len+1), arrayOf(b.Offsets), b.Rows.Len
	for i := range starts {
		if b.Offsets.Buffer == nil {
			starts[i] = i * b.Index.Entries[1].Len
			continue
		}
		value, entries := offsets.integer(i*b.Rows.Index), int64(b.Index.Entries[0].Len)
		if i == 0 && value != 0 || i == last && value != entries || value > entries || i > 0 && value < int64(starts[i-1]) {
			return nil, &device.OffsetError{Op: b.Index.Op, Position: i, Value: value, Bags: last, Entries: int(entries)}
		}
		starts[i] = int(value)
	}
	return starts, nil
}

func runBag(d *plain, k *device.Bag) error {
	if err := d.owns(k.Dst.Buffer, k.Src.Buffer); err != nil {
		return err
	}
	b := &k.Bags
	bags, err := d.resolveBags(b)
	if err != nil || k.Dst.Buffer == nil {
		return err
	}
	dst, src, weights := arrayOf(k.Dst), arrayOf(k.Src), arrayOf(b.Index.Weights)
	for row, members := range bags {
		for column := range b.Columns.Len {
			var total number
			for i, e := range members {
				switch term := weighted(src, e.place+column*b.Columns.Src, weights, e); {
				case b.Mode != device.BagMax:
					total = src.combine(device.Add, total, term)
				case i > 0:
					total = src.combine(device.Max, total, term)
				default:
					total = term
				}
			}
			if b.Mode == device.BagMean {
				total = src.divide(total, max(len(members), 1))
			}
			dst.store(row*b.Rows.Dst+column*b.Columns.Dst, total)
		}
	}
	return nil
}

func runBagGrad(d *plain, k *device.BagGrad) error {
	if err := d.owns(k.Dst.Buffer, k.Src.Buffer, k.Table.Buffer); err != nil {
		return err
	}
	b := &k.Bags
	bags, err := d.resolveBags(b)
	if err != nil {
		return err
	}
	dst, src, weights := arrayOf(k.Dst), arrayOf(k.Src), arrayOf(b.Index.Weights)
	if k.Clear {
		clearTable(dst, &b.Index, b.Columns)
	}
	sums := totals{table: dst, combiner: device.Add, pending: map[int]number{}}
	for row, members := range bags {
		for column := range b.Columns.Len {
			takers := members
			if b.Mode == device.BagMax && len(members) > 0 {
				takers = []entry{firstLargest(k, members, column)}
			}
			for _, e := range takers {
				term := weighted(src, row*b.Rows.Src+column*b.Columns.Src, weights, e)
				if b.Mode == device.BagMean {
					term = src.divide(term, len(members))
				}
				sums.take(e.place+column*b.Columns.Dst, term)
			}
		}
	}
	sums.flush()
	return nil
}

func firstLargest(k *device.BagGrad, members []entry, column int) entry {
	table := arrayOf(k.Table)
	value := func(e entry) float64 {
		row := e.place / max(k.Bags.Index.Coords[0].Stride, 1)
		return table.load(row*k.TableRow + column*k.TableColumn).real
	}
	best := members[0]
	for _, e := range members[1:] {
		// Comparing bits tells +0 from -0.
		if old := value(best); !math.IsNaN(old) && math.Float64bits(max(old, value(e))) != math.Float64bits(old) {
			best = e
		}
	}
	return best
}
