#!/usr/bin/env bash
CUDA_PATH=/usr/local/cuda-8.0
export PATH=$CUDA_PATH/bin:$PATH
rm -r ops/scale/_ext
cd /home/author/project/lib/ops/scale/src
$CUDA_PATH/bin/nvcc -c -o kernel.cu.o kernel.cu -x cu -Xcompiler -fPIC -DTHREADS=64 \
    -gencode arch=compute_30,code=sm_30
cd ..
python build.py
