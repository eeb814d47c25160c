# A project that was written for libtorch, and knows nothing of weft.
cmake_minimum_required(VERSION 3.18)
# Many such projects have these policies from CMake 3.0, which CMake 4 no longer offers.
if(CMAKE_VERSION VERSION_LESS 4)
  cmake_policy(VERSION 3.0)
endif()
project(libtorch_user LANGUAGES CXX)

find_package(Torch 1.13.1 EXACT QUIET)
set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} ${TORCH_CXX_FLAGS}")

add_executable(train train.cpp habits.cpp)
target_link_libraries(train "${TORCH_LIBRARIES}")
set_property(TARGET train PROPERTY CXX_STANDARD 17)
