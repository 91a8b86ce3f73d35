// THC's accessors for the current stream, device and handles. They drop their `state` argument unread.
#pragma once

#include <ATen/cuda/CUDAContext.h>

#define THCState_getCurrentStream(state) (::at::cuda::getCurrentCUDAStream().stream())
#define THCState_getCurrentStreamOnDevice(state, device) (::at::cuda::getCurrentCUDAStream(device).stream())
#define THCState_getCurrentDeviceProperties(state) (::at::cuda::getCurrentDeviceProperties())
#define THCState_getCurrentBlasHandle(state) (::at::cuda::getCurrentCUDABlasHandle())
#define THCState_getCurrentSparseHandle(state) (::at::cuda::getCurrentCUDASparseHandle())
