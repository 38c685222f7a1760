package plan

// tiers is the number of lists into which runs are divided by length, the longest first.
const tiers = 4

// A grouping is the entries of an index in the order of their keys, which are the places
// that they pick. A sort writes it, and scatters, steps, Group and Unique read it.
type grouping struct {
	count, span int64  // the most entries, and the places that keys tell apart
	keys, order uint64 // the sorted keys, and the entry of each
	bounds      uint64 // where each key starts, if that was wanted

	shortest [tiers]int64 // the least length of each tier's runs; zeros if no runs are wanted
	marks    bool         // whether runs.touched is wanted
	runs     runs
}

// runs list the stretches of equal keys. See runs.cuh.
type runs struct {
	counts  uint64
	lists   [tiers]uint64
	touched uint64
}

// sortedKeys tell where the entries of any key start.
type sortedKeys struct {
	keys, bounds uint64
	count        int64
}

func (g *grouping) sortedKeys() sortedKeys { return sortedKeys{g.keys, g.bounds, g.count} }

func (g *grouping) hasRuns() bool { return g.shortest[0] > 0 }

// capacity returns the most runs that a tier can have, with that of the entries that land nowhere.
func (g *grouping) capacity(tier int) int64 { return min(g.span+1, g.count/g.shortest[tier]) }

// An arena lays out parts of one allocation, from its address on.
type arena struct{ next uint64 }

func (a *arena) take(bytes int64) uint64 {
	const alignment = 256
	start := a.next
	a.next += uint64(ceilDiv(bytes, alignment) * alignment)
	return start
}

// scratch calls layOut twice: to measure its parts, and to place them in one piece of scratch memory.
func (p *Planner) scratch(layOut func(*arena)) {
	a := &p.arena
	a.next = 0
	layOut(a)
	a.next = p.queue.Scratch(int64(a.next))
	layOut(a)
}

// layOut places g, first the parts that must be zero before the sort. It returns where those end.
func (g *grouping) layOut(a *arena) (zerosEnd uint64) {
	const readAhead = 8 // entries that a kernel may read beyond a run
	g.runs.counts = a.take(4 * tiers)
	if g.marks {
		g.runs.touched = a.take(g.span)
	}
	zerosEnd = a.next
	g.keys, g.order = a.take(4*g.count), a.take(4*(g.count+readAhead))
	for tier := 0; tier < tiers && g.hasRuns(); tier++ {
		g.runs.lists[tier] = a.take(16 * g.capacity(tier))
	}
	return zerosEnd
}

// tierLengths returns the least length of the runs in each tier, for work that moves so many bytes.
// The first two tiers are hot. The third has the longest of the rest, which start early so that they do not end last.
func tierLengths(bytes float64) [tiers]int64 {
	const (
		// A thread that has a run to itself waits about 0.2 µs for each term. A run is
		// hot if that comes to half the time that memory needs for all the work.
		bytesPerHotTerm = 1600 << 10
		// A block's help with fewer terms does not pay for its barriers.
		minHot = 64
		// Narrow strips share a run among more blocks, but read memory less well.
		minNarrowStrips = 2048
	)
	hot := int64(min(max(bytes/bytesPerHotTerm, minHot), 1<<24))
	return [tiers]int64{max(8*hot, minNarrowStrips), hot, hot / 8, 1}
}

type boundsParams struct {
	keys, bounds    uint64
	count, buckets  uint32
	shift, rotation uint32
}

// boundsLen returns the length of the bounds of buckets of 2^shift keys, with those that mark the ends.
func (g *grouping) boundsLen(shift, rotation int) int64 {
	return ceilDiv(g.span, 1<<shift) + 1<<rotation
}

// findBounds queues the search for where each bucket of g starts. See runs.cu.
func (p *Planner) findBounds(g *grouping, shift, rotation int) {
	const warpsAtOnce = 32 // on a multiprocessor
	buckets := g.boundsLen(shift, rotation)
	params := boundsParams{g.keys, g.bounds, uint32(g.count), uint32(buckets), uint32(shift), uint32(rotation)}
	if buckets <= 2*warpsAtOnce*p.Processors {
		launch(p, Name{"runs", "few_bounds"}, ceilDiv(buckets, threads/warp), &params)
		return
	}
	launch(p, Name{"runs", "bounds"}, ceilDiv(buckets, threads), &params)
}
