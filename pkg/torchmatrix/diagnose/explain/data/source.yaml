# Causes that lie in the project's sources and flags.
causes:
  cxx-standard:
    is_mended: true
    fix:
      - 'This needs C++{std}, and the build asks for {older_std:-std=c++|an older standard}.'
      - 'Raise it to -std=c++{std} or remove the flag, for both cxx and nvcc in setup.py; in CMake, set CXX_STANDARD and CUDA_STANDARD to {std}.'
    signs:
      - match:
          - 'error.*C\+\+(?P<std>\d\d) or later compatible compiler is required'
          - 'error.*You need C\+\+(?P<std>\d\d) to compile'
          - 'error.*requires (?:at least )?C\+\+ ?(?P<std>1[147]|20)\b'
          - 'error.*only available with \W*-std=c\+\+(?P<std>\d\d)'
          - 'error.*requires compiler and library support for the ISO C\+\+ 20(?P<std>\d\d)'
      - form: undeclared
        also: '\bstd\b'
        name: &cxx17 >-
          optional|nullopt(_t)?|variant|monostate|string_view|basic_string_view|void_t|invoke_result(_t)?|in_place(_t)?
          |is_\w+_v|conjunction(_v)?|disjunction(_v)?|bool_constant|filesystem|clamp|apply|byte
        near: 'only available from C\+\+17|/include/(?:c10|ATen|torch)/'
        values: {std: '17'}
      - {form: undeclared, also: '\bstd\b', name: *cxx17, needs: [before_cxx17], values: {std: '17'}}
      - form: undeclared
        also: '\bstd\b'
        name: '(enable_if|decay|conditional|remove_\w+)_t|make_unique|(make_)?index_sequence|integer_sequence'
        near: 'only available from C\+\+14|-std=(?:c|gnu)\+\+(?:11|0x)|/include/(?:c10|ATen|torch)/'
        values: {std: '14'}
      # gcc names the standard in a note, whatever the name is.
      - form: undeclared
        near: '\A.*(?:\n.*){0,3}?\n.*is only available from C\+\+(?P<std>\d\d) onwards'
      - match: [': error: ']
        also: '/include/(?:c10|ATen|torch)/'
        near: '\A.*\n.*\bstd::(?:is_\w+_v|optional|string_view|void_t|invoke_result_t)\b'
        needs: [before_cxx17]
        values: {std: '17'}

  cstdint-missing:
    is_mended: true
    fix:
      - 'Add `#include <cstdint>` to the file that uses {name}{place: at |}: from gcc 13, other standard headers no longer bring it in.'
      - 'To leave the sources alone, pass `-include cstdint` to the compilers (CXXFLAGS and NVCC_APPEND_FLAGS), or use gcc 12.'
    signs:
      - {form: undeclared, name: 'u?int(_least|_fast)?(8|16|32|64|ptr|max)_t'}

  cfloat-missing:
    is_mended: true
    fix:
      - 'Add `#include <cfloat>` to the file that uses {name}{place: at |}: newer toolkits no longer bring it in.'
      - 'To leave the sources alone, pass `-include cfloat` to the compilers (CXXFLAGS and NVCC_APPEND_FLAGS).'
    signs:
      - {form: undeclared, name: '(FLT|DBL)_(MAX|MIN|EPSILON)'}

  removed-cuda-api:
    is_mended: true
    fix:
      - '{place|The source} uses texture references, and 11.8 is the last CUDA that has them.'
      - 'Use texture objects, or build with CUDA 11.8 or older.'
    signs:
      - match: ['error: texture is not a template']
      - {form: undeclared, name: 'cuda(Bind|Unbind)Texture(2D|ToArray)?'}
      - form: undeclared
        name: '__(shfl(_up|_down|_xor)?|ballot|any|all)'
        fix: &warp
          - '{place|The source} uses a warp intrinsic without `_sync`, which sm_70 and newer lack.'
          - 'Use the `_sync` form with a mask. With CUDA 12 or older, `-arch=compute_61 -code=sm_XY` compiles it as it is.'
      - {match: ['Instruction \W(?:shfl|vote)\W without \W\.sync\W is not supported'], fix: *warp}
      - removed: cub-names
        also: '\bcub\b|CUB_'
        fix: &gone
          - '{place|The source} uses {api}, which CUDA removed; {last} is the last CUDA that has it.'
          - '{port}.'
      - {removed: thrust-names, also: '\bthrust\b', fix: *gone}
      - {removed: cub-iterator-headers, fix: *gone}
      - {removed: texture-headers, fix: *gone}
      - {removed: runtime-calls, fix: *gone}
      - {removed: cufft-results, fix: *gone}
      - {removed: nvtx-header, needs: [cuda_13], fix: *gone}
      - {removed: device-properties, form: undeclared, also: 'cudaDeviceProp', fix: *gone}
      - {removed: runtime-calls, form: null, name: null, match: ['to \W+cudaMemLocation'], also: '\berror\b', values: {api: a device number where CUDA 13 takes a cudaMemLocation, last: '12.9', port: Pass a cudaMemLocation}, fix: *gone}
      - {removed: own-atomic-add, match: ['function \WatomicAdd\(double ?\*, double\)\W has already been defined'], fix: &changed ['{place|The project} has {api}. {port}.']}

  kernel-template-not-exported:
    is_mended: true
    fix:
      - 'A kernel template is launched from another file than the one that defines it, and CUDA 13 keeps such kernels to their own file.'
      - 'Pass `-static-global-template-stub=false` to nvcc for every file, as in NVCC_APPEND_FLAGS.'
    signs:
      - match: ['undefined reference to \Wvoid [\w:]+<']
        near: 'cudafe1\.'
        also: '\.cudafe1\.|\.o\b|text'
        needs: [cuda_13]
      - match: ['hidden symbol \W_Z\w+I\w+\W isn.t defined']
        needs: [cuda_13]
      - {match: ['static-global-template-stub=true'], in_warnings: true, weight: hint}

  device-link-missing:
    is_mended: true
    fix:
      - 'The kernels were compiled as relocatable device code (-rdc or -dc), and that needs a device link.'
      - 'Pass `dlink=True` to CUDAExtension, or run `nvcc -dlink` on the objects.'
    signs:
      - {form: missing_symbol, name: '__cudaRegisterLinkedBinary\w*'}

  include-missing:
    is_mended: true
    fix:
      - '{place|The source} uses thrust::{name} without including its header, and newer releases of Thrust no longer bring that in. Include it.'
    signs:
      - {form: undeclared, also: '\bthrust\b[^/]', name: 'device|host|(stable_)?sort(_by_key)?|unique(_by_key)?|remove(_if)?|reduce(_by_key)?|count(_if)?|sequence|(make_)?(tuple|pair|\w+_iterator)|(in|ex)clusive_scan'}

  warnings-as-errors:
    is_mended: true
    fix: ['The build has -Werror, and this compiler warns of more than the project''s own did. Take that flag out.']
    signs:
      - {match: ['warnings being treated as errors'], also: '\ball\b'}

  limited-api-unsupported:
    fix:
      - 'The extension asks for Python''s limited API (`py_limited_api`), which pybind11 and torch/extension.h cannot be compiled for.'
      - 'Take `py_limited_api` out of setup.py, or register the operators with TORCH_LIBRARY and include no pybind11.'
    signs:
      - {match: [': error: '], also: '/pybind11/\S+ error', needs: [limited_api]}

  # `removed` names a row of compat/data/old_code/.
  removed-torch-api:
    fix:
      - '{place|The source} uses {api}, which torch removed; {last} is the last torch that has it.'
      - '{port}, or build against torch {last} or older.'
    signs:
      - removed: thc-blas-header
      - removed: thc-device-tensor
      - removed: thc-numerics
      - removed: thc-reduce-all-header
      - removed: thc-apply-header
      - removed: thc-header
      - removed: th-header
      - removed: thc-stream
      - removed: thc-blas
      - removed: thc-names
      - form: undeclared
        name: 'THC[A-Zu]\w+|TH(Float|Double|Long|Int|Byte)?Tensor\w*'
        fix: &th
          - '{place|The source} uses {name}, from the TH library, which torch took apart piece by piece up to 1.10.2.'
          - 'Port the code to ATen.'
      - {removed: other-th-header, fix: *th}
      - {form: missing_symbol, name: 'THC[A-Zu]\w+|TH(Float|Double|Long|Int|Byte)Tensor_\w+', fix: *th}
      - form: undeclared
        also: 'at::(?:Type|DeprecatedTypeProperties)\W+ has no member'
        fix: ['{place|The source} calls {name} on the result of `.type()`, where torch removed it. Use the tensor''s own methods, such as scalar_type() and options().']
      - form: undeclared
        name: 'symeig|eig|solve|lstsq|matrix_rank|gels|gesv|potrf|potrs|potri|trtrs|btrifact|btrisolve|i?rfft|ifft'
        also: '(?:member of|namespace) \W*(?:at|torch)[^\w:]'
        fix: ['{place|The source} uses at::{name}, which torch removed. Call its successor among the at::linalg_* and at::fft_* functions.']
      - removed: at-check
      - removed: at-warn
      - removed: at-index-error
      - removed: dispatch-and-half
      - match:
          - 'error.*\bconver(?:t|sion)\b.*DeprecatedTypeProperties.* to .*ScalarType'
        removed: dispatch-type
      - removed: cuda-generator-header
      - removed: legacy-th-header
      - removed: sparse-utils-header
      - removed: variant-header
      - removed: aten-early-headers
      - match: ['Legacy autograd function with non-static forward method is deprecated']
        is_mended: true
        fix: ['{culprit|The project} calls an old-style autograd.Function, which torch has refused since 1.5. Give it static `forward` and `backward` methods, and call `apply`.']
      - match: ['torch\.utils\.ffi is deprecated', 'No module named \Wtorch\.utils\.ffi']
        removed: ffi
      - removed: six
      - match: ['cannot import name \W(?P<name>container_abcs|int_classes)\W from \Wtorch\._six']
        removed: six-names

  # A sign with `min_arch` does not hold when every arch on the log's nvcc commands is at least that.
  arch-feature-missing:
    fix:
      - '{place|The source} uses {feature}, which needs sm_{min_arch} or newer.'
      - 'In matrix.yaml, remove {too_old|every older arch} from `archs`{kept:, so that it reads |}.'
      - 'Outside torchmatrix, set `TORCH_CUDA_ARCH_LIST="{kept_list}"`.'
      - 'To keep older GPUs, guard the code with `#if __CUDA_ARCH__ >= {cuda_arch_macro}` and add a fallback.'
    signs:
      - match: &floors
          - '(?:Feature|Instruction|Modifier) \W*(?P<feature>[\w.][\w.: ]*)\W* requires \.target sm_(?P<min_arch>\d{2,3})'
          - 'error.*requires \.target sm_(?P<min_arch>\d{2,3})'
          - 'error.*?(?P<feature>CUDA [a-z ]+) are only supported for sm_(?P<min_arch>\d{2,3})'
      # A sign keeps only its first line, and the highest floor is the one to report.
      - {match: *floors, also: 'sm_8\d\b'}
      - {match: *floors, also: 'sm_(?:9|1\d)\d\b'}
      - match: ['(?:Instruction|Feature) \W*(?P<feature>(?:wgmma|setmaxnreg)[\w.]*).* not supported on \.target \W*sm_(?P<arch>1\d\d\w?)']
        values: {min_arch: 90a}
        fix: &other_family
          - 'The source uses {feature}, which exists only on sm_{min_arch}, and was compiled for sm_{arch}. No flag makes that kernel run on an sm_{arch} card.'
          - 'Leave that file out for this arch with the project''s own switch, or use a version that has kernels for sm_{arch}.'
      - match: ['(?:Instruction|Feature) \W*(?P<feature>tcgen05[\w.]*).* not supported on \.target \W*sm_(?P<arch>12\d\w?)']
        values: {min_arch: 100a}
        fix: *other_family
      - match: ['(?:Instruction|Feature) \W*(?P<feature>(?:wgmma|setmaxnreg)[\w.]*).* not supported on \.target']
        values: {min_arch: 90a}
        fix: &exact
          - 'The source uses {feature}, which exists only on sm_{min_arch}.'
          - 'In matrix.yaml, set `archs: [sm_{min_arch}]`, or compile that file for this arch alone.'
      - match: ['(?:Instruction|Feature) \W*(?P<feature>tcgen05[\w.]*).* not supported on \.target']
        values: {min_arch: 100a}
        fix: *exact
      - match: ['(?:Instruction|Feature) \W*(?P<feature>[\w.][\w.: ]*)\W* not supported on \.target \W*sm_(?P<arch>\w+)']
        but_not: '\W(?:shfl|vote)\W'
        fix: ['The source uses {feature}, which sm_{arch} lacks. Remove sm_{arch} from `archs` in matrix.yaml.']
      - match: &atomic_add
          - 'no instance of overloaded function \W*atomicAdd\W'
          - 'no matching function for call to \W*atomicAdd\W'
        near: '\A.*(?:\n.*){0,3}?\((?:__)?nv_bfloat162? ?\*'
        min_arch: 80
        values: {feature: atomicAdd on bfloat16}
      - {match: *atomic_add, near: '\A.*(?:\n.*){0,3}?\((?:__)?half ?\*', min_arch: 70, values: {feature: atomicAdd on half}}
      - {match: *atomic_add, near: '\A.*(?:\n.*){0,3}?\((?:__)?half2 ?\*', min_arch: 60, values: {feature: atomicAdd on half2}}
      - {match: *atomic_add, near: '\A.*(?:\n.*){0,3}?\(double ?\*', min_arch: 60, values: {feature: atomicAdd on double}}
      - {match: *atomic_add, near: '\A.*(?:\n.*){0,3}?\(float[24] ?\*', min_arch: 90, values: {feature: atomicAdd on a float vector}}
      - match: ['no instance of overloaded function \W*atomicCAS\W']
        near: '\A.*\n.*\(unsigned short'
        min_arch: 70
        values: {feature: 16-bit atomicCAS}
      - match: ['error: incomplete type', 'error: name followed by \W*::', 'has no member \Wprecision']
        near: '\A.*\n?.*wmma::.*(?:bfloat16|tf32)'
        min_arch: 80
        values: {feature: wmma on bfloat16 or tf32}
      - {form: undeclared, name: 'wmma|nvcuda', min_arch: 70, values: &wmma {feature: wmma (tensor cores)}}
      - match: ['error: name must be a namespace name', 'error: name followed by \W*::\W* must be a class or namespace']
        near: '\b(?:nvcuda|wmma)\b'
        min_arch: 70
        values: *wmma
      # nvcc up to 12.0 does not quote the source line.
      - match: ['error: name must be a namespace name']
        near: '\A.*\n.*error: name followed by \W*::'
        needs: [pre_volta]
        min_arch: 70
        values: *wmma
      - form: undeclared
        name: '__\w*(bfloat16|bf16)\w*2\w*|__(low|high)s?2bfloat16\w*|__reduce_(add|min|max|and|or|xor)_sync|__hfma2?_relu'
        min_arch: 80
      - {form: undeclared, name: '(__)?nv_bfloat16|__float2bfloat16\w*', needs: [pre_ampere], min_arch: 80}
      - match:
          - 'no suitable (?:user-defined )?conversion from \W*(?:const )?(?:__)?nv_bfloat162?\W* to \W*(?:const )?(?:__)?half2?\W'
          - 'more than one conversion function from \W*(?:const )?(?:__)?nv_bfloat16\W* to a built-in'
        min_arch: 80
        values: {feature: bfloat16 arithmetic}
      - form: undeclared
        name: '__h(add|sub|mul|fma|div|neg|abs|eq|ne|lt|le|gt|ge|isnan)2?(_sat|_rn)?|__h2div|h2?(exp|log|sqrt|rsqrt|rcp|sin|cos)(2|10)?'
        min_arch: 53
      - match: ['more than one conversion function from \W*(?:const )?(?:__)?half\W* to a built-in']
        needs: [pre_pascal]
        min_arch: 53
        values: {feature: half arithmetic}
      - {form: undeclared, name: 'atomic[A-Z]\w+_(block|system)', min_arch: 60}
      - {form: undeclared, name: '__dp4a|__dp2a_(lo|hi)', min_arch: 61}
      - {form: undeclared, name: '__match_(any|all)_sync|__nanosleep|labeled_partition', min_arch: 70}
      - {form: undeclared, name: 'this_cluster|cluster_group', min_arch: 90}
      - {match: ['(?P<name>__cluster_dims__) is not supported for this GPU architecture'], min_arch: 90}
      - {match: ['(?P<name>__grid_constant__).* only allowed for architecture compute_(?P<min_arch>\d{2,3})']}
