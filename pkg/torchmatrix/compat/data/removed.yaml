# What torch has removed. `explain` finds these in a compiler's messages, and `init` in a project's sources.
#
#   kind        header, identifier or module: what `name` is. A row without one is matched by a pattern of `explain`.
#   name        a regular expression for the whole name.
#   api         what to call it, where no name does.
#   in_sources  a regular expression that finds a use in C++ sources. A header needs none.
#   last_torch  the newest release whose published wheel still has it. Only that of ffi was not checked against a wheel.
#   port        what to do about it, as the start of a sentence.

thc-blas-header:
  kind: header
  name: 'THC/THCBlas\.h'
  last_torch: "1.7.1"
  port: Call at::cuda::blas or ATen's matrix products instead
thc-reduce-all-header:
  kind: header
  name: 'THC/THC(?:ReduceAll\.cuh|TensorRandom\.h)'
  last_torch: "1.8.1"
  port: &aten Port the code to ATen
thc-apply-header:
  kind: header
  name: 'THC/THC(?:(?:Apply|Reduce|TensorInfo)\.cuh|TensorMath\.h)'
  last_torch: "1.9.1"
  port: *aten
thc-header:
  kind: header
  name: '(?:THC/)?THC(?:General|Allocator|Numerics|ThrustAllocator|Tensor|Storage|DeviceTensor|AsmUtils)?\.(?:h|hpp|cuh)|(?:TH/)?TH(?:General)?\.h'
  last_torch: "1.10.2"
  port: &thc >-
    Include ATen/cuda/CUDAContext.h instead and drop THCState (THCudaCheck is now C10_CUDA_CHECK, THCCeilDiv
    at::ceil_div, THCudaMalloc c10::cuda::CUDACachingAllocator::raw_alloc, and THError(format, ...) is
    TORCH_CHECK(false, message))
other-th-header:
  kind: header
  name: 'THC?/(?!THCAtomics|THCDeviceUtils)[\w./]+'
  last_torch: "1.10.2"
  port: *aten
thc-stream:
  kind: identifier
  name: THCState_getCurrentStream
  in_sources: '\b(THCState_getCurrentStream)\('
  last_torch: "1.4.0"
  port: Use at::cuda::getCurrentCUDAStream()
thc-blas:
  kind: identifier
  name: THCudaBlas_Sgemm
  in_sources: '\b(THCudaBlas_Sgemm)\('
  last_torch: "1.7.1"
  port: Call at::cuda::blas::gemm or at::addmm instead
thc-names:
  kind: identifier
  name: 'THCState|THCudaCheck|THCCeilDiv|THCuda(?:Malloc|Free|Tensor)|THError|THArgCheck|THAssert|getTHCState'
  last_torch: "1.10.2"
  port: *thc
at-check:
  kind: identifier
  name: AT_CHECK
  last_torch: "1.4.0"
  port: Replace it with TORCH_CHECK (or pass -DAT_CHECK=TORCH_CHECK in CPPFLAGS and NVCC_APPEND_FLAGS)
at-warn:
  kind: identifier
  name: AT_WARN
  last_torch: "1.4.0"
  port: Replace it with TORCH_WARN
at-index-error:
  kind: identifier
  name: AT_INDEX_ERROR
  last_torch: "1.5.1"
  port: Replace it with TORCH_CHECK_INDEX
dispatch-and-half:
  kind: identifier
  name: AT_DISPATCH_ALL_TYPES_AND_HALF
  last_torch: "2.5.1"
  port: Use AT_DISPATCH_ALL_TYPES_AND(at::kHalf, ...)
dispatch-type:
  api: '`.type()` in an AT_DISPATCH macro'
  in_sources: 'AT_DISPATCH_\w+\s*\([^";{]*?(?:\.|->)(type)\s*\(\s*\)\s*,'
  last_torch: "2.5.1"
  port: Replace it with `.scalar_type()`
cuda-generator-header:
  kind: header
  name: 'ATen/CUDAGeneratorImpl\.h'
  last_torch: "1.10.2"
  port: Include ATen/cuda/CUDAGeneratorImpl.h instead
legacy-th-header:
  kind: header
  name: 'ATen/LegacyTHFunctionsCUDA\.h'
  last_torch: "1.9.1"
  port: Call the ATen functions instead
sparse-utils-header:
  kind: header
  name: 'ATen/SparseTensorUtils\.h'
  last_torch: "2.0.1"
  port: Include ATen/native/SparseTensorUtils.h instead
variant-header:
  kind: header
  name: 'c10/util/variant\.h'
  last_torch: "2.1.2"
  port: Use std::variant
ffi:
  api: torch.utils.ffi
  last_torch: "0.4.1"
  port: Rewrite the binding for torch.utils.cpp_extension
six:
  kind: module
  name: 'torch\._six'
  last_torch: "1.13.1"
  port: Use the standard library (str, math.inf, collections.abc)
six-names:
  last_torch: "1.8.1"
  port: Use the standard library (collections.abc, int)
