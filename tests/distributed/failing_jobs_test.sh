#!/usr/bin/env bash
# A rank that fails ends the job with a message, rather than hang it, and the last checkpoint stays whole.
#   failing_jobs_test.sh FAILING_JOB
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
job=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# expect HOW fails|passes MESSAGE LAST_STEP
expect() {
  local status=0 outcome=passes
  "$here/launch.sh" 3 "$job" "$1" "$work/$1" >"$work/log" 2>&1 || status=$?
  [ "$status" -eq 0 ] || outcome=fails
  [ "$status" -ne 124 ] || outcome=hangs
  # Loading what differs by rank starts MPI, which leaks.
  ASAN_OPTIONS=detect_leaks=0 "$job" check "$work/$1" >>"$work/log" 2>&1 || true
  if [ "$outcome" != "$2" ] || ! grep -qE "$3" "$work/log" || ! grep -qx "whole at step $4" "$work/log"; then
    echo "with '$1' the job $outcome. It should have said '$3', and left step $4:"
    cat "$work/log"
    exit 1
  fi
}

expect none passes '' 6
expect own_mpi passes '' 6
expect forks passes '' 6
expect differs_last fails 'but rank 1 is at all_reduce of float32\[99999\]' 6
expect throws fails 'nothing catches this' 2
expect returns fails 'rank 1 is at the end of the program' 2
expect exits fails 'rank 0 is at average_gradients of float32\[100001\], but rank 1 is at the end of the program' 2
expect dies fails 'rank 1 .* signal 9' 2
expect skips fails 'but rank 1 is at save' 2
expect writes fails 'so the replicas differ' 3
