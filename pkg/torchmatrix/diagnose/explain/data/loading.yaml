# Causes that show when a compiled module is linked or imported.
causes:
  glibc-too-old:
    fix:
      - '{binary|The binary} needs glibc {glibc}, and this system has an older one.'
      - 'Build it on this system or with `torchmatrix build`, take a wheel with a lower manylinux tag, or use a newer OS image.'
    signs:
      - match:
          - 'version \W*GLIBC_(?P<glibc>[\d.]+)\W* not found(?: \(required by (?P<binary>[\w./+@~-]+))?'
          - 'version GLIBC_(?P<glibc>[\d.]+) not defined in file'
      # conda's linker says this of every symbol, however old, when it does not find the library at all.
      - match: ['(?<![\w./+@~-])(?P<binary>[\w./+@~-]+\.so[\d.]*): undefined reference to .*@GLIBC_(?P<glibc>2\.[1-9]\d)\b']
        unless: [runtime_not_found]
        fix:
          - '{binary} needs glibc {glibc}, and the linker has an older one.'
          - 'With conda''s compilers, install `sysroot_linux-64>={glibc}`; otherwise use a newer OS image.'
      - {form: missing_symbol, name: '__libc_single_threaded', values: {glibc: '2.32'}}
      - {form: missing_symbol, name: '__isoc23_\w+', values: {glibc: '2.38'}}

  libstdcxx-too-old:
    fix:
      - '{runtime|The libstdc++ that was loaded} lacks {name}, which {binary|the extension} needs.'
      - 'Update it (in conda: `conda install -c conda-forge libstdcxx-ng`), or have the loader take the compiler''s own: `LD_PRELOAD=$(g++ -print-file-name=libstdc++.so.6)`.'
    signs:
      - match:
          - '(?:(?<![\w./+@~-])(?P<runtime>[\w./+@~-]+): )?version \W*(?P<name>(?:GLIBCXX|CXXABI)_[\d.]+)\W* not found(?: \(required by (?P<binary>[\w./+@~-]+))?'
          - 'version (?P<name>(?:GLIBCXX|CXXABI)_[\d.]+) not defined in file'
      - match: ['(?<![\w./+@~-])(?P<binary>[\w./+@~-]+\.so[\d.]*): undefined reference to .*@(?P<name>(?:GLIBCXX|CXXABI)_[\d.]*\d)']
        unless: [runtime_not_found]
        but_not: '@(?:GLIBCXX_3\.4(?:\.1?\d)?|CXXABI_1\.3(?:\.[1-7])?)[^\d.]'
        fix:
          - '{binary} needs {name}, and the linker found an older libstdc++.'
          - 'Link with a newer g++, or update that library (in conda: `conda install -c conda-forge libstdcxx-ng`).'
      - match: ['(?<![\w./+@~-])(?P<runtime>[\w./+@~-]*)libgcc_s\.so\.1: version \W*(?P<name>GCC_[\d.]*\d)\W* not found']
        fix: ['{runtime|}libgcc_s.so.1 lacks {name}. Update it, and libstdc++ with it (in conda: `conda install -c conda-forge libgcc-ng libstdcxx-ng`).']
      - form: missing_symbol
        name: >-
          _ZSt28__throw_bad_array_new_lengthv | _ZNSt15__exception_ptr13exception_ptr(9_M_addref|10_M_release)Ev
          | _ZSt21ios_base_library_initv | _ZSt21__glibcxx_assert_fail\w+ | __cxa_call_terminate
          | _ZNSt7__cxx111[89]basic_o?stringstream\w+C1Ev | _ZNSt7__cxx1112basic_string\w+_M_replace_cold\w+

  cuda-library-not-linked:
    fix:
      - 'Nothing that is linked defines {name}.'
      - 'Link the CUDA library that does: add {cuda_library|it} to `libraries=` in setup.py, or to target_link_libraries in CMake.'
    signs:
      - match:
          - 'without ATen_cuda library'
          - 'CUDA library has not been loaded by the dynamic linker'
        fix: &as_needed
          - 'The linker dropped libtorch_cuda because no symbol of it is used directly.'
          - 'Link with `-Wl,--no-as-needed -ltorch_cuda`.'
      - match:
          - 'Could not run \Waten::empty\S* with arguments from the \WCUDA\W backend'
          - 'PyTorch is not linked with support for cuda devices'
        near: 'terminate called|what\(\):'
        fix: *as_needed
      - match:
          - 'Could not run \Waten::empty\S* with arguments from the \WCUDA\W backend'
          - 'PyTorch is not linked with support for cuda devices'
        unless: [python_error, cpu_torch]
        fix: *as_needed
      - {match: ['PyTorch is not linked with support for cuda devices'], needs: [torch_cuda], fix: *as_needed}
      - form: missing_symbol
        name: '(cu(blas|rand|sparse|solver|fft|dnn|pti)|nvrtc|nvml|nccl|nvtx|cuda|cu)[A-Z]\w+'
        but_not: ' version lib|/(?:torch/lib|nvidia)/\S*: undefined symbol'
      - form: missing_symbol
        name: '__cuda(Register|Unregister)(FatBinary|Function|Var)|__cuda(Pop|Push)CallConfiguration'
        values: {cuda_library: cudart}
      - form: unlinkable
        name: 'cuda|cudart(_static)?|cudadevrt|cu(blas|blasLt|rand|sparse|solver|fft|dnn)|nvrtc|nvToolsExt'
        fix:
          - 'The linker cannot find lib{name}.so.'
          - 'Install its development package, and add its folder to LIBRARY_PATH: under CUDA_HOME that is lib64, lib in conda, and lib64/stubs for libcuda.'

  torch-python-not-linked:
    fix:
      - '{name} is in libtorch_python, which {binary|the extension} was not linked to. That is no mismatch of versions.'
      - 'Link `torch_python` from torch/lib: CUDAExtension does so unless `py_limited_api` is set, and CMake''s TORCH_LIBRARIES leaves it out.'
    signs:
      - {form: missing_symbol, name: 'THP[A-Z]\w+'}
      - {form: missing_symbol, name: 'pybind11::detail::type_caster', also: 'undefined reference.*at::Tensor'}

  cxx11-abi-mismatch:
    is_mended: true
    leads_to: &failed_import >-
      NameError: name \W(?:_\w+|\w+_(?:cuda|ext|ops|C))\W|\WNoneType\W object (?:has no attribute|is not callable)|_OpNamespace|operator \S+ does not exist|(?:extension|kernels?|ops?|backend)\b.* (?:not |un)available
    fix:
      - '{binary|The extension} was compiled with _GLIBCXX_USE_CXX11_ABI={built_abi}, and torch with {torch_abi}.'
      - 'Rebuild it with -D_GLIBCXX_USE_CXX11_ABI={torch_abi}, or take the wheel for that ABI; `torch._C._GLIBCXX_USE_CXX11_ABI` shows the value.'
      - 'If the two already agree, it was built for another torch version.'
    signs:
      # Every torch from 2.7 has the new ABI, so there a missing __cxx11 symbol means another version.
      - form: missing_symbol
        name: &torch_symbol '_Z(T[IVS])?N[KRO]*(2at|3c10|4c10d|5torch|6caffe2)\w+ | (at|c10|c10d|torch|caffe2)::.+'
        also: '(?:symbol|reference to).*(?:__cxx11|B5cxx11|abi:cxx11)'
        unless: [cxx11_torch]
        values: {built_abi: '1', torch_abi: '0'}
      - form: missing_symbol
        name: *torch_symbol
        also: '(?-i:symbol:? +_Z\w*Ss|std::string\b|std::basic_string<)'
        values: {built_abi: '0', torch_abi: '1'}

  torch-abi-mismatch:
    is_mended: true
    leads_to: *failed_import
    fix:
      - '{binary|The extension} was compiled against another torch than the one installed{torch:, |}.'
      - 'Install its wheel for exactly this torch, or delete build/ and rebuild: `pip install --no-build-isolation --no-cache-dir --force-reinstall --no-deps .`'
    signs:
      - form: missing_symbol
        name: '_Z(T[IVSH])?N[KRO]*(2at|3c10|4c10d|5torch|6caffe2)\w+ | _ZN8pybind116detail11type_casterIN(2at|3c10)\w+ | aoti_torch_\w+ | _Z\d+THP\w+'
      - match:
          - 'Error: (?P<binary>[\w.-]+) \S+ was built for torch \S+ with CUDA \S+ and does not load under torch'
          - 'Error: (?P<binary>[\w.-]+) \S+ has no build for torch [0-9]'
      - match:
          - 'operator torchvision::nms does not exist'
          - 'Couldn.t load custom C\+\+ ops\. This can happen if your PyTorch and torchvision'
        weight: symptom

  torch-variant-library-missing:
    leads_to: *failed_import
    fix:
      - 'The extension links {name}, which the installed torch{torch: |} does not have: {variant}.'
      - 'Install the extension''s wheel for this torch and CUDA, rebuild it against this torch, or install the torch build that it was made for.'
    signs:
      - form: missing_library
        name: 'libtorch_cuda_(cu|cpp)\.so'
        values: {variant: only some CUDA 11 builds of torch 1.x split their CUDA library that way}
      - form: missing_library
        name: 'lib(c10|torch)_(cuda|hip|xpu)\.so'
        not_near: 'lib(?:c10|torch_cpu)\.so => not found'
        values: {variant: 'it is a build for another device (CPU, CUDA, ROCm or XPU), unless it was simply not imported first'}
      - form: missing_library
        name: 'libcaffe2(_gpu)?\.so|libATen(_cuda|_cpu)?\.so.*|libtorch\.so\.1'
        values: {variant: only torch releases before 1.2 had it}

  torch-not-imported:
    fix:
      - '{name} comes with torch, and is found only once torch is loaded.'
      - 'Put `import torch` before the import of the extension.'
    signs:
      - {form: missing_library, name: 'lib(c10|torch|torch_cpu|torch_python|shm)\.so'}

  cuda-runtime-missing:
    leads_to: *failed_import
    yields_to: [torch-not-imported]
    fix:
      - 'The loader cannot find {name}.'
      - 'It belongs to CUDA {library_cuda}.'
      - 'Use the build of the extension for torch''s CUDA{torch_cuda: |}, or install that runtime and put its lib folder on LD_LIBRARY_PATH.'
    signs:
      - form: missing_library
        name: 'lib(cudart|cu(blas|sparse|solver|rand|fft|dnn|pti|file)\w*|nvrtc[\w-]*|nvJitLink|nvToolsExt|nccl|npp\w+|nvjpeg|nvshmem\w*)\.(so|\*).*'
      - match: ['undefined symbol: \w+, version (?P<name>lib(?:cu|nv)\w+\.so[\d.]*)', 'version (?P<name>lib(?:cu|nv)\w+\.so[\d.]*) not defined in file', 'version \W(?P<name>lib(?:cu|nv)\w+\.so[\d.]*)\W not found']
        fix:
          - 'The {name} that the loader found is not the version that the binary needs.'
          - 'Take other CUDA installations off LD_LIBRARY_PATH, or use a build for the CUDA that torch brings.'

  numpy-abi:
    fix:
      - 'A compiled module was built against another NumPy than the one installed{numpy:, |}.'
      - 'Run `pip install "numpy<2"`, or upgrade or rebuild that module (it may be torch itself) against the installed NumPy.'
    signs:
      - match:
          - 'numpy\.\w+ size changed, may indicate binary incompatibility'
          - 'numpy\.dtype has the wrong size'
        but_not: 'Warning'
      - match:
          - 'compiled against (?:ABI|API|NumPy C-API) version 0x\w+.* (?:but|running)'
          - '_ARRAY_API not found'
          - 'numpy\._?core\.(?:multiarray|umath|_multiarray_umath) failed to import'
          - 'RuntimeError: Numpy is not available'
        weight: symptom
      # What torch makes of an array once it has failed to load NumPy.
      - match: ['Could not infer dtype of numpy\.', 'expected np\.ndarray \(got numpy\.ndarray\)']
        needs: [numpy_unusable]
        weight: symptom
      - form: undeclared
        name: 'subarray|elsize|fields|names|c_metadata'
        also: 'PyArray_Descr'
        fix: ['{place|The source} was written or generated for NumPy 1. Delete Cython''s output and rebuild with Cython 3, or build with `numpy<2`.']
      # torch prints this, and carries on, whenever it meets a NumPy newer than its own.
      - match: ['module that was compiled using NumPy 1\.x cannot be run']
        weight: hint

  extension-not-built:
    yields_to:
      [
        cuda-home-malformed, cuda-headers-missing, cuda-torch-mismatch, cpu-only-torch,
        host-compiler-too-new, host-compiler-too-old, cxx-standard, removed-torch-api, python-headers-missing,
        removed-cuda-api, cstdint-missing, cfloat-missing, system-library-missing, submodule-empty,
        arch-unsupported-by-toolkit, arch-feature-missing, out-of-memory, ninja-missing, torch-abi-mismatch,
        cxx11-abi-mismatch, cuda-runtime-missing, glibc-too-old, libstdcxx-too-old, torch-variant-library-missing,
      ]
    fix:
      - 'The compiled module{name: |} is missing from the package that was imported{package: from |}.'
      - 'If that is the checkout, run from another folder or build in place with `pip install --no-build-isolation -e .`'
      - 'Otherwise its build was skipped: set CUDA_HOME, reinstall with `pip install -v --no-build-isolation .` and read the output.'
    signs:
      - form: missing_module
        name: &compiled >-
          (?!(torch|numpy|scipy|pandas|llama_cpp)(\.|$))(\w+\.)*
          (_C(\.\w+|_\w+)?|_ext(\.\w+)?|_backend|_kernels?|_ops|_native|\w*_(C|cuda|CUDA|ext|cpp|gpu|kernels?|cuda_\w+)|cuda(?:_|ops)\w+|MultiScaleDeformableAttention)
        weight: symptom
      - match:
          - 'cannot import name \W(?P<name>\w+)\W(?: from (?:partially initialized module )?\W(?!torch\W)[\w.]+\W.*?(?:\((?P<package>/[\w./+@~-]+)/__init__\.py\))?)?$'
          - 'NameError: name \W(?P<name>_C)\W is not defined'
          - 'module \W(?!torch\W)[\w.]+\W has no attribute \W(?P<name>_C|_ext)\W'
        name: *compiled
        weight: symptom
      - match:
          - 'Could not find module \W(?P<name>_\w+_(?:cpu|cuda))\W'
          - '_OpNamespace\W+(?P<name>_C\w*)\W+object has no attribute'
          - 'Error: .*\bextensions? (?:is |was |were |are |has )?not (?:been )?(?:built|compiled)(?! with)'
          - 'Error: .*/torch_extensions/\S+/(?P<name>\w+)\.so: cannot open shared object'
        weight: symptom
      - match: ['/(?P<name>_C|_ext|\w+_cuda)(?:\.[\w-]+)?\.so: cannot open shared object']
        but_not: '/lib\w+_cuda\.so'
        weight: symptom
      - match: ['_OpNamespace\W.*object has no attribute', '\WNoneType\W object has no attribute']
        near: '_OpNamespace|\b_C\b|_cuda\b'
        needs: [build_skipped]
        weight: symptom
      # What is left of `find_spec(...).origin`, or of a module set to None when its import failed.
      - match: ['\WNoneType\W object has no attribute \W\w']
        near: '\A.*attribute \W(\w+)[\s\S]*(?:\b_C|\w_cuda|__file__\)\]\))\.\1\b'
        weight: symptom
      - form: missing_module
        near: 'in _import_module_from_library'
        weight: symptom
