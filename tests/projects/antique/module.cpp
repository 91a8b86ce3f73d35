#include <torch/torch.h>

at::Tensor filled(at::Tensor like, int64_t count);
at::Tensor cpu_product(at::Tensor a, at::Tensor b);
at::Tensor product(at::Tensor a, at::Tensor b);
at::Tensor transposed(at::Tensor x);
int array_size();
int kilohertz();
int driver();
void scale(float* x, int count);
void reduce(float* x);
void add_doubles(double* x);
void sample(float* image, int width, int height, int* indices, float* out, bool is_linear);
void shuffle_sum(float* x);
void volatile_sum(float* x);
void twice(float* x, int count);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("filled", filled);
  m.def("cpu_product", cpu_product);
  m.def("product", product);
  m.def("transposed", transposed);
  m.def("array_size", array_size);
  m.def("kilohertz", kilohertz);
  m.def("driver", driver);
  m.def("scale", [](at::Tensor x) { scale(x.data<float>(), x.numel()); });
  m.def("reduce", [](at::Tensor x) { reduce(x.data<float>()); });
  m.def("add_doubles", [](at::Tensor x) { add_doubles(x.data<double>()); });
  m.def("sample", [](at::Tensor image, at::Tensor indices, at::Tensor out, bool is_linear) {
    sample(image.data<float>(), image.size(1), image.size(0), indices.data<int>(), out.data<float>(), is_linear);
  });
  m.def("shuffle_sum", [](at::Tensor x) { shuffle_sum(x.data<float>()); });
  m.def("volatile_sum", [](at::Tensor x) { volatile_sum(x.data<float>()); });
  m.def("twice", [](at::Tensor x) { twice(x.data<float>(), x.numel()); });
}
