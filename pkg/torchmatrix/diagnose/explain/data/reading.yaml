# How to read a log, whatever its cause. docs/explain.md describes the keys and how the cause is chosen.
# `\W*` stands for a quotation mark, which differs by compiler, locale and code page.
version: 1

# One complaint as gcc, clang, MSVC, nvcc, the linkers and the loader each word it.
forms:
  missing_header:
    - 'error(?: C1083)?: (?P<name>[\w./+-]+): No such file'
    - 'fatal error: (?P<name>[\w./+-]+) ?(?::|[^ -~]|$)'
    - '[^\w./+-](?P<name>[\w./+-]+)\W* file not found'
    - 'open (?:include|source) file\W+(?P<name>[\w./+-]+)'
  undeclared:
    - '\b(?P<name>\w+)\W* was not declared'
    - '\b(?P<name>\w+)\W* has not been declared'
    - '\b(?P<name>\w+)\W*(?: in namespace \S+)? does not name a'
    - '\b(?P<name>\w+)\W* is not a member of'
    - '\b(?P<name>\w+)\W* undeclared \(first use'
    - '\b(?P<name>\w+)\W+ identifier not found'
    - 'identifier \W*(?:\w+::)*(?P<name>\w+)\W* is undefined'
    - 'undeclared identifier \W*(?P<name>\w+)'
    - 'has no member (?:named )?\W*(?P<name>\w+)'
    - 'error: no (?:member|type|template) named \W*(?P<name>\w+)'
    - 'unknown type name \W*(?P<name>\w+)'
    - 'there are no arguments to \W*(?P<name>\w+)'
    - 'implicit declaration of function \W*(?P<name>\w+)'
  missing_symbol:
    - 'undefined symbol:? +(?P<name>[\w:~]+)'
    - 'undefined reference to \W*(?:(?:vtable|typeinfo) for )?(?P<name>[\w:~]+)'
    - 'symbol not found(?::| in flat namespace) \W*_?(?P<name>_Z\w+)'
    - 'symbol:? (?P<name>\w+),? version \S+ not defined in file'
  missing_library:
    - '\b(?P<name>lib[\w.+-]+): cannot open shared object'
    - '\b(?P<name>lib[\w.+-]+) => not found'
    - '\b(?P<name>lib[\w.*\[\]+-]+) not found in the system path'
    - 'Error loading shared library (?P<name>lib[\w.+-]+)'
    - 'failed to open (?P<name>libnvrtc[\w.+-]*\w)'
    - 'Library (?P<name>lib[\w.+-]+) is not found or cannot be loaded'
  unlinkable:
    - 'cannot find -l(?P<name>[\w+-]+)'
    - 'unable to find library -l(?P<name>[\w+-]+)'
  missing_module:
    - '(?:No |^)module named \W*(?P<name>[\w.]*\w)'
  missing_nvcc:
    - 'No such file or directory: \W?(?P<name>[\w./:~+$@-]*nvcc)\b'
    - 'Not a directory: \W?(?P<name>[\w./:~+$@-]*nvcc)\b'
    - '(?<![\w./:~+$@-])(?=(?P<name>[\w./:~+$@-]*nvcc))\S*nvcc\W*(?:failed: )?(?:command )?(?:not found|No such file|Not a directory)'
    - 'nvcc not found at \W?(?P<name>[\w./:~+$@-]*nvcc)\b'
    - 'command not found: (?P<name>nvcc)\b'
    - 'command \W(?P<name>[\w./:~+$@-]*nvcc)\W failed with exit (?:code|status) 127'

# Lines that quote source code or a command, and so report nothing.
quotation: >-
  (?x) ^(?: \d+\ +[|│] | (?:-+>\ )?\d+\ {2,}\S | -+>\ \d+\ | raise\ \w | except\b | assert\ | print\( | warnings\.warn\(
  | \#\ (?!\s*error) | //\ | \$\ | \+\ | echo\ | RUN\ | (?:el)?if\ .*:$ | with\ pytest\. | f?"[^"]*",?$ )

warning: >-
  (?x) ^(?!.*[\d)]:\ (?:fatal\ )?error:)
  (?: (?:(?!error\b).){0,400}? (?: warning(?:\ +\#?[\w-]+)?\ *: | \b(?-i:WARN(?:ING)?|SKIPPED|XFAIL)\b | \[warn(?:ing)?\]
  | :\ (?:note|remark): ) | (?:note|hint): | (?-i:\[?[WI]\d{3,4}\ |\[W\ |INFO\b) | .*:\ W\ \S+\.cc:\d+\]
  | (?!\S+Error:).*\bfalling\ back\b )

# What came before one of these did not stop the work.
success:
  - '^Successfully installed '
  - '^Successfully built '
  - '^Finished processing dependencies for '
  - '^Installed \d+ packages? in \d'
  - '^(?:=+ )?\d+ passed(?:, \d+ (?:skipped|deselected|warnings?|xfailed))* in \d'

errors:
  compiler:
    match:
      - '[\d)>]: (?:fatal |catastrophic |internal compiler )?error: '
      - '\) ?:(?: fatal)? error (?:#?[A-Z]*\d+(?:-D)?)?: '
      - '\.s:\d+: Error: '
      - '\.px[di]:\d+:\d+: '
      - '\.pyx:\d+:\d+: '
      - '^\S*(?:gcc|[cg]\+\+|cc1|cc1plus|clang|\bcc|\bld|\bas)(?:[.-]\w+)?: (?:fatal |internal compiler )?error: '
      - '^(?:nvcc|ptxas|nvlink|fatbinary)\b.* error +: '
      - '^(?:nvcc|ptxas|nvlink|fatbinary)\b.* fatal +: '
      - ': undefined reference to '
      - ': multiple definition of '
      - '\bld(?:\.\w+)?: cannot find '
    but_not: '^performance hint|linker command failed|aborted due to errors|^(?:\S+Error|ERROR\b)'
  other:
    match:
      - '(?:^|[\s:\]])(?:\w+\.)*\w*error:'
      - '(?:^|:| CUDA) error (?:\w+ ?)?:'
      - '^AssertionError$'
      - '^FAILED \S+::\S+'
      - '^NotImplementedError$'
      - '^MemoryError$'
      - '^(?:\w+\.)*\w*Exception:'
      - 'undefined symbol: '
      - '^CMake Error\b'
      - '^Error response from daemon'
      - ': (?:command )?not found$'
      - '^\S+: .*: No such file or directory$'
      - '^unable to execute '
      - '\berror while loading shared libraries'
      - '^terminate called '
      - 'Segmentation fault'
      - 'Illegal instruction'
      - '^Killed$'
      - 'No space left on device'
      - 'No solution found when resolving'
      - '\bAssertion .* failed'
      - '^make(?:\[\d+\])?: \*\*\* No rule'
    but_not: >-
      (?x) subprocess-exited-with-error | CalledProcessError | Error\ compiling\ objects | Error\ building\ extension
      | command\ .*\ failed\ with\ exit | Command\ errored\ out | Failed\ (?:building|cleaning|to\ build)
      | Could\ not\ build\ wheels | did\ not\ complete\ successfully | failed\ to\ solve | executor\ failed
      | (?:legacy-install|metadata-generation|failed-wheel-build)\S*$ | build\ backend\ returned | ld\ returned\ \d
      | linker\ command\ failed | dependency\ resolver\ does\ not | \.\.\.\ error$ | ^error$ | ^make\S*\ \*\*\*\ \[
      | Backend\ subprocess\ exited | building\ at\ STEP | Job\ failed | Pip\ (?:failed|subprocess\ error) | ChildFailedError | ^FAILED: | ^\[\d+/\d+\]
      | ^(?:copying|adding|creating|byte-compiling)\ | ^\S+\.py:\d+:\ \w+$ | ^(?:from|import|class|def)\ | \bIn\ (?:member\ )?function
  summary:
    match:
      - 'subprocess-exited-with-error'
      - 'CalledProcessError'
      - 'Error (?:compiling objects|building extension)'
      - 'command .* failed with exit'
      - 'Command errored out'
      - 'Failed (?:building|to build) '
      - 'Could not build wheels'
      - 'did not (?:complete|run) successfully'
      - 'returned a non-zero code'
      - 'ninja: build stopped'
      - '^g?make\S*: \*\*\* '
      - 'ld returned \d+ exit status'
      - 'build backend returned an error'
      - 'Process completed with exit code [1-9]'
      - 'Job failed'
      - 'Pip failed'
      - 'legacy-install-failure'
      - 'metadata-generation-failed'
      - 'finished with status .error'
      - 'building at STEP'

# Facts from anywhere in the log. Signs ask for them with `needs` and `unless`; fixes use their named groups.
context:
  torch:
    - '(?<![\w.+])(?:py)?torch(?:\.__version__|[ _]version)?(?:-|\s*(?:==?|:)\s*|\s+)v?(?P<torch>[12]\.\d+\.\d+)'
  cxx11_torch:
    - '(?<![\w.+])(?:py)?torch(?:\.__version__|[ _]version)?(?:-|\s*(?:==?|:)\s*|\s+)v?2\.(?:[7-9]|\d\d)\.\d'
  cpu_torch:
    - '(?<![\w.+])(?:py)?torch(?:\.__version__|[ _]version)?\W+[12]\.\d+\.\d+\w*(?:\+|%2B)cpu'
    - '^[12]\.\d+\.\d+\+cpu\b'
    - 'torch\.version\.cuda\W+(?:is )?None'
    - 'CUDA used to build PyTorch: (?:None|Could not collect)'
    - '^cpuonly\s+\d'
    - '^pytorch\s+[12]\.\S+\s+\S*cpu'
  torch_cuda:
    - 'torch\D{1,20}[12]\.\d+\.\d+\+cu(?P<torch_cuda_tag>\d{2,3})\b'
    - 'to compile PyTorch \((?P<torch_cuda>\d+\.\d+)'
    - '^PyTorch \((?P<torch_cuda>\d+\.\d+)\)\. Please'
    - 'CUDA used to build PyTorch: (?P<torch_cuda>\d+\.\d+)'
    - 'torch\.version\.cuda\W+(?P<torch_cuda>\d+\.\d+)'
    - 'binaries were compiled with Cuda (?P<torch_cuda>\d+\.\d+)'
  cuda:
    - 'Cuda compilation tools, release (?P<cuda>\d+\.\d+)'
    - 'detected CUDA version \((?P<cuda>\d+\.\d+)'
    - 'CUDA compiler identification is NVIDIA (?P<cuda>\d+\.\d+)'
    - '/cuda-(?P<cuda>\d+\.\d+)[\d.]*/(?:bin|include|targets)'
  gcc:
    - '/include/c\+\+/(?P<gcc>\d+)'
    - '/lib/gcc/[\w-]+/(?P<gcc>\d+)'
    - 'CXX compiler identification is GNU (?P<gcc>\d+)'
  python:
    - '/python(?P<python>3\.\d+)m?\b'
  numpy:
    - '^NumPy (?P<numpy>\d+\.\d+\.\d+)\S* as it may crash'
  driver:
    - 'Driver Version: (?P<driver>\d+\.\d+)'
  gpu_arch:
    - 'with CUDA capability sm_(?P<gpu_arch>\d+)'
  standard:
    - ' -std=(?:c|gnu)\+\+(?P<used_std>\d\w)\b'
  bad_cuda_home:
    - '(?:-I ?|-isystem )(?=(?P<home_flag>[\w./:+-]+))(?=\S*cuda)[\w./+-]*:[\w./:+-]*/include'
    - 'CUDA_HOME=\W?(?P<home_flag>[\w./+-]*:[\w./:+-]*)'
    - '(?:-I ?|-isystem )(?P<home_flag>[\w./+-]*/cuda[\d.-]*/bin(?:/nvcc)?)/+include'
    - 'CUDA_HOME=\W?(?P<home_flag>[\w./+-]*/bin(?:/nvcc)?)/?(?![\w/])'
  build_skipped:
    - 'skipping (?:the )?(?:CUDA |native |compiled )?(?:extension|kernels|ops)'
    - 'No CUDA toolkit found'
    - 'Failed to load custom C\+\+ ops'
  runtime_not_found:
    - '\blib(?:stdc\+\+|c|m|dl|rt|pthread)\.so\.\d, needed by \S+ not found'
  numpy_unusable:
    - 'Failed to initialize NumPy: (?:_ARRAY_API|module compiled against)'
    - 'module that was compiled using NumPy 1\.x cannot be run'
  old_gcc:
    - 'Your compiler \(\S+ (?P<gcc>[34])\.\d[\d.]*\) may be ABI-incompatible'
    - 'flag is not supported with the configured host compiler'
  compiling:
    - '^building \W[\w.]+\W extension'
    - 'Building (?:extension module|(?:editable|wheel) for|(?:CXX|CUDA|NVCC).* object) '
    - '^\[\d+/\d+\] \S*(?:nvcc|c\+\+|g\+\+|cc) -\w+.* -c '
    - 'ninja: build stopped'
    - 'running build_ext'
  packaging:
    - 'Getting requirements to build'
    - 'Preparing (?:\w+ )?metadata'
    - 'setup\.py egg_info'
    - 'build_meta'
    - 'get_requires_for_build'
    - 'pip-build-env-'
    - '/pip-(?:install|req-build)-\S+/setup\.py'
    - 'Backend subprocess exited'
    - 'build backend (?:returned|failed)'
  isolated:
    - 'pip-build-env-'
    - '/builds-v\d/'
    - '/build-env-'
    - 'Installing build dependencies'
    - 'depends on \W?torch\W?, but doesn.t declare it as a build dependency'
    - 'Creating (?:\w+ )?isolated environment'
  not_isolated:
    - '\b(?:pip3?|uv|python[\d.]*) .*--no-(?:build-)?isolation'
  container:
    - '\bdocker(?:file|env)?\b'
    - '\bpodman\b'
    - '\bcontainer\b'
    - '\bkubectl\b'
    - '\[(?:[\w-]+ +)? ?\d+/\d+\] RUN '
    - '^Step \d+/\d+ ?: '
    - 'process "/bin/(?:ba)?sh -c'
    - '^root@[0-9a-f]{12}:'
  no_driver_in_container:
    - 'NVIDIA Driver was not detected'
  gpu_unusable:
    - '(?:Error|Exception): .*(?:CUDA|GPU).* (?:not |un)available'
    - 'Error: No CUDA GPUs are available'
    - 'Error: Attempting to deserialize object on a CUDA device'
    - 'assert torch\.cuda\.is_available'
    - 'no GPUs found'
  pre_ampere:
    - 'arch[= ](?:compute|sm)_[3567]\d\b'
  pre_volta:
    - 'arch[= ](?:compute|sm)_[356]\d\b'
  pre_pascal:
    - 'arch[= ](?:compute|sm)_(?:3\d|5[02])\b'
  before_cxx17:
    - ' -std=(?:c|gnu)\+\+(?:0x|1[14y])\b'
  cuda_13:
    - '/cuda-1[3-9]\.\d'
    - '/nvidia/cu1[3-9]/'
    - 'Cuda compilation tools, release 1[3-9]\.'
    - 'torch\D{1,20}2\.\d+\.\d+\+cu1[3-9]\d\b'
  limited_api:
    - '-DPy_LIMITED_API'
  python_error:
    - '^Traceback \(most recent call last\)'
    - '^(?:E +)?(?:Runtime|NotImplemented)Error: '
  own_build:
    - '^--- compile$'
  failing_package:
    - 'Failed building (?:wheel|editable) for (?P<failing_package>[\w.-]+)'
    - 'Building wheel for (?P<failing_package>[\w.-]+) \(\S+\)(?: did not run|.*error)'
    - 'Failed to build `(?P<failing_package>[\w.-]+)'
