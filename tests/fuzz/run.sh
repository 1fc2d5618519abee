#!/bin/bash
# Fuzzes one reader or the loader with libFuzzer, under ASan and UBSan. It needs clang with its run-time libraries.
# The corpus and any findings stay in a folder of the user's cache, so that a later run goes on from there.
set -euo pipefail

if [[ ! ${1:-} =~ ^(stablehlo|bytecode|hlo|arrays|executables)$ ]]; then
  echo "Usage: tests/fuzz/run.sh stablehlo|bytecode|hlo|arrays|executables [SECONDS] [LIBFUZZER OPTIONS]" >&2
  exit 2
fi
format=$1
fuzzer=program_fuzzer
[[ $format != arrays ]] || fuzzer=array_fuzzer
[[ $format != executables ]] || fuzzer=executable_fuzzer
folder=${XDG_CACHE_HOME:-$HOME/.cache}/troupe/fuzz
cd "$(dirname "$0")/../.."

if [[ $format == executables ]]; then
  mkdir -p "$folder/$format"
  ./dev bazel build //tests/saved:inert_troupe
  for program in tests/saved/programs/*; do
    bazel-bin/tests/saved/inert_troupe compile "$program" --platform inert -o "$folder/$format/${program##*/}.troupe"
  done
elif [[ ! -d $folder/$format ]]; then
  ./dev python -m tests.fuzz.write_seeds "$folder"
fi
# The C library defines CMPLX for gcc alone. Unlike gcc, clang objects to adding zero to a null pointer.
./dev bazel build --config=asan --platform_suffix=fuzz --repo_env=CC=clang --copt=-w \
  --copt=-DCMPLX=__builtin_complex --copt=-fsanitize=fuzzer-no-link --copt=-fno-sanitize=pointer-overflow \
  "//tests/fuzz:$fuzzer"
exec "bazel-bin/tests/fuzz/$fuzzer" -max_total_time="${2:-120}" -max_len=16384 -timeout=10 -print_funcs=0 \
  -artifact_prefix="$folder/$format-" "${@:3}" "$folder/$format"
