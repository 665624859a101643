#!/usr/bin/env bash
# Builds the wheel, installs it in a fresh environment outside the checkout, and runs its tests there.
# Usage: test-wheel.sh PYTHON, from the top of the checkout, where that Python has maturin. It needs micromamba too.
set -euo pipefail
checkout=$PWD
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$1" -m maturin build --locked --profile dev --out "$folder"
cargo build --locked --workspace --example rust_face
export SLIC_RUST_FACE=${CARGO_TARGET_DIR:-$checkout/target}/debug/examples/rust_face
"$1" -m venv "$folder/venv"
cd "$folder"
python=venv/bin/python
"$python" -m pip install -q slic_rs-*.whl
# NumPy is all that it needs.
"$python" -c 'import slic_rs; assert slic_rs.slic([[0, 9], [0, 9]], channel_axis=None).shape == (2, 2)'
"$python" -m pip install -q --no-compile -r "$checkout/slic-py/tests/requirements.txt"
"$python" -m mypy.stubtest --allowlist <(echo slic_rs._native.__all__) slic_rs._native
"$python" -m pytest -q -p no:cacheprovider "$checkout/slic-py/tests"
"$checkout/scripts/test-torch.sh" slic_rs-*.whl
"$checkout/scripts/test-napari.sh" "$python" slic_rs-*.whl
# The oldest Dask that pyproject.toml allows. It has no query planning of its own, and is older than this zarr.
"$python" -m pip install -q --no-compile 'dask[array,distributed]==2025.1.0'
SLIC_DASK_CASES=5 "$python" -m pytest -q -p no:cacheprovider "$checkout/slic-py/tests/test_dask.py" \
    -k 'not killed and not zarr and not planning'
