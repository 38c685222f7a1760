package plan

import "github.com/sheaf/sheaf/device"

// bagged is what a scatter needs if a launch must first find the bag of each entry.
type bagged struct {
	inBags      bool
	bagRows     bagRows
	evenBags    bool     // the rows of the bags lie bagRows.pitch apart, in the order of their numbers
	bagPayloads uint64   // the bag of each entry, if the sort is to carry it
	owners      integers // or else if the kernel is to look it up
	counts      uint64
	maximum     *maximum
}

// A maximum says how to find the winners of BagMax, a few columns at a time, so that
// scratch memory does not grow with their number.
type maximum struct {
	params  winnersParams
	number  number // of the table
	columns int64
}

type winnersParams struct {
	winners, table uint64
	tableStep      int64
	width          divisor
	bags           bags
}

func (p *Planner) bagGrad(k *device.BagGrad) {
	s := p.newBagScatter(&k.Dst, &k.Src, &k.Bags, k.Clear)
	if m := s.maximum; m != nil {
		_, row := s.slice.split()
		bags := m.params.bags.count
		m.number, _ = numberOf(k.Table.DType)
		m.columns = min(max(p.Winners/8/bags, 1), row.len)
		m.params.table, m.params.tableStep = p.queue.Address(&k.Table), int64(k.TableColumn)
		m.params.bags.index.coords[0].stride = int64(k.TableRow)
		m.params.winners = p.queue.Scratch(8 * bags * m.columns)
	}
	p.scatter(s)
}

// newBagScatter restates bags as a scatter in which every entry of a bag has the same row of src.
func (p *Planner) newBagScatter(dst, src *device.Operand, b *device.Bags, clear bool) *scatter {
	s := p.newScatter(&device.Scatter{Dst: *dst, Src: *src, Index: b.Index, Slice: []device.Axis{b.Columns}, Combiner: device.Add, Clear: clear})
	if b.Offsets.Buffer == nil && b.FirstRows.Buffer == nil && b.Mode == device.BagSum {
		s.entries[0].src = int64(b.Rows.Src)
	} else {
		p.findBags(s, b)
	}
	return s
}

// findBags queues the launch that checks the boundaries of b, and finds each entry's bag.
func (p *Planner) findBags(s *scatter, b *device.Bags) {
	entries := s.entries.count()
	params := ownersParams{entries: entries}
	p.setBags(&params.bags, b)
	bags := &params.bags
	s.inBags, s.bagRows = true, bags.rows
	if tables := bags.firstRows.parts; tables <= 1 {
		s.evenBags = true
	} else if bags.rows.pitch == tables*bags.rows.tablePitch && b.Mode != device.BagMax {
		s.evenBags, s.bagRows, params.byRow = true, bagRows{perTable: newDivisor(bags.count), pitch: bags.rows.tablePitch}, 1
	}

	params.owners = p.scratchIntegers(entries, bags.count)
	// Unless a term needs its entry too, the sort can carry bags, which spares each term a load.
	if s.weights.values == 0 && b.Mode != device.BagMax && s.grouping() == nil && params.owners.wide == 0 && entries <= p.SortEntries {
		s.bagPayloads = params.owners.values
	} else {
		s.owners = params.owners
	}
	switch b.Mode {
	case device.BagMean:
		s.counts = p.queue.Scratch(max(s.number.size, f32.size) * bags.count)
		params.counts, params.doubleCounts = s.counts, flag[uint32](s.number == f64)
		if b.Index.HasSkip {
			p.guardBags(bags)
		}
	case device.BagMax:
		s.maximum = &maximum{params: winnersParams{bags: *bags}}
	}
	if b.Window || b.FirstRows.Buffer != nil {
		params.checksIndex, params.rows = 1, p.scratchIntegers(entries, s.span)
		s.readRows(params.rows)
	}
	p.findOwners(&params)
}

// scratchIntegers returns room for so many integers from -1 up to a limit.
func (p *Planner) scratchIntegers(count, limit int64) integers {
	wide := flag[uint64](limit >= p.Narrow)
	return integers{p.queue.Scratch(count * 4 << wide), wide}
}

// readRows replaces the index of s by a dense one that is checked, and skips -1.
func (s *scatter) readRows(rows integers) {
	x := &s.index
	x.values, x.skip, x.hasSkip, x.fromEnd = rows, -1, 1, 0
	for i := range s.entries {
		s.entries[i].index = s.entries[i+1:].count()
	}
	s.unchecked = nil
}

// scatterMaxima combines sorted runs for the gradient of a maximum.
func (p *Planner) scatterMaxima(s *scatter, params *scatterRowsParams, g *grouping, writesZeros bool) {
	_, row := s.slice.split()
	m := s.maximum
	params.rows.terms.winners = m.params.winners
	for first := int64(0); first < row.len; first += m.columns {
		width := min(m.columns, row.len-first)
		winners := m.params
		winners.table += uint64(first * winners.tableStep * m.number.size)
		winners.width = newDivisor(width)
		launch(p, Name{"winners", m.number.name}, ceilDiv(winners.bags.count*width, threads), &winners)

		params.dst.values = s.dst.values + uint64(first*row.dst*s.dstSize)
		params.rows.terms.src = s.src + uint64(first*row.src*s.number.size)
		name, blocks := p.shapeScatterRows(s, params, g, loops{{width, row.offsets}}, writesZeros)
		launch(p, name, blocks, params)
	}
}
