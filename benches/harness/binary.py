"""Builds and calls the `slic` binary."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.paths import ROOT

Options = dict[str, Any]
"""Options by their Python names, such as `n_segments`. Each stands for the flag of that name."""

Report = dict[str, Any]

SKIMAGE: Options = {"merge": "skimage", "range": "minmax"}
"""With a given compactness, these make fast mode follow scikit-image."""


class SlicError(Exception):
    """The binary could not be built, failed, or ran out of time."""


def build(cuda: bool) -> Path:
    command = ["cargo", "build", "--release", "--package", "slic-cli", "--message-format", "json-render-diagnostics"]
    built = subprocess.run(command + ["--features", "cuda"] * cuda, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if built.returncode != 0:
        raise SlicError("cargo could not build slic-cli")
    messages = map(json.loads, built.stdout.splitlines())
    return Path(next(message["executable"] for message in messages if message.get("executable")))


def flags(options: Options) -> list[str]:
    result = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name in ("slic_zero", "host_only", "axes", "contrast", "refine", "range_per_channel"):
            result += [flag] * value
        elif name == "channel_axis" and value is None:
            result.append(f"{flag}=none")
        elif isinstance(value, bool):
            result.append(f"{flag}={str(value).lower()}")
        elif isinstance(value, list | tuple):
            result.append(f"{flag}={','.join(map(str, value))}")
        elif value is not None:
            result.append(f"{flag}={value}")
    return result


@dataclass(frozen=True)
class Slic:
    binary: Path
    threads: int | None

    def call(self, command: str, *inputs: Path, timeout: float | None = None, **options: Any) -> Report:
        """Runs a subcommand and returns its JSON."""
        arguments = [command, *map(str, inputs), "--json", *flags({"threads": self.threads} | options)]
        try:
            done = subprocess.run([str(self.binary), *arguments], capture_output=True, text=True, timeout=timeout)
        except subprocess.TimeoutExpired:
            raise SlicError(f"stopped after {timeout:g} s") from None
        if done.returncode != 0:
            raise SlicError(f"exit status {done.returncode}: {done.stderr.strip()}")
        return json.loads(done.stdout)

    def labels(self, command: str, image: Path, **options: Any) -> tuple[np.ndarray, Report]:
        """Runs `segment` or `bench`, and returns the labels too."""
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "labels.npy"
            report = self.call(command, image, output=output, **options)
            return np.load(output), report
