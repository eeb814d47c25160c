cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 DESCRIPTION "A lazy tracing autograd runtime with a JIT" LANGUAGES CXX)

option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_WARNINGS_AS_ERRORS "Treat warnings in the library as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Boost 1.74 REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(ASMJIT_LIBRARY asmjit REQUIRED)

add_library(weft STATIC)
add_library(weft::weft ALIAS weft)
target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(weft PUBLIC cxx_std_20)
target_link_libraries(weft PRIVATE ${ASMJIT_LIBRARY} TBB::tbb ZLIB::ZLIB Threads::Threads)

# Each source folder is a target, and all of them land in the one archive.
foreach(layer trace autograd kernels jit runtime nn)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_library(weft_${layer} OBJECT ${sources})
  target_include_directories(weft_${layer} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(weft_${layer} PRIVATE Boost::headers TBB::tbb ZLIB::ZLIB)
  # Contraction would make the interpreter's results depend on the host compiler.
  target_compile_options(weft_${layer} PRIVATE -Wall -Wextra -ffp-contract=off -fno-semantic-interposition
                                               $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:-Werror>)
  target_sources(weft PRIVATE $<TARGET_OBJECTS:weft_${layer}>)
endforeach()

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
