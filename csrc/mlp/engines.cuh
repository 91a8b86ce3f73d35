// Three ways for a warp to multiply tiles, behind one interface. Each accumulates in fp32, 8 numbers a lane.
//
//   place(lane, i)        where accumulator i lies in its tile; 2 p and 2 p + 1 are neighbours in a row
//   weight_position(..)   how the engine wants a tile of weights [output, input] stored
//   rows, weights         operands of activations times transposed weights, for one of kSteps parts of a tile's depth
//   left, right           operands of one tile transposed times another, for the weight gradient
//   store                 rounds accumulators into a tile
#pragma once

#include "../common/memory.cuh"
#include "layout.cuh"

namespace tmops {

// Tensor cores apply ReLU and its derivative while storing. For the latter, a `mask` tile holds ReLU's output.
enum class Finish { kPlain, kRectify, kMask };

// Plain multiply-adds: for fp32, and for 16-bit types on GPUs with no tensor cores for them. Tiles hold fp32.
struct ScalarEngine {
  using Element = float;
  static constexpr int kRowTiles = 1, kSteps = 4, kUnroll = 1;
  using Rows = Pack<Pack<float, 4>, 4>;  // [row][depth]
  using Columns = Pack<float, 8>;        // [column][depth]
  int lane = threadIdx.x;

  static TM_DEVICE Place place(int lane, int i) { return {lane / 8 * 4 + i / 2, lane % 8 * 2 + i % 2}; }
  static TM_DEVICE int weight_position(int out, int in) { return in / 4 * 64 + out * 4 + in % 4; }

  TM_DEVICE Rows rows(const float* tile, int step) const {
    Rows a;
#pragma unroll
    for (int r = 0; r < 4; ++r) a.at[r] = load_pack<4>(tile + in_tile({lane / 8 * 4 + r, 4 * step}));
    return a;
  }

  TM_DEVICE Columns weights(const float* tile, int step) const { return load_pack<8>(tile + step * 64 + lane % 8 * 8); }

  TM_DEVICE Rows left(const float* tile, int step) const {
    Rows a;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const Pack<float, 4> stored = load_pack<4>(tile + in_tile({4 * step + k, lane / 8 * 4}));
#pragma unroll
      for (int r = 0; r < 4; ++r) a.at[r].at[k] = stored.at[r];
    }
    return a;
  }

  TM_DEVICE Columns right(const float* tile, int step) const {
    Columns b;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const Pack<float, 2> stored = load_pack<2>(tile + in_tile({4 * step + k, lane % 8 * 2}));
      b.at[k] = stored.at[0], b.at[4 + k] = stored.at[1];
    }
    return b;
  }

  template <bool Transposed>
  static TM_DEVICE void multiply(float (&sums)[8], const Rows& a, const Columns& b) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
#pragma unroll
      for (int i = 0; i < 8; ++i) sums[i] = fmaf(a.at[i / 2].at[k], b.at[i % 2 * 4 + k], sums[i]);
    }
  }

  template <Finish>
  TM_DEVICE void store(float* tile, const float*, const float (&sums)[8]) const {
#pragma unroll
    for (int i = 0; i < 8; i += 2) store_pack(tile + in_tile(place(lane, i)), Pack<float, 2>{{sums[i], sums[i + 1]}});
  }
};

struct NoEngine {};

// With `Chained`, only an engine that RegisterChain can use will do.
template <class T, bool Chained = false>
struct EngineFor {
  using Type = NoEngine;
};

template <>
struct EngineFor<float> {
  using Type = ScalarEngine;
};

#if TM_ARCH >= 700
template <class T, Finish How>
TM_DEVICE unsigned finished_pair(const float* sums, unsigned mask) {
  const unsigned pair = narrow_pair<T, How == Finish::kRectify>(sums[0], sums[1]);
  return How == Finish::kMask ? pair & nonzero_mask(mask) : pair;
}
#endif

#if TM_ARCH >= 750
template <class T>
struct TensorEngine {
  using Element = T;
  // Two row tiles halve the traffic for weights, but Turing lacks the shared memory.
  static constexpr int kRowTiles = TM_ARCH >= 800 ? 2 : 1, kSteps = 1, kUnroll = 2;
  using Rows = Pack<unsigned, 4>;
  using Columns = Pack<unsigned, 4>;
  int lane = threadIdx.x;

  static TM_DEVICE Place place(int lane, int i) { return {lane / 4 + (i & 2) * 4, lane % 4 * 2 + i % 2 + (i & 4) * 2}; }

  // Each lane's share of the tile is contiguous, so weights need neither shared memory nor ldmatrix.
  static TM_DEVICE int weight_position(int out, int in) {
    return (out % 8 * 4 + in % 8 / 2) * 8 + out / 8 * 4 + in / 8 * 2 + in % 2;
  }

  TM_DEVICE Rows rows(const T* tile, int) const { return matrices<false>(tile, lane); }
  TM_DEVICE Columns weights(const T* tile, int) const {
    return load_pack<4>(reinterpret_cast<const unsigned*>(tile) + 4 * lane);
  }
  // Transposing a tile also swaps its two off-diagonal matrices.
  TM_DEVICE Rows left(const T* tile, int) const {
    return matrices<true>(tile, lane % 8 + (lane & 8) * 2 + (lane & 16) / 2);
  }
  TM_DEVICE Columns right(const T* tile, int) const { return matrices<true>(tile, lane); }

  template <bool Transposed>
  static TM_DEVICE void multiply(float (&sums)[8], const Rows& a, const Columns& b) {
    mma_m16n8k16(T{}, sums, a.at, b.at);
    mma_m16n8k16(T{}, sums + 4, a.at, b.at + 2);
  }

  template <Finish How>
  TM_DEVICE void store(T* tile, const T* mask, const float (&sums)[8]) const {
    Rows pairs = How == Finish::kMask ? rows(mask, 0) : Rows{};
#pragma unroll
    for (int p = 0; p < 4; ++p) pairs.at[p] = finished_pair<T, How>(sums + 2 * p, pairs.at[p]);
    put(tile, pairs);
  }

  // The reverse of `rows`.
  TM_DEVICE void put(T* tile, const Rows& pairs) const {
#if TM_ARCH >= 900
    store_matrices(tile + matrix_row(lane), pairs.at);
#else
#pragma unroll
    for (int p = 0; p < 4; ++p) *reinterpret_cast<unsigned*>(tile + in_tile(place(lane, 2 * p))) = pairs.at[p];
#endif
  }

 private:
  // Row i % 8 of 8 by 8 matrix i / 8. The matrices are numbered down the left of the tile, and then down the right.
  static TM_DEVICE int matrix_row(int i) { return in_tile({i & 15, (i & 16) / 2}); }

  template <bool Transposed>
  static TM_DEVICE Rows matrices(const T* tile, int row) {
    Rows result;
    load_matrices<Transposed>(result.at, tile + matrix_row(row));
    return result;
  }
};
#elif TM_ARCH >= 700
// Volta multiplies 8 by 8 by 4 in each of four groups of 8 lanes, which here take the quarters of a tile.
template <class T>
struct TensorEngine {
  using Element = T;
  static constexpr int kRowTiles = 1, kSteps = 4, kUnroll = 1;
  using Rows = Pack<unsigned, 2>;
  using Columns = Pack<unsigned, 2>;
  int lane = threadIdx.x;

  static TM_DEVICE Place place(int lane, int i) {
    return {first_row(lane) + lane % 2 + (i & 2), (lane & 8) + (i & 4) + (lane & 2) + i % 2};
  }
  static TM_DEVICE int weight_position(int out, int in) { return ScalarEngine::weight_position(out, in); }

  TM_DEVICE Rows rows(const T* tile, int step) const {
    return four(tile + in_tile({first_row(lane) + lane % 4, 4 * step}));
  }
  TM_DEVICE Columns weights(const T* tile, int step) const {
    return four(tile + weight_position(first_column(lane) + lane % 4, 4 * step));
  }
  TM_DEVICE Rows left(const T* tile, int step) const {
    return four(tile + in_tile({4 * step + lane % 4, first_row(lane)}));
  }
  TM_DEVICE Columns right(const T* tile, int step) const {
    return four(tile + in_tile({4 * step + lane % 4, first_column(lane)}));
  }

  template <bool Transposed>
  static TM_DEVICE void multiply(float (&sums)[8], const Rows& a, const Columns& b) {
    mma_m8n8k4<Transposed>(sums, a.at, b.at);
  }

  template <Finish How>
  TM_DEVICE void store(T* tile, const T* mask, const float (&sums)[8]) const {
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
      const int at = in_tile(place(lane, i));
      const unsigned masking = How == Finish::kMask ? *reinterpret_cast<const unsigned*>(mask + at) : 0;
      *reinterpret_cast<unsigned*>(tile + at) = finished_pair<T, How>(sums + i, masking);
    }
  }

 private:
  static TM_DEVICE int first_row(int lane) { return (lane & 4) * 2 + (lane & 16) / 4; }
  static TM_DEVICE int first_column(int lane) { return (lane & 8) + (lane & 16) / 4; }
  static TM_DEVICE Rows four(const T* from) { return load_pack<2>(reinterpret_cast<const unsigned*>(from)); }
};
#endif

#if TM_ARCH >= 700
template <>
struct EngineFor<Half> {
  using Type = TensorEngine<Half>;
};
#endif

#if TM_ARCH >= 800
template <bool Chained>
struct EngineFor<BFloat16, Chained> {
  using Type = TensorEngine<BFloat16>;
};

template <>
struct EngineFor<Half, true> : EngineFor<Half> {};
#endif

// Whether EngineFor has tensor cores for a type, in code that was compiled for `architecture`.
TM_ANYWHERE bool has_tensor_engine(int architecture, Dtype dtype) {
  return dtype != Dtype::kFloat && architecture >= (dtype == Dtype::kHalf ? 70 : 80);
}

// Where there is no engine, a kernel is empty and is never launched.
template <class Engine, class Body>
TM_DEVICE void with_engine(Engine engine, Body body) {
  body(engine);
}

template <class Body>
TM_DEVICE void with_engine(NoEngine, Body) {}

}  // namespace tmops
