"""The harness takes every command line that the manual gives for it."""

import re
import unittest
from unittest import mock

from harness.cli import parse_arguments
from harness.paths import ROOT


class Manual(unittest.TestCase):
    def test_its_command_lines_parse(self) -> None:
        text = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/**/*.md"))
        lines = re.findall(r"run\.py ([a-z][^`\n]*)", text)
        self.assertTrue(lines)
        for line in lines:
            with self.subTest(line), mock.patch("sys.argv", ["run.py", *line.split()]):
                self.assertTrue(callable(parse_arguments().run))
