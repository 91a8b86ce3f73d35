# What torch has removed.

thc-blas-header:
  kind: header
  name: 'THC/THCBlas\.h'
  last: "1.7.1"
  port: Call at::cuda::blas or ATen's matrix products instead
thc-reduce-all-header:
  kind: header
  name: 'THC/THC(?:ReduceAll\.cuh|TensorRandom\.h)'
  last: "1.8.1"
  port: &aten Port the code to ATen
thc-apply-header:
  kind: header
  name: 'THC/THC(?:(?:Apply|Reduce|TensorInfo)\.cuh|TensorMath\.h)'
  last: "1.9.1"
  port: *aten
thc-header:
  kind: header
  name: '(?:THC/)?THC(?:General|Allocator|Numerics|ThrustAllocator|Tensor|Storage|DeviceTensor|AsmUtils)?\.(?:h|hpp|cuh)|(?:TH/)?TH(?:General)?\.h'
  last: "1.10.2"
  port: &thc >-
    Include ATen/cuda/CUDAContext.h instead and drop THCState (THCudaCheck is now C10_CUDA_CHECK, THCCeilDiv
    at::ceil_div, THCudaMalloc c10::cuda::CUDACachingAllocator::raw_alloc, and THError(format, ...) is
    TORCH_CHECK(false, message))
other-th-header:
  kind: header
  name: 'THC?/(?!THCAtomics|THCDeviceUtils)[\w./]+'
  last: "1.10.2"
  port: *aten
thc-stream:
  kind: identifier
  name: THCState_getCurrentStream
  in_sources: '\b(THCState_getCurrentStream)\('
  last: "1.4.0"
  port: Use at::cuda::getCurrentCUDAStream()
thc-blas:
  kind: identifier
  name: THCudaBlas_Sgemm
  in_sources: '\b(THCudaBlas_Sgemm)\('
  last: "1.7.1"
  port: Call at::cuda::blas::gemm or at::addmm instead
thc-names:
  kind: identifier
  name: 'THCState|THCudaCheck|THCCeilDiv|THCuda(?:Malloc|Free|Tensor)|THError|THArgCheck|THAssert|getTHCState'
  last: "1.10.2"
  port: *thc
at-check:
  kind: identifier
  name: AT_CHECK
  last: "1.4.0"
  port: Replace it with TORCH_CHECK (or pass -DAT_CHECK=TORCH_CHECK in CPPFLAGS and NVCC_APPEND_FLAGS)
at-warn:
  kind: identifier
  name: AT_WARN
  last: "1.4.0"
  port: Replace it with TORCH_WARN
at-index-error:
  kind: identifier
  name: AT_INDEX_ERROR
  last: "1.5.1"
  port: Replace it with TORCH_CHECK_INDEX
dispatch-and-half:
  kind: identifier
  name: AT_DISPATCH_ALL_TYPES_AND_HALF
  last: "2.5.1"
  port: Use AT_DISPATCH_ALL_TYPES_AND(at::kHalf, ...)
dispatch-type:
  api: '`.type()` in an AT_DISPATCH macro'
  in_sources: 'AT_DISPATCH_\w+\s*\([^";{]*?(?:\.|->)(type)\s*\(\s*\)\s*,'
  last: "2.5.1"
  port: Replace it with `.scalar_type()`
cuda-generator-header:
  kind: header
  name: 'ATen/CUDAGeneratorImpl\.h'
  last: "1.10.2"
  port: Include ATen/cuda/CUDAGeneratorImpl.h instead
legacy-th-header:
  kind: header
  name: 'ATen/LegacyTHFunctionsCUDA\.h'
  last: "1.9.1"
  port: Call the ATen functions instead
sparse-utils-header:
  kind: header
  name: 'ATen/SparseTensorUtils\.h'
  last: "2.0.1"
  port: Include ATen/native/SparseTensorUtils.h instead
variant-header:
  kind: header
  name: 'c10/util/variant\.h'
  last: "2.1.2"
  port: Use std::variant
