// Where the MLP keeps things. Every matrix is padded with zeros to whole tiles of 16 by 16.
#pragma once

#include "../common/portability.cuh"
#include "problem.h"

#define TM_ANYWHERE __host__ TM_DEVICE

namespace tmops {

constexpr int kTileSide = 16;
constexpr int kTileSize = kTileSide * kTileSide;

struct Place {
  int row, column;
};

// A tile is row-major, so that 32 bytes of global memory stay together when they are copied in the background. Every
// other run of four rows has its halves swapped, which keeps ldmatrix free of bank conflicts.
TM_DEVICE int in_tile(Place place) { return place.row * kTileSide + (place.column ^ (place.row & 4) * 2); }

// The network's sizes in tiles.
struct Network {
  int inputs, width, outputs, hidden;

  TM_ANYWHERE int fan_in(int layer) const { return layer == 0 ? inputs : width; }
  TM_ANYWHERE int fan_out(int layer) const { return layer == hidden ? outputs : width; }
  TM_ANYWHERE int weights_before(int layer) const { return layer == 0 ? 0 : width * (inputs + (layer - 1) * width); }
  TM_ANYWHERE int weights() const { return weights_before(hidden) + width * outputs; }

  TM_DEVICE int layer_of_weight(int at) const {
    return at < weights_before(1) ? 0 : min(hidden, 1 + (at - weights_before(1)) / (width * width));
  }

  // The weight gradient is divided into jobs of 2 by 2 tiles. This is the same network in those units.
  TM_ANYWHERE Network in_jobs() const { return {(inputs + 1) / 2, (width + 1) / 2, (outputs + 1) / 2, hidden}; }
};

constexpr int kJobSize = 4 * kTileSize;

struct Job {
  int layer, out_tile, in_tile;

  TM_DEVICE Job(const Network& network, int index) {
    const Network jobs = network.in_jobs();
    layer = jobs.layer_of_weight(index);
    index -= jobs.weights_before(layer);
    out_tile = 2 * (index / jobs.fan_in(layer));
    in_tile = 2 * (index % jobs.fan_in(layer));
  }
};

// A warp's own activations, as columns of tiles. With two stages, the next rows arrive while these are worked on.
// The forward alternates between two buffers; the backward keeps every layer's input, and its output's gradient.
struct Buffers {
  Network network;
  bool backward;
  bool in_registers;  // whether the forward keeps hidden layers there, and needs no buffers for them
  int stages;

  TM_ANYWHERE int packed_weights() const { return network.weights() * (backward ? 2 : 1); }
  TM_ANYWHERE int stage_size() const { return network.inputs + (backward ? network.outputs : 0); }
  TM_ANYWHERE int widest() const {
    return !in_registers && network.width > network.outputs ? network.width : network.outputs;
  }

  TM_ANYWHERE int input_of(int layer, int stage) const {
    if (layer == 0) return stage * stage_size();
    return stages * stage_size() + (backward ? (layer - 1) * network.width : layer % 2 * widest());
  }

  // Layer -1 stands for the network's input.
  TM_ANYWHERE int gradient_of(int layer, int stage) const {
    if (layer == network.hidden) return stage * stage_size() + network.inputs;
    return stages * stage_size() + (2 * network.hidden - 1 - layer) * network.width;
  }

  TM_ANYWHERE int size() const {
    return backward ? gradient_of(-1, 0) + network.inputs : stages * stage_size() + 2 * widest();
  }
};

// The place of a weight in the caller's flat vector, or -1 for padding.
TM_DEVICE int flat_weight(const MlpProblem& problem, int layer, int out, int in) {
  const int fan_in = layer == 0 ? problem.inputs : problem.width;
  const int fan_out =
      layer < problem.hidden ? problem.width : (problem.outputs + kTileSide - 1) / kTileSide * kTileSide;
  const int before = layer == 0 ? 0 : problem.width * (problem.inputs + (layer - 1) * problem.width);
  return out < fan_out && in < fan_in ? before + out * fan_in + in : -1;
}

// The same, but the last layer's surplus rows are not part of the network, whatever they hold.
TM_DEVICE int used_weight(const MlpProblem& problem, int layer, int out, int in) {
  return layer < problem.hidden || out < problem.outputs ? flat_weight(problem, layer, out, in) : -1;
}

}  // namespace tmops
