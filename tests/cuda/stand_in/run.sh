#!/usr/bin/env bash
# Runs a program on the stand-in, and keeps the CUDA programs that it compiles.
#   run.sh LIBRARY_FOLDER PROGRAMS_FOLDER COMMAND...
export LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} STAND_IN_FOLDER=$2 WEFT_CACHE_MB=0
exec "${@:3}"
