#!/usr/bin/env bash
# Runs a wheel's tests that need PyTorch, with conda-forge's build for the CPU, which it installs under target/.
# Usage: test-torch.sh WHEEL
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$checkout/target/ci/torch/bin/python
[ -x "$python" ] || micromamba create -y -q -p "$checkout/target/ci/torch" -c conda-forge python=3.11 pip pytorch-cpu=2.13.0
"$python" -m pip install -q --no-compile pytest==9.2.0 scikit-image==0.26.0 torch-geometric==2.8.1
"$python" -m pip install -q --force-reinstall --no-deps "$1"
# The tests would skip themselves without these.
"$python" -c 'import torch, torch_geometric'
"$python" -m pytest -q -p no:cacheprovider "$checkout"/slic-py/tests/test_{torch,foreign,libraries,manual}.py -k 'torch or autograd'
