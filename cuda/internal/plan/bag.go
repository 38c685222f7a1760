package plan

import "github.com/sheaf/sheaf/device"

type bags struct {
	count             int64
	offsets           integers
	offsetStride      int64
	members           int64
	perBag, perMember offsets
	index             index
}

type offsetsParams struct {
	offsets               integers
	stride, bags, entries int64
	reporter              reporter
}

type bagParams struct {
	dst, src      uint64
	dstPitch      int64
	wideDst, mode uint64
	weights       weights
	bags          bags
	columns       columns
}

type surveyParams struct {
	owners, counts uint64
	bags           bags
}

type winnersParams struct {
	winners, table uint64
	tableStep      int64
	width          divisor
	bags           bags
}

// setBags describes b, and queues the check of its offsets.
func (p *Planner) setBags(to *bags, b *device.Bags) {
	var room [2]loop
	outer, members := appendLoops(room[:0], b.Index.Entries, 1).split()
	to.count, to.perMember = int64(b.Rows.Len), members.offsets
	p.setIndex(&to.index, &b.Index)
	if b.Offsets.Buffer == nil {
		to.members, to.perBag = members.len, outer[0].offsets
		return
	}
	to.offsets, to.offsetStride = p.integers(&b.Offsets), int64(b.Rows.Index)
	params := offsetsParams{to.offsets, to.offsetStride, to.count, members.len, p.newReporter(b.Index.Op, badOffset)}
	launch(p, Name{"bag", "offsets"}, p.looping(to.count+1, threads, 64), &params)
}

func (p *Planner) bag(k *device.Bag) {
	params := bagParams{
		dst: p.queue.Address(&k.Dst), src: p.queue.Address(&k.Src), dstPitch: int64(k.Bags.Rows.Dst),
		wideDst: flag[uint64](k.Dst.DType != k.Src.DType), mode: uint64(k.Bags.Mode), weights: p.weights(&k.Bags.Index),
	}
	p.setBags(&params.bags, &k.Bags)
	if k.Dst.Buffer == nil {
		p.check(&k.Bags.Index)
		return
	}
	n, _ := numberOf(k.Src.DType)
	row := appendLoops(nil, []device.Axis{k.Bags.Columns}, 1)
	vector := inVectors(n, row, params.dst|params.src, params.dstPitch|params.bags.index.coords[0].stride)
	p.setColumns(&params.columns, n, row, vector)
	shares, entries := params.bags.count*params.columns.shares.len, appendLoops(nil, k.Bags.Index.Entries, 1)
	plain := plainSlice(row) && p.fits(max(shares, entries.count(), row.count()), params.bags.index.reach(entries.reach()))
	launch(p, Name{variantStem("bag", plain, vector), n.name}, ceilDiv(shares, threads), &params)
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
	var survey surveyParams
	p.setBags(&survey.bags, b)
	survey.owners, survey.counts = p.queue.Scratch(8*s.entries.count()), p.queue.Scratch(8*survey.bags.count)
	launch(p, Name{"bag", "survey"}, ceilDiv(survey.bags.count, threads/warp), &survey)
	s.owners = survey.owners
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
