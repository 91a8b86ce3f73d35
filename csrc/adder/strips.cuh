// How the kernels for 3 by 3 filters at stride 1 divide an image.
//
// A strip is 8 rows of one image. A column of a strip meets only 10 source values under each column of the filter, so
// they are loaded once for 24 terms. Strips are laid end to end and a tile is any 32 columns in a row, so that narrow
// and odd widths leave no lane idle. In shared memory each strip has two more columns, called slots, for its halo.
#pragma once

#include "../common/memory.cuh"
#include "../common/reduce.cuh"
#include "problem.h"

namespace tmops {

constexpr int kStripRows = 8, kHaloRows = kStripRows + 2;
constexpr int kNarrowestStrip = 7;
constexpr int kMostStripsInTile = (kNarrowestStrip + kWarp - 2) / kNarrowestStrip + 1;
constexpr int kMostSlots = kWarp + 2 * kMostStripsInTile;
constexpr int kStripChannels = 16;  // for each block

// Target pixel (y, x) meets the source's 3 by 3 pixels from (y - padding, x - padding) on.
struct Strips {
  Planes source, target;
  int padding;
  unsigned in_image, count, tiles;
};

// Offsets are from the start of the tile's first image, and are for channel 0.
class StripTile {
 public:
  struct Column {
    int offset, rows;  // no rows if it lies past the last strip
  };

  struct HaloValue {
    int offset;  // -1 for padding
    int slot, row;
  };

  TM_DEVICE StripTile(const Strips& strips, unsigned tile)
      : strips_(strips),
        first_strip_(tile * kWarp / strips.target.width),
        first_x_(tile * kWarp - first_strip_ * strips.target.width),
        image_(first_strip_ / strips.in_image),
        slots_(slot_of(kWarp - 1) + 3) {}

  template <class T>
  TM_DEVICE T* first_image(T* array, const Planes& planes) const {
    return array + static_cast<Index>(image_) * (planes.channels * planes.height * planes.width);
  }

  // The first of the three slots that a column meets.
  TM_DEVICE int slot_of(int column) const { return column + 2 * quotient(first_x_ + column, strips_.target.width); }

  TM_DEVICE Column column(int index) const {
    const int later = quotient(first_x_ + index, strips_.target.width);
    const Origin strip = origin(later, strips_.target);
    return {strip.offset + strip.y * strips_.target.width + first_x_ + index - later * strips_.target.width,
            strip.exists ? strips_.target.height - strip.y : 0};
  }

  // The tile's source values are numbered along rows. Past the last one, `row` is kHaloRows or more.
  TM_DEVICE HaloValue halo_value(int index) const {
    const int row = quotient(index, slots_), slot = index - row * slots_, pitch = strips_.target.width + 2;
    const int later = quotient(first_x_ + slot, pitch);
    const Origin strip = origin(later, strips_.source);
    const unsigned y = strip.y + row - strips_.padding, x = first_x_ + slot - later * pitch - strips_.padding;
    const bool exists = strip.exists && row < kHaloRows && y < strips_.source.height && x < strips_.source.width;
    return {exists ? static_cast<int>(strip.offset + y * strips_.source.width + x) : -1, slot, row};
  }

 private:
  struct Origin {
    bool exists;
    int offset, y;
  };

  // Exact below 2^20, in a fifth of an integer division's instructions.
  static TM_DEVICE int quotient(int a, int b) { return (a + 0.5f) * fast_reciprocal(b); }

  TM_DEVICE Origin origin(int later, const Planes& planes) const {
    const int strip = first_strip_ - image_ * strips_.in_image + later, images = quotient(strip, strips_.in_image);
    return {first_strip_ + later < strips_.count, images * (planes.channels * planes.height * planes.width),
            static_cast<int>(strip - images * strips_.in_image) * kStripRows};
  }

  const Strips& strips_;
  unsigned first_strip_;
  int first_x_;
  unsigned image_;
  int slots_;
};

// The 10 values of one slot, Width at a time.
template <int Width>
TM_DEVICE Pack<float, 12> load_slot(const float* slot) {
  Pack<float, 12> values = {};
#pragma unroll
  for (int row = 0; row < kHaloRows; row += Width) {
    const Pack<float, Width> part = load_pack<Width>(slot + row);
#pragma unroll
    for (int i = 0; i < Width; ++i) values.at[row + i] = part.at[i];
  }
  return values;
}

}  // namespace tmops
