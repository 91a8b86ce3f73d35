# The TH and THC libraries, as C++ extensions used them. Where several rows name a header, the first counts.

thc-blas-header:
  kind: header
  name: 'THC/THCBlas\.h'
  last: "1.7.1"
  port: Call at::cuda::blas or ATen's matrix products instead
  mend: &blas THC's BLAS calls go to cuBLAS
  include: thc_blas.h
thc-device-tensor:
  kind: header
  name: '(?:THC/)?THCDeviceTensor(?:Utils)?\.cuh'
  last: "1.10.2"
  port: Use at::PackedTensorAccessor32
  mend: THCDeviceTensor is supplied
  include: thc_device_tensor.cuh
thc-numerics:
  kind: header
  name: '(?:THC/)?THC(?:Numerics|HalfAutoNumerics)\.cuh'
  last: "1.10.2"
  port: Use the operators and functions of C++, which at::Half has too
  mend: THCNumerics and ScalarConvert are supplied
  include: thc_numerics.cuh
thc-reduce-all-header:
  kind: header
  name: 'THC/THC(?:ReduceAll\.cuh|TensorRandom\.h)'
  last: "1.8.1"
  port: &aten Port the code to ATen
  mend: &headers the THC headers are supplied on top of ATen
  include: thc.h
thc-apply-header:
  kind: header
  name: 'THC/THC(?:(?:Apply|Reduce|TensorInfo)\.cuh|TensorMath\.h)'
  last: "1.9.1"
  port: *aten
  mend: *headers
  include: thc.h
thc-header:
  kind: header
  name: '(?:THC/)?THC(?:General|Allocator|ThrustAllocator|Tensor|Storage|AsmUtils)?\.(?:h|hpp|cuh)'
  last: "1.10.2"
  port: &thc >-
    Include ATen/cuda/CUDAContext.h instead and drop THCState (THCudaCheck is now C10_CUDA_CHECK, THCCeilDiv
    at::ceil_div, THCudaMalloc c10::cuda::CUDACachingAllocator::raw_alloc, and THError(format, ...) is
    TORCH_CHECK(false, message))
  mend: *headers
  include: thc.h
th-header:
  kind: header
  name: 'TH/[\w./]+|TH(?:General|Blas)?\.h'
  last: "1.10.2"
  port: Include ATen/ATen.h instead; THError(format, ...) is now TORCH_CHECK(false, message)
  mend: TH's error macros and BLAS are supplied on top of ATen
  include: th.h
thc-bare-header:
  kind: header
  name: '(THC(?:Atomics|DeviceUtils)\.cuh)'
  last: "1.10.2"
  port: Put THC/ before its name
  mend: THC's headers are found without their folder
  include: '<THC/\1>'
other-th-header:
  kind: header
  name: 'THC/(?!THCAtomics|THCDeviceUtils)[\w./]+'
  last: "1.10.2"
  port: *aten
  mend: *headers
  include: thc.h
thc-stream:
  kind: identifier
  name: 'THCState_getCurrent(?:Stream(?:OnDevice)?|DeviceProperties|BlasHandle|SparseHandle)'
  in_sources: '\bTHCState_getCurrentStream(?=\()'
  last: "1.4.0"
  port: Use at::cuda::getCurrentCUDAStream()
  mend: THC's current stream is torch's
  include: thc_stream.h
thc-blas:
  kind: identifier
  name: 'THCudaBlas_[SD](?:gemm(?:Batched|StridedBatched)?|gemv|ger|dot)'
  in_sources: '\bTHCudaBlas_[SD](?:gemm(?:Batched|StridedBatched)?|gemv|ger|dot)(?=\()'
  last: "1.7.1"
  port: Call at::cuda::blas::gemm or at::addmm instead
  mend: *blas
  include: thc_blas.h
thc-names:
  kind: identifier
  name: 'THCState|THCudaCheck|THCublasCheck|THCCeilDiv|THCRoundUp|THCuda(?:Malloc|Free)|THError|THArgCheck|THAssert(?:Msg)?'
  last: "1.10.2"
  port: *thc
  mend: THC's checks, allocator and helpers are supplied on top of ATen
  include: thc.h
thc-state:
  api: THC's state, from at::globalContext()
  in_sources: '[=(,]\s*[\w:]*globalContext\(\)\s*\.\s*lazyInitCUDA\(\)|\bgetTHCState\(\)'
  last: "1.10.2"
  port: Drop the state, which nothing needs any more
  mend: '`lazyInitCUDA()` and `getTHCState()` give a state again'
  include: thc_state.h
thc-global-state:
  api: torch's global THCState
  in_sources: '\bextern\s+THCState\s*\*\s*state\s*;'
  unless: '(?m)^\s*THCState\s*\*\s*state\b'
  last: "1.10.2"
  port: Drop the state, which nothing needs any more
  mend: the variable behind `extern THCState *state` is defined
  include: thc_global_state.h
