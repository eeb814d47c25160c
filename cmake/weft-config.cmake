# Read by find_package(weft). Defines weft::weft.
include(CMakeFindDependencyMacro)
find_dependency(TBB CONFIG)
find_dependency(Threads)
find_dependency(ZLIB)

include(${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake)
