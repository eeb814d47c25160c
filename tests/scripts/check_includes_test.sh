#!/usr/bin/env bash
# Adds one include at a time to a small sound tree, and checks the verdict of scripts/check-includes.
set -euo pipefail
check=$(dirname "$0")/../../scripts/check-includes
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT

add_include() {
  mkdir -p "$(dirname "$tree/$1")"
  echo "#include $2" >"$tree/$1"
}

add_include jit/x86/vector.hpp '<asmjit/x86.h>'
add_include jit/x86/emitter.hpp '"jit/x86/vector.hpp"'
add_include jit/x86/compiler.hpp '"jit/ir/loop.hpp"'

failures=0
while read -r expected file header; do
  add_include "$file" "$header"
  verdict=accepts
  if ! report=$("$check" "$tree"); then
    verdict="fails without naming the line"
    [[ $report != "$file:1: error: "* ]] || verdict=rejects
  fi
  if [ "$verdict" != "$expected" ]; then
    echo "$file includes $header: expected '$expected', got '$verdict'"
    failures=$((failures + 1))
  fi
  rm "$tree/$file"
done <<'CASES'
accepts trace/a.cpp "weft/dtype.hpp"
accepts autograd/a.cpp "trace/graph.hpp"
accepts jit/a.cpp <boost/graph/adjacency_list.hpp>
accepts jit/a.cpp "jit/x86/compiler.hpp"
accepts jit/x86/a.cpp "jit/x86/emitter.hpp"
accepts kernels/a.cpp <boost/align.hpp>
accepts inspect/a.cpp "jit/plan.hpp"
accepts inspect/profile/a.cpp "weft/profiler.hpp"
accepts runtime/a.cpp "jit/plan.hpp"
accepts runtime/a.cpp "inspect/dump/report.hpp"
accepts ops/a.cpp "runtime/tensor/layout.hpp"
accepts nn/a.cpp "weft/core.hpp"
accepts examples/a.cpp <weft/weft.hpp>
rejects trace/a.cpp "weft/tensor.hpp"
rejects trace/a.cpp "kernels/isa.hpp"
rejects trace/a.cpp "../jit/plan.hpp"
rejects kernels/a.cpp "trace/graph.hpp"
rejects autograd/a.cpp <jit/plan.hpp>
rejects jit/a.cpp "runtime/storage.hpp"
rejects jit/a.cpp <asmjit/x86.h>
rejects jit/a.cpp "jit/x86/emitter.hpp"
rejects jit/a.cpp "inspect/dump/report.hpp"
rejects inspect/a.cpp "runtime/settings/settings.hpp"
rejects inspect/a.cpp "weft/tensor.hpp"
rejects inspect/dump/a.cpp "inspect/profile/recorder.hpp"
rejects runtime/a.cpp "nn/names.hpp"
rejects runtime/a.cpp "weft/weft.hpp"
rejects runtime/tensor/a.cpp "ops/views.hpp"
rejects runtime/settings/a.cpp "runtime/tensor/layout.hpp"
rejects jit/ir/a.cpp "jit/plan/plan.hpp"
rejects nn/a.cpp "runtime/storage.hpp"
rejects examples/a.cpp "trace/graph.hpp"
rejects include/weft/a.hpp "trace/graph.hpp"
rejects include/weft/a.hpp <boost/optional.hpp>
rejects include/weft/ops/a.hpp <cuda.h>
CASES
[ "$failures" -eq 0 ]
