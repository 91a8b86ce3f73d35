cmake_minimum_required(VERSION 3.18)
project(cmade LANGUAGES CXX CUDA)
find_package(Torch REQUIRED)

add_library(cmade SHARED answer.cpp first.cu)
target_compile_options(cmade PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-march=native>)
target_link_libraries(cmade PRIVATE ${TORCH_LIBRARIES})
install(TARGETS cmade DESTINATION cmade)
