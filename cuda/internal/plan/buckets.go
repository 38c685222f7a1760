package plan

import "github.com/sheaf/sheaf/device"

const (
	maxBuckets      = 1024
	maxBucketTiles  = 512
	smallBucketTile = 4 * threads
	largeBucketTile = 16 * threads
)

// A partition is an index and its terms, ordered by bucket within each tile. See buckets.cu.
type partition struct {
	buckets              divisor
	tiles, tileLen       uint32
	starts, slots, terms uint64
}

type partitionParams struct {
	partition           partition
	src                 target
	width, step         uint32
	pitch, weightStride uint32
	weights             weights
	keys                keys
}

type sumBucketsParams struct {
	partition partition
	guard     guard
	dst       target
	step      int64
	clear     uint64
	combiner  combiner
	places    walk
}

// countBuckets returns enough buckets for a thread to have one place, for a block to read
// an even share of the terms at once, and for every multiprocessor to have two blocks.
// The number is odd where it can be, so that no stride of 2^k places falls into a few.
func (p *Planner) countBuckets(entries, places, width int64) int64 {
	const evenShare = 7 * threads // which leaves a margin in the block's chunk
	n := max(ceilDiv(places, threads), ceilDiv(entries, evenShare), 2*p.Processors/width)
	return min(n|1, places, maxBuckets)
}

// scatterBuckets queues a sum of floats into a table of few, narrow rows.
func (p *Planner) scatterBuckets(s *scatter) {
	entries := s.entries.count()
	_, row := s.slice.split()
	_, terms := s.entries.keeping(offsets{src: 1, extra: 1}).split()
	wide, _ := numberOf(s.dstType.Wide())
	name, tile := Name{"buckets_partition_4", wide.name}, int64(smallBucketTile)
	if entries > p.BucketTiles*tile {
		name.Stem, tile = "buckets_partition_16", largeBucketTile
	}
	tiles, count := ceilDiv(entries, tile), p.countBuckets(entries, s.span, row.len)
	parts := partition{buckets: newDivisor(count), tiles: uint32(tiles), tileLen: uint32(tile)}
	p.scratch(func(a *arena) {
		parts.starts, parts.slots, parts.terms = a.take(2*tiles*(count+1)), a.take(tiles*tile), a.take(wide.size*row.len*tiles*tile)
	})

	first := partitionParams{
		partition: parts, src: newTarget(s.src, s.srcType, wide), width: uint32(row.len), step: uint32(row.src), pitch: uint32(terms.src), weightStride: uint32(terms.extra),
		weights: s.weights, keys: keys{count: entries, span: s.span, nowhere: s.span, index: s.index},
	}
	p.setWalk(&first.keys.entries, s.entries.keeping(offsets{dst: 1, index: 1}))
	launch(p, name, tiles, &first)

	second := sumBucketsParams{
		partition: parts, guard: s.guard(), dst: newTarget(s.dst.values, s.dstType, wide),
		step: row.dst, clear: flag[uint64](s.clear), combiner: s.combiner,
	}
	if s.excludesSelf() {
		second.combiner.start = device.Add.Identity(s.dstType.Wide())
	}
	p.setWalk(&second.places, s.places)
	launch(p, Name{"buckets_sum", wide.name}, count*row.len, &second)
}
