#!/usr/bin/env bash
# Checks that a `slic` built with CUDA starts without a GPU that works, says what is missing, and falls back to the CPU.
# Usage: check-without-gpu.sh BINARY, after sourcing cuda-env.sh.
set -euo pipefail
slic=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

expect() {
    local text=$1 output
    shift
    output=$("$@" 2>&1) || true
    grep -q -- "$text" <<<"$output" || { printf 'expected "%s" from %s, but got:\n%s\n' "$text" "$*" "$output" >&2; exit 1; }
}

if readelf -d "$slic" | grep libcuda; then
    echo "the binary needs libcuda to start; add the missing function to runtime/cuda/forward.rs" >&2
    exit 1
fi
ln -s "$PWD/target/tools/cuda/targets/x86_64-linux/lib/stubs/libcuda.so" "$folder/libcuda.so.1"
export LD_LIBRARY_PATH=$folder
expect "stub of libcuda" "$slic" devices
expect "stub of libcuda" "$slic" segment assets/cat.png -o "$folder/labels.npy" --device cuda
[ ! -e "$folder/labels.npy" ]
expect "too little to pay" "$slic" segment assets/cat.png -o "$folder/labels.npy"
[ -s "$folder/labels.npy" ]
expect "not a GPU: .*stub of libcuda" "$slic" segment assets/cat.png -o "$folder/long.npy" --threads 1 --max-num-iter 800

# A driver that fails in one call. `auto` must give the CPU's labels, and say why it took the CPU. A benchmark
# always tries the GPU.
mkdir "$folder/mock"
rustc --edition 2024 --crate-type cdylib -D warnings scripts/mock_driver.rs -o "$folder/mock/libcuda.so.1"
export LD_LIBRARY_PATH=$folder/mock
while read -r fault text; do
    export MOCK_FAULT=$fault
    rm -f "$folder/fallback.npy"
    expect "error: .*$text" "$slic" segment assets/cat.png -o "$folder/fallback.npy" --device cuda
    [ ! -e "$folder/fallback.npy" ]
    expect "fallback_reason.*$text" "$slic" bench assets/cat.png -o "$folder/fallback.npy" --repeat 1 --host-only
    cmp "$folder/labels.npy" "$folder/fallback.npy"
done <<'END'
cuInit=3 not initialised
cuInit=802 daemons
cuInit=803 do not match
cuInit=804 forward compatibility
cuModuleLoadDataEx=221 libnvidia-ptxjitcompiler
cuModuleLoadDataEx=222 too old
cuModuleLoadDataEx=223 CUDA_DISABLE_PTX_JIT
cuStreamCreateWithPriority=226 start it again
cuStreamCreateWithPriority=702 watchdog
cuMemAlloc_v2=2 out of memory
END
