# Read by find_package(Torch), when Torch_DIR names this folder. It gives weft under libtorch's names.

# A project may ask for the policies of CMake 2.8, under which the modules below do not parse.
cmake_policy(PUSH)
cmake_policy(VERSION 3.18)
find_package(weft CONFIG PATHS ${CMAKE_CURRENT_LIST_DIR}/.. NO_DEFAULT_PATH)
if(NOT weft_FOUND)
  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
  cmake_policy(POP)
  return()
endif()

if(NOT TARGET torch)
  add_library(torch INTERFACE IMPORTED)
  set_target_properties(torch PROPERTIES INTERFACE_LINK_LIBRARIES weft::torch)
  if(WEFT_TORCH_VERSION MATCHES "^([0-9]+)[.]([0-9]+)[.]?([0-9]*)")
    math(EXPR weft_torch_patch "0${CMAKE_MATCH_3}")
    set_property(TARGET torch PROPERTY INTERFACE_COMPILE_DEFINITIONS
                 TORCH_VERSION_MAJOR=${CMAKE_MATCH_1} TORCH_VERSION_MINOR=${CMAKE_MATCH_2}
                 TORCH_VERSION_PATCH=${weft_torch_patch} TORCH_VERSION="${WEFT_TORCH_VERSION}")
  endif()
endif()

set(TORCH_FOUND TRUE)
set(TORCH_LIBRARIES torch)
set(TORCH_CXX_FLAGS "")
get_target_property(TORCH_INCLUDE_DIRS weft::torch INTERFACE_INCLUDE_DIRECTORIES)
cmake_policy(POP)
