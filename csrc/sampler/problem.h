#pragma once

#include "../common/types.h"

namespace tmops {

// Where -1 and +1 lie: on the image's edges, on the centres of its edge pixels, or the latter with a base grid that
// stops one step short of +1, as in stn.pytorch.
enum class Alignment { kEdges, kCentres, kShortGrid };

// One axis of the sampled image. A normalised coordinate n is pixel `scale * n + offset`. The base grid is folded in
// on the host, in double precision, so that an identity theta lands exactly on pixels: output pixel (row, column) has
// scale * base = origin[0] + step[0] * column in x, and origin[1] + step[1] * row in y.
struct Axis {
  float scale, offset, step[2], origin[2];
};

// Inputs are read where they lie, since a few samples may cost far less than a copy. A grid's channels are x and y.
struct Strides {
  Index image, channel;
  int row, column;
};

struct SampleProblem {
  Index batch;
  Planes in;
  int rows, columns;
  Axis axes[2];     // x, then y
  AnyArray points;  // a contiguous theta [N, 2, 3] if affine, otherwise a grid [N, rows, columns, 2]
  bool affine;
  Strides input_strides, grid_strides, grad_strides;
};

}  // namespace tmops
