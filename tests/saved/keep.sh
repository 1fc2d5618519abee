#!/bin/bash
# Adds files of the current version of the format to kept/. It needs the CUDA Toolkit, but no GPU.
set -euo pipefail
cd "$(dirname "$0")"

version=$(sed -n 's/.*FORMAT_VERSION = \([0-9]*\).*/\1/p' ../../actors/saved_program.h)
mkdir -p kept
mkdir "kept/$version"
cd programs
for program in *; do
  ../../../dev run compile "$program" --target x86-64-v2:2 -o "../kept/$version/${program%.*}.cpu.troupe"
  ../../../dev run compile "$program" --target sm_90 -o "../kept/$version/${program%.*}.cuda.troupe"
done
../../../dev run compile ../layers.mlir --target sm_90 -o "../kept/$version/layers.cuda.troupe"
