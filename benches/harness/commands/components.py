"""Check and time the installed Python package's connected parts beside `skimage.measure.label`."""

import argparse
from functools import partial

import numpy as np
from skimage import measure

from harness.binary import Slic
from harness.commands.overhead import median_ms, require_package
from harness.commands.regions import timed
from harness.report import Table, save
from harness.workloads import workload


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workloads", nargs="*", default=["blobs", "tomo"], metavar="NAME[@SCALE]")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs (default: 3)")


def classes_of(image: np.ndarray) -> np.ndarray:
    """Three equal parts of the range. In a noisy image they have millions of specks."""
    bounds = np.linspace(float(image.min()), float(image.max()), 4)
    return (image > bounds[1]).astype(np.uint8) + (image > bounds[2])


def run(args: argparse.Namespace, _: Slic) -> list[str]:
    require_package()
    import slic_rs

    table = Table(
        *[("input", "input", "<14"), ("device", "device", "<6"), ("objects", "objects", ">9")],
        *[("ms", "ms", ">8.1f"), ("skimage ms", "scikit_image_ms", ">10.0f")],
    )
    for spec in args.workloads:
        classes = classes_of(workload(spec, args.cache).load())
        expected, their_ms = timed(partial(measure.label, classes, connectivity=1))
        for device in args.device:
            number = partial(slic_rs.Engine(device, threads=args.threads).components, classes)
            found = number()
            row = {"input": spec, "device": device, "objects": found.count, "scikit_image_ms": their_ms}
            row["ms"] = median_ms(number, args.repeat)
            table.add(row | ({} if np.array_equal(found.labels, expected) else {"note": "the labels differ"}))
    save(args.out / "components.json", rows=table.rows)
    return [f"{row['input']} on {row['device']}: {row['note']}" for row in table.rows if "note" in row]
