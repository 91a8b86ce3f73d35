# What torch has removed from its C++ API, the TH libraries aside.

dispatch-type:
  api: '`.type()` in an AT_DISPATCH macro'
  in_sources: 'AT_DISPATCH_\w+\s*\([^";{]*?(?:\.|->)type\s*\(\s*\)\s*,'
  error: '\bconver(?:t|sion)\b.*DeprecatedTypeProperties.* to .*ScalarType'
  last: "2.5.1"
  port: Replace it with `.scalar_type()`
  mend: dispatch macros take `.type()` again
  include: dispatch_type.h
  patch: {'(AT_DISPATCH_\w+\s*\([^";{]*?(?:\.|->))type(\s*\(\s*\)\s*,)': '\1scalar_type\2'}
at-check:
  kind: identifier
  name: AT_CHECK
  in_sources: '\bAT_CHECK(?=\s*\()'
  last: "1.4.0"
  port: Replace it with TORCH_CHECK
  mend: AT_CHECK is TORCH_CHECK
  include: torch_macros.h
  patch: {'\bAT_CHECK(?=\s*\()': TORCH_CHECK}
at-warn:
  kind: identifier
  name: AT_WARN
  in_sources: '\bAT_WARN(?=\s*\()'
  last: "1.4.0"
  port: Replace it with TORCH_WARN
  mend: AT_WARN is TORCH_WARN
  include: torch_macros.h
  patch: {'\bAT_WARN(?=\s*\()': TORCH_WARN}
at-index-error:
  kind: identifier
  name: AT_INDEX_ERROR
  in_sources: '\bAT_INDEX_ERROR(?=\s*\()'
  last: "1.5.1"
  port: Replace it with TORCH_CHECK_INDEX(false, ...)
  mend: AT_INDEX_ERROR is a TORCH_CHECK_INDEX that fails
  include: torch_macros.h
  patch: {'\bAT_INDEX_ERROR\s*\(': 'TORCH_CHECK_INDEX(false, '}
torch-macros:
  kind: identifier
  name: 'AT_ERROR|AT_ASSERTM?|CAFFE2_API|C10_UNUSED'
  port: Use its TORCH_* successor
  mend: torch's deprecated macros are defined by their successors
  include: torch_macros.h
dispatch-and-half:
  kind: identifier
  name: 'AT_DISPATCH_ALL_TYPES_AND_HALF(?:_AND_COMPLEX)?'
  in_sources: '\bAT_DISPATCH_ALL_TYPES_AND_HALF(?:_AND_COMPLEX)?(?=\s*\()'
  last: "2.5.1"
  port: Use AT_DISPATCH_ALL_TYPES_AND(at::kHalf, ...)
  mend: the dispatch macros that end in _AND_HALF are defined again
  include: dispatch_macros.h
  patch: {'\b(AT_DISPATCH_ALL_TYPES)_AND_HALF(_AND_COMPLEX|)\s*\(': '\1\2_AND(at::ScalarType::Half, '}
aten-type:
  api: at::Type
  in_sources: '\bat::Type\b'
  last: "1.1.0"
  port: Use at::TensorOptions
  mend: at::Type became at::DeprecatedTypeProperties, which `.type()` returns
  in_copy: true
  patch: {'\bat::Type\b': 'at::DeprecatedTypeProperties'}
aten-factories:
  api: a factory that takes the type first
  in_sources: '\bat::(?:zeros|ones)\s*\(\s*(?:\w+\.type\(\)|(?:at|torch)::(?:CPU|CUDA)\()'
  last: "0.4.1"
  port: Write at::zeros(sizes, tensor.options())
  mend: at::zeros and at::ones take the type first again
  include: aten_factories.h
type-factories:
  api: a factory method of `.type()`
  in_sources: '\.type\(\)\.(?:tensor|zeros|ones)\s*\('
  last: "0.4.1"
  port: Write at::empty(sizes, tensor.options())
  mend: '`x.type().tensor(...)` became `at::empty(x.type(), ...)`, and `zeros` and `ones` likewise'
  in_copy: true
  error: 'no (?:matching function for call to \Wempty\(|instance of (?:overloaded )?function "at::empty")'
  include: aten_factories.h
  patch:
    '\b(?<![.>])(\w+\.type\(\))\.tensor\s*\(\s*\)': 'at::empty(\1)'
    '\b(?<![.>])(\w+\.type\(\))\.tensor\s*\(': 'at::empty(\1, '
    '\b(?<![.>])(\w+\.type\(\))\.(zeros|ones)\s*\(': 'at::\2(\1, '
tensor-to-c:
  api: Tensor::toCFloat and its kin
  in_sources: '\.toC(?:Float|Double|Int|Long|Byte)\(\)'
  last: "0.4.1"
  port: Use `.item<T>()`
  mend: '`.toCFloat()` and its kin became `.item<T>()`'
  in_copy: true
  patch:
    '\.toCFloat\(\)': '.template item<float>()'
    '\.toCDouble\(\)': '.template item<double>()'
    '\.toCInt\(\)': '.template item<int>()'
    '\.toCLong\(\)': '.template item<int64_t>()'
    '\.toCByte\(\)': '.template item<uint8_t>()'
context-stream:
  api: a CUDA method of at::globalContext()
  in_sources: 'globalContext\(\)\s*\.\s*get(?:CurrentCUDAStream|CurrentDeviceProperties|CurrentCUDABlasHandle)\b'
  last: "0.4.1"
  port: Call the function of that name in at::cuda
  mend: '`at::globalContext().getCurrentCUDAStream()` and its kin became the functions in at::cuda'
  in_copy: true
  patch:
    '(?:\b\w+::)?\bglobalContext\(\)\s*\.\s*(get(?:CurrentCUDAStream|CurrentDeviceProperties|CurrentCUDABlasHandle))\b': 'at::cuda::\1'
jit-register-operators:
  api: torch::jit::RegisterOperators with a function
  in_sources: '\btorch::jit::RegisterOperators\s*\(\s*(?:"|\)\s*\.\s*op\b)'
  last: "1.2.0"
  port: Use torch::RegisterOperators, or TORCH_LIBRARY
  mend: torch::jit::RegisterOperators became torch::RegisterOperators
  in_copy: true
  patch: {'\btorch::jit::(RegisterOperators\s*\(\s*(?:"|\)\s*\.\s*op\b))': 'torch::\1'}
c10-standard-names:
  kind: identifier
  name: >-
    c10::(?:optional|nullopt(?:_t)?|make_optional|in_place|string_view|to_string|variant|visit|get_if|holds_alternative|monostate)|c10::(?:guts::)?(?:apply|array|conjunction|disjunction|make_unique|to_string|void_t)
  last: "2.1.2"
  port: Use the name in std
  mend: c10's copies of the standard library are the standard library's own
  include: c10_standard_names.h
aten-includes:
  port: Include the header that declares it
  mend: '{header} is included, as torch no longer brings it in'
  supplies:
    <ATen/cuda/CUDAContext.h>: '(?:at|c10)::cuda|(?:at::(?:cuda::)?)?getCurrent(?:CUDAStream|DeviceProperties|CUDABlasHandle)|cudaStream_t'
    <ATen/cuda/Exceptions.h>: 'AT_CUDA_CHECK|C10_CUDA_CHECK|C10_CUDA_KERNEL_LAUNCH_CHECK'
    <ATen/cuda/Atomic.cuh>: 'gpuAtomicAdd(?:NoReturn)?'
    <ATen/AccumulateType.h>: '(?:at::)?acc_type'
    <ATen/Dispatch.h>: 'AT_DISPATCH_(?:ALL|FLOATING|INTEGRAL)_TYPES(?:_AND[2-9]?)?|AT_DISPATCH_FLOATING_TYPES_AND_HALF'
    <ATen/Parallel.h>: 'at::(?:parallel_for|get_num_threads|get_thread_num)'
    <c10/cuda/CUDAGuard.h>: '(?:at|c10)::(?:cuda::)?(?:Optional)?CUDA(?:Stream)?Guard'
cuda-generator-header:
  kind: header
  name: 'ATen/CUDAGenerator(?:Impl)?\.h'
  last: "1.10.2"
  port: Include ATen/cuda/CUDAGeneratorImpl.h instead
  mend: ATen/CUDAGeneratorImpl.h is found in ATen/cuda
  include: <ATen/cuda/CUDAGeneratorImpl.h>
sparse-utils-header:
  kind: header
  name: 'ATen/SparseTensorUtils\.h'
  last: "2.0.1"
  port: Include ATen/native/SparseTensorUtils.h instead
  mend: ATen/SparseTensorUtils.h is found in ATen/native
  include: <ATen/native/SparseTensorUtils.h>
variant-header:
  kind: header
  name: 'c10/util/(?:variant|in_place)\.h'
  last: "2.1.2"
  port: Use std::variant
  mend: c10/util/variant.h is the standard library's variant
  include: c10_standard_names.h
aten-early-headers:
  kind: header
  name: 'ATen/(?:Error|Half|Type|core/Error|core/Half|cuda/CUDAHalf|cuda/CUDATensorMethods|cuda/CUDATypeConversion)\.(?:h|cuh)'
  last: "1.1.0"
  port: Include ATen/ATen.h instead
  mend: the headers of torch 0.4 and 1.0 that are gone are ATen/ATen.h
  include: <ATen/ATen.h>
legacy-th-header:
  kind: header
  name: 'ATen/LegacyTHFunctionsCUDA\.h'
  last: "1.9.1"
  port: Call the ATen functions instead
cxx11-abi:
  api: a hard-coded _GLIBCXX_USE_CXX11_ABI
  port: Take that flag out, since torch sets it
  mend: the hard-coded _GLIBCXX_USE_CXX11_ABI became this torch's own
