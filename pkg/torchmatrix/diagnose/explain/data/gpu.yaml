# Causes that show when code first meets the driver or the GPU.
causes:
  built-without-gpu-support:
    is_mended: true
    fix:
      - 'The extension was built without its CUDA part, as most setup.py files do when they see no GPU or no toolkit.'
      - 'Delete build/, set CUDA_HOME and TORCH_CUDA_ARCH_LIST, and rebuild with `FORCE_CUDA=1 pip install --no-build-isolation --no-cache-dir .`'
    signs:
      - match:
          - 'not (?:been )?(?:compiled|built) with (?:GPU|CUDA)\b'
          - '(?:compiled|built) without (?:GPU|CUDA)\b'
          - 'implementation for device cuda(?::\d+)? not found'
        but_not: '\b(?:(?:py)?torch|tensorflow|opencv|jaxlib)\W* (?:was |is )?(?:not )?(?:compiled|built)'
      - match: ['Could not run \W(?!aten::|quantized::|prims?::)\w+::\S+ with arguments from the \WCUDA\W backend']

  driver-too-old:
    leads_to: 'CUDA|GPU|\bNCCL\b'
    fix:
      - 'The NVIDIA driver{driver: |} is too old for {needed_cuda:CUDA |this CUDA runtime}.'
      - 'It supports CUDA {driver_cuda} at most.'
      - 'Upgrade it{needed_driver: to |}, or use a torch and an extension built for {driver_cuda:CUDA |an older CUDA}.'
    signs:
      - match: &too_old
          - 'driver on your system is too old(?: \(found version (?P<driver_api>\d{4,5})\))?'
          - 'unsatisfied condition: cuda>=(?P<needed_cuda>\d+\.\d+)'
          - 'API call is not supported in the installed CUDA driver'
          - 'forward compatibility was attempted on non supported HW'
      - {match: *too_old, in_warnings: true, needs: [gpu_unusable]}
      # The runtime says the same where there is no driver at all.
      - match:
          - 'driver version is insufficient for CUDA runtime'
          - 'cuda_?Error_?Insufficient_?Driver'
          - '\bcuda error(?: code)?[ :=(]+35\b'
          - '\bcuda runtime error(?: code)?[ :=(]+35\b'
        unless: [no_driver_in_container]

  ptx-too-new:
    fix:
      - 'The driver{driver: |} has to compile PTX from a toolkit newer than itself{cuda:, CUDA |}.'
      - 'Upgrade the driver{ptx_driver: to at least |}, or rebuild with this GPU''s own arch in `archs` or TORCH_CUDA_ARCH_LIST, or with an older toolkit.'
    signs:
      - match:
          - 'PTX was compiled with an unsupported toolchain'
          - 'Unsupported_?Ptx_?Version'
          - 'Unsupported \.version [\d.]+; current version is'
          - '\bcuda error(?: code)?[ :=(]+222\b'
      # Drivers from before CUDA 11.1 have no error of their own for it.
      - {match: ['a PTX JIT compilation failed'], weight: symptom}

  no-kernel-image:
    leads_to: 'CUBLAS_STATUS_(?:NOT_SUPPORTED|ARCH_MISMATCH|EXECUTION_FAILED|INTERNAL_ERROR)|CUDNN_STATUS_(?:NOT_SUPPORTED|ARCH_MISMATCH|EXECUTION_FAILED|MAPPING_ERROR)|invalid value for --gpu-architecture|unable to find an engine'
    fix:
      - 'The binary has no code for this GPU{gpu_arch:, sm_|}.'
      - 'Add {gpu_arch:sm_|its arch (`nvidia-smi --query-gpu=compute_cap --format=csv`)} to `archs` in matrix.yaml or to TORCH_CUDA_ARCH_LIST, delete build/ and rebuild.'
      - 'If `torch.cuda.get_arch_list()` does not cover it either, install a torch build that does.'
    signs:
      - match:
          - 'no kernel image is available'
          - 'NoKernelImageForDevice'
          - 'CUDA_ERROR_NO_BINARY_FOR_GPU'
          - '\bcuda error(?: code)?[ :=(]+209\b'
          - '\bcuda runtime error(?: code)?[ :=(]+209\b'
      - match: ['invalid device function', 'cudaErrorInvalidDeviceFunction']
        but_not: '\bHIP\b'
        weight: symptom
      - match: ['with CUDA capability sm_\d+ is not compatible with the current PyTorch']
        weight: hint

  no-gpu-in-container:
    fix:
      - 'No GPU or NVIDIA driver is visible.'
      - 'In a container, install the NVIDIA Container Toolkit on the host and run with `--gpus all` (Podman: `--device nvidia.com/gpu=all`).'
      - 'An image build never has a GPU: set TORCH_CUDA_ARCH_LIST there and do not query the device.'
      - 'Outside a container, install the driver and check `nvidia-smi`.'
    signs:
      - match:
          - 'Found no NVIDIA driver on your system'
          - 'could not select device driver .*(?:gpu|nvidia|cdi)'
          - 'unresolvable CDI devices'
          - 'failed to discover GPU vendor from CDI'
          - 'unknown (?:or invalid )?runtime (?:name:|specified) nvidia'
          - 'nvidia-container-cli: initialization error'
          - 'nvidia-container-(?:runtime|runtime-hook|toolkit)\W+ (?:executable file not found|no such file)'
      - {form: missing_library, name: 'lib(cuda|nvidia-ml)\.so(\.1)?'}
      - match:
          - 'No CUDA GPUs are available'
          - 'no CUDA-capable device is detected'
          - 'cuda_?Error_?No_?Device'
          - 'CUDA driver is a stub library'
          - 'Failed to initialize NVML: Unknown Error'
          - '(?:Error|Exception): .*(?:CUDA|GPU)\b.* (?:not |un)available'
          - 'Error: Attempting to deserialize object on a CUDA device'
          - 'nvidia-smi\W+(?:command |executable file )?not found'
        but_not: 'busy or unavailable'
        needs: [container]
        unless: [cpu_torch]
        weight: symptom
      - match: ['driver version is insufficient for CUDA runtime']
        needs: [no_driver_in_container]
      - {match: ['NVIDIA Driver was not detected'], in_warnings: true, needs: [gpu_unusable]}
