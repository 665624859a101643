#!/usr/bin/env bash
# Runs the library's tests on a real GPU, and again under compute-sanitizer if that is installed.
# Usage: test-gpu.sh [SUITE], where SUITE is a test executable that was built elsewhere.
set -euo pipefail
suite=${1:-$(cargo test --release --features cuda --test suite --no-run 2>&1 | sed -n 's/.*Executable.*(\(.*\))/\1/p')}
[ -x "$suite" ] || { echo "no test executable; see why with: cargo test --features cuda --no-run" >&2; exit 1; }
"$suite" --ignored --quiet
command -v compute-sanitizer >/dev/null || { echo "compute-sanitizer is not installed, so it did not run" >&2; exit 0; }

# Some tests ask the driver for the impossible on purpose, so its refusals are no fault.
skipped=()
sanitize() {
    local tool=$1
    shift
    SLIC_TEST_QUICK=1 compute-sanitizer --tool "$tool" --report-api-errors no --error-exitcode 1 "$@" \
        "$suite" --ignored --test-threads 1 "${skipped[@]}" 2>&1 | sed -u "s/^/$tool: /"
}
sanitize memcheck &

# racecheck looks at shared memory only, so it gets the kernels that have any. It takes relaxed atomic loads and stores for
# races, and `unite_tiles` has no other accesses.
sharing=$(awk -F '[ (]' '/^.visible .entry/ { name = $3 } /, slic_shared;/ && name != "unite_tiles" { print name }' \
    "$(dirname "$0")/../slic-host/ptx/sm_70.ptx" | uniq | paste -sd '|')
# When many threads launch at once, racecheck loses track of a launch and may then wait for ever. It does the same to a
# plain CUDA program with one small kernel. Blocking launches make that rare, and fewer threads avoid it. One test is
# about many threads, and others have its kernels.
skipped=(--skip threads_stay_within_the_memory)
status=0
RAYON_NUM_THREADS=1 sanitize racecheck --force-blocking-launches --kernel-name "regex=^($sharing)\$" || status=1
wait $!
exit $status
