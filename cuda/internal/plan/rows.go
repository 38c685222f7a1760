package plan

import "github.com/sheaf/sheaf/device"

const crowdedTiers = 2

type rowsParams struct {
	dst, src, status, order uint64
	first                   int64
	lowest, span            int64
	combiner                combiner
	weights                 weights
	owners, counts, winners uint64
	bagPitch                int64
	ragged                  uint64
	blocks                  [tiers]uint32
	laneBits                [crowdedTiers]uint32
	runs                    runs
	columns                 columns
	entries, places         walk
}

// scatterRows queues any scatter: a sort, then one owner for each place. Entries
// and places beyond one sort's reach are taken in pieces.
func (p *Planner) scatterRows(s *scatter) {
	entries, places := s.entries.count(), s.places.count()
	spec := sortSpec{count: min(entries, p.SortEntries), span: min(places, p.SortPlaces)}
	pieces := spec.count < entries || spec.span < places
	if spec.count < entries && !s.resumable() {
		p.unsupported("a half-precision or ExcludeSelf scatter of 2^30 entries or more")
		return
	}

	// Marking the places that have runs lets the scatter write each row once. That pays
	// unless much of a row lies in sectors that it shares. The marks must not outgrow
	// the index; beyond that, few rows are written twice.
	const longRow = 2 * sectorBytes
	_, row := s.slice.split()
	vector := s.inVectors()
	spec.touched = s.clear && !pieces && places <= 16*max(entries, sortTile) &&
		(vector || row.dst == 1 && row.len*s.number.size >= longRow && s.maximum == nil)
	spec.shortest = s.tiers(spec)
	sort := p.newSorter(s, spec)
	params := p.newRowsParams(s, &sort)
	if spec.count < entries {
		p.checkOnce(s)                           // or a bad entry in a later piece would come too late
		p.queue.Load(Name{"rank", sort.variant}) // in case the last is small
	}
	if s.clear && !spec.touched {
		p.clearTable(s)
	}
	for params.first = 0; params.first < entries; params.first += spec.count {
		for params.lowest = 0; params.lowest < places; params.lowest += spec.span {
			p.sort(&sort, params.first, min(spec.count, entries-params.first), params.lowest)
			if s.maximum != nil {
				p.combineMaxima(s, &params, &sort)
			} else {
				name, blocks := p.shapeRuns(s, &params, &sort, s.slice, vector)
				launch(p, name, blocks, &params)
			}
		}
		params.combiner.fromTable = 1
	}
}

func (p *Planner) newRowsParams(s *scatter, sort *sorter) rowsParams {
	params := rowsParams{
		dst: s.dst, src: s.src, status: p.status, order: sort.sorted.payloads, combiner: s.combiner, weights: s.weights,
		owners: s.owners, counts: s.counts, bagPitch: s.bagPitch, runs: sort.runs.runs, span: sort.span,
	}
	// A scatter that starts from the table has read the sectors that it writes.
	params.ragged = flag[uint64](s.combiner.fromTable == 0 && len(s.slice) == 1 && s.table.splitsSectors(s.number.size, s.dst))
	p.setWalk(&params.entries, s.entries.keeping(offsets{src: 1, extra: 1}))
	p.setWalk(&params.places, s.places)
	return params
}

// inVectors reports whether the slices of s suit a vector kernel.
func (s *scatter) inVectors() bool {
	dstStrides, _ := s.places.strides()
	_, srcStrides := s.entries.keeping(offsets{src: 1}).strides()
	return s.maximum == nil && inVectors(s.number, s.slice, s.dst|s.src, dstStrides|srcStrides|s.bagPitch)
}

// resumable reports whether the table can hold the state of s between two entries.
func (s *scatter) resumable() bool {
	return !s.excludesSelf() && (!s.number.half() || s.combiner.op >= uint32(device.Min))
}

// tiers returns the least length of the runs in each tier.
func (s *scatter) tiers(spec sortSpec) [tiers]int64 {
	const (
		// A thread that has a run to itself waits about 0.2 µs for each term. A run is
		// crowded if that comes to half the time that memory needs for the whole scatter.
		bytesPerCrowdedTerm = 1600 << 10
		// A block's help with fewer terms does not pay for its barriers.
		minCrowded = 64
		// Narrow strips spread a run over more blocks, but read memory less well.
		minNarrowStrips = 2048
	)
	rows := float64(spec.count)
	if spec.touched {
		rows += float64(spec.span)
	}
	bytes := rows * float64(s.slice.count()*s.number.size)
	crowded := int64(min(max(bytes/bytesPerCrowdedTerm, minCrowded), 1<<24))
	return [tiers]int64{max(8*crowded, minNarrowStrips), crowded, crowded / 8, 1}
}

// shapeRuns completes params, and chooses the kernel that combines sorted runs.
func (p *Planner) shapeRuns(s *scatter, params *rowsParams, sort *sorter, slice loops, vector bool) (name Name, blocks int64) {
	const zerosPerBlock = 8 * threads
	n := s.number
	p.setColumns(&params.columns, n, slice, vector)
	shares := params.columns.shares.len

	// Only the GPU knows how many runs a tier has, so its blocks loop. The first
	// tiers are often empty, and each idle block costs a little.
	perProcessor := [tiers]int64{4, 8, 8, 32}
	if sort.census {
		perProcessor = [tiers]int64{2, 2, 2, 8} // all are empty unless the tiles hand over
	}
	stripBits := [crowdedTiers]int{1, 3}
	if vector && vectorShare(n) == 8 {
		stripBits[1] = 2 // one warp combines all of a strip's columns
	}
	for tier := range tiers {
		items, perBlock := sort.capacity(tier)*shares, int64(threads)
		if tier < crowdedTiers {
			params.laneBits[tier] = uint32(min(stripBits[tier], ceilLog(shares)))
			items, perBlock = sort.capacity(tier)*ceilDiv(shares, 1<<params.laneBits[tier]), 1
		}
		params.blocks[tier] = uint32(p.looping(items, perBlock, perProcessor[tier]))
		blocks += int64(params.blocks[tier])
	}
	items := sort.capacity(tiers-1) * shares
	if sort.touched {
		items = (sort.span + 1) * shares
		blocks += ceilDiv(sort.span*shares, zerosPerBlock)
	}
	strides := params.entries.axes[0].stride
	strides.dst = params.places.axes[0].stride.dst
	plain := n.float && s.combiner.op == uint32(device.Add) && s.owners == 0 && plainSlice(slice) &&
		params.entries.rank == 1 && params.places.rank == 1 && sort.count == params.entries.count && sort.span == params.places.count &&
		p.fits(max(items, slice.count()), strides)
	return Name{variantStem("rows", plain, vector), n.name}, blocks
}
