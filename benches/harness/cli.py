"""The harness's command line."""

import argparse
import sys
from pathlib import Path

from harness.binary import Slic, SlicError, build
from harness.commands import (
    classes,
    cluster,
    coarsen,
    compare,
    components,
    defaults,
    dropin,
    exact,
    hierarchy,
    limits,
    network,
    outlines,
    overhead,
    pictures,
    quality,
    regions,
    sweep,
    volume,
)
from harness.paths import WORK

COMMANDS = (
    *(compare, exact, quality, defaults, sweep, limits, regions, coarsen),
    *(outlines, hierarchy, components, classes, overhead, dropin, network, cluster, volume, pictures),
)


def parse_arguments() -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--binary", type=Path, help="a prebuilt `slic`; nothing is then built or installed")
    common.add_argument("--device", nargs="+", default=["cpu"], help="cpu, cuda or cuda:N (default: cpu)")
    common.add_argument("--threads", type=int, help="CPU threads, for slic and its peers (default: all)")
    common.add_argument("--cache", type=Path, default=WORK / "cache", help="folder for inputs and reference labels")
    common.add_argument("--out", type=Path, default=WORK / "results", help="folder for JSON and pictures")

    parser = argparse.ArgumentParser(description="Measures the `slic` binary against scikit-image and other tools.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(
            name, parents=[common], help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    try:
        args.cache.mkdir(parents=True, exist_ok=True)
        args.out.mkdir(parents=True, exist_ok=True)
        binary = args.binary or build(cuda=any(device.startswith("cuda") for device in args.device))
        failures = args.run(args, Slic(binary.resolve(strict=True), args.threads))
    except (SlicError, OSError, ValueError) as error:
        failures = [str(error)]
    for failure in failures:
        print(f"FAILED: {failure}", file=sys.stderr)
    return 1 if failures else 0
