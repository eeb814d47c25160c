# A user's project, which knows weft only through find_package, or through FetchContent if WEFT_GIT_URL is set.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WEFT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

add_library(compute OBJECT compute.cpp)
set_target_properties(compute PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(compute PUBLIC weft::weft)

add_executable(direct main.cpp)
target_link_libraries(direct PRIVATE compute)

add_library(plugin SHARED)
target_link_libraries(plugin PRIVATE compute)
add_executable(through_plugin main.cpp)
target_link_libraries(through_plugin PRIVATE plugin)
