# Causes that lie in the machine's compilers, toolkit and Python packaging.
causes:
  cpu-only-torch:
    fix:
      - 'The installed torch{torch: |} has no CUDA support.'
      - 'Replace it with a CUDA build (`pip install --force-reinstall torch{torch:==|}`, from an index that is not the CPU one), check that `torch.version.cuda` is set, then rebuild the extension.'
    signs:
      - match:
          - 'Torch not compiled with CUDA enabled'
          - 'PyTorch was compiled without CUDA support'
          - 'module \Wtorch\._C\W has no attribute \W_cuda_(?:setDevice|getDevice|init)'
        not_near: 'ATen_cuda library|what\(\):'
      - {form: missing_header, name: 'c10/cuda/impl/cuda_cmake_macros\.h'}
      - {form: unlinkable, name: 'c10_cuda|torch_cuda'}
      # In a C++ program, these mean that the linker dropped libtorch_cuda.
      - {match: ['PyTorch is not linked with support for cuda devices'], needs: [python_error], unless: [torch_cuda], not_near: 'what\(\):'}
      - match: ['Could not run \Waten::empty\S* with arguments from the \WCUDA\W backend']
        needs: [python_error]
        weight: symptom
      - match: ['\WNoneType\W object has no attribute \Wsplit', 'expected string or bytes-like object']
        near: 'torch\.version\.cuda'
      - match:
          - 'CUDA_HOME environment variable is not set'
          - 'Could not run \Waten::\S+ with arguments from the \WCUDA\W backend'
          - 'Cannot initialize CUDA without ATen_cuda library'
          - 'PyTorch is not linked with support for cuda devices'
          - 'Error: Attempting to deserialize object on a CUDA device'
          - 'Error: .*(?:CUDA|GPU).* (?:not |un)available'
        needs: [cpu_torch]
      - {form: missing_library, name: 'lib(c10_cuda|torch_cuda\w*)\.so', needs: [cpu_torch]}
      - {form: missing_symbol, name: '_ZNK?(3c10|2at)4cuda\w+', needs: [cpu_torch]}

  cuda-home-malformed:
    is_mended: true
    fix:
      - 'CUDA_HOME is `{cuda_home}`.'
      - 'It must be one toolkit root, with no colon and no /bin: `export CUDA_HOME={cuda_root|/usr/local/cuda}`.'
      - 'Correct the shell rc file or Dockerfile that sets it.'
    signs:
      - {form: missing_nvcc, name: '.*:.*/nvcc | .*/(bin|nvcc|lib64|include)/+bin/nvcc'}
      - {form: missing_nvcc, needs: [bad_cuda_home]}
      - {form: missing_header, name: 'cuda(_runtime(_api)?|_fp16)?\.h', needs: [bad_cuda_home]}

  nvcc-not-found:
    is_mended: true
    fix:
      - 'There is no CUDA compiler{nvcc: at | where the build looks}.'
      - 'Install the CUDA{torch_cuda: |} toolkit that matches `torch.version.cuda`, or use a -devel image, and set CUDA_HOME to its root.'
    signs:
      - form: missing_nvcc
        but_not: '^(?:-- )?(?:which|checking)\b'
      - match:
          - 'CUDA_HOME (?:environment variable )?(?:is not set|does not exist|is None|not set|must be set)'
          - 'CUDA was not found on the system'
          - 'Cannot find CUDA_HOME'
          - 'nvcc\W* (?:binary |executable |compiler )?(?:was not found|could not be (?:found|located)|cannot be found|is not found)'
          - '(?:not|to) find nvcc\b'
          - '(?:not|to) locate nvcc\b'
          - '(?:not|to) (?:find|locate) `nvcc`'
          - 'No CMAKE_CUDA_COMPILER could be found'
          - 'Could not find compiler set in environment variable CUDACXX'
          - 'Command \Wnvcc\W not found'
        but_not: 'skip|will be disabled|CPU.only|without (?:the )?(?:CUDA|GPU)|not be built'
      - match:
          - 'Could NOT find CUDA(?:Toolkit)? \(missing:.*(?:CUDA_TOOLKIT_ROOT_DIR|NVCC_EXECUTABLE)'
          - 'CUDA_TOOLKIT_ROOT_DIR not found or specified'
          - 'Specify CUDA_TOOLKIT_ROOT_DIR'
          - 'Caffe2 version uses CUDA but I cannot find the CUDA'
          - 'is not a full path (?:to an existing compiler|and was not found in the PATH)'
        near: '\A(?=[\s\S]*CMake Error)[\s\S]*CUDA'
      - match: ['Failed to detect a default CUDA architecture', 'CMAKE_CUDA_ARCHITECTURES must be non-empty']
        near: 'CUDA compiler identification is unknown'
        weight: symptom
      - match: ['unsupported operand type\(s\) for \+: \WNoneType', 'os\.PathLike object, not NoneType']
        near: 'nvcc|CUDA_HOME'
      - match: ['name \Wbare_metal_version\W is not defined']

  cuda-headers-moved:
    is_mended: true
    fix:
      - 'The toolkit is whole, but CUDA 13 keeps {name} under include/cccl, which only nvcc searches by itself.'
      - 'Add `$CUDA_HOME/include/cccl` to `include_dirs`, or to CPATH.'
    signs:
      - form: missing_header
        name: '(thrust|cub)/(?!iterator/\w+_(input|output)_iterator\.cuh).+ | cuda/(std/.+|atomic|barrier|pipeline)'
        needs: [cuda_13]
        not_near: '/nvcc |\.cu:\d'

  toolkit-parts-mismatch:
    is_mended: true
    fix:
      - 'The toolkit''s parts are of different CUDA versions: its front end writes PTX {written|of one version}, and its ptxas reads {read:up to |an older one}. The driver has no part in this.'
      - 'Install one version of them all. From PyPI, pin nvidia-nvvm, nvidia-cuda-crt and nvidia-cuda-nvcc to the same release.'
    signs:
      - match: ['Unsupported \.version (?P<written>[\d.]+); current version is \W*(?P<read>\d+\.\d+)']
        also: '^ptxas \S+\.ptx,'
      - match: ['CUDA compiler and CUDA toolkit headers are incompatible']
        fix:
          - 'nvcc and the CUDA headers on the include path are of different versions.'
          - 'Install one version of both. From PyPI, pin nvidia-cuda-nvcc and nvidia-cuda-runtime to the same release.'

  system-library-missing:
    fix:
      - '{name} belongs to {system_library}, which is not installed, or is hidden from this build.'
      - 'Install it (apt: `{apt}`), and under torchmatrix name it in `build.apt` or --apt.'
    yields_to: [submodule-empty]
    signs:
      - {form: missing_header, name: system, not_near: &vendored '-I ?\S*/(?:third[_-]?party|3rdparty|extern(?:al)?|submodules|dependencies|deps)/(?:glm|eigen|boost)'}
      - match: ['BLAS not found']
        values: {name: The BLAS interface, system_library: a BLAS, apt: libopenblas-dev}
      - form: unlinkable
        name: 'E?GL|GLEW|glfw|openblas|c?blas|lapacke?|opencv_\w+|boost_\w+|aio|mpi|metis|glog|gflags|tbb|numa|z'
        fix:
          - 'The linker cannot find the system library lib{name}.so.'
          - 'Install its development package, and under torchmatrix name that in `build.apt` or --apt.'

  submodule-empty:
    fix:
      - '{name|A folder of the project} should come from a submodule, which is empty in a plain clone and in a downloaded archive.'
      - 'Run `git submodule update --init --recursive`, or clone with --recursive.'
    signs:
      - {form: missing_header, name: '(glm|Eigen|boost)/.+', near: *vendored}
      - {form: missing_header, name: '(cutlass|cute|tiny-cuda-nn|pcg32|kittens|ck)/.+ | (\.\./)*(third[_-]?party|3rdparty|extern(al)?)/.+'}
      - match: ['does not contain a CMakeLists\.txt file']
        near: 'add_subdirectory'

  cuda-headers-missing:
    is_mended: true
    yields_to: [nvcc-not-found, cuda-home-malformed, cpu-only-torch]
    fix:
      - 'The CUDA{cuda: |} toolkit is partial, or off the include path: {name} is missing.'
      - 'Install all its headers (apt: `cuda-libraries-dev{cuda_dashed:-|}`; conda: `cuda-libraries-dev cuda-cccl`) and point CUDA_HOME at that toolkit.'
      - 'Copying one header only moves the error to the next.'
    signs:
      - form: missing_header
        name: >-
          cuda(_(runtime(_api)?|fp\d+|bf16|profiler_api|occupancy|device_runtime_api))?\.h | cudaTypedefs\.h
          | cu(blas|sparse|solver|rand|fft|Complex|pti)(_v2|_api|Lt|Xt|Dn|Sp|_common|_kernel|_philox4x32_x)?\.h
          | (thrust|cub|crt|nvtx3|cooperative_groups)/.+ | nv/target | cuda/(std/.+|atomic|barrier|pipeline)
          | (nvrtc|nvml|cooperative_groups|driver_types|vector_types|device_launch_parameters|mma)\.h
      - {form: missing_header, name: 'nvToolsExt\.h', unless: [cuda_13]}
      - form: missing_header
        name: 'cudnn\w*\.h | nccl\.h'
        fix:
          - '{name} is not part of the CUDA toolkit.'
          - 'Install its development package (libcudnn9-dev or libnccl-dev), or add the include folder of the nvidia-cudnn or nvidia-nccl wheel beside torch to CPATH.'

  cuda-torch-mismatch:
    is_mended: true
    fix:
      - 'The extension uses {cuda:CUDA |another CUDA}, and torch was built with {torch_cuda:CUDA |a different one}.'
      - 'Build with CUDA_HOME at a toolkit of {torch_cuda:version |the version in `torch.version.cuda`}, or install the torch build for {cuda:CUDA |this toolkit}.'
    signs:
      - match:
          - 'detected CUDA version \((?P<cuda>\d+\.\d+)[\d.]*\) mismatches'
          - 'mismatches the version that was used to compile.*?\W(?P<cuda>\d+\.\d+)\W+(?P<torch_cuda>\d+\.\d+)'
          - 'CUDA version \(\S+\) mismatches the version'
          - 'extensions are being compiled with a version of Cuda that does not'
          - 'Installed CUDA version (?P<cuda>\d+\.\d+) does not match the version torch was compiled with (?P<torch_cuda>\d+\.\d+)'
          - 'PyTorch has CUDA Version.(?P<torch_cuda>\d+\.\d+) and \S+ has CUDA Version.(?P<cuda>\d+\.\d+)'
          - 'were compiled with different CUDA (?:major )?versions'
        but_not: 'accepting this combination|since the APIs are compatible'
      - {form: missing_symbol, name: '__cuda(RegisterFatBinaryEnd|(Pop|Push)CallConfiguration)|cudaSetupArgument', but_not: 'undefined reference'}

  host-compiler-too-new:
    is_mended: true
    fix:
      - '{gcc:gcc |The host compiler} is newer than {cuda:CUDA |this nvcc} supports.'
      - 'Install {gcc_max:gcc and g++ |an older one} and set CC and CXX to it, or move to a newer toolkit.'
      - 'For example: `export CC=gcc-{gcc_max} CXX=g++-{gcc_max}`.'
    signs:
      - match:
          - 'gcc versions later than (?P<gcc_max>\d+(?:\.\d+)?) are not supported'
          - 'unsupported (?:GNU|clang|Microsoft Visual Studio) version'
          - 'is greater than the maximum required version by CUDA (?P<cuda>\d+\.\d+)'
          - 'clang version must be less than'
      # nvcc's front end chokes on a newer compiler's own headers, even where the version check lets it through.
      - match: ['include/c\+\+/[\d.]+/\S+ error: parameter packs not expanded']
        values: {gcc_max: '10'}
        also: 'std_function'
      - form: undeclared
        name: '_Float(16|32|64|128)x? | __builtin_\w+ | __(is|has|remove|add|reference)_\w+ | __bf16 | __type_pack_element'
        also: '(?:/include/c\+\+/|/lib/gcc/|/usr/include/)\S*\(\d+\): error'
      - match: ['/include/c\+\+/[\d.]+/\S+\(\d+\): error']
        also: 'type name is not allowed|user-defined literal operator not found|__malloc__'
      - match: ['error: attribute \W__malloc__\W does not take arguments', 'floatn\S*\.h\(\d+\): error: invalid combination of type']
      - match: ['pybind11/\S*cast\.h\S* error: expected template-name before']
        values: {gcc_max: '11'}
      - match: ['include/c\+\+/10\S*/chrono\S* internal compiler error']
        values: {gcc_max: '9'}
      - match: ['basic_string\.tcc\S* error: cannot call member function .*_M_set_sharable']
        fix: ['The nvcc of CUDA 10.1.105 miscompiles the <string> of gcc 7 and 8. Update the toolkit to 10.1.168 or later.']
      - match: ['mathcalls\.h\(\d+\): error: exception specification is incompatible']
        fix:
          - 'The headers of this system''s glibc are newer than {cuda:CUDA |this nvcc} supports, and declare its math functions otherwise.'
          - 'Move to a newer toolkit, or compile against an older sysroot.'

  host-compiler-too-old:
    is_mended: true
    fix:
      - '{gcc:gcc |The host compiler} is too old for this build.'
      - 'Install gcc and g++ {gcc_min|9} or later, within what nvcc supports, and set CC and CXX to them.'
    signs:
      - match:
          - 'We need GCC (?P<gcc_min>\d+) or later'
          - 'a too old version of (?:GCC|Clang)'
          - 'is less than the minimum required version by CUDA (?P<cuda>\d+\.\d+)'
          - 'unrecognized command.line option \W*-std=(?:c|gnu)\+\+(?:1[147yz]|2[0a])'
          - 'invalid value \W(?:c|gnu)\+\+(?:1[47]|20)\W in \W-std'
          - 'GCC.{0,12} or (?:newer|later|higher) is required'
      - {form: missing_header, name: 'optional|variant|string_view|filesystem|any|charconv|shared_mutex'}
      - match: ['flag is not supported with the configured host compiler', 'Your compiler \(\S+ [34]\.\d[\d.]*\) may be ABI-incompatible']
        in_warnings: true
        weight: hint
      - match: ['error.*You need C\+\+\d\d to compile', 'error.*C\+\+\d\d or later compatible compiler is required']
        needs: [old_gcc]
      - {form: undeclared, also: '\bstd\b', name: '\w+_[tv]|make_unique|optional|string_view|variant', needs: [old_gcc]}
      - {match: ['Segmentation fault'], needs: [old_gcc], weight: symptom}

  nvcc-too-old-for-std:
    fix:
      - '{cuda:The nvcc of CUDA |This nvcc} does not know -std=c++{std}.'
      - 'Use {std_cuda:at least CUDA |a newer toolkit} with a torch built for it, or an older torch and source that need no C++{std}.'
    signs:
      - match:
          - 'Value \W*(?:c|gnu)\+\+(?P<std>\d\d)\W* is not defined for option \W*std'
          - 'requires the language dialect \W*CUDA(?P<std>\d\d)'

  arch-unsupported-by-toolkit:
    fix:
      - '{cuda:CUDA |This nvcc} cannot compile for {arch:sm_|that architecture}.'
      - 'CUDA {arch_cudas} can.'
      - 'Use a toolkit that can, or take {arch:sm_|it} out of `archs` in matrix.yaml, TORCH_CUDA_ARCH_LIST or the -gencode flags.'
      - 'A GPU newer than the toolkit still runs an older arch built with +PTX.'
    signs:
      - match: ['ptxas fatal\s*: Value \W*sm_(?P<arch>\d+[af]?)\W* is not defined for option']
        near: '\btriton\b'
        fix: ['The ptxas that comes with Triton is too old for sm_{arch}. Upgrade torch, or set TRITON_PTXAS_PATH to the ptxas of a newer toolkit.']
      - match:
          - 'Unsupported (?:CUDA )?gpu architecture\W+(?:compute|sm)_(?P<arch>[356]\d|7[02])\b'
        is_mended: true
      - match:
          - 'Unsupported (?:CUDA )?gpu architecture\W+(?:compute|sm)_(?P<arch>\d+[af]?)\b'
          - 'Value \W*(?:compute|sm)_(?P<arch>\d+[af]?)\W* is not defined for option'
          - 'fatal\s*: Unsupported gpu architecture'
          - 'Value \W*(?:native|all|all-major)\W* is not defined for option \W*gpu-arch'
          - 'invalid value for --gpu-architecture'
          - 'Unsupported \.target \W*sm_(?P<arch>\d+[af]?)'

  arch-unknown-to-torch:
    fix:
      - 'This torch{torch: |} does not know the arch `{listed}`.'
      - 'Set TORCH_CUDA_ARCH_LIST to values that it knows, separated by spaces or semicolons and the highest with +PTX (as in `"7.0;7.5+PTX"`), or upgrade torch.'
    signs:
      - match:
          - 'Unknown CUDA arch \((?P<listed>[\w.,+ ;-]+)\)'
          - 'Unknown CUDA arch \('
          - 'Unknown CUDA Architecture Name (?P<listed>[\w.,+]+)'

  arch-list-empty:
    is_mended: true
    fix:
      - 'No GPU is visible and TORCH_CUDA_ARCH_LIST is unset, so torch has no arch to compile for.'
      - 'Name the GPUs that will run it, as in `export TORCH_CUDA_ARCH_LIST="7.5;8.0;8.6+PTX"` (ENV in a Dockerfile).'
    signs:
      - match: ['IndexError: list index out of range']
        near: 'arch_list\[-1\]|in _get_cuda_arch_flags'

  system-include-order:
    is_mended: true
    fix:
      - '`-isystem /usr/include` puts that folder ahead of the C++ library, whose `#include_next <{name}>` then fails.'
      - 'Remove the flag. torch adds it when CUDA_HOME is /usr: set CUDA_HOME to a toolkit root such as /usr/local/cuda.'
    signs:
      - form: missing_header
        name: '(math|stdlib)\.h'
        near: 'include_next|/c\+\+/'

  python-headers-missing:
    fix:
      - 'Install the headers of Python{python: |}: `apt install python{python|3}-dev` or `dnf install python{python|3}-devel`.'
    signs:
      - {form: missing_header, name: '(.*/)?(Python|pyconfig|frameobject|patchlevel)\.h'}
      - match: ['Could NOT find Python\w* \(missing:.*(?:INCLUDE_DIRS?|Development)']
        but_not: '^-- |missing:.*(?:Interpreter|NumPy)'

  ninja-missing:
    is_mended: true
    fix:
      - 'Run `pip install ninja`, and put the environment''s bin folder on PATH by activating it.'
    signs:
      - match:
          - 'Ninja is required to (?:load|build)'
          - 'unable to find a build program corresponding to \W*Ninja'
          - 'No such file or directory: \W(?:[\w./-]*/)?ninja\W'
          - '(?<![\w.])ninja\W*: (?:(?:command )?not found|No such file)'
          - 'command not found: ninja'
          - 'Could not detect Ninja'
          - 'Command \W+ninja\W+--version\W+ returned non-zero'
      - match: ['ninja\W+--version']
        near: '\A.*\nfailed with:\nno such file'

  out-of-memory:
    fix:
      - 'The compiler ran out of host memory.'
      - 'Build with fewer jobs (`MAX_JOBS=2`, or 1) or fewer archs, or give the machine or container more RAM or swap.'
    signs:
      - match:
          - 'Killed signal terminated program'
          - 'internal compiler error: Killed'
          - 'died due to signal 9\b'
          - '\bld terminated with signal 9\b'
          - 'unable to execute command: Killed'
          - 'virtual memory exhausted'
          - '(?:cc1\w*|lto1|\bas|\bld): out of memory'
          - 'LLVM ERROR: out of memory'
          - 'catastrophic error: out of memory'
          - 'ptxas fatal\s*: Memory allocation failure'
          - 'compiler is out of heap space'
          - 'Out of memory: Kill(?:ed)? process \d+ \((?:cc1plus|cicc|ptxas|nvcc|cudafe\+\+)\)'
          - 'error: command \S*(?:nvcc|gcc|g\+\+|c\+\+)\W* (?:failed with exit (?:code|status) (?:-9|137)|terminated by signal 9)'
          - 'FAILED: \[code=137\]'
          - '\.o\] (?:Killed|Error 137)'
          - '\Wninja\W.* died with <Signals\.SIGKILL'
      - match: ['(?:^|\d |: )Killed(?:$| {2,}| \S*(?:nvcc|c\+\+|cicc))']
        near: '^FAILED: |^ninja: |nvcc |c\+\+ |cicc|Building (?:wheel|CXX|CUDA)|^building \W\S+ extension'
      - match: ['exit (?:code|status):? (?:137|-9)\b', 'non-zero code: 137', 'cannot allocate memory', 'OOMKilled']
        needs: [compiling]
        near: &in_compile 'pip3? (?:install|wheel)|setup\.py|ninja|nvcc|c\+\+|Building (?:wheel|CXX|CUDA)'
        weight: symptom
      - match: ['Detected \d+ oom.kill event', 'Exceeded (?:job|step) memory limit', 'TERM_MEMLIMIT']
        needs: [compiling]
        near: *in_compile
        weight: symptom

  build-isolation:
    is_mended: true
    fix:
      - 'The build imports torch, which its environment lacks.'
      - 'Install torch, setuptools and wheel first, then install the project with `--no-build-isolation`.'
    signs:
      - form: missing_module
        name: 'torch'
        near: &in_build 'setup\.py|build_meta|exec\(|build-env-|builds-v\d|build dependency|end of output|_in_process|\[std(?:out|err)\]'
        needs: [isolated]
      - {form: missing_module, name: 'torch', near: *in_build, needs: [packaging], unless: [not_isolated]}
      - match: ['package configuration file provided by \WTorch\W']
        needs: [isolated]
        weight: symptom
      - match:
          - 'torch is (?:required|not installed|not found)'
          - 'torch not (?:found|installed)'
          - 'install (?:py)?torch (?:first|before)'
          - 'Unable to (?:import|pre-compile ops without) torch'
        needs: [packaging]
        unless: [not_isolated]
        weight: symptom

  setuptools-incompatible:
    is_mended: true
    fix:
      - '{culprit|This torch} uses a part of setuptools that was since removed.'
      - 'Run `pip install "setuptools{pin|==69.5.1}"`, or upgrade {culprit|torch}.'
    signs:
      - match:
          - 'cannot import name \Wpackaging\W from \Wpkg_resources'
          - 'module \Wpkg_resources\W has no attribute \Wpackaging'
      - {form: missing_module, name: 'pkg_resources(\.\w+)*|setuptools\.extern(\.\w+)*', near: &by_torch 'from pkg_resources import packaging|/torch/'}
      - form: missing_module
        name: 'pkg_resources(\.\w+)*|setuptools\.(extern|command\.test)(\.\w+)*'
        not_near: *by_torch
        fix:
          - '{culprit|The project} imports {name}, which setuptools has removed.'
          - 'Run `pip install "setuptools<72"`, and install the project with `--no-build-isolation`, since an isolated build takes the newest.'
      - match: ['module \W[\w.]*distutils\W has no attribute \Wversion']
        values: {pin: ==59.5.0}
      - match: ['module \W[\w.]*distutils\W has no attribute \W(?:_msvccompiler|ccompiler)']
      - match: ['__init__\(\) got an unexpected keyword argument']
        near: '\A.*\n?.*\W(?:use_ninja|no_python_abi_suffix)\W'
        fix: ['setuptools 77.0.3 refuses the options that torch''s BuildExtension passes it. Run `pip install -U setuptools`, or pin `setuptools<77`.']
      - match: ['canonicalize_version\(\) got an unexpected keyword argument']
        fix: ['This setuptools needs a newer `packaging`: run `pip install -U packaging`, or pin `setuptools==69.5.1`.']
      - match: ['module \Wpkgutil\W has no attribute \WImpImporter']
        fix: ['This setuptools is too old for Python 3.12 and later: run `pip install -U setuptools`. If the build is isolated, raise the pin in `build-system.requires`.']
