// The sum of slices, for those that fill much of a warp. It is rows.cu with fewer instructions for each term.
//
// A warp takes one strip of the columns of several runs, whose terms it treats as one stream.
// Each lane works out where one of the next 32 terms is, and all then load them together, eight
// at a time, whatever runs they belong to. An old value in the table is the first term of its run.
#include "scatter.cuh"

// sumThroughLane returns the sum of the values of the warp's lanes up to the caller's.
DEVICE u32 sumThroughLane(u32 sum) {
#pragma unroll
  for (u32 distance = 1; distance < kWarp; distance *= 2) {
    const u32 earlier = __shfl_up_sync(kAllLanes, sum, distance);
    if (laneId() >= distance) sum += earlier;
  }
  return sum;
}

// A lane has one element of a slice or, with Vector, a Pack of them.
template <class T, bool Vector, Form F>
struct Stream {
  using W = Wide<T>;
  static constexpr int V = Vector ? kShare<T, true> : 1;
  static constexpr u32 kAtOnce = 8;
  using Raw = Pack<T, V>;

  const ScatterRowsParams& p;
  u32 column;  // in bytes
  bool inside;

  // A team is a whole number of warps. `item` numbers the lanes of one team after another, and the team is returned.
  DEVICE u32 enter(u32 item) {
    u32 lane;
    const u32 team = divide(item, p.rows.team, lane), lanes = u32(p.rows.columns.width) / V;
    inside = lane < lanes;
    column = lesser(lane, lanes - 1) * sizeof(Raw);
    return team;
  }

  DEVICE u64 sliceOf(u32 key) const { return reinterpret_cast<u64>(p.dst.values) + u64(key) * u32(p.pitch); }

  // fetchEnds is for lanes that each have a slice to write.
  DEVICE void fetchEnds(u32 key, bool written) const {
    if (p.raggedBytes && __any_sync(kAllLanes, column == 0) && written)
      ::fetchEnds(reinterpret_cast<u8*>(sliceOf(key)), p.raggedBytes);
  }

  DEVICE void write(u32 key, const W (&value)[V]) const {
    Raw raw;
#pragma unroll
    for (int v = 0; v < V; v++) raw.at[v] = narrow<T>(value[v]);
    if (inside) storeResult(reinterpret_cast<Raw*>(sliceOf(key) + column), raw);
  }

  // A Term is one lane's knowledge of the stream.
  struct Term {
    u64 address;
    u32 key;
    bool last;  // of its run
    W weight = 1, count = 1, reciprocal = 1;
  };

  // describe finds term n. Each lane has a run, and where that ends in the stream.
  DEVICE Term describe(const Run& run, u32 end, u32 n) const {
    const TermsParams& terms = p.rows.terms;
    const u32 lane = countAtMost(end, n), left = __shfl_sync(kAllLanes, end, lane) - n;
    const u32 len = __shfl_sync(kAllLanes, run.len, lane), start = __shfl_sync(kAllLanes, run.start, lane);
    Term term;
    term.key = __shfl_sync(kAllLanes, run.key, lane);
    term.last = left == 1;
    term.address = sliceOf(term.key);
    if (left > len) return term;
    const u32 order[1] = {load(terms.order + (start + len - left))};
    const TermPlaces<T, F, 1> at(terms, order, 1);
    term.address = reinterpret_cast<u64>(terms.src) + at.slice[0];
    if (F == kWeighted && terms.weights.values) term.weight = weightAt<T>(terms.weights, at.weight[0]);
    if (F == kWeighted && terms.counts) {
      term.count = load(static_cast<const W*>(terms.counts) + at.bag[0]);
      term.reciprocal = 1 / term.count;
    }
    return term;
  }

  // add adds a lane's term, whose elements have arrived.
  DEVICE void add(W (&sum)[V], const Raw& raw, const Term& term, u32 lane) const {
    W value[V];
#pragma unroll
    for (int v = 0; v < V; v++) value[v] = widen(raw.at[v]);
    if (F == kWeighted && p.rows.terms.counts) {
      divideByCount(value, __shfl_sync(kAllLanes, term.count, lane), __shfl_sync(kAllLanes, term.reciprocal, lane));
    }
    if (F == kWeighted && p.rows.terms.weights.values) {
      const W weight = __shfl_sync(kAllLanes, term.weight, lane);
#pragma unroll
      for (int v = 0; v < V; v++) value[v] *= weight;
    }
#pragma unroll
    for (int v = 0; v < V; v++) sum[v] += value[v];
  }

  // sumRuns takes a run from each lane. Beyond the last term it repeats that, to no effect.
  DEVICE void sumRuns(const Run& run) const {
    const W start = p.combiner.fromTable ? nothing<W>() : startValue<T>(p.combiner);
    const u32 end = sumThroughLane(run.len ? run.len + p.combiner.fromTable : 0),
              total = __shfl_sync(kAllLanes, end, kWarp - 1);
    fetchEnds(run.key, run.len);
    W sum[V];
#pragma unroll
    for (int v = 0; v < V; v++) sum[v] = start;
#pragma unroll 1
    for (u32 first = 0; first < total; first += kWarp) {
      const Term term = describe(run, end, lesser(first + laneId(), total - 1));
      u32 lasts = __ballot_sync(kAllLanes, term.last && first + laneId() < total);
#pragma unroll 1
      for (u32 lane = 0; lane < lesser(total - first, kWarp); lane += kAtOnce, lasts >>= kAtOnce) {
        Raw raw[kAtOnce];
#pragma unroll
        for (u32 i = 0; i < kAtOnce; i++) {
          const Raw* from = reinterpret_cast<const Raw*>(__shfl_sync(kAllLanes, term.address, lane + i) + column);
          raw[i] = F == kPlain && Vector ? loadOnce(from) : load(from);
        }
#pragma unroll
        for (u32 i = 0; i < kAtOnce; i++) {
          add(sum, raw[i], term, lane + i);
          if (!(lasts >> i & 1)) continue;
          write(__shfl_sync(kAllLanes, term.key, lane + i), sum);
#pragma unroll
          for (int v = 0; v < V; v++) sum[v] = start;
        }
      }
    }
  }

  // sumTier shares the runs of a tier evenly among its teams, up to a run for each lane at a time.
  DEVICE void sumTier(int tier, u32 runs, u32 block) {
    const u32 blocks = p.rows.blocks[tier];
    u32 unused;
    const u32 warp = tier < kTiers - 1 ? warpId() * blocks + block : block * kWarps + warpId();  // long runs may be few
    const u32 team = enter(warp * kWarp + laneId()), teams = divide(blocks * kThreads, p.rows.team, unused);
    const u32 batch = lesser((runs - 1) / teams + 1, kWarp);
#pragma unroll 1
    for (u32 first = __shfl_sync(kAllLanes, team < teams ? team * batch : runs, 0); first < runs;
         first += teams * batch) {
      sumRuns(laneId() < batch && first + laneId() < runs ? load(p.rows.runs.lists[tier] + first + laneId()) : Run{});
    }
  }

  // zeroUntouched gives a team as many places as a warp has lanes.
  DEVICE void zeroUntouched(u32 block) {
    const u32 first = enter(block * kThreads + threadIdx.x) * kWarp, key = first + laneId();
    bool untouched = key < u32(p.span);
    if (untouched && p.rows.runs.touched) {
      untouched = !load(p.rows.runs.touched + key);
    } else if (untouched) {
      const u32 at = p.sorted.search(key, 0, p.sorted.count);
      untouched = at == u32(p.sorted.count) || load(p.sorted.keys + at) != key;
    }
    fetchEnds(key, untouched);
#pragma unroll 1
    for (u32 rest = __ballot_sync(kAllLanes, untouched); rest; rest &= rest - 1) write(first + __ffs(rest) - 1, {});
  }
};

template <class T, bool Vector, Form F>
DEVICE void sumStreams(const ScatterRowsParams& p) {
  const Rows<T, Vector, F, ScatterSink<T, Vector, F, false>> rows = {p, p.rows};
  Stream<T, Vector, F> stream = {p};
  const int block = rows.run([&](int tier, u32 runs, u32 block) { stream.sumTier(tier, runs, block); });
  if (block >= 0) stream.zeroUntouched(block);
}

#define STREAMS(T)                                                                              \
  KERNEL(streams_plain_##T, ScatterRowsParams, kThreads, 4, sumStreams<T, false, kPlain>)       \
  KERNEL(streams_plain_vector_##T, ScatterRowsParams, kThreads, 4, sumStreams<T, true, kPlain>) \
  KERNEL(streams_weighted_vector_##T, ScatterRowsParams, kThreads, kIsHalf<T> ? 3 : 4, sumStreams<T, true, kWeighted>)
FOR_EACH_FLOAT(STREAMS)
