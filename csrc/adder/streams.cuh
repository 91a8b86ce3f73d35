// Loading for loops in which every instruction that is not arithmetic shows in the time.
#pragma once

#include "../common/memory.cuh"

namespace tmops {

static __device__ float zero_elements[3];  // all zero bits, so zero in every type

// Runs of up to three elements a fixed distance apart. Padding is a stream that stays on real zeros, and needs no test.
template <class T>
class Stream {
 public:
  TM_DEVICE void open(bool exists, const T* first, unsigned step) {
    at_ = exists ? first : reinterpret_cast<const T*>(zero_elements);
    step_ = exists ? step : 0;
  }

  TM_DEVICE const T* next() {
    const T* run = at_;
    at_ += step_;
    return run;
  }

 private:
  const T* at_;
  unsigned step_;
};

// Takes steps two at a time, with both steps' loads first. Operands that `fetch` leaves alone are zero.
template <class Operands, class Fetch, class Use>
TM_DEVICE void in_pairs(int count, Fetch fetch, Use use) {
  Operands first = {}, second = {};
#pragma unroll 1
  for (; count > 1; count -= 2) {
    fetch(first);
    fetch(second);
    use(first);
    use(second);
  }
  if (count < 1) return;
  fetch(first);
  use(first);
}

}  // namespace tmops
