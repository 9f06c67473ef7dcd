#!/bin/sh
# Runs a command with the kernels that were compiled when the image was built.
set -eu

# Numba files a kernel under the exact CPU that compiled it. Naming a class of CPU instead lets
# the image run on another machine without compiling again.
if grep -qw avx2 /proc/cpuinfo; then cpu=x86-64-v3; else cpu=generic; fi
export NUMBA_CPU_NAME="$cpu" NUMBA_CPU_FEATURES=""

export NUMBA_CACHE_DIR="$(dirname "$(dirname "$0")")/kernels"

exec "$@"
