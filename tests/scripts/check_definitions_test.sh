#!/usr/bin/env bash
# Gives scripts/check-definitions two headers that no source includes together.
set -euo pipefail
check=$(dirname "$0")/../../scripts/check-definitions
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
mkdir -p "$tree/jit/ir" "$tree/jit/plan"

echo 'namespace jit { struct Place { int index = 0; }; }' >"$tree/jit/ir/a.hpp"
echo 'namespace plan { struct Place { long offset = 0; }; }' >"$tree/jit/plan/b.hpp"
"$check" "$tree"

echo 'namespace jit { struct Place { long offset = 0; }; }' >"$tree/jit/plan/b.hpp"
if report=$("$check" "$tree" 2>&1); then
  echo "two definitions of jit::Place were accepted"
  exit 1
fi
grep 'b.hpp.*redefinition.*Place' <<<"$report"
