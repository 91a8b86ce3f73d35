cmake_minimum_required(VERSION 3.0)
project(program CXX)
find_package(Torch REQUIRED)
set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} ${TORCH_CXX_FLAGS}")
set(CMAKE_EXE_LINKER_FLAGS "${CMAKE_EXE_LINKER_FLAGS} -Wl,--as-needed")

add_executable(found main.cpp)
target_link_libraries(found ${TORCH_LIBRARIES})
set_property(TARGET found PROPERTY CXX_STANDARD 14)

link_directories(${TORCH_INSTALL_PREFIX}/lib)
add_executable(by_hand main.cpp)
target_include_directories(by_hand PRIVATE ${TORCH_INCLUDE_DIRS})
target_link_libraries(by_hand -ltorch_cpu -ltorch_cuda -lc10)
