# shellcheck shell=bash
# Sourced by the scripts: where the project is, what it needs, and how it is configured.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

# shellcheck disable=SC2034 # These are read by the scripts that source this file.
{
  build=$(realpath --canonicalize-missing "${BUILD_DIR:-$root/build}")
  jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  library_packages=(g++ make cmake ninja-build libasmjit-dev libboost-graph-dev libeigen3-dev libzip-dev nlohmann-json3-dev zlib1g-dev)
  test_packages=(libgtest-dev libgmock-dev libboost-context-dev libdlpack-dev liblapacke pkg-config git dpkg-dev libopenmpi-dev openmpi-bin)
  dump_test_packages=(graphviz chromium fonts-dejavu-core python3)
  example_packages=(libcli11-dev libpcre2-dev) # The benchmarks need the first too.
  benchmark_packages=(libbenchmark-dev libdnnl-dev)
}

# Compilers and linters run about a tenth faster when their heaps are on huge pages.
on_huge_pages() { GLIBC_TUNABLES=glibc.malloc.hugetlb=1 "$@"; }

# configure FOLDER [-DOPTION=VALUE...]. A folder that is already configured keeps its generator.
configure() {
  local folder=$1 generator=()
  shift
  if [ ! -f "$folder/CMakeCache.txt" ] && command -v ninja >/dev/null; then
    generator=(-G Ninja)
  fi
  cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
}

# last_value FLAG DEFAULT [ARGUMENT...]
last_value() {
  local flag=$1 value=$2
  shift 2
  while [ $# -gt 0 ]; do
    case $1 in
    "$flag"=*) value=${1#*=} ;;
    "$flag") value=${2:-} ;;
    esac
    shift
  done
  echo "$value"
}

# run_example NAME [ARGUMENT...]. It builds the example, and does not return. The last value of a flag wins.
run_example() {
  say "building the library and the example in $build"
  [ -f "$build/CMakeCache.txt" ] || configure "$build" -DWEFT_BUILD_TESTS=OFF -DWEFT_BUILD_BENCHMARKS=OFF
  configure "$build" -DWEFT_BUILD_EXAMPLES=ON
  cmake --build "$build" --parallel "$jobs" --target "$1"
  exec "$build/examples/$1" "${@:2}"
}

# What chooses the cases of a check that tries only a sample. It changes with each commit, so that no case stays untried.
sample_seed() { echo "${WEFT_TEST_SEED:-$((16#$(git -C "$root" rev-parse --short=8 HEAD 2>/dev/null || echo 1)))}"; }

# run_tests FOLDER [CTEST_ARGUMENT...]
run_tests() {
  WEFT_TEST_SEED=$(sample_seed) ctest --test-dir "$1" --parallel "$jobs" --timeout 600 --no-tests=error --output-on-failure --progress "${@:2}"
}
