package plan

import "github.com/sheaf/sheaf/device"

// A model is a table and its optimizer. See step.cu.
type model struct {
	table                        target
	state                        uint64
	pitch, statePitch, stateStep int64
	rule                         uint64
	rate, epsilon                float64
}

// deferred gradients wait in scratch memory for a second launch.
type deferred struct {
	rows     uint64
	tiers    int64
	firstRow [tiers]int64
}

type stepParams struct {
	rows     rowsParams
	model    model
	deferred deferred
}

type deferredParams struct {
	status      uint64
	runs        runs
	model       model
	deferred    deferred
	width, step int64
}

// step is the gradient of bags, which is applied to each row in place of being written.
func (p *Planner) step(k *device.Step) {
	s := p.newBagScatter(&k.Dst, &k.Src, &k.Bags, false)
	if s.entries.count() > p.SortEntries {
		p.unsupported("a training step of 2^30 entries or more")
		return
	}
	var sort sorter
	g := p.groupRows(s, &sort, false)
	params := stepParams{model: model{
		table: s.dst, state: p.queue.Address(&k.State.Operand), pitch: int64(k.Bags.Index.Coords[0].Stride) * s.dstSize,
		statePitch: int64(k.State.Row * k.State.DType.Size()), stateStep: int64(k.State.Column), rule: uint64(k.Rule), rate: k.Rate, epsilon: k.Epsilon,
	}}
	p.setRows(&params.rows, s, g)
	name, blocks := p.shapeStep(s, &params, g)

	wide, _ := numberOf(k.Dst.DType.Wide())
	_, row := s.slice.split()
	second, deferredRows := Name{"step_deferred", wide.name}, params.deferred.layOut(g)
	if deferredRows > 0 {
		params.deferred.rows = p.queue.Scratch(deferredRows * row.len * wide.size)
		p.queue.Load(second)
	}
	for lowest, m := int64(0), &params.model; lowest < s.span; lowest += g.span {
		p.sortPiece(s, &sort, 0, lowest)
		launch(p, name, blocks, &params)
		if deferredRows > 0 {
			rest := deferredParams{p.status, g.runs, params.model, params.deferred, row.len, row.dst}
			rest.model.table = newTarget(m.table.values, k.Dst.DType, wide)
			launch(p, second, p.looping(deferredRows, threads/warp, 8), &rest)
		}
		m.table.values += uint64(g.span * m.pitch)
		m.state += uint64(g.span * m.statePitch)
	}
}

// layOut numbers the deferred rows, and returns how many there can be.
func (d *deferred) layOut(g *grouping) (rows int64) {
	for tier := range int(d.tiers) {
		d.firstRow[tier] = rows
		rows += g.capacity(tier)
	}
	return rows
}

// shapeStep completes params, but for the memory of deferred rows, and chooses the kernel.
func (p *Planner) shapeStep(s *scatter, params *stepParams, g *grouping) (name Name, blocks int64) {
	m, rows, runs := &params.model, &params.rows, g.capacity(tiers-1)
	_, row := s.slice.split()
	share := vectorShare(s.number)
	form := p.termsForm(&rows.terms, s, g, runs*2*ceilDiv(row.len, share)) // a team may have twice the threads
	vector := form != general && s.inVectors() && p.fits(0, offsets{dst: m.statePitch})
	if m.rule == uint64(device.Adagrad) {
		vector = vector && m.stateStep == 1 && (m.state|uint64(m.statePitch))%vectorBytes == 0
	}
	lanes := p.lanesFor(s.number, s.slice, vector, runs)
	team := lanes
	if m.rule == uint64(device.RowAdagrad) {
		params.deferred.tiers = tiers
		if lanes = leastLanes(s.number, row.len, vector); lanes <= threads {
			team, params.deferred.tiers = 1<<ceilLog(lanes), hotTiers
		} else {
			team = lanes
		}
		if !vector {
			lanes = team // so that the columns of a thread lie in different subtrees of the row's sum
		}
	}
	p.setColumns(&rows.columns, s.slice, lanes)
	rows.team = newDivisor(team)
	blocks = p.shareRuns(rows, s, g, vector)
	if params.deferred.tiers == hotTiers {
		rows.maxHot[hotTiers] = 0 // those runs have no room among the deferred rows
	}
	switch {
	case !vector:
		return Name{"step", s.number.name}, blocks
	case form == plain && s.dst.as == asSrc:
		return Name{"step_plain_vector", s.number.name}, blocks
	}
	return Name{"step_weighted_vector", s.number.name}, blocks
}
