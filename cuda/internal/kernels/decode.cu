// Gathers from quantised tables.
#include "index.cuh"
#include "readers.cuh"

struct DecodeParams {
  FloatArray dst;
  u64 dstStep;
  Source src;
  Divisor lanes;  // threads for one row
  Index index;    // whose places are the numbers of rows
  Walk entries;   // extra numbers them
};

// decode gives each thread a few pieces of one row. They lie `lanes` pieces apart, so
// that the stores of a warp are dense.
template <class Reader>
DEVICE void decode(const DecodeParams& p) {
  using U = typename Reader::U;
  constexpr int V = Reader::kColumns, kPieces = V > 1 ? 4 : 1;
  u64 lane, row[1];
  const u64 position = divide(threadInGrid(), p.lanes, lane);
  if (position >= p.entries.count) return;
  const Offsets at[1] = {locate(p.entries, position)};
  if (!resolve(p.index, at, row) && lane == 0) inspect(p.index, at[0].index, at[0].extra);

  const auto piece = [&](int i) { return U(lane) + i * U(p.lanes.len); };
  Pack<f32, V> values[kPieces] = {};
  if (row[0] != kNowhere<u64>) {
    typename Reader::Raw raw[kPieces];
#pragma unroll
    for (int i = 0; i < kPieces; i++)
      raw[i] = Reader(p.src, lesser<U>(piece(i), p.src.pieces - 1)).fetch(p.src, row[0]);
#pragma unroll
    for (int i = 0; i < kPieces; i++) values[i] = Reader::values(p.src, raw[i]);
  }
  p.dst.visit<f32>([&](auto* dst) {
#pragma unroll
    for (int i = 0; i < kPieces; i++) {
      if (piece(i) < U(p.src.pieces)) storeRounded(dst + at[0].dst + piece(i) * (V > 1 ? V : p.dstStep), values[i]);
    }
  });
}

#define READER_KERNEL(name, ...) KERNEL(decode_##name, DecodeParams, kThreads, 6, decode<__VA_ARGS__>)
FOR_EACH_DECODER
