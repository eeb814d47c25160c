#!/usr/bin/env bash
# The part of scripts/gpu-check that runs on the GPU's machine.
#   run [tests] [examples] [peers] [benchmarks]
# With no argument it runs the first three, in under ten minutes. Each part has a time limit, and a failure does not
# stop the next. Their logs go to $OUT, or to results/ here. WEFT_TEST_CUDA_EVERY=1 tries the whole op table.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=${OUT:-$here/results}
export WEFT_CACHE_DIR=$here/cache WEFT_TEST_CUDA_EVERY=${WEFT_TEST_CUDA_EVERY:-10}

# NVRTC takes most of the time, so the tests are shared among processes.
run_tests() {
  local shards shard pids=() status=0
  shards=$(($(nproc) < 16 ? $(nproc) : 16))
  for ((shard = 0; shard < shards; ++shard)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard timeout 140 "$here/bin/cuda_tests" >"$here/shard$shard" 2>&1 &
    pids+=($!)
  done
  for shard in "${!pids[@]}"; do
    wait "${pids[shard]}" || status=1
    cat "$here/shard$shard" && rm "$here/shard$shard"
  done
  return $status
}

run_examples() {
  WEFT_TEST_GPU=1 WEFT_TEST_EXAMPLES=$here/bin timeout 50 "$here/bin/examples_tests" --gtest_filter='*OnAGpu*'
}

run_peers() {
  timeout 400 python3 -B "$here/peers/compare_on_gpu.py" "$here/bin/weft_time_steps" --seconds 390 \
    --json "$out/peers.json"
}

run_benchmarks() {
  timeout 400 "$here/bin/weft_benchmarks" '--benchmark_filter=^(training_step|joins|bandwidth)' \
    --benchmark_out="$out/benchmarks.json" --benchmark_out_format=json --device=cuda
}

if ! "$here/bin/weft_benchmarks" --benchmark_list_tests --device=cuda >/dev/null; then
  echo "gpu-check: there is no GPU to check" >&2
  exit 1
fi
mkdir -p "$out"
[ $# -gt 0 ] || set -- tests examples peers
failed=()
for part in "$@"; do
  if ! declare -F "run_$part" >/dev/null; then
    echo "gpu-check: unknown part '$part' (tests, examples, peers or benchmarks)" >&2 && exit 2
  fi
  SECONDS=0
  "run_$part" >"$out/$part.log" 2>&1 || failed+=("$part")
  grep -vE '^(\[( RUN| +OK|-+|=+)|Note: |$)' "$out/$part.log" | tail -60
  echo "gpu-check: $part took $SECONDS s"
done
[ ${#failed[@]} -eq 0 ] || { echo "gpu-check: failed: ${failed[*]}" && exit 1; }
echo "gpu-check: passed: $*"
