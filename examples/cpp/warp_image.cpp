// Uses torch and torchmatrix_ops from C++, with no Python: rotates an image that lives in the program's own GPU memory.
#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <cuda_runtime_api.h>

#include <chrono>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

constexpr int kSide = 300, kChannels = 4;

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

// torchmatrix_ops.affine_sample. The library exports no function: its operators are found through the dispatcher.
at::Tensor affine_sample(const at::Tensor& images, const at::Tensor& theta) {
  static const auto sample = c10::Dispatcher::singleton().findSchemaOrThrow("torchmatrix_ops::sample", "");
  const int64_t align_corners = 0;
  std::vector<c10::IValue> stack = {images, theta, images.size(2), images.size(3), align_corners};
  sample.callBoxed(&stack);
  return stack[0].toTensor();
}

// A launch returns at once, so the clock is only read while the GPU is idle.
double microseconds_per_call(const at::Tensor& images, const at::Tensor& theta) {
  constexpr int kCalls = 200;
  affine_sample(images, theta);  // the first call of a size loads code and allocates
  check(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < kCalls; ++call) affine_sample(images, theta);
  check(cudaDeviceSynchronize());
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kCalls;
}

void run() {
  // Neither needs a GPU, so a wrong link line shows on any machine.
  if (!at::detail::getCUDAHooks().hasCUDART()) throw std::runtime_error("libtorch_cuda.so was not linked");
  c10::Dispatcher::singleton().findSchemaOrThrow("torchmatrix_ops::sample", "");
  std::cout << "torch's CUDA backend and torchmatrix_ops are loaded" << std::endl;
  if (!at::hasCUDA()) throw std::runtime_error("the rest needs a CUDA GPU, and there is none");

  std::cout << at::ones({3, 4}, at::kCUDA) << "\n";

  // An RGBA frame, as a decoder or renderer would leave it. The tensor neither copies nor owns the memory.
  std::vector<unsigned char> pixels(kSide * kSide * kChannels);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = i % 251;
  void* memory = nullptr;
  check(cudaMalloc(&memory, pixels.size()));
  const std::unique_ptr<void, cudaError_t (*)(void*)> owner(memory, cudaFree);
  check(cudaMemcpy(memory, pixels.data(), pixels.size(), cudaMemcpyHostToDevice));
  const at::Tensor frame = at::from_blob(memory, {1, kSide, kSide, kChannels}, at::device(at::kCUDA).dtype(at::kByte));

  const at::Tensor image = frame.permute({0, 3, 1, 2}).to(at::kFloat).contiguous();
  const at::Tensor quarter_turn = at::tensor({0.f, -1.f, 0.f, 1.f, 0.f, 0.f}).view({1, 2, 3}).cuda();
  const float error =
      (affine_sample(image, quarter_turn).cpu() - image.cpu().rot90(1, {2, 3})).abs().max().item<float>();
  std::cout << "a quarter turn differs from rot90 by " << error << "\n";
  if (!(error < 0.01f)) throw std::runtime_error("that is too much");

  for (const int batch : {1, 20}) {
    const double time = microseconds_per_call(image.repeat({batch, 1, 1, 1}), quarter_turn.repeat({batch, 1, 1}));
    std::cout << "batch of " << batch << ": " << time << " us a call, " << time / batch << " us an image\n";
  }
}

}  // namespace

int main() {
  try {
    run();
  } catch (const std::exception& error) {
    std::cerr << "warp_image: " << error.what() << "\n";
    return 1;
  }
}
