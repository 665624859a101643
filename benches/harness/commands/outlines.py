"""Check and time `slic outlines` beside `rasterio.features.shapes`."""

import argparse
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from harness.binary import Slic
from harness.commands.regions import timed
from harness.report import Row, Table, save
from harness.workloads import workload

LEAST_GAIN = 5
CASES = [("geojson", None), ("fgb", None), ("geojson", 1), ("fgb", 1)]
"""Each file's ending, and its tolerance."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workloads", nargs="*", default=["photo4k"], metavar="NAME[@SCALE]")
    parser.add_argument("--segments", type=int, default=100_000, help="how many to ask for (default: 100000)")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs (default: 3)")


def their_ms(labels: np.ndarray) -> float:
    """From an array in memory, with each shape dropped at once, which spares it Python's garbage collector."""
    from rasterio import features

    return timed(lambda: sum(1 for _ in features.shapes(labels)))[1]


def drawn(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    from rasterio import features

    found = json.loads(path.read_text())["features"]
    pairs = ((feature["geometry"], feature["properties"]["label"]) for feature in found)
    return np.asarray(features.rasterize(pairs, shape, dtype="int32"))


def measure(spec: str, slic: Slic, args: argparse.Namespace, scratch: Path) -> list[Row]:
    job = workload(spec, args.cache)
    path = scratch / "labels.npy"
    slic.call("segment", job.path, output=path, **job.options | {"n_segments": args.segments})
    labels = np.load(path).astype(np.int32)
    theirs = min(their_ms(labels) for _ in range(args.repeat))
    rows = []
    for ending, simplify in CASES:
        output = scratch / f"outlines.{ending}"
        runs = [
            timed(partial(slic.call, "outlines", path, output=output, simplify=simplify)) for _ in range(args.repeat)
        ]
        ms = statistics.median(ms for _, ms in runs)
        row = runs[0][0] | {"input": job.name, "format": ending, "simplify": simplify}
        row |= {"ms": ms, "rasterio_ms": theirs, "gain": theirs / ms}
        if simplify is None and theirs / ms < LEAST_GAIN:
            row["note"] = f"under {LEAST_GAIN} times as fast"
        if simplify is None and ending == "geojson" and not np.array_equal(drawn(output, labels.shape), labels):
            row["note"] = "drawn again, they are not the labels"
        rows.append(row)
    return rows


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    table = Table(
        *[("input", "input", "<14"), ("format", "format", "<7"), ("simplify", "simplify", ">8")],
        *[("regions", "regions", ">7"), ("vertices", "vertices", ">9"), ("ms", "ms", ">7.0f")],
        *[("rasterio ms", "rasterio_ms", ">11.0f"), ("x rasterio", "gain", ">10.1f")],
    )
    for spec in args.workloads:
        with tempfile.TemporaryDirectory(dir=args.cache) as scratch:
            for row in measure(spec, slic, args, Path(scratch)):
                table.add(row)
    save(args.out / "outlines.json", rows=table.rows)
    return [f"{row['input']} as {row['format']}: {row['note']}" for row in table.rows if "note" in row]
