"""Measure the accuracy, boundary recall and shape of segments against reference labels."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from skimage import segmentation

from harness import figures, real
from harness.binary import SKIMAGE, Options, Slic
from harness.cache import store
from harness.labelled import Sample, labelled_images
from harness.metrics import boundary_recall, compactness
from harness.report import Row, Table, save

VARIANTS: dict[str, Options] = {"skimage": SKIMAGE, "default": {}, "refine": {"refine": True}}
MEASURES = ("segments", "accuracy", "boundary_recall", "roundness")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        nargs="+",
        default=[],
        help=f"images, or folders of them, with labels beside them as NAME{real.TRUTH}.EXT, or several as `truth` in "
        "NAME.npz (default: synthetic scans)",
    )
    parser.add_argument("--n-segments", type=int, help="(default: one for 20^2 pixels or 10^3 voxels)")
    parser.add_argument("--compactness", type=float, help="(default: ours, and 10 or 0.1 for scikit-image)")
    parser.add_argument("--min-accuracy", type=float, help="what `refine` must reach (default: that of the defaults)")


def segmentations(
    slic: Slic, sample: Sample, options: Options, args: argparse.Namespace
) -> Iterator[tuple[str, np.ndarray, Row]]:
    labels = segmentation.slic(sample.image, mask=sample.mask, **options)
    yield "scikit-image", labels, {"segments": int(labels.max())}
    path = store(args.cache / "quality.npy", sample.image)
    mask = None if sample.mask is None else store(args.cache / "quality-mask.npy", sample.mask)
    for device in args.device:
        for name, variant in VARIANTS.items():
            flags = options | variant | {"mask": mask, "device": device, "host_only": True, "repeat": 1}
            if name != "skimage":
                flags["compactness"] = args.compactness
            yield f"slic {name} {device}", *slic.labels("bench", path, **flags)


def scores(labels: np.ndarray, sample: Sample) -> Row:
    """A mask's outside counts towards the recall and the shape, but not towards the accuracy."""
    return {
        "accuracy": sample.accuracy(labels),
        "boundary_recall": float(np.mean([boundary_recall(labels, truth) for truth in sample.truths])),
        "roundness": compactness(labels),
        "smallest": int(np.unique(labels, return_counts=True)[1].min()),
    }


def mean_rows(rows: list[Row]) -> Iterator[Row]:
    for tool in dict.fromkeys(row["tool"] for row in rows):
        own = [row for row in rows if row["tool"] == tool]
        means = {name: float(np.mean([row[name] for row in own])) for name in MEASURES}
        yield {"input": "mean", "tool": tool, "smallest": min(row["smallest"] for row in own)} | means


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    table = Table(
        *[("input", "input", "<20"), ("tool", "tool", "<18"), ("segments", "segments", ">8.0f")],
        *[("accuracy", "accuracy", ">8.4f"), ("recall", "boundary_recall", ">7.4f"), ("shape", "roundness", ">6.3f")],
        *[("smallest", "smallest", ">8"), ("ms", "median_ms", ">8.2f")],
    )
    given = {name: value for name in ("n_segments", "compactness") if (value := getattr(args, name)) is not None}
    panels: list[list[figures.Panel]] = []
    for sample in labelled_images(args.data):
        panels.append([figures.boundaries(f"{sample.name}: reference", sample.image, sample.truths[0])])
        usual = real.usual_options(sample.truths[0] if "channel_axis" in sample.options else sample.image)
        for tool, labels, row in segmentations(slic, sample, usual | sample.options | given, args):
            table.add(row | {"input": sample.name, "tool": tool} | scores(labels, sample))
            panels[-1].append(figures.boundaries(tool, sample.image, labels))
    if not panels:
        raise ValueError(f"no image has labels beside it named NAME{real.TRUTH}.EXT or NAME.npz")
    accuracy = {}
    for row in list(mean_rows(table.rows)):
        table.add(row)
        accuracy[row["tool"]] = row["accuracy"]
    failures = []
    for device in args.device:
        default, refine = f"slic default {device}", f"slic refine {device}"
        for tool, floor in ((default, accuracy["scikit-image"]), (refine, args.min_accuracy or accuracy[default])):
            if accuracy[tool] < floor:
                failures.append(f"{tool}: the mean accuracy is {accuracy[tool]:.4f}, below {floor:.4f}")
    save(args.out / "quality.json", results=table.rows, failures=failures)
    figures.save_panels(args.out / "quality.jpg", panels)
    return failures
