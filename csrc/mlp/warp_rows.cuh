// One warp's rows of the batch, and how they move between global memory and its tiles.
#pragma once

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
    const auto whole = [](Element* chunk, Element* global) { start_copy(chunk, global); };
    each_chunk(array, columns, first_row, to, whole, [&](Element* chunk, Index at, int count) {
      Pack<float, 8> values = {};
      with_rows(array, [&](auto* data) {
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          if (i < count) values.at[i] = widen(data[at + i]);
        }
      });
      store_floats(chunk, values);
    });
  }

  TM_DEVICE void write(void* array, int columns, Index first_row, int from) const {
    const auto whole = [](Element* chunk, Element* global) { store_pack(global, load_pack<8>(chunk)); };
    each_chunk(array, columns, first_row, from, whole, [&](Element* chunk, Index at, int count) {
      with_rows(array, [&](auto* data) {
#pragma unroll 1
        for (int i = 0; i < count; ++i) store_floats(data + at + i, load_floats<1>(chunk + i));
      });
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

  // Each lane takes 8 neighbours in every tile: as 16 bytes with `whole` where it can, or else the `count` that exist.
  template <class Whole, class Part>
  TM_DEVICE void each_chunk(void* array, int columns, Index first_row, int buffer, Whole whole, Part part) const {
    const bool aligned = kTensorCores && columns % 8 == 0 && reinterpret_cast<Index>(array) % 16 == 0;
    const Place place = {engine_.lane / 2, engine_.lane % 2 * 8};
    Element* chunk = column(buffer) + in_tile(place);
    const Index row = first_row + place.row;
    int first = place.column;
    if (aligned && first_row + kRows <= problem_.batch) {
      Element* global = static_cast<Element*>(array) + row * columns + first;
#pragma unroll 1
      for (; first < columns; first += kTileSide, chunk += kColumnSize, global += kTileSide) {
#pragma unroll
        for (int m = 0; m < kRowTiles; ++m) whole(chunk + m * kTileSize, global + m * kTileSide * columns);
      }
    }
#pragma unroll 1
    for (; first - place.column < columns; first += kTileSide, chunk += kColumnSize) {
#pragma unroll 1
      for (int m = 0; m < kRowTiles; ++m) {
        const int count = row + m * kTileSide < problem_.batch ? min(8, columns - first) : 0;
        part(chunk + m * kTileSize, (row + m * kTileSide) * columns + first, count);
      }
    }
  }

  const MlpProblem& problem_;
  Element* tiles_;
  Engine engine_;
};

}  // namespace tmops
