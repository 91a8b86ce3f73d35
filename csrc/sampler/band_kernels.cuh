// The image's gradient under a grid that has few samples, summed in shared memory.
//
// Sums in global memory must be zeroed, and for a 16-bit image rounded, which then costs more than the samples do. So a
// block takes a band of rows, adds up the samples that touch it, and writes each pixel once.
#pragma once

#include "corners.cuh"

namespace tmops {

constexpr int kBandFloats = 8192;
constexpr int kSortThreads = 1024, kMostBands = 4095;

// If bands are many, an image's samples are sorted by row first, in at most 32 parts that are each sorted alone. Key 2
// b is for samples that lie between bands b - 1 and b, and 2 b + 1 for those within band b.
struct Bands {
  int rows, count;       // in a band, and in a plane
  int channels, groups;  // in a block, and in an image; a block has several only if a band is a whole plane
  int part_size, parts;
  int* order;   // [N, samples], or null if each block goes through all samples
  int* starts;  // [N, parts, 2 * count + 2]: where each key starts in `order`
};

TM_DEVICE Point grid_point(const SampleProblem& problem, Index image, int row, int column) {
  Point point;
  with_pointer(problem.points, [&](const auto* grid) {
    grid += offset_of(problem.grid_strides, image, 0) + within_plane(problem.grid_strides, row, column);
    point = {widen(grid[0]), widen(grid[problem.grid_strides.channel])};
  });
  return {fmaf(point.x, problem.axes[0].scale, problem.axes[0].offset),
          fmaf(point.y, problem.axes[1].scale, problem.axes[1].offset)};
}

// Returns this lane's place among those with its key, or -1 for a key of -1. A run of equal keys takes one atomic.
TM_DEVICE int take_place(int* counts, int key, int lane) {
  const int before = __shfl_up_sync(kWholeWarp, key, 1);
  const unsigned heads = __ballot_sync(kWholeWarp, lane == 0 || key != before), later = heads & ~1u << lane;
  const int head = 31 - __clz(heads ^ later), end = later ? __ffs(later) - 1 : kWarp;
  const int first = __shfl_sync(kWholeWarp, lane == head && key >= 0 ? atomicAdd(counts + key, end - head) : 0, head);
  return key >= 0 ? first + lane - head : -1;
}

// A counting sort of one part. Samples that miss the image are left out.
__global__ void __launch_bounds__(kSortThreads) sort_samples_kernel(SampleProblem problem, Bands bands) {
  __shared__ int counts[2 * kMostBands + 2], of_warp[kSortThreads / kWarp];
  const Index image = blockIdx.x / bands.parts;
  const int lane = threadIdx.x % kWarp, samples = problem.rows * problem.columns;
  const int first = blockIdx.x % bands.parts * bands.part_size, end = min(first + bands.part_size, samples);
  const auto place_samples = [&](int* order) {
#pragma unroll 1
    for (int sample = first + threadIdx.x; sample - lane < end; sample += kSortThreads) {
      int key = -1;
      if (sample < end) {
        const int bottom =
            Corners(problem.in, grid_point(problem, image, sample / problem.columns, sample % problem.columns)).top + 1;
        if (bottom >= 0) key = bottom / bands.rows * 2 + (bottom % bands.rows != 0);
      }
      const int place = take_place(counts, key, lane);
      if (order && place >= 0) order[place] = sample;
    }
  };
  const int keys = 2 * bands.count + 2, each = (keys + kSortThreads - 1) / kSortThreads;
  const int first_key = threadIdx.x * each, end_key = min(first_key + each, keys);
#pragma unroll 1
  for (int key = first_key; key < end_key; ++key) counts[key] = 0;
  __syncthreads();
  place_samples(nullptr);
  __syncthreads();

  int count = 0;
#pragma unroll 1
  for (int key = first_key; key < end_key; ++key) count += counts[key];
  const int through = warp_scan(count, lane);
  if (lane == kWarp - 1) of_warp[threadIdx.x / kWarp] = through;
  __syncthreads();
  const int earlier = __shfl_sync(kWholeWarp, warp_scan(of_warp[lane], lane) - of_warp[lane], threadIdx.x / kWarp);
#pragma unroll 1
  for (int key = first_key, start = first + earlier + through - count; key < end_key; ++key) {
    const int next = start + counts[key];
    counts[key] = bands.starts[static_cast<Index>(blockIdx.x) * keys + key] = start;
    start = next;
  }
  __syncthreads();
  place_samples(bands.order + image * samples);
}

// The samples that may touch one band, numbered from 0. Lane i knows part i, so the whole warp must call these.
class BandSamples {
 public:
  int count;

  TM_DEVICE BandSamples(const SampleProblem& problem, const Bands& bands, Index image, int band, int lane)
      : count(problem.rows * problem.columns), order_(bands.order ? bands.order + image * count : nullptr) {
    if (!order_) return;
    const int* starts = bands.starts + ((image * bands.parts + lane) * (2 * bands.count + 2) + 2 * band);
    const int begin = lane < bands.parts ? starts[0] : 0, end = lane < bands.parts ? starts[3] : 0;
    through_ = warp_scan(end - begin, lane);
    shift_ = end - through_;
    count = __shfl_sync(kWholeWarp, through_, kWarp - 1);
  }

  TM_DEVICE int at(int index) const {
    if (!order_) return index;
    int part = 0;
#pragma unroll
    for (int step = kWarp / 2; step > 0; step /= 2) {
      if (__shfl_sync(kWholeWarp, through_, part + step - 1) <= index) part += step;
    }
    return order_[index + __shfl_sync(kWholeWarp, shift_, part)];
  }

 private:
  const int* order_;
  int through_, shift_;
};

// Atomics on floats in shared memory retry until they win. So where many lanes sample one cell, the first takes the
// shares of all, and the others are told that they have nothing left to add. A cell of -1 has nothing to begin with.
TM_DEVICE bool merge_crowds(int cell, float (&shares)[4], int lane) {
  bool adds = cell >= 0;
#pragma unroll 1
  for (unsigned waiting = __ballot_sync(kWholeWarp, adds); waiting;) {
    const int first = __ffs(waiting) - 1;
    const bool joins = cell == __shfl_sync(kWholeWarp, cell, first);
    const unsigned crowd = __ballot_sync(kWholeWarp, joins);
    if (__popc(crowd) < 6) break;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const float total = warp_reduce(joins ? shares[corner] : 0.f, Sum());
      if (joins) shares[corner] = total;
    }
    adds &= !joins || lane == first;
    waiting ^= crowd;
  }
  return adds;
}

__global__ void __launch_bounds__(kTileThreads, kMostResidentTiles - 1)
    band_gradient_kernel(SampleProblem problem, Bands bands, AnyArray grad, AnyArray grad_input) {
  constexpr int kPack = 8;
  __shared__ __align__(16) float sums[kBandFloats + kPack];
  const Planes& in = problem.in;
  const int lane = threadIdx.x % kWarp, band = blockIdx.x % bands.count, first_row = band * bands.rows;
  const int first_channel = blockIdx.x / bands.count % bands.groups * bands.channels;
  const Index image = blockIdx.x / bands.count / bands.groups;
  const BandSamples samples(problem, bands, image, band, lane);
  const int channels = min(bands.channels, in.channels - first_channel), rows = min(bands.rows, in.height - first_row);
  // The block's pixels are one run of the gradient. Its sums are shifted so that packs of both are aligned.
  const Index start = ((image * in.channels + first_channel) * in.height + first_row) * in.width;
  const int begin = start % kPack, end = begin + channels * rows * in.width;
#pragma unroll 4
  for (int at = 4 * threadIdx.x; at < end; at += 4 * kTileThreads) store_pack(sums + at, Pack<float, 4>{});
  __syncthreads();

  const int items = channels * samples.count;
#pragma unroll 1
  for (int item = threadIdx.x; item - lane < items; item += kTileThreads) {
    const int index = min(item, items - 1), c = channels > 1 ? index / samples.count : 0;
    const int sample = samples.at(index - c * samples.count), row = sample / problem.columns;
    const int column = sample - row * problem.columns;
    // The loads come first, so that they are in flight together.
    const Index from =
        offset_of(problem.grad_strides, image, first_channel + c) + within_plane(problem.grad_strides, row, column);
    const unsigned bits = load_bits(grad, from);
    const Corners corners(in, grid_point(problem, image, row, column));
    const float g = widen(grad.dtype, bits);
    const int top = corners.top - first_row;
    float shares[4];
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) shares[corner] = corners.weight(corner) * g;
    const bool touches = item < items && corners.top > -2 && top >= -1 && top < rows;
    const int cell = (c * (rows + 1) + top + 1) * (in.width + 1) + corners.left + 1;
    if (!merge_crowds(touches ? cell : -1, shares, lane)) continue;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const unsigned y = top + corner / 2;
      if (corners.exists[corner] && y < rows)
        atomicAdd(sums + (begin + (c * rows + y) * in.width + corners.left + corner % 2), shares[corner]);
    }
  }
  __syncthreads();

  with_pointer(grad_input, [&](auto* to) {
    to += start - begin;
    const int whole_begin = min((begin + kPack - 1) / kPack * kPack, end),
              whole_end = max(end / kPack * kPack, whole_begin);
#pragma unroll 2
    for (int at = whole_begin + kPack * threadIdx.x; at < whole_end; at += kPack * kTileThreads) {
      store_floats(to + at, load_pack<kPack>(sums + at));
    }
    const int head = begin + threadIdx.x, tail = whole_end + threadIdx.x;
    if (head < whole_begin) store_floats(to + head, load_pack<1>(sums + head));
    if (tail < end) store_floats(to + tail, load_pack<1>(sums + tail));
  });
}

}  // namespace tmops
