# What CUDA and its C++ libraries have removed or changed.

warp-lockstep:
  of: CUDA
  api: code that relies on a warp running in lockstep
  port: Add __syncwarp(), and use the *_sync intrinsics with the right masks
  mend: archs from sm_70 are made from compute_61, which keeps a warp in lockstep
warp-masks:
  of: CUDA
  api: a warp intrinsic without `_sync`
  port: Use the `_sync` form with the right mask
  mend: its intrinsics act on the threads that happen to be together, so results may change
texture-references:
  of: CUDA
  last: "11.8"
  api: texture references
  in_sources: '(?m)^[ \t]*(?:static\s+)?texture\s*<'
  error: 'error: texture is not a template'
  port: Use texture objects
  mend: texture references are served by texture objects
  include: texture_references.cuh
  flags: {nvcc: [-std=c++17]}
  arguments: {'^--?std[=\n]c\+\+(?:03|11|14)\n': ''}
texture-headers:
  of: CUDA
  last: "11.8"
  kind: header
  name: '(?:cuda_texture_types|texture_fetch_functions|cuda_surface_types|surface_functions)\.h'
  port: Include cuda_runtime.h instead
  mend: the headers of texture references are cuda_runtime.h
  include: <cuda_runtime.h>
own-atomic-add:
  of: CUDA
  api: an atomicAdd of its own for doubles
  error: 'function "atomicAdd\(double \*, double\)" has already been defined'
  port: Put it under `#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600`
  mend: the project's own atomicAdd for doubles has another name, beside CUDA's
  include: own_atomic_add.cuh
runtime-calls:
  of: CUDA
  last: "12.9"
  kind: identifier
  name: 'cudaThread(?:Synchronize|Exit|[GS]etLimit|[GS]etCacheConfig)'
  in_sources: '\bcudaThread(?:Synchronize|Exit|[GS]etLimit|[GS]etCacheConfig)(?=\s*\()'
  error: '\bconver(?:t|sion)\b.*\Wint\W+ to \W+cudaMemLocation'
  port: Use the cudaDevice* call, or give the device as a cudaMemLocation
  mend: cudaThreadSynchronize, cudaMemPrefetchAsync and their kin take their old forms again
  include: cuda_runtime_calls.h
cufft-results:
  of: CUDA
  last: "12.9"
  kind: identifier
  name: 'CUFFT_(?:INCOMPLETE_PARAMETER_LIST|PARSE_ERROR|LICENSE_ERROR)'
  port: Take that case out, since cuFFT no longer returns it
  mend: the results that cuFFT no longer returns are defined again
  include: cufft_results.h
device-properties:
  of: CUDA
  last: "12.9"
  api: a field that cudaDeviceProp has lost
  in_sources: >-
    \bcudaDeviceProp\b[\s\S]*(?:\.|->)(?:clockRate|memoryClockRate|deviceOverlap|kernelExecTimeoutEnabled|computeMode|singleToDoublePrecisionPerfRatio)\b
  error: '\Wcuda_device_attribute\W+ (?:is undefined|was not declared)'
  port: Ask cudaDeviceGetAttribute for it
  mend: the fields that cudaDeviceProp has lost are read as attributes of that device
  in_copy: true
  include: device_attribute.h
  patch:
    '(?<![\w.>])(\w+(?:(?:\.|->)\w+|\[\w+\])*)(?:\.|->)clockRate\b': 'cuda_device_attribute(\1, cudaDevAttrClockRate)'
    '(?<![\w.>])(\w+(?:(?:\.|->)\w+|\[\w+\])*)(?:\.|->)memoryClockRate\b': 'cuda_device_attribute(\1, cudaDevAttrMemoryClockRate)'
    '(?<![\w.>])(\w+(?:(?:\.|->)\w+|\[\w+\])*)(?:\.|->)deviceOverlap\b': 'cuda_device_attribute(\1, cudaDevAttrGpuOverlap)'
    '(?<![\w.>])(\w+(?:(?:\.|->)\w+|\[\w+\])*)(?:\.|->)kernelExecTimeoutEnabled\b': 'cuda_device_attribute(\1, cudaDevAttrKernelExecTimeout)'
    '(?<![\w.>])(\w+(?:(?:\.|->)\w+|\[\w+\])*)(?:\.|->)computeMode\b': 'cuda_device_attribute(\1, cudaDevAttrComputeMode)'
    '(?<![\w.>])(\w+(?:(?:\.|->)\w+|\[\w+\])*)(?:\.|->)singleToDoublePrecisionPerfRatio\b': 'cuda_device_attribute(\1, cudaDevAttrSingleToDoublePrecisionPerfRatio)'
template-stubs:
  of: CUDA
  last: "12.9"
  api: a kernel template that one file defines and another launches
  # An explicit instantiation, or a declaration with no definition after it.
  in_sources: >-
    \btemplate\s+(?:void\s+)?__global__|\btemplate\s*<[^;{]*>\s*__global__[^;{(]*?(\w+)\s*\([^;{]*\)\s*;(?![\s\S]*\b\1\s*\([^;{]*\)\s*\{)
  port: Pass -static-global-template-stub=false to nvcc
  mend: a kernel template can be launched from another file again
  flags: {nvcc: [-static-global-template-stub=false]}
device-link:
  of: CUDA
  api: relocatable device code with no device link
  port: Pass dlink=True to CUDAExtension
  mend: the relocatable device code got the device link that it lacked
nvtx-header:
  of: CUDA
  last: "11.8"
  kind: header
  name: '(nvToolsExt\w*\.h)'
  port: Include it from nvtx3/, and link no library for it
  mend: NVTX's headers are found in nvtx3/
  include: '<nvtx3/\1>'
nvtx-library:
  of: CUDA
  last: "11.8"
  api: the library nvToolsExt
  error: 'cannot find -lnvToolsExt'
  port: Link no library for it, since NVTX 3 needs none
  mend: -lnvToolsExt was dropped, since NVTX 3 needs no library
  arguments: {'^-l\n?nvToolsExt\n': "-ldl\n"}
cccl-folder:
  of: CUDA
  last: "12.9"
  api: Thrust, CUB or libcu++ in a file that nvcc does not compile
  error: '\.(?:cpp|cc|cxx|h|hpp|cuh):[0-9:]+ fatal error: (?:thrust|cub|cuda)/\S+: No such file'
  port: Add the toolkit's include/cccl to the include path
  mend: Thrust, CUB and libcu++ are found in include/cccl
  flags: {gcc: ['-isystem{cuda_home}/include/cccl']}
cccl-standard:
  of: CUDA
  last: "12.9"
  api: Thrust or CUB under a standard before C++17
  error: '(?:Thrust|CUB|libcu\+\+) requires at least C\+\+ ?17'
  port: Pass -std=c++17
  mend: the standard became C++17, which Thrust and CUB need
  arguments: {'^(--?std[=\n])c\+\+(?:03|11|14)$': '\1c++17'}
cub-names:
  of: CUDA
  last: "12.9"
  kind: identifier
  name: >-
    cub::(?:Sum|Difference|Division|Max|Min|(?:Ine|E)quality|(?:Transform|Counting|Constant)InputIterator|DiscardOutputIterator|Int2Type|If|Equals|DivideAndRoundUp|(?:Lane|Warp)Id|LaneMask[LG][te]|CTA_SYNC|WARP_(?:SYNC|ANY|ALL|BALLOT))|CUB_(?:MAX|MIN|QUOTIENT_CEILING|ROUND_UP_NEAREST|PTX_(?:LOG_)?WARP_THREADS)
  in_sources: '\bcub::(?:Max|Min|Sum|LaneId|(?:Transform|Counting|Constant)InputIterator)\b'
  port: Use its successor in libcu++ or Thrust, which CCCL's guide to version 3 lists
  mend: the functors, iterators and helpers that CUB dropped are supplied
  include: cub_names.cuh
cub-iterator-headers:
  of: CUDA
  last: "12.9"
  kind: header
  name: 'cub/iterator/(?:(?:transform|counting|constant)_input|discard_output)_iterator\.cuh'
  port: Use Thrust's iterator of that name
  mend: CUB's iterators are Thrust's
  include: cub_names.cuh
vendored-cub:
  of: CUDA
  last: "11.8"
  api: a copy of CUB from before version 2
  port: Remove it, and include <cub/...> from the toolkit
  mend: the project's old copy of CUB gave way to the toolkit's, with which it collides
thrust-names:
  of: CUDA
  last: "12.9"
  kind: identifier
  name: 'thrust::(?:(?:un|bin)ary_function|identity)'
  in_sources: '\bthrust::(?:un|bin)ary_function\b'
  port: Drop that base class, or use cuda::std::identity
  mend: the functor bases that Thrust dropped are supplied
  include: thrust_names.h
thrust-includes:
  of: CUDA
  port: Include the header that declares it
  mend: '{header} is included, as Thrust no longer brings it in'
  supplies:
    <thrust/execution_policy.h>: 'thrust::(?:device|host|seq|par)'
    <thrust/copy.h>: 'thrust::copy(?:_if|_n)?'
    <thrust/count.h>: 'thrust::count(?:_if)?'
    <thrust/binary_search.h>: 'thrust::(?:(?:lower|upper)_bound|binary_search)'
    <thrust/device_ptr.h>: 'thrust::device_(?:ptr|pointer_cast)'
    <thrust/device_vector.h>: 'thrust::device_vector'
    <thrust/host_vector.h>: 'thrust::host_vector'
    <thrust/distance.h>: 'thrust::distance'
    <thrust/extrema.h>: 'thrust::(?:min|max|minmax)(?:_element)?'
    <thrust/fill.h>: 'thrust::fill(?:_n)?'
    <thrust/for_each.h>: 'thrust::for_each(?:_n)?'
    <thrust/functional.h>: 'thrust::(?:plus|minus|multiplies|less|greater|equal_to|maximum|minimum)'
    <thrust/gather.h>: 'thrust::gather(?:_if)?'
    <thrust/pair.h>: 'thrust::(?:make_)?pair'
    <thrust/reduce.h>: 'thrust::reduce(?:_by_key)?'
    <thrust/remove.h>: 'thrust::remove(?:_copy)?(?:_if)?'
    <thrust/scan.h>: 'thrust::(?:in|ex)clusive_scan(?:_by_key)?'
    <thrust/scatter.h>: 'thrust::scatter(?:_if)?'
    <thrust/sequence.h>: 'thrust::sequence'
    <thrust/sort.h>: 'thrust::(?:stable_)?sort(?:_by_key)?'
    <thrust/swap.h>: 'thrust::swap'
    <thrust/transform.h>: 'thrust::transform(?:_if)?'
    <thrust/transform_reduce.h>: 'thrust::transform_reduce'
    <thrust/tuple.h>: 'thrust::(?:(?:make_)?tuple|get|tie)'
    <thrust/unique.h>: 'thrust::unique(?:_by_key)?(?:_copy)?'
    <thrust/iterator/constant_iterator.h>: 'thrust::(?:make_)?constant_iterator'
    <thrust/iterator/counting_iterator.h>: 'thrust::(?:make_)?counting_iterator'
    <thrust/iterator/discard_iterator.h>: 'thrust::(?:make_)?discard_iterator'
    <thrust/iterator/permutation_iterator.h>: 'thrust::(?:make_)?permutation_iterator'
    <thrust/iterator/reverse_iterator.h>: 'thrust::(?:make_)?reverse_iterator'
    <thrust/iterator/transform_iterator.h>: 'thrust::(?:make_)?transform_iterator'
    <thrust/iterator/zip_iterator.h>: 'thrust::(?:make_)?zip_iterator'
