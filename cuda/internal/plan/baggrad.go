package plan

import "github.com/sheaf/sheaf/device"

type winnersParams struct {
	winners, table uint64
	tableStep      int64
	width          divisor
	bags           bags
}

// bagGrad is a scatter in which every entry of a bag has the same row of Src.
func (p *Planner) bagGrad(k *device.BagGrad) {
	b := &k.Bags
	s := p.newScatter(&device.Scatter{
		Dst: k.Dst, Src: k.Src, Index: b.Index, Slice: []device.Axis{b.Columns}, Combiner: device.Add, Clear: k.Clear,
	})
	s.bagPitch = int64(b.Rows.Src)
	if b.Offsets.Buffer == nil && b.Mode == device.BagSum {
		s.entries[0].src = s.bagPitch
		p.scatter(s)
		return
	}
	var survey ownersParams
	p.setBags(&survey.bags, b)
	survey.entries = s.entries.count()
	survey.owners = integers{p.queue.Scratch(8 * s.entries.count()), 1}
	if b.Mode == device.BagMean {
		survey.counts, survey.doubleCounts = p.queue.Scratch(8*survey.bags.count), 1
		p.guardBags(&survey.bags)
	}
	p.findOwners(&survey)
	s.owners = survey.owners.values
	switch b.Mode {
	case device.BagMean:
		s.counts = survey.counts
	case device.BagMax:
		s.maximum = &winnersParams{table: p.queue.Address(&k.Table), tableStep: int64(k.TableColumn), bags: survey.bags}
		s.maximum.bags.index.coords[0].stride = int64(k.TableRow)
		_, row := s.slice.split()
		s.maximumWidth = min(max(p.Winners/8/survey.bags.count, 1), row.len)
		s.maximum.winners = p.queue.Scratch(8 * survey.bags.count * s.maximumWidth)
	}
	p.scatterRows(s)
}

// combineMaxima combines sorted runs for the gradient of a maximum. It takes a few
// columns at a time, so that scratch memory does not grow with their number.
func (p *Planner) combineMaxima(s *scatter, params *rowsParams, sort *sorter) {
	_, row := s.slice.split()
	params.winners = s.maximum.winners
	for first := int64(0); first < row.len; first += s.maximumWidth {
		width := min(s.maximumWidth, row.len-first)
		winners := *s.maximum
		winners.table += uint64(first * winners.tableStep * s.number.size)
		winners.width = newDivisor(width)
		launch(p, Name{"bag_winners", s.number.name}, ceilDiv(winners.bags.count*width, threads), &winners)

		params.dst = s.dst + uint64(first*row.dst*s.number.size)
		params.src = s.src + uint64(first*row.src*s.number.size)
		name, blocks := p.shapeRuns(s, params, sort, loops{{width, row.offsets}}, false)
		launch(p, name, blocks, params)
	}
}
