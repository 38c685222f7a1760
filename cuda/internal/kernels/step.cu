// Training steps. A row's gradient is summed as in a scatter, and applied by the threads that hold it.
//
// The row-wise rule needs the squares of a whole row first. A team of 2^k threads within
// a block adds those up. The gradients of rows that several blocks share, because they are
// hot or very wide, go to scratch memory instead, and a second launch applies them.
#include "rows.cuh"

enum : u32 { kSGD = 1, kAdagrad, kRowAdagrad };

// A Model is a table and its optimizer.
struct Model {
  Target table;  // it starts at the row that keys count from, as does the state
  void* state;
  u64 pitch, statePitch;  // in bytes
  u64 stateStep;
  u64 rule;
  f64 rate, epsilon;
};

template <class W>
DEVICE W rowRate(W rate, W epsilon, W state) {
  return rate / (sqrt(state) + epsilon);
}

// Deferred gradients have a dense row for each slot of the first so many tiers.
struct Deferred {
  void* rows;
  u64 tiers;
  u64 firstRow[kTiers];

  template <class W>
  DEVICE W* rowOf(Slot slot, u64 width) const {
    return static_cast<W*>(rows) + (firstRow[slot.tier] + slot.at) * width;
  }
};

struct StepParams {
  RowsParams rows;
  Model model;
  Deferred deferred;
};

// sumLanes adds pairwise within each group of 2^k lanes of a warp.
template <class W>
DEVICE W sumLanes(W value, u32 lanes) {
#pragma unroll
  for (u32 distance = 1; distance < kWarp; distance *= 2) {
    const W other = __shfl_xor_sync(kAllLanes, value, distance);
    if (distance < lanes) value += other;
  }
  return value;
}

// sumTeam adds pairwise within each team of 2^k threads of a block.
template <class W>
DEVICE W sumTeam(W value, u32 team) {
  __shared__ W sums[kWarps];
  value = sumLanes(value, team);
  if (team <= kWarp) return value;
  const u32 warp = threadIdx.x / kWarp, warps = team / kWarp;
  __syncthreads();
  if (laneId() == 0) sums[warp] = value;
  __syncthreads();
  return sumLanes(sums[(warp & ~(warps - 1)) + (laneId() & (warps - 1))], warps);
}

template <class T, bool Vector, Form F>
struct StepSink {
  using Params = StepParams;
  using W = Wide<T>;
  using MyShare = Share<T, Vector, F != kGeneral>;
  using U = typename MyShare::U;
  static constexpr int V = kShare<T, Vector>;
  static constexpr bool kPadded = true, kReadsOnce = false, kMixed = F != kPlain;

  // Old are the values of a share before the step. The row-wise rule has only state[0].
  struct Old {
    W row[V], state[V];
  };

  const Params& p;
  const MyShare& share;
  typename MyShare::Mine row, state;
  u32 rule;
  W rate, epsilon;

  DEVICE StepSink(const Params& p, const MyShare& share)
      : p(p),
        share(share),
        row(share.in(p.model.table.values, share.dst, p.rows.columns.dstStep, p.model.table.size)),
        state(share.in(p.model.state, share.column * U(p.model.stateStep), p.model.stateStep, sizeof(W))),
        rule(p.model.rule),
        rate(p.model.rate),
        epsilon(p.model.epsilon) {}

  DEVICE static Combiner combiner(const Params&) { return {kAdd}; }

  DEVICE u64 rowOf(const Run& run) const { return u64(run.key) * U(p.model.pitch); }
  DEVICE u64 stateOf(const Run& run) const { return u64(run.key) * U(p.model.statePitch); }

  template <bool Short>
  static constexpr bool kReadsEarly = Short && V < 8 && F == kPlain;

  // start has the old values on their way while the gradient is summed: to registers, if
  // there are enough, and else to the cache.
  template <bool Short>
  DEVICE Old start(const Run& run, W (&gradient)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) gradient[v] = 0;
    if constexpr (kReadsEarly<Short>) {
      return read(run);
    } else {
      if (run.len) prefetch(row.template at<u8>(rowOf(run)));
      if (run.len && rule != kSGD) prefetch(state.template at<u8>(stateOf(run)));
      return {};
    }
  }

  DEVICE Old read(const Run& run) const {
    Old old = {};
    if (!run.len) return old;
    p.model.table.read<T, kMixed>(row, rowOf(run), old.row);
    if (rule == kAdagrad) state.template read<W>(stateOf(run), old.state);
    if (rule == kRowAdagrad) old.state[0] = *state.template at<W>(stateOf(run));
    return old;
  }

  template <bool Short>
  DEVICE void finish(const Run& run, Slot slot, W (&gradient)[V], const Old& early) const {
    if (rule == kRowAdagrad && u32(p.deferred.tiers) < kTiers) {
      updateRow(run, gradient, kReadsEarly<Short> ? early : read(run));
    } else if (run.len) {
      finishHot<Short>(run, slot, gradient, early);
    }
  }

  template <bool Short>
  DEVICE void finishHot(const Run& run, Slot slot, W (&gradient)[V], const Old& early) const {
    if (rule == kRowAdagrad) {
      return share.in(p.deferred.rowOf<W>(slot, p.rows.columns.width), share.column, 1, sizeof(W))
          .template write<W>(0, gradient);
    }
    Old old = kReadsEarly<Short> ? early : read(run);
    W change[V];
#pragma unroll
    for (int v = 0; v < V; v++) change[v] = rate * gradient[v];
    if (rule == kAdagrad) {
#pragma unroll
      for (int v = 0; v < V; v++) {
        old.state[v] += gradient[v] * gradient[v];
        change[v] /= sqrt(old.state[v]) + epsilon;
      }
      state.template write<W>(stateOf(run), old.state);
    }
    subtract(run, old, change);
  }

  // updateRow applies the row-wise rule. Columns that the row lacks have a gradient of 0.
  DEVICE void updateRow(const Run& run, W (&gradient)[V], Old old) const {
    const u32 team = p.rows.team.len;
    const auto square = [&](int v) { return v < int(share.count) ? gradient[v] * gradient[v] : W(0); };
    const W squares =
        Vector ? sumTeam(tree<V>(square), team) : tree<V>([&](int v) { return sumTeam(square(v), team); });
    __syncwarp();  // all have read the state
    if (!run.len) return;
    const W sum = old.state[0] + squares / W(u32(p.rows.columns.width)), factor = rowRate(rate, epsilon, sum);
    if (share.column == 0) *state.template at<W>(stateOf(run)) = sum;
#pragma unroll
    for (int v = 0; v < V; v++) gradient[v] *= factor;
    subtract(run, old, gradient);
  }

  DEVICE void subtract(const Run& run, Old& old, const W (&change)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) old.row[v] -= change[v];
    p.model.table.write<T, kMixed>(row, rowOf(run), old.row);
  }
};

template <class T, bool Vector, Form F>
DEVICE void step(const StepParams& p) {
  Rows<T, Vector, F, StepSink<T, Vector, F>>{p, p.rows}.run();
}

struct DeferredParams {
  const Status* status;
  Runs runs;
  Model model;  // its table's type is that beside wide terms
  Deferred deferred;
  u64 width, step;  // of the table's rows
};

// sumSquares is for a warp. It sums chunks of columns, and joins their sums as a binary
// counter carries: lane k holds the sum of 2^k chunks, where their number has that bit.
template <class W>
DEVICE W sumSquares(const W* values, u64 width) {
  constexpr int N = 4;
  W held = 0, sum;
  u32 chunks = 0;
#pragma unroll 1
  for (u64 first = laneId() * N; first < width + laneId() * N; first += N * kWarp, chunks++) {
    sum = sumLanes(tree<N>([&](int i) { return first + i < width ? values[first + i] * values[first + i] : W(0); }),
                   kWarp);
    u32 level = 0;
    for (; chunks >> level & 1; level++) sum += __shfl_sync(kAllLanes, held, level);
    if (laneId() == level) held = sum;
  }
  for (sum = 0; chunks; chunks &= chunks - 1) sum += __shfl_sync(kAllLanes, held, __ffs(chunks) - 1);
  return sum;
}

template <class W>
DEVICE void applyRow(const DeferredParams& p, u32 key, const W* gradient) {
  const Model& m = p.model;
  W* at = static_cast<W*>(m.state) + key * (m.statePitch / sizeof(W));
  const W old = *at, state = old + sumSquares(gradient, p.width) / W(p.width),
          rate = rowRate(W(m.rate), W(m.epsilon), state);
  __syncwarp();  // all have read the state
  if (laneId() == 0) *at = state;
  m.table.visit<W>([&](auto* rows) {
    auto* row = rows + key * (m.pitch / sizeof(*rows));
#pragma unroll 4
    for (u64 column = laneId(); column < p.width; column += kWarp) {
      storeNarrowed(row + column * p.step, widen(load(row + column * p.step)) - rate * load(gradient + column));
    }
  });
}

// applyDeferred gives each row to a warp.
template <class W>
DEVICE void applyDeferred(const DeferredParams& p) {
  if (hasFailed(p.status)) return;
  u64 at = threadInGrid() / kWarp;
#pragma unroll 1
  for (int tier = 0; tier < int(p.deferred.tiers); tier++) {
    const u32 runs = p.runs.counts[tier];
#pragma unroll 1
    for (; at < runs; at += threadsInGrid() / kWarp) {
      const Run run = p.runs.lists[tier][at];
      if (run.len) applyRow(p, run.key, p.deferred.rowOf<W>({tier, u32(at)}, p.width));
    }
    at -= runs;
  }
}

#define STEPS(T)                                                                \
  KERNEL(step_##T, StepParams, kThreads, 2, step<T, false, kGeneral>)           \
  KERNEL(step_plain_vector_##T, StepParams, kThreads, 3, step<T, true, kPlain>) \
  KERNEL(step_weighted_vector_##T, StepParams, kThreads, 3, step<T, true, kWeighted>)
FOR_EACH_FLOAT(STEPS)

KERNEL(step_deferred_f32, DeferredParams, kThreads, 4, applyDeferred<f32>)
KERNEL(step_deferred_f64, DeferredParams, kThreads, 4, applyDeferred<f64>)
