#!/usr/bin/env bash
# Collects the fused kernels of the benchmarks' steps, at their real sizes, and fails if any spills a register.
#   spills_test.sh TESTS_BUILD_FOLDER BENCHMARKS
set -euo pipefail
here=$(dirname "$0")
programs=$1/benchmark_programs
rm -rf "$programs"
MOCK_CUDA_NO_WORK=1 "$here/mock/run.sh" "$1/mock" "$programs" \
  "$2" '--benchmark_filter=^(training_step|joins|bandwidth)' --benchmark_min_time=0 --device=cuda >/dev/null
"$here/compile_for_gpus.py" --no-spills "$programs"
