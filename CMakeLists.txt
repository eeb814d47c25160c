cmake_minimum_required(VERSION 3.25)

# The hot loops are generated at run time, so -O3 would buy only a longer build. A value that the user gives wins.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags used by the C++ compiler in Release builds")
endif()

project(weft VERSION 0.1.0 DESCRIPTION "A lazy tracing autograd runtime with a JIT" LANGUAGES CXX)

option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_DISTRIBUTED "Build weft::distributed, if MPI is found" ON)
option(WEFT_UNITY_BUILD "Compile the sources of each folder as one text" ON)
option(WEFT_WARNINGS_AS_ERRORS "Treat warnings in weft's own code as errors" OFF)
set(WEFT_LIBRARY_FLAGS "" CACHE STRING "Compiler flags for the library alone, after those of the build type")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# These reach this folder and those below it, and never a parent project.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:-Werror>)
# Clang 19 blames a template's user for the deprecated names inside libstdc++ 12 and Boost.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

include(cmake/dependencies.cmake)
include(cmake/asmjit.cmake)
include(cmake/device_code.cmake)
include(cmake/pages.cmake)
include(cmake/unity.cmake)

add_library(weft STATIC)
add_library(weft::weft ALIAS weft)
target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(weft PUBLIC cxx_std_20)
target_link_libraries(weft PRIVATE ${ZIP_LIBRARY} ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
weft_embed_asmjit(weft)

# Each source folder is a target, and all of them land in the one archive.
set(WEFT_LAYERS trace autograd kernels jit inspect runtime ops nn)
foreach(layer IN LISTS WEFT_LAYERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/nn/distributed/[^/]*$")
  add_library(weft_${layer} OBJECT ${sources})
  target_include_directories(weft_${layer} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(weft_${layer} SYSTEM PRIVATE ${ASMJIT_INCLUDE_DIR})
  target_link_libraries(weft_${layer} PRIVATE Boost::headers ZLIB::ZLIB)
  # Contraction would make the interpreter's results depend on the host compiler.
  target_compile_options(weft_${layer} PRIVATE -ffp-contract=off -fno-semantic-interposition -fvisibility-inlines-hidden)
  target_compile_options(weft_${layer} PRIVATE "SHELL:${WEFT_LIBRARY_FLAGS}")
  weft_compile_by_folder(weft_${layer})
  target_sources(weft PRIVATE $<TARGET_OBJECTS:weft_${layer}>)
endforeach()

target_link_libraries(weft_kernels PRIVATE Eigen3::Eigen)
target_link_libraries(weft_inspect PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(weft_nn PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(weft_nn SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})

# These have loops that need the vectoriser.
set_source_files_properties(jit/ir/reduction.cpp kernels/matmul.cpp kernels/routines.cpp kernels/sorter.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# These are mostly a library's templates, which would slow their whole folder's build.
set_source_files_properties(kernels/fft.cpp kernels/special_functions.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# A short loop that straddles a cache line of code can take twice as long.
target_compile_options(weft_kernels PRIVATE -falign-loops=32)

# A hand-written kernel is checked against its op's decomposition within rounding, so it may fuse its multiply-adds.
file(GLOB op_kernels CONFIGURE_DEPENDS ops/kernels/*.cpp)
set_source_files_properties(${op_kernels} PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# A node's source line is found by following these frames back to the user's call.
foreach(layer IN ITEMS trace autograd runtime ops nn)
  target_compile_options(weft_${layer} PRIVATE -fno-omit-frame-pointer)
endforeach()

# Recording is made of tiny functions, and a unity build uses up GCC's allowance for inlining before it reaches them all.
if(WEFT_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  foreach(layer IN ITEMS trace autograd runtime)
    target_compile_options(weft_${layer} PRIVATE
      --param=inline-unit-growth=200 --param=max-inline-insns-single=150 --param=early-inlining-insns=14)
  endforeach()
endif()

weft_embed_device_code(weft_jit)
weft_embed_pages(weft_inspect)

include(cmake/install.cmake)
include(cmake/torch.cmake)
include(cmake/distributed.cmake)
include(cmake/debian.cmake)

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WEFT_BUILD_EXAMPLES OR WEFT_BUILD_BENCHMARKS)
  add_library(weft_command_line STATIC examples/support/command_line.cpp)
  target_include_directories(weft_command_line PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(weft_command_line PUBLIC weft::weft PRIVATE CLI11::CLI11)
endif()
if(WEFT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(WEFT_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
