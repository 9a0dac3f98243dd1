#!/usr/bin/env bash
# gpu-bundle.sh BUILD FOLDER: gathers what a GPU machine needs to test and measure shoal.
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

echo "Made $bundle ($(du -sm "$bundle" | cut -f 1) MB). Copy it to a GPU machine and start its run.sh."
