// How the threads of a block share the lines of an array: the traversal under every softmax-like kernel.
#pragma once

#include "memory.cuh"
#include "reduce.cuh"

namespace tmops {

constexpr int kMaxLineThreads = 512;
constexpr int kRowDepth = 16;    // elements that a thread has in flight along a row
constexpr int kColumnDepth = 8;  // and along a column

// Rows (inner == 1): threadIdx.x runs along a line and moves 16 bytes at a time. A line that starts or ends off a
// 16-byte boundary has those edges done singly, so a vocabulary of 50257 is as fast as a round one.
// Columns: threadIdx.x runs across neighbouring lines, which is what coalesces, and threadIdx.y along them.
//
// A block takes segment blockIdx.y of its lines. Callbacks get (index in the segment, element of `first`, element of
// `second`).
template <class T, bool Rows, int Inputs = 1>
class LineWalker {
 public:
  TM_DEVICE LineWalker(const Lines& lines, Index block, int segment, const T* first, const T* second = nullptr)
      : line_(Rows ? block * blockDim.y + threadIdx.y : block * blockDim.x + threadIdx.x),
        stride_(Rows ? 1 : lines.inner),
        length_(line_ < lines.count ? min(segment, lines.length - static_cast<int>(blockIdx.y) * segment) : 0) {
    const Index outer = Rows ? line_ : line_ / lines.inner;
    start_ = (outer * lines.length + blockIdx.y * segment) * stride_ + (line_ - outer * stride_);
    inputs_[0] = first + start_;
    if (Inputs == 2) inputs_[Inputs - 1] = second + start_;
    // Outputs are fresh allocations, so edges line up with an input's exactly when that is aligned too.
    const bool aligned = (reinterpret_cast<Index>(first) | reinterpret_cast<Index>(second)) % 16 == 0;
    head_ = !Rows ? 0 : aligned ? min(length_, static_cast<int>(-start_ & (kWidth - 1))) : length_;
    packs_ = (length_ - head_) / kWidth;
  }

  TM_DEVICE Index line() const { return line_; }
  TM_DEVICE bool exists() const { return length_ > 0; }
  TM_DEVICE bool leads() const { return exists() && lane() == 0; }
  TM_DEVICE float element(int index) const { return widen(inputs_[0][index * stride_]); }

  // Says that the line's values will not be used. Columns share cache lines with their neighbours and save nothing.
  TM_DEVICE void skip_reading() { reading_ = !Rows; }

  // Starts the loads that `write` needs first. A scan leaves them there too.
  TM_DEVICE void hold_last() {
    if (last() >= 0) fetch(last());
  }

  template <class Visit>
  TM_DEVICE void scan(Visit visit) {
    each_edge([&](int index, float first, float second) { visit(index, first, second); });
#pragma unroll 1
    for (int pack = lane(); pack < packs_; pack += kDepth * lanes()) {
      fetch(pack);
      each_held(pack, [&](int index, const Pack<T, kWidth>& first, const Pack<T, kWidth>& second) {
#pragma unroll
        for (int i = 0; i < kWidth; ++i) visit(index + i, widen(first.at[i]), widen(second.at[i]));
      });
    }
  }

  // Follows a scan or hold_last, and runs backwards: the last loads are still in registers and the ones before are the
  // likeliest to be cached, so a short line is read only once.
  template <class Compute>
  TM_DEVICE void write(T* output, Compute compute) {
    output += start_;
#pragma unroll 1
    for (int pack = last(); pack >= 0; pack -= kDepth * lanes()) {
      if (pack != last()) fetch(pack);
      T* to = output + (head_ + pack * kWidth) * stride_;
      each_held(pack, [&](int index, const Pack<T, kWidth>& first, const Pack<T, kWidth>& second) {
        Pack<float, kWidth> results;
#pragma unroll
        for (int i = 0; i < kWidth; ++i) results.at[i] = compute(index + i, widen(first.at[i]), widen(second.at[i]));
        store_floats(to, results);
        to += distance();
      });
    }
    each_edge([&](int index, float first, float second) { output[index] = narrow<T>(compute(index, first, second)); });
  }

  // Divides the numbers below `count` among the threads that share a line.
  template <class Visit>
  TM_DEVICE void share(int count, Visit visit) const {
#pragma unroll 1
    for (int i = lane(); exists() && i < count; i += lanes()) visit(i);
  }

  // Combines a value across the threads that share a line. Every thread of the block must call it.
  template <class Op>
  TM_DEVICE float combine(float value, Op op) const {
    if (Rows) return lanes() <= kWarp ? warp_reduce(value, op, lanes()) : block_reduce(value, op);
    if (lanes() == 1) return value;
    __shared__ float of_thread[kMaxLineThreads];
    __syncthreads();  // an earlier call may still be reading
    of_thread[threadIdx.y * blockDim.x + threadIdx.x] = value;
    __syncthreads();
    value = of_thread[threadIdx.x];
#pragma unroll 1
    for (int other = 1; other < lanes(); ++other) value = op(value, of_thread[other * blockDim.x + threadIdx.x]);
    return value;
  }

 private:
  static constexpr int kWidth = Rows ? 16 / sizeof(T) : 1;
  static constexpr int kDepth = Rows ? kRowDepth / kWidth : kColumnDepth;

  TM_DEVICE int lane() const { return Rows ? threadIdx.x : threadIdx.y; }
  TM_DEVICE int lanes() const { return Rows ? blockDim.x : blockDim.y; }

  TM_DEVICE Index distance() const { return lanes() * kWidth * stride_; }  // between one thread's packs
  TM_DEVICE int last() const { return lane() + ((packs_ - 1 - lane()) & -(kDepth * lanes())); }

  TM_DEVICE void fetch(int first_pack) {
#pragma unroll
    for (int i = 0; i < Inputs; ++i) {
      const T* from = inputs_[i] + (head_ + first_pack * kWidth) * stride_;
#pragma unroll
      for (int d = 0; d < kDepth; ++d, from += distance()) {
        if (reading_ && first_pack + d * lanes() < packs_) held_[i][d] = load_pack<kWidth>(from);
      }
    }
  }

  template <class Body>
  TM_DEVICE void each_held(int first_pack, Body body) const {
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      const int pack = first_pack + d * lanes();
      if (pack < packs_) body(head_ + pack * kWidth, held_[0][d], held_[Inputs - 1][d]);
    }
  }

  template <class Body>
  TM_DEVICE void each_edge(Body body) const {
#pragma unroll 1
    for (int edge = lane(); Rows && edge < length_ - packs_ * kWidth; edge += lanes()) {
      const int index = edge < head_ ? edge : edge + packs_ * kWidth;
      body(index, widen(inputs_[0][index]), widen(inputs_[Inputs - 1][index]));
    }
  }

  Index line_, stride_, start_;
  int length_, head_, packs_;
  bool reading_ = true;
  const T* inputs_[Inputs];
  Pack<T, kWidth> held_[Inputs][kDepth] = {};
};

}  // namespace tmops
