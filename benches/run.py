#!/usr/bin/env python3
"""Runs the harness. See docs/dev/harness.md, or pass --help.

Without --binary, it first makes a Python environment with the pinned requirements, and runs in that.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

from harness.paths import WORK

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
ENVIRONMENT = WORK / "venv"


def prepare_environment() -> Path:
    """Makes or updates the environment, and returns its interpreter."""
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed = ENVIRONMENT / REQUIREMENTS.name
    if not (python.exists() and installed.exists() and installed.read_text() == REQUIREMENTS.read_text()):
        print(f"Installing {REQUIREMENTS.name} into {ENVIRONMENT}", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True)
        if subprocess.call([python, "-m", "pip", "install", "--quiet", "--requirement", REQUIREMENTS]) != 0:
            sys.exit("error: pip failed. The requirements need Python 3.11 or later; see --binary for offline hosts.")
        installed.write_text(REQUIREMENTS.read_text())
    return python


def main() -> int:
    prebuilt = any(argument.split("=")[0] == "--binary" for argument in sys.argv)
    if not prebuilt and Path(sys.prefix).resolve() != ENVIRONMENT.resolve():
        return subprocess.call([prepare_environment(), *sys.argv])
    from harness import cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
