# A user's project, which knows weft only through find_package.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(weft 0.1 REQUIRED)

add_library(compute OBJECT compute.cpp)
set_target_properties(compute PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(compute PUBLIC weft::weft)

add_executable(direct main.cpp)
target_link_libraries(direct PRIVATE compute)

add_library(plugin SHARED)
target_link_libraries(plugin PRIVATE compute)
add_executable(through_plugin main.cpp)
target_link_libraries(through_plugin PRIVATE plugin)
