// The hash grid's scattered requests and nothing else: no points are read, nothing is interpolated and no output is
// written. Three dimensions and two features; neighbouring lanes take a cell's two sides in x, as the operator's do.
#include <cuda_runtime.h>

struct Level {
  float scale;
  unsigned offset, size, hashed, multipliers[3];
};

enum Request { kRead4, kRead8, kAdd, kAddToRecord };

constexpr int kTurns = 4;

__device__ unsigned coordinate(unsigned point, int axis, float scale) {
  unsigned bits = (3 * point + axis) * 0x9e3779b1u;
  bits = (bits ^ bits >> 15) * 0x85ebca6bu;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
  return bits * (scale / 4294967296.f) + 0.5f;
}

__device__ void add_pair(float2* to) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(to, make_float2(1.f, 1.f));
#else
  atomicAdd(&to->x, 1.f), atomicAdd(&to->y, 1.f);
#endif
}

// `group` levels go through all points together. A record is a cell's 8 corners side by side, and takes 8 lanes.
template <Request What>
__global__ void requests_kernel(const Level* levels, int group, unsigned points, void* table, unsigned* sink) {
  constexpr int kLanes = What == kAddToRecord ? 8 : 2;
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, side = thread % kLanes;
  const unsigned first = thread / kLanes / group * kTurns;
  if (first >= points) return;
  const Level level = levels[thread / kLanes % group];
  unsigned seen = 0;
#pragma unroll
  for (unsigned point = first; point != first + kTurns; ++point) {
    unsigned cell[3];
    for (int axis = 0; axis < 3; ++axis) cell[axis] = coordinate(point, axis, level.scale);
    if (What == kAddToRecord) {
      const unsigned number = cell[0] + cell[1] * level.multipliers[1] + cell[2] * level.multipliers[2];
      add_pair(static_cast<float2*>(table) + 8 * (level.offset + number) + side);
    }
#pragma unroll
    for (int corner = 0; corner < (What == kAddToRecord ? 0 : 4); ++corner) {
      const unsigned x = cell[0] + side, y = (cell[1] + corner % 2) * level.multipliers[1];
      const unsigned z = (cell[2] + corner / 2) * level.multipliers[2];
      const unsigned row =
          level.offset + (level.hashed ? (x ^ y ^ z) & (level.size - 1) : min(x + y + z, level.size - 1));
      if (What == kRead4) seen += static_cast<const unsigned*>(table)[row];
      if (What == kRead8) seen += static_cast<const uint2*>(table)[row].x ^ static_cast<const uint2*>(table)[row].y;
      if (What == kAdd) add_pair(static_cast<float2*>(table) + row);
    }
  }
  if (seen == 0x12345678) *sink = seen;  // so that the loads are not dropped
}

extern "C" int make_requests(int what, const Level* levels, int group, unsigned points, void* table, unsigned* sink) {
  const auto kernel = what == kRead4   ? requests_kernel<kRead4>
                      : what == kRead8 ? requests_kernel<kRead8>
                      : what == kAdd   ? requests_kernel<kAdd>
                                       : requests_kernel<kAddToRecord>;
  const unsigned threads = points / kTurns * group * (what == kAddToRecord ? 8 : 2);
  kernel<<<(threads + 255) / 256, 256>>>(levels, group, points, table, sink);
  return cudaGetLastError();
}
