"""Write a 16-bit volume like `tomo`, of any size, as NPY, without holding it in memory."""

import argparse
from pathlib import Path

from harness.binary import Slic, flags
from harness.phantom import write_scan
from harness.workloads import WORKLOADS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="the file to write")
    parser.add_argument("shape", type=int, nargs=3, metavar="LENGTH", help="depth, height and width")


def run(args: argparse.Namespace, _slic: Slic) -> list[str]:
    shape = tuple(args.shape)
    if min(shape) < 1:
        raise ValueError(f"every length must be at least 1, not {shape}")
    write_scan(args.path, shape)
    print(args.path, *flags(WORKLOADS["tomo"].options(shape)))
    return []
