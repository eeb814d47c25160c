#!/usr/bin/env bash
# Runs a job on this machine, over shared memory and loopback alone. One that hangs ends with status 124.
#   launch.sh RANKS PROGRAM [ARGUMENT...]
set -euo pipefail
# Open MPI never frees what its plug-ins take.
export ASAN_OPTIONS=detect_leaks=0
exec timeout --kill-after=10 240 mpirun --allow-run-as-root --oversubscribe --bind-to none \
  --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo \
  --mca plm isolated -np "$@"
