"""Runs the `slic` binary that `cargo build -p slic-cli` made, in a temporary folder."""

import contextlib
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BINARY = ROOT / "target/debug/slic"


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def slic(self, arguments, status=0):
        """Checks the exit status, and returns standard error."""
        run = subprocess.run([BINARY, *arguments.split()], capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, status, f"slic {arguments}\n{run.stderr}")
        return run.stderr
