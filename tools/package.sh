# shellcheck shell=bash
# Writes dist/. Sourced by ./dev.

readonly BUNDLED_LIBRARIES=(libjemalloclocal.so.2 libminiz.so.3 libsodium.so.23 libzmq.so.5)

# `install` replaces a file rather than rewriting it, so a program that is running from dist/ goes on.
install_stripped() {
  local folder=$1
  shift
  install --strip -D --target-directory "$folder" "$@"
}

version() {
  sed -n 's/^#define TROUPE_VERSION "\(.*\)"$/\1/p' "$ROOT/api/troupe.h"
}

# Copies a file of tools/packaging into a folder, with the version filled in.
install_template() {
  mkdir -p "$2"
  sed "s/@VERSION@/$(version)/" "$ROOT/tools/packaging/$1" >"$2/$1"
}

# Writes the command, the libraries, and what C programs need to use them.
install_product() {
  local folder=$1 built=$ROOT/bazel-bin
  build_quietly //cli:troupe //api:libtroupe.so //pjrt:libtroupe_pjrt.so
  install_stripped "$folder/bin" "$built/cli/troupe"
  install_stripped "$folder/lib" "$built/api/libtroupe.so" "$built/pjrt/libtroupe_pjrt.so" \
    "${BUNDLED_LIBRARIES[@]/#/$TROUPE_ENV/lib/}"
  install -D --mode 644 --target-directory "$folder/include" "$ROOT/api/troupe.h"
  install -D --mode 644 --target-directory "$folder/licences" "$ROOT"/tools/packaging/licences/*
  install_template troupe.pc "$folder/lib/pkgconfig"
  install_template TroupeConfig.cmake "$folder/lib/cmake/Troupe"
  install_template TroupeConfigVersion.cmake "$folder/lib/cmake/Troupe"
}

write_dist() {
  local dist=$ROOT/dist
  install_product "$dist"
  rm -rf "$dist/python"
  mkdir "$dist/python"
  (cd "$ROOT/python" && find . \( -name '*.py' -o -name py.typed \) -exec cp --parents -t "$dist/python" {} +)
}

# The product for other machines: it looks for libraries beside itself and in the usual places for a CUDA
# Toolkit, not where this build found them.
stage() {
  local folder=${1:?name a folder} tools
  tools=$(environment tools/packaging.yml)
  install_product "$folder"
  "$tools/bin/patchelf" --set-rpath "\$ORIGIN/../lib:/usr/local/cuda/lib64:/opt/cuda/lib64" \
    "$folder/bin/troupe" "$folder"/lib/libtroupe*.so
}

write_archives() {
  local name scratch tools
  name=troupe-$(version)-linux-x86_64
  tools=$(environment tools/packaging.yml)
  scratch=$(mktemp --directory)
  # shellcheck disable=SC2064 # The variable is gone by then.
  trap "rm -rf ${scratch@Q}" EXIT
  stage "$scratch/$name"
  tar --create --gzip --sort=name --owner=0 --group=0 --directory "$scratch" --file "$scratch/$name.tar.gz" "$name"
  (cd "$ROOT" && TROUPE_STAGED_DIR=$scratch/$name "$tools/bin/hatchling" build -t wheel -d "$scratch" 2>&1 | sed '/\.whl$/d' >&2)
  rm -f "$ROOT"/dist/*.{tar.gz,whl}
  mv "$scratch"/*.{tar.gz,whl} "$ROOT/dist"
}

write_dist_and_archives() {
  write_dist
  write_archives
}

# Merges the tests' runfiles, which hold each program with its data and libraries, into one tree.
write_test_bundle() {
  local bundle=$ROOT/dist/tests listing targets target program
  listing=$(bazel query --noshow_progress 'kind(cc_test, //tests/...) except attr(tags, manual, //tests/...)')
  mapfile -t targets <<<"$listing"
  build_quietly "${targets[@]}"
  rm -rf "$bundle"
  install -D "$ROOT/tools/run_test_bundle.sh" "$bundle/run"
  for target in "${targets[@]}"; do
    program=${target#//}
    program=${program/://}
    cp -RLn --no-preserve=mode "$ROOT/bazel-bin/$program.runfiles/troupe/." "$bundle"
    echo "$program" >>"$bundle/programs.txt"
  done
  (cd "$bundle" && xargs chmod +x <programs.txt && xargs strip --strip-debug <programs.txt)
  find "$bundle" -name '*.so.*' -exec strip {} +
  say "wrote dist/tests ($(du -sh "$bundle" | cut -f 1)); run it with dist/tests/run [PLATFORM]"
}
