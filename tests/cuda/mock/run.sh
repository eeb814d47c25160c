#!/usr/bin/env bash
# Runs a program on the mock driver, and keeps the CUDA programs that it compiles.
#   run.sh LIBRARY_FOLDER PROGRAMS_FOLDER COMMAND...
export LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} MOCK_CUDA_FOLDER=$2 WEFT_CACHE_MB=0
exec "${@:3}"
