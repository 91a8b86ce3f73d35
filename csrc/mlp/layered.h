// What the layered MLP needs beside cuBLAS. Matrices are row-major and start on 16 bytes.
#pragma once

#include "../common/gpu.h"
#include "problem.h"

namespace tmops {

// Writes each layer's matrix in turn, in the input's type and with the hidden layers padded with zeros to `width`.
void pad_weights(const Gpu& gpu, const MlpProblem& problem, int width, void* to);

// Copies 16-bit rows, which may start anywhere, and pads them with zeros to a multiple of 8.
void pad_rows(const Gpu& gpu, Index rows, const void* from, int from_length, void* to, int to_length);

// Both work in place, on a multiple of 16 bytes.
void apply_activation(const Gpu& gpu, Activation activation, AnyArray values, Index count);
void apply_derivative(const Gpu& gpu, Activation activation, const void* outputs, AnyArray grad, Index count);

// Partial sums of a layer's weight gradient: `count` matrices of the padded size.
struct Slabs {
  const float* data;
  int count;
};

bool has_layer_gradient_kernel(const Gpu& gpu, Dtype dtype);

Slabs layer_gradient(const Gpu& gpu, const LayerGradient& layer);

// Adds the slabs, whose matrices are `outs` by `ins`, into that layer's part of the flat gradient.
void collect_layer(const Gpu& gpu, const MlpProblem& problem, int layer, Slabs slabs, int outs, int ins,
                   AnyArray grad_weights);

}  // namespace tmops
