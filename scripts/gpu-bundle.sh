#!/usr/bin/env bash
# gpu-bundle.sh BUILD FOLDER: gathers what a GPU machine needs to test and measure shoal, and packs it as FOLDER.tar.xz.
set -euo pipefail
build=$1 bundle=$2

rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib,tests}
cp "$build"/shoal{,_tests,_stages} "$bundle/bin"
# Every library but the C library and NVIDIA's, which belong to the machine.
ldd "$build"/shoal{,_tests,_stages} |
  awk '$2 == "=>" && $3 ~ /^\// && $1 !~ /^(lib(c|m|dl|rt|pthread|cuda|cudart|cublas|cublasLt|nccl)\.|ld-)/ { print $3 }' |
  sort -u | xargs cp --dereference --target-directory "$bundle/lib"
strip --strip-unneeded "$bundle"/bin/* "$bundle"/lib/libshoal*
cp -r configs docs bench/peers "$bundle"
cp -r bench/configs "$bundle/configs/bench"
cp -r tests/data "$bundle/tests"
cp scripts/gpu-report.sh "$bundle/run.sh"

XZ_OPT=${XZ_OPT:--T0} tar --create --xz --file "$bundle.tar.xz" --directory "$(dirname "$bundle")" "$(basename "$bundle")"

echo "Made $bundle.tar.xz ($(du -m "$bundle.tar.xz" | cut -f 1) MB). Unpack it on a GPU machine and start its run.sh."
