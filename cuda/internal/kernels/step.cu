// Training steps. A row's gradient is summed as in a scatter, and applied by the threads that hold it.
//
// The row-wise rule needs the squares of a whole row first. A team of 2^k threads within
// a block adds those up. The gradients of rows that several blocks share, because they are
// hot or very wide, go to scratch memory instead, and a second launch applies them.
#include "rows.cuh"

enum : u32 { kSGD = 1, kAdagrad, kRowAdagrad };

// A Model is a table and its optimizer.
struct Model {
  Target table;
  void* state;
  u64 lowest;  // the row that keys count from
  u64 pitch, statePitch, stateStep;
  u64 rule;
  f64 rate, epsilon;

  template <class W>
  DEVICE W* stateOf(u32 key) const {
    return static_cast<W*>(state) + (lowest + key) * statePitch;
  }

  template <class T, class Use>
  DEVICE void withRow(u32 key, Use use) const {
    table.visit<T>([&](auto* rows) { use(rows + (lowest + key) * pitch); });
  }

  template <class W>
  DEVICE W rowRate(W state) const {
    return W(rate) / (sqrt(state) + W(epsilon));
  }
};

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
    if (distance < lanes) value += __shfl_xor_sync(kAllLanes, value, distance);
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
  using W = Wide<T>;
  using Mine = Share<T, Vector, F != kGeneral>;
  static constexpr int V = kShare<T, Vector>;
  static constexpr bool kPadded = true;

  const StepParams& p;

  DEVICE Combiner combiner() const { return {kAdd}; }

  DEVICE W* stateOf(const Run& run, const Mine& share) const {
    return p.model.stateOf<W>(run.key) + share.column * p.model.stateStep;
  }

  // start has the row and its state brought to the cache while the gradient is summed.
  DEVICE u32 start(const Run& run, const Mine& share, W (&gradient)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) gradient[v] = 0;
    if (!run.len) return 0;
    p.model.withRow<T>(run.key, [&](auto* row) { prefetch(row + share.dst); });
    if (p.model.rule != kSGD) prefetch(stateOf(run, share));
    return 0;
  }

  DEVICE void finish(const Run& run, Slot slot, const Mine& share, W (&gradient)[V], u32) const {
    if (p.model.rule == kRowAdagrad && p.deferred.tiers < kTiers) {
      updateRow(run, share, gradient);
    } else if (run.len) {
      finishHot(run, slot, share, gradient, 0);
    }
  }

  DEVICE void finishHot(const Run& run, Slot slot, const Mine& share, W (&gradient)[V], u32) const {
    const Columns& c = p.rows.columns;
    if (p.model.rule == kRowAdagrad) return store(share, p.deferred.rowOf<W>(slot, c.width) + share.column, 1, gradient);
    W row[V], change[V];
    read(run, share, row);
#pragma unroll
    for (int v = 0; v < V; v++) change[v] = W(p.model.rate) * gradient[v];
    if (p.model.rule == kAdagrad) {
      W state[V];
      readShare(c, share, stateOf(run, share), p.model.stateStep, state);
#pragma unroll
      for (int v = 0; v < V; v++) {
        state[v] += gradient[v] * gradient[v];
        change[v] /= sqrt(state[v]) + W(p.model.epsilon);
      }
      store(share, stateOf(run, share), p.model.stateStep, state);
    }
    subtract(run, share, row, change);
  }

  // updateRow applies the row-wise rule. Columns that the row lacks have a gradient of 0.
  DEVICE void updateRow(const Run& run, const Mine& share, W (&gradient)[V]) const {
    const u32 team = p.rows.team.len;
    W row[V], state = 0;
    if (run.len) {
      read(run, share, row);
      state = *p.model.stateOf<W>(run.key);
    }
    const auto square = [&](int v) { return v < int(share.count) ? gradient[v] * gradient[v] : W(0); };
    const W squares = Vector ? sumTeam(tree<V>(square), team) : tree<V>([&](int v) { return sumTeam(square(v), team); });
    __syncwarp();  // all have read the state
    if (!run.len) return;
    state += squares / W(p.rows.columns.width);
    if (share.column == 0) *p.model.stateOf<W>(run.key) = state;
    const W rate = p.model.rowRate(state);
#pragma unroll
    for (int v = 0; v < V; v++) gradient[v] *= rate;
    subtract(run, share, row, gradient);
  }

  DEVICE void read(const Run& run, const Mine& share, W (&value)[V]) const {
    const Columns& c = p.rows.columns;
    p.model.withRow<T>(run.key, [&](auto* row) { readShare(c, share, row + share.dst, c.dstStep, value); });
  }

  DEVICE void subtract(const Run& run, const Mine& share, W (&value)[V], const W (&change)[V]) const {
#pragma unroll
    for (int v = 0; v < V; v++) value[v] -= change[v];
    p.model.withRow<T>(run.key, [&](auto* row) { share.write(p.rows.columns, row, value); });
  }

  // store writes a share's wide values from `first` on, where columns are `step` apart.
  DEVICE void store(const Mine& share, W* first, u64 step, const W (&value)[V]) const {
    Pack<W, V> pack;
#pragma unroll
    for (u32 v = 0; v < V; v++) {
      pack.at[v] = value[v];
      if (!Vector && v < share.count) first[share.gap(p.rows.columns, v, step)] = value[v];
    }
    if (Vector) *reinterpret_cast<Pack<W, V>*>(first) = pack;
  }
};

template <class T, bool Vector, Form F>
DEVICE void step(const StepParams& p) {
  Rows<T, Vector, F, StepSink<T, Vector, F>>{p.rows, {p}}.run();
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
    sum = sumLanes(tree<N>([&](int i) { return first + i < width ? values[first + i] * values[first + i] : W(0); }), kWarp);
    u32 level = 0;
    for (; chunks >> level & 1; level++) sum += __shfl_sync(kAllLanes, held, level);
    if (laneId() == level) held = sum;
  }
  for (sum = 0; chunks; chunks &= chunks - 1) sum += __shfl_sync(kAllLanes, held, __ffs(chunks) - 1);
  return sum;
}

template <class W>
DEVICE void applyRow(const DeferredParams& p, u32 key, const W* gradient) {
  W* at = p.model.stateOf<W>(key);
  const W old = *at, state = old + sumSquares(gradient, p.width) / W(p.width), rate = p.model.rowRate(state);
  __syncwarp();  // all have read the state
  if (laneId() == 0) *at = state;
  p.model.withRow<W>(key, [&](auto* row) {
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

#define STEPS(T)                                                      \
  KERNEL(step_##T, StepParams, kThreads, 3, step<T, false, kGeneral>) \
  KERNEL(step_dense_vector_##T, StepParams, kThreads, 4, step<T, true, kDense>)
FOR_EACH_FLOAT(STEPS)

KERNEL(step_deferred_f32, DeferredParams, kThreads, 4, applyDeferred<f32>)
KERNEL(step_deferred_f64, DeferredParams, kThreads, 4, applyDeferred<f64>)
