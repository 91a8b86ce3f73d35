cmake_minimum_required(VERSION 3.18)
project(warp_image LANGUAGES CXX)

# Python is asked where things are, and is not needed after that. torch's own TorchConfig.cmake is avoided because it
# wants a complete toolkit, cuBLAS and NVTX included, to build a program that has no CUDA source.
find_program(PYTHON NAMES python python3 REQUIRED)
execute_process(
  COMMAND "${PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/locate.py"
  OUTPUT_FILE "${CMAKE_CURRENT_BINARY_DIR}/located.cmake"
  RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "${PYTHON} needs torch, torchmatrix-ops and CUDA_HOME. Name another with -DPYTHON=PATH.")
endif()
include("${CMAKE_CURRENT_BINARY_DIR}/located.cmake")

find_library(CUDART cudart PATHS "${CUDA_HOME}/lib64" "${CUDA_HOME}/lib" NO_DEFAULT_PATH REQUIRED)

add_executable(warp_image warp_image.cpp)
set_target_properties(warp_image PROPERTIES CXX_STANDARD ${TORCH_CXX_STANDARD} CXX_STANDARD_REQUIRED ON)
target_compile_definitions(warp_image PRIVATE _GLIBCXX_USE_CXX11_ABI=${TORCH_CXX11_ABI})
target_include_directories(warp_image SYSTEM PRIVATE "${TORCH_DIR}/include" "${CUDA_HOME}/include")
target_link_directories(warp_image PRIVATE "${TORCH_DIR}/lib" "${OPS_DIR}")

# --as-needed is Ubuntu's default, and is set here so that every system shows the same behaviour. It drops a library
# whose symbols the program never names, and torch_cuda and torchmatrix_ops only register operators as they load:
# without them the program links, then finds no CUDA backend and no operator. torch and c10_cuda are kept for
# torchmatrix_ops, which has no search path of its own.
target_link_options(warp_image PRIVATE LINKER:--as-needed LINKER:--allow-shlib-undefined)
target_link_libraries(warp_image PRIVATE
  -Wl,--push-state,--no-as-needed torch torch_cuda c10_cuda torchmatrix_ops -Wl,--pop-state
  torch_cpu c10 "${CUDART}")
