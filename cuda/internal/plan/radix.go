package plan

const (
	digitBits  = 8
	digits     = 1 << digitBits
	maxPasses  = 5
	sortTile   = 20 * threads
	runTile    = 8 * threads
	sampleBins = 8192

	maxFusedPasses = 4
	maxFusedTiles  = 128 // every tile reads the counts of all, so more would cost more than looking back
	smallFusedTile = 4 * threads
	largeFusedTile = 12 * threads
)

type pairs struct{ keys, payloads, halfPayloads uint64 }

type digit struct{ shift, mask uint32 }

// A pass sorts by one digit. See radix.cuh.
type pass struct {
	from                       pairs
	sortedKeys, sortedPayloads uint64
	count                      int64
	digit                      digit
}

type passParams struct {
	pass
	fromIfSkewed                pairs
	skewed                      uint64
	histogram, ticket, progress uint64
}

type sample struct {
	skewed, bins uint64
	rate, limit  uint32
	bin          digit
}

type keysParams struct {
	unsorted  uint64
	passCount int64
	sample    sample
	passes    [maxPasses]passParams
	keys      keys
}

type listParams struct {
	status, skewed uint64
	runs           runsParams
}

type fusedParams struct {
	tasks            uint64
	tiles, passCount uint32
	unsorted, counts uint64
	passes           [maxFusedPasses]pass
	zeros            zeros
	runs             runsParams
	keys             keys
}

// newSample returns a sample that calls an index skewed if one bucket has a few times
// the work of each of the warps that run at once.
func (s *sortSpec) newSample() sample {
	const (
		samples = 8 * sampleBins
		margin  = 32 // so that chance alone fills no bin
	)
	sampled := min(samples, s.count/2)
	mean := sampled / min(ceilDiv(s.span, 1<<s.shift), sampleBins)
	return sample{rate: uint32(sampled << 32 / s.count), limit: uint32(2*mean + margin), bin: digit{uint32(s.shift), sampleBins - 1}}
}

// addPasses divides some bits evenly among as few passes as can be, and returns how many that is.
func (k *keysParams) addPasses(shift, width int) int {
	passes := int(ceilDiv(int64(width), digitBits))
	for left := passes; left > 0; left-- {
		n := (width + left - 1) / left
		k.passes[k.passCount].digit = digit{uint32(shift), 1<<n - 1}
		k.passCount++
		shift, width = shift+n, width-n
	}
	return passes
}

// layOutPasses places what the launches of a passSort need to be zero.
func (s *sorter) layOutPasses(a *arena) {
	for i := range s.radix.passCount {
		pass := &s.radix.passes[i]
		pass.histogram, pass.ticket = a.take(4*digits), a.take(4)
		pass.progress = a.take(4 * digits * ceilDiv(s.count, sortTile))
	}
	if s.shift > 0 {
		s.radix.sample.skewed, s.radix.sample.bins = a.take(4), a.take(4*sampleBins)
	}
}

// chainPasses has the passes take turns with a spare buffer and the result, which the last writes.
// Unless the index is skewed, the low passes are skipped, and the next reads what the first would have.
func (s *sorter) chainPasses(spare pairs, unsorted uint64) {
	radix := &s.radix
	buffers := [2]pairs{spare, {keys: s.keys, payloads: s.order}}
	if radix.passCount%2 == 1 {
		buffers[0], buffers[1] = buffers[1], buffers[0]
	}
	if radix.unsorted = unsorted; unsorted == 0 {
		radix.unsorted = buffers[1].keys
	}
	last := pairs{keys: radix.unsorted}
	for i := range int(radix.passCount) {
		next := &radix.passes[i]
		switch {
		case i > s.lowPasses:
			next.from = last
		case i == s.lowPasses:
			next.from = pairs{radix.unsorted, s.payloads.payloads, s.payloads.halfPayloads}
			fallthrough
		default:
			next.fromIfSkewed, next.skewed = last, radix.sample.skewed
		}
		last = buffers[i%2]
		next.sortedKeys, next.sortedPayloads = last.keys, last.payloads
	}
}

// sortByPasses queues a passSort. See sort.cu.
func (p *Planner) sortByPasses(s *sorter, runs *runsParams) {
	count := s.radix.keys.count
	p.queue.Zero(s.zeros.at, s.zeros.count*vectorBytes)
	// These kernels loop, with no more blocks than fit at once. Each block of the first
	// adds its whole histogram at the end, and the others may find nothing to do.
	launchLooping(p, Name{"sort", s.variant}, count, 8*threads, 4, &s.radix)
	for _, pass := range s.radix.passes[:s.radix.passCount] {
		pass.count = count
		launchLooping(p, Name{"sort", "pass"}, count, sortTile, 3, &pass)
	}
	if runs.count > 0 {
		launchLooping(p, Name{"runs", "list"}, count, runTile, 8, &listParams{s.radix.keys.index.reporter.status, s.radix.sample.skewed, *runs})
	}
}

// sortFused queues a fusedSort, in the smaller tiles if they are few enough. See fused.cu.
func (p *Planner) sortFused(s *sorter, runs *runsParams) {
	radix := &s.radix
	name, tile := Name{"fused", "4"}, int64(smallFusedTile)
	if s.count > p.FusedTiles*tile {
		name.Variant, tile = "12", largeFusedTile
	}
	tiles := ceilDiv(radix.keys.count, tile)
	params := fusedParams{
		tasks: p.arrivals, tiles: uint32(tiles), passCount: uint32(radix.passCount),
		unsorted: radix.unsorted, counts: s.counts, zeros: s.zeros, runs: *runs, keys: radix.keys,
	}
	for i := range radix.passCount {
		params.passes[i] = radix.passes[i].pass
		params.passes[i].count = radix.keys.count
	}
	launch(p, name, max(tiles, ceilDiv(int64(runs.count), runTile)), &params)
}
