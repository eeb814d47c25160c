#!/usr/bin/env bash
# The part of scripts/gpu-check that runs on the GPU's machine.
#   run [tests] [benchmarks]
# Logs and benchmarks.json go to $OUT, or to results/ here. WEFT_TEST_CUDA_EVERY=1 tries the whole op table.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=${OUT:-$here/results}
export LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export WEFT_CACHE_DIR=$here/cache WEFT_TEST_CUDA_EVERY=${WEFT_TEST_CUDA_EVERY:-10}

# NVRTC takes most of the time, so the tests are shared among processes.
run_tests() {
  local shards shard pids=() status=0
  shards=$(($(nproc) < 8 ? $(nproc) : 8))
  for ((shard = 0; shard < shards; ++shard)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard "$here/bin/cuda_tests" >"$out/tests-$shard.log" 2>&1 &
    pids+=($!)
  done
  for shard in "${!pids[@]}"; do
    if wait "${pids[shard]}"; then
      grep -F '[  PASSED  ]' "$out/tests-$shard.log"
    else
      status=1
      grep -vE '^\[( RUN| +OK|-+)' "$out/tests-$shard.log" | tail -40
    fi
  done
  WEFT_TEST_GPU=1 WEFT_TEST_EXAMPLES=$here/bin "$here/bin/examples_tests" --gtest_filter='*OnAGpu*' --gtest_brief=1 ||
    status=1
  return $status
}

run_benchmarks() {
  "$here/bin/weft_benchmarks" '--benchmark_filter=^(training_step|joins|bandwidth)' \
    --benchmark_out="$out/benchmarks.json" --benchmark_out_format=json --device=cuda
}

if ! "$here/bin/weft_benchmarks" --benchmark_list_tests --device=cuda >/dev/null; then
  echo "gpu-check: there is no GPU to check" >&2
  exit 1
fi
mkdir -p "$out"
[ $# -gt 0 ] || set -- tests benchmarks
for step in "$@"; do
  case $step in
  tests) run_tests ;;
  benchmarks) run_benchmarks ;;
  *) echo "gpu-check: unknown step '$step' (tests or benchmarks)" >&2 && exit 2 ;;
  esac
done
echo "gpu-check: passed: $*"
