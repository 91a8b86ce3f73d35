#!/bin/sh
# Checks the oldest supported stack without a GPU: builds the wheel against torch 1.9.0 with gcc 7 and setuptools 61,
# runs tests/ops on Python 3.7, then compiles the device code with NVRTC 10.2.
#
#   CUDA_HOME=/usr/local/cuda-11.2 sh pkg/ops/checks/oldest_stack.sh /tmp/oldest
#
# Needs micromamba and 4 GB. No package index has nvcc 10.2, so CUDA_HOME names the oldest toolkit at hand.
set -eu
prefix=${1:?name a folder for the environment}
root=$(cd "$(dirname "$0")/../../.." && pwd)
: "${CUDA_HOME:?name a CUDA toolkit that accepts gcc 7}"

[ -d "$prefix" ] || micromamba create -y -p "$prefix" -c conda-forge python=3.7 pip ninja gxx_linux-64=7 cudatoolkit=10.2
export PATH="$prefix/bin:$PATH" CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++
export LD_LIBRARY_PATH="$prefix/lib:$CUDA_HOME/lib64" TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST:-5.2;6.1;7.0;7.5+PTX}"
export LDSHARED="$CC -shared"  # conda's Python would link with --sysroot=/, which is not this compiler's
python -m pip install -q torch==1.9.0 numpy pytest setuptools==61.0.0 wheel

# From a copy, so that no object file from another toolchain is reused.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git -C "$root" ls-files -co --exclude-standard csrc pkg/ops tests/ops tests/stored | tar -C "$root" -cT - | tar -C "$copy" -x
python -m pip install --no-build-isolation --no-deps --force-reinstall "$copy/pkg/ops"
(cd "$copy" && python -m pytest -q tests/ops)

python "$root/pkg/ops/checks/nvrtc.py" "$prefix/lib/libnvrtc.so.10.2" 52 61 70 75 --ptxas "$CUDA_HOME/bin/ptxas"
