#!/bin/sh
# Runs the GPU tests of the installed wheel under compute-sanitizer. Further arguments go to pytest.
#
#   sh pkg/ops/checks/sanitize.sh memcheck tests/ops
#   sh pkg/ops/checks/sanitize.sh racecheck tests/ops
set -eu
tool=${1:?name memcheck or racecheck}
shift

# torch's allocator would hide an overrun inside one of its own large blocks. Graphs and the memory test need it, and
# the other tests left out launch nothing new.
export PYTORCH_NO_CUDA_MEMORY_CACHING=1
left_out='cuda_graph or peak_memory or compile or opcheck or distributed'
if [ "$tool" = memcheck ]; then
  exec compute-sanitizer --tool memcheck --kernel-name kns=tmops --error-exitcode 1 \
    python -m pytest -q -m 'gpu and not huge' -k "not ($left_out)" "$@"
fi

# racecheck is far slower. One network is kept that takes several turns through its two stages.
left_out="$left_out or large_half or fill_a_gpu or full_size or repeat_exactly"
left_out="$left_out or (many_turns and not (64 and bfloat16))"
# When told to skip cuBLAS's 16-bit kernels for Hopper, racecheck 13.0 crashes in them. So their tests run unfiltered.
cublas='float16 and (layered or wide_mlp)'
compute-sanitizer --tool "$tool" --kernel-name kns=tmops --error-exitcode 1 \
  python -m pytest -q -m 'gpu and not huge' -k "not ($left_out) and not ($cublas)" "$@"
exec compute-sanitizer --tool "$tool" --error-exitcode 1 \
  python -m pytest -q -m 'gpu and not huge' -k "not ($left_out) and $cublas" "$@"
