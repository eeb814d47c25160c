# Read by find_package(Torch), when Torch_DIR names this folder. It gives weft under libtorch's names.
include(CMakeFindDependencyMacro)
find_dependency(weft CONFIG PATHS ${CMAKE_CURRENT_LIST_DIR}/.. NO_DEFAULT_PATH)

if(NOT TARGET torch)
  add_library(torch INTERFACE IMPORTED)
  set_target_properties(torch PROPERTIES INTERFACE_LINK_LIBRARIES weft::torch)
endif()

set(TORCH_FOUND TRUE)
set(TORCH_LIBRARIES torch)
set(TORCH_CXX_FLAGS "")
get_target_property(TORCH_INCLUDE_DIRS weft::torch INTERFACE_INCLUDE_DIRECTORIES)
