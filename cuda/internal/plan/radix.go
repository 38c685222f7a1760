package plan

const (
	digitBits  = 8
	digits     = 1 << digitBits
	maxPasses  = 5
	sortTile   = 20 * threads
	censusBins = 8192
)

type pairs struct{ keys, payloads, halfPayloads uint64 }

type pass struct {
	from, fromIfCrowded         pairs
	crowded                     uint64
	sortedKeys, sortedPayloads  uint64
	histogram, ticket, progress uint64
	count                       int64
	shift, mask                 uint32
}

type census struct {
	crowded, bins uint64
	rate, limit   uint32
	shift, mask   uint32
}

type keysParams struct {
	unsorted  uint64
	passCount int64
	census    census
	passes    [maxPasses]pass
	keys      keys
}

// newCensus returns a census that calls a group crowded at a few times the work
// of one of the warps that run at once.
func (s *sortSpec) newCensus() census {
	const (
		samples = 8 * censusBins
		margin  = 32 // so that chance alone crowds no bin
	)
	sampled := min(samples, s.count/2)
	mean := sampled / min(ceilDiv(s.span, 1<<s.shift), censusBins)
	return census{rate: uint32(sampled << 32 / s.count), limit: uint32(2*mean + margin), shift: uint32(s.shift), mask: censusBins - 1}
}

// addPasses divides some bits evenly among as few passes as can be, and returns how many that is.
func (k *keysParams) addPasses(shift, width int) int {
	passes := int(ceilDiv(int64(width), digitBits))
	for left := passes; left > 0; left-- {
		n := (width + left - 1) / left
		k.passes[k.passCount] = pass{shift: uint32(shift), mask: 1<<n - 1}
		k.passCount++
		shift, width = shift+n, width-n
	}
	return passes
}

// chainPasses gives the passes two buffers to take turns with. Unless the census finds a
// crowd, the low passes are skipped, and the next reads what the first would have.
func (s *sorter) chainPasses(a *arena) {
	radix := &s.radix
	var buffers [2]pairs
	for i := range buffers {
		buffers[i] = pairs{keys: a.take(4 * s.count), payloads: a.take(4 * s.count)}
	}
	radix.unsorted = buffers[1].keys
	if s.lowPasses%2 == 1 {
		radix.unsorted = a.take(4 * s.count) // or skipping that pass would have the next write where it reads
	}
	unsorted := pairs{keys: radix.unsorted}
	last := unsorted
	for i := range int(radix.passCount) {
		next := &radix.passes[i]
		switch {
		case !s.census || i > s.lowPasses:
			next.from = last
		case i == s.lowPasses:
			next.from = unsorted
			fallthrough
		default:
			next.fromIfCrowded, next.crowded = last, radix.census.crowded
		}
		last = buffers[i%2]
		next.sortedKeys, next.sortedPayloads = last.keys, last.payloads
	}
	s.sorted = last
}
