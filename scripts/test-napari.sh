#!/usr/bin/env bash
# Runs a wheel's tests of the napari plugin, in a real window on a virtual display. It installs napari under target/,
# and as root it installs what it lacks of Xvfb, software OpenGL and Qt's libraries from Debian.
# Usage: test-napari.sh PYTHON WHEEL
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
packages=(
    xvfb xauth libgl1 libgl1-mesa-dri libglx-mesa0 libegl1 libdbus-1-3 libglib2.0-0 libfontconfig1 fonts-dejavu-core
    libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxcb-xkb1
)
if [ "$(id -u)" = 0 ] && ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
fi
command -v xvfb-run >/dev/null || { echo "test-napari.sh needs Debian's ${packages[*]}" >&2; exit 1; }

python=$checkout/target/ci/napari/bin/python
[ -x "$python" ] || "$1" -m venv "$checkout/target/ci/napari"
"$python" -m pip install -q --force-reinstall --no-deps "$2"
# The constraints install nothing, so the wheel's extra must bring all that the plugin needs.
"$python" -m pip install -q --no-compile "$2[napari]" pytest nibabel zarr -c "$checkout/slic-py/tests/napari-constraints.txt"
# The tests would skip themselves without it.
"$python" -c 'import napari'
settings=$(mktemp -d)
trap 'rm -rf "$settings"' EXIT
XDG_CONFIG_HOME=$settings XDG_CACHE_HOME=$settings xvfb-run -a -s '-screen 0 1280x800x24' \
    "$python" -m pytest -q -p no:cacheprovider "$checkout"/slic-py/tests/test_napari_*.py
