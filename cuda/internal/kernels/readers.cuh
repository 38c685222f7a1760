// Readers turn the rows of a table into numbers, for the kernels that compute with them.
//
// A row is cut into pieces of kColumns. A reader is made for one piece, and gives that of any row.
// Its fetch only starts the loads, so that a thread has several rows in flight before it
// asks for their values. It has these members too:
//
//   W        the type of the values
//   U        the type that kernels count in
//   kPieces  how many readers a thread of a bag has
//   kRows    how many rows that thread keeps in flight
//   start    an address in or near the piece of row 0
#pragma once

#include "floats.cuh"
#include "formats.cuh"

// opaque hides how an address came about, or the compiler would add up its parts anew at each use.
DEVICE const u8* opaque(const u8* address) {
  asm("" : "+l"(address));
  return address;
}

// Factors are the scales or the biases of a table.
struct Factors {
  FloatArray array;
  u64 rowStride, groupStride;

  template <class U>
  DEVICE u32 fetch(U row, U group, f32 absent) const {
    return array.values ? array.fetch<f32>(row * U(rowStride) + group * U(groupStride)) : bitCast<u32>(absent);
  }
};

// A Source is a table.
struct Source {
  const u8* start;
  u64 pitch, step;  // in bytes: between rows, and between columns that are not encoded
  u64 pieces;       // in a row
  u64 format, rowBytes;
  Divisor group;  // pieces that share a scale
  Factors scale, bias;

  DEVICE const u8* column(u64 bytes) const { return opaque(start + bytes); }

  // at reads the pitch as a U, so that with 32 bits an address is one instruction.
  template <class U>
  DEVICE const u8* at(const u8* column, U row) const {
    return opaque(column + u64(row) * reinterpret_cast<const U&>(pitch));
  }
};

// With several columns, a PlainReader takes dense and aligned rows of whole pieces.
template <class T, int Columns, class Position>
struct PlainReader {
  using W = Wide<T>;
  using U = Position;
  using Raw = Pack<T, Columns>;
  static constexpr int kColumns = Columns, kPieces = sizeof(U) == 8 ? 1 : Columns == 1 ? 16 / sizeof(W) : 2, kRows = 4;

  const u8* start;

  PlainReader() = default;
  DEVICE PlainReader(const Source& s, U piece) : start(s.column(u64(piece) * (Columns > 1 ? sizeof(Raw) : s.step))) {}

  DEVICE Raw fetch(const Source& s, U row) const { return load(reinterpret_cast<const Raw*>(s.at(start, row))); }

  DEVICE static Pack<W, Columns> values(const Source&, const Raw& raw) {
    Pack<W, Columns> wide;
#pragma unroll
    for (int v = 0; v < Columns; v++) wide.at[v] = widen(raw.at[v]);
    return wide;
  }
};

// With four columns, a Decoder needs each piece in one group of the scales, and rows
// that are aligned as the format's blocks are, up to 4 bytes.
template <class Format, int Columns, class Position>
struct Decoder {
  using W = f32;
  using U = Position;
  using Raw = format::Codes;
  using Block = format::Block<Columns, Columns == 1 ? 1 : Format::kBytes % 4 ? 2 : 4>;
  static constexpr u32 kPerBlock = Format::kElements / Columns;

  // Where the whole row has one scale, more pieces share the work on it. They leave registers for fewer rows.
  static constexpr bool kRowwise = Format::kElements == 4 && !Format::kTakesScales;
  static constexpr int kColumns = Columns, kPieces = kRowwise ? 4 : 2, kRows = kRowwise ? 2 : 4;

  const u8 *start, *rowEnd;
  U group;
  u32 element;

  Decoder() = default;
  DEVICE Decoder(const Source& s, U piece) {
    U unused;
    group = divide(piece, s.group, unused);
    start = s.column(u64(piece / kPerBlock) * Format::kBytes);
    element = piece % kPerBlock * Columns;
    rowEnd = s.column(s.rowBytes);
  }

  DEVICE Raw fetch(const Source& s, U row) const {
    Raw raw = Format::read(Block{s.at(start, row), s.at(rowEnd, row)}, element);
    if constexpr (Format::kTakesScales) {
      raw.scale = bitCast<f32>(s.scale.fetch(row, group, raw.scale));
      raw.bias = bitCast<f32>(s.bias.fetch(row, group, raw.bias));
    }
    return raw;
  }

  DEVICE static Pack<W, Columns> values(const Source& s, Raw raw) {
    if constexpr (Format::kTakesScales) {
      raw.scale = s.scale.array.type.value(bitCast<u32>(raw.scale));
      raw.bias = s.bias.array.type.value(bitCast<u32>(raw.bias));
    }
    Pack<W, Columns> wide;
#pragma unroll
    for (int v = 0; v < Columns; v++) wide.at[v] = Format::code(raw.bytes, v) * raw.scale + raw.bias;
    return wide;
  }
};

// AnyDecoder serves the rare tables that no Decoder of four columns can. It chooses the
// format at run time, so that the formats share one slow kernel.
struct AnyDecoder {
  using W = f32;
  using U = u64;
  using Raw = Pack<f32, 1>;
  static constexpr int kColumns = 1, kPieces = 1, kRows = 1;

  const u8* start;
  U column;

  AnyDecoder() = default;
  DEVICE AnyDecoder(const Source& s, U column) : start(s.start), column(column) {}

  template <class Format>
  DEVICE Raw decode(const Source& s, U row) const {
    const Decoder<Format, 1, U> decoder(s, column);
    return decoder.values(s, decoder.fetch(s, row));
  }

  DEVICE Raw fetch(const Source& s, U row) const {
    u32 number = 0;
#define TRY(name) \
  if (u32(s.format) == ++number) return decode<format::name>(s, row);
    FOR_EACH_FORMAT(TRY)
#undef TRY
    return {};
  }

  DEVICE static Raw values(const Source&, Raw raw) { return raw; }
};

// A family that defines READER_KERNEL(name, Reader) makes its kernels with the last two.
#define PLAIN_READERS(T)                                               \
  READER_KERNEL(vector_##T, PlainReader<T, 16 / sizeof(Wide<T>), u32>) \
  READER_KERNEL(scalar_##T, PlainReader<T, 1, u32>)                    \
  READER_KERNEL(wide_##T, PlainReader<T, 1, u64>)
#define DECODER(name) READER_KERNEL(vector_##name, Decoder<format::name, 4, u32>)
#define FOR_EACH_DECODER   \
  FOR_EACH_FORMAT(DECODER) \
  READER_KERNEL(wide_encoded, AnyDecoder)
#define FOR_EACH_READER         \
  FOR_EACH_FLOAT(PLAIN_READERS) \
  FOR_EACH_DECODER
