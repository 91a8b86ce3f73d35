// One warp's rows of the batch, and how they move between global memory and its tiles.
#pragma once

#include "../common/reduce.cuh"
#include "engines.cuh"

namespace tmops {

// Offsets and sizes are in columns of tiles, as Buffers gives them.
template <class Engine>
class WarpRows {
 public:
  using Element = typename Engine::Element;
  static constexpr bool kTensorCores = sizeof(Element) == 2;
  static constexpr int kRowTiles = Engine::kRowTiles;
  static constexpr int kRows = kRowTiles * kTileSide;
  static constexpr int kColumnSize = kRowTiles * kTileSize;

  TM_DEVICE WarpRows(const MlpProblem& problem, Element* tiles) : problem_(problem), tiles_(tiles) {}

  // What lies beyond the array becomes zero. Complete only after finish_copies.
  TM_DEVICE void start_reading(void* array, int columns, Index first_row, int to) const {
    int first = each_whole_chunk(array, columns, first_row, to,
                                 [](Element* chunk, Element* global) { start_copy(chunk, global); });
    const Place place = chunk_place();
#pragma unroll 1
    for (; first - place.column < columns; first += kTileSide) {
      Pack<Element, 8> chunks[kRowTiles] = {};
      with_rows(array, [&](auto* data) {
#pragma unroll
        for (int m = 0; m < kRowTiles; ++m) {
          const Index row = first_row + m * kTileSide + place.row;
          const auto* from = data + (row * columns + first);
          const int count = row < problem_.batch ? columns - first : 0;
#pragma unroll
          for (int i = 0; i < 8; ++i) {
            if (i < count) convert(from[i], chunks[m].at[i]);
          }
        }
      });
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m)
        store_pack(column(to + first / kTileSide) + m * kTileSize + in_tile(place), chunks[m]);
    }
  }

  TM_DEVICE void write(void* array, int columns, Index first_row, int from) const {
    if (in_chunks(array, columns, first_row)) {
      each_whole_chunk(array, columns, first_row, from,
                       [](Element* chunk, Element* global) { store_pack(global, load_pack<8>(chunk)); });
      return;
    }
    // The warp's rows are one run of memory, so stores coalesce whatever their length.
    const int count = max(min(problem_.batch - first_row, Index{kRows}), Index{0}) * columns;
    const float per_column = fast_reciprocal(columns);
    with_rows(array, [&](auto* data) {
      data += first_row * columns;
#pragma unroll 2
      for (int at = engine_.lane; at < count; at += kWarp) {
        const unsigned row = (at + 0.5f) * per_column, index = at - row * columns;
        const Place place = {static_cast<int>(row % kTileSide), static_cast<int>(index % kTileSide)};
        convert(column(from + index / kTileSide)[row / kTileSide * kTileSize + in_tile(place)], data[at]);
      }
    });
  }

  TM_DEVICE Element* column(int index) const { return tiles_ + index * kColumnSize; }

 private:
  template <class Body>
  TM_DEVICE void with_rows(void* array, Body body) const {
    if (kTensorCores) {
      body(static_cast<Element*>(array));
    } else {
      with_pointer({array, problem_.input.dtype}, body);
    }
  }

  template <class From, class To>
  static TM_DEVICE void convert(From from, To& to) {
    to = narrow<To>(widen(from));
  }

  template <class T>
  static TM_DEVICE void convert(T from, T& to) {
    to = from;
  }

  // Each lane takes a chunk of 8 neighbours in every tile.
  TM_DEVICE Place chunk_place() const { return {engine_.lane / 2, engine_.lane % 2 * 8}; }

  // Whether chunks can move as 16 bytes.
  TM_DEVICE bool in_chunks(void* array, int columns, Index first_row) const {
    return kTensorCores && columns % 8 == 0 && reinterpret_cast<Index>(array) % 16 == 0 &&
           first_row + kRows <= problem_.batch;
  }

  // Returns the column of this lane's first chunk that was left.
  template <class Move>
  TM_DEVICE int each_whole_chunk(void* array, int columns, Index first_row, int buffer, Move move) const {
    const Place place = chunk_place();
    int first = place.column;
    if (!in_chunks(array, columns, first_row)) return first;
    Element* chunk = column(buffer) + in_tile(place);
    Element* global = static_cast<Element*>(array) + (first_row + place.row) * columns + first;
#pragma unroll 1
    for (; first < columns; first += kTileSide, chunk += kColumnSize, global += kTileSide) {
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m) move(chunk + m * kTileSize, global + m * kTileSide * columns);
    }
    return first;
  }

  const MlpProblem& problem_;
  Element* tiles_;
  Engine engine_;
};

}  // namespace tmops
