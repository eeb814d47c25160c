# Finds every dependency, and names all the missing ones at once.

set(missing_packages "")
set(missing_notes "")

# Notes `package` as missing unless the variable `found` is true. A third argument names the option that needs it.
macro(weft_expect found package)
  if(NOT ${found})
    string(APPEND missing_packages " ${package}")
    if(${ARGC} GREATER 2)
      string(APPEND missing_notes "With -D${ARGV2}=OFF, ${package} is not needed.\n")
    endif()
  endif()
endmacro()

find_package(Threads REQUIRED)

find_package(Boost 1.74 QUIET CONFIG)
weft_expect(Boost_FOUND libboost-graph-dev)

find_package(Eigen3 QUIET CONFIG)
weft_expect(Eigen3_FOUND libeigen3-dev)

find_package(ZLIB QUIET)
weft_expect(ZLIB_FOUND zlib1g-dev)

# Debian's CMake package for libzip also demands its command-line tools.
find_path(ZIP_INCLUDE_DIR zip.h)
find_library(ZIP_LIBRARY zip)
if(ZIP_INCLUDE_DIR AND ZIP_LIBRARY)
  set(zip_found TRUE)
endif()
weft_expect(zip_found libzip-dev)

find_package(nlohmann_json 3.9 QUIET CONFIG)
weft_expect(nlohmann_json_FOUND nlohmann-json3-dev)

find_path(ASMJIT_INCLUDE_DIR asmjit/x86.h)
find_library(ASMJIT_LIBRARY libasmjit.a)
if(ASMJIT_INCLUDE_DIR AND ASMJIT_LIBRARY)
  set(asmjit_found TRUE)
endif()
weft_expect(asmjit_found libasmjit-dev)

if(WEFT_BUILD_TESTS)
  find_package(GTest QUIET CONFIG)
  weft_expect(GTest_FOUND libgtest-dev WEFT_BUILD_TESTS)
  find_path(GMOCK_INCLUDE_DIR gmock/gmock.h)
  weft_expect(GMOCK_INCLUDE_DIR libgmock-dev WEFT_BUILD_TESTS)
  find_package(Boost 1.74 QUIET CONFIG OPTIONAL_COMPONENTS context)
  weft_expect(Boost_CONTEXT_FOUND libboost-context-dev WEFT_BUILD_TESTS)
  find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
  weft_expect(DLPACK_INCLUDE_DIR libdlpack-dev WEFT_BUILD_TESTS)
  find_package(PkgConfig QUIET)
  weft_expect(PKG_CONFIG_FOUND pkg-config WEFT_BUILD_TESTS)
endif()

if(WEFT_BUILD_EXAMPLES OR WEFT_BUILD_BENCHMARKS)
  find_package(CLI11 2.1 QUIET CONFIG)
  weft_expect(CLI11_FOUND libcli11-dev "WEFT_BUILD_EXAMPLES=OFF -DWEFT_BUILD_BENCHMARKS")
endif()

if(WEFT_BUILD_EXAMPLES)
  find_path(PCRE2_INCLUDE_DIR pcre2.h)
  find_library(PCRE2_LIBRARY pcre2-8)
  weft_expect(PCRE2_INCLUDE_DIR libpcre2-dev WEFT_BUILD_EXAMPLES)
endif()

if(WEFT_BUILD_BENCHMARKS)
  find_package(benchmark QUIET CONFIG)
  weft_expect(benchmark_FOUND libbenchmark-dev WEFT_BUILD_BENCHMARKS)
  find_library(DNNL_LIBRARY dnnl)
  weft_expect(DNNL_LIBRARY libdnnl-dev WEFT_BUILD_BENCHMARKS)
endif()

if(missing_packages)
  message(FATAL_ERROR "weft needs packages that were not found. On Debian 12:\n"
                      "  sudo apt-get install${missing_packages}\n${missing_notes}")
endif()
