// All bindings in one file: parsing torch's headers is most of what a binding costs to compile.
#include "adder/binding.h"
#include "cross_entropy/binding.h"
#include "hash_grid/binding.h"
#include "mlp/binding.h"
#include "mlp/layered_binding.h"
#include "sampler/binding.h"
#include "taylor_softmax/binding.h"

TORCH_LIBRARY(torchmatrix_ops, library) {
  tmops::adder_binding::define_operators(library);
  tmops::cross_entropy_binding::define_operators(library);
  tmops::hash_grid_binding::define_operators(library);
  tmops::layered_mlp_binding::define_operators(library);
  tmops::mlp_binding::define_operators(library);
  tmops::sampler_binding::define_operators(library);
  tmops::taylor_softmax_binding::define_operators(library);
}
