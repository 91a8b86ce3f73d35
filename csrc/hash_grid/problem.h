#pragma once

#include "../common/types.h"

namespace tmops {

constexpr int kMaxGridDims = 5;
constexpr int kMaxGridLevels = 64;

// A vertex v is row `offset + mix(v[d] * multipliers[d]) % size`, where mix is xor if hashed and otherwise a sum.
struct GridLevel {
  float scale;
  unsigned offset, size;
  unsigned reciprocal;  // floor((2^32 - 1) / size)
  unsigned multipliers[kMaxGridDims];
  bool hashed;
};

struct GridProblem {
  Index count;
  const float* points;
  AnyArray table;
  int dims, features, level_count;
  float bound, inverse_extent, shift;
  bool smooth;
  GridLevel levels[kMaxGridLevels];
};

}  // namespace tmops
