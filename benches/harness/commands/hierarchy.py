"""Check and time the installed Python package's hierarchy beside Higra and `skimage.graph`."""

import argparse
import importlib.util
from functools import partial
from typing import Any

import numpy as np

from harness import ward_peers as peers
from harness.binary import Slic
from harness.cache import Job
from harness.commands.overhead import median_ms, require_package
from harness.commands.regions import timed
from harness.report import Row, Table, save
from harness.workloads import workload

MOST_SHORTFALL = 0.01
"""Of the variance that a cut explains, beside Higra's cut at the same count."""
COUNTS = [step * 10**power for power in range(7) for step in (1, 2, 5)]
MOST_REGIONS_FOR_SCIKIT_IMAGE = 20_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = ["tomo@0.17", "tomo@0.365", "tomo@0.785", "photo4k"]
    parser.add_argument("workloads", nargs="*", default=default, metavar="NAME[@SCALE]")
    parser.add_argument("--segment-size", type=float, default=4, help="a region's side in voxels (default: 4)")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs (default: 3)")
    parser.add_argument("--no-peers", action="store_true", help="only time the devices, and compare them")


def beside_peers(regions: Any, image: np.ndarray, tree: Any) -> Row:
    """The peers are given the graph and the means, which our time includes making."""
    graph = peers.MeanGraph(regions.shapes().sizes.astype(float), regions.pool(image), regions.adjacency().edges)
    row: Row = {}
    if len(regions) <= MOST_REGIONS_FOR_SCIKIT_IMAGE:
        row["scikit_image_ms"] = timed(partial(peers.scikit_image_merge, graph))[1]
    if importlib.util.find_spec("higra"):
        # The import is no part of Higra's time.
        importlib.import_module("higra")
        parents, row["higra_ms"] = timed(partial(peers.higra_parents, graph))
        row["shortfalls"] = {
            count: graph.explained(peers.cut(parents, count)) - graph.explained(tree.cut(count))
            for count in COUNTS
            if count < len(regions)
        }
        row["shortfall"] = max(row["shortfalls"].values())
        if row["shortfall"] > MOST_SHORTFALL:
            row["note"] = f"a cut explains over {MOST_SHORTFALL} less than Higra's"
    return row


def measure(job: Job, args: argparse.Namespace) -> list[Row]:
    import slic_rs

    image = job.load()
    options = {"segment_size": args.segment_size, "channel_axis": job.options["channel_axis"]}
    labels = slic_rs.segment(image, device=args.device[-1], **options).labels
    rows, first = [], None
    for device in args.device:
        regions = slic_rs.Engine(device, threads=args.threads).regions(labels)
        tree = regions.hierarchy(image)
        row = {"input": job.name, "device": device, "regions": len(regions)}
        row["ms"] = median_ms(partial(regions.hierarchy, image), args.repeat)
        row["cut_ms"] = max(median_ms(partial(tree.cut, count), args.repeat) for count in (2, len(regions) // 2 + 1))
        if first is None:
            first = tree.linkage()
            row |= {} if args.no_peers else beside_peers(regions, image, tree)
        elif not np.array_equal(tree.linkage(), first):
            row["note"] = "the devices differ"
        rows.append(row)
    return rows


def run(args: argparse.Namespace, _: Slic) -> list[str]:
    require_package()
    table = Table(
        *[("input", "input", "<14"), ("device", "device", "<6"), ("regions", "regions", ">8")],
        *[("tree ms", "ms", ">8.1f"), ("cut ms", "cut_ms", ">6.2f"), ("Higra ms", "higra_ms", ">8.0f")],
        *[("skimage ms", "scikit_image_ms", ">10.0f"), ("shortfall", "shortfall", ">9.4f")],
    )
    for spec in args.workloads:
        for row in measure(workload(spec, args.cache), args):
            table.add(row)
    save(args.out / "hierarchy.json", rows=table.rows)
    return [f"{row['input']} on {row['device']}: {row['note']}" for row in table.rows if "note" in row]
