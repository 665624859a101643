"""Measure achievable segmentation accuracy and boundary recall against reference labels, for both merges."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from skimage import measure, segmentation

from harness import figures, real
from harness.binary import Options, Slic
from harness.cache import store
from harness.metrics import achievable_accuracy, boundary_recall
from harness.phantom import noisy_scan
from harness.report import Row, Table, save

SYNTHETIC = {"noisy image": (384, 384), "noisy volume": (64, 64, 64)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        nargs="+",
        default=[],
        help=f"images, or folders of them, with labels beside them as NAME{real.TRUTH}.EXT (default: synthetic scans)",
    )
    parser.add_argument("--n-segments", type=int, help="(default: one for 20^2 pixels or 10^3 voxels)")
    parser.add_argument("--compactness", type=float, help="(default: 10 for colour, otherwise 0.1)")
    parser.add_argument("--min-accuracy", type=float, help="what `similar` must reach (default: scikit-image's)")


def labelled_images(paths: list[Path]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if not paths:
        for name, shape in SYNTHETIC.items():
            image, phases = noisy_scan(shape, noise=6000)
            yield name, image, measure.label(phases, background=-1, connectivity=1)
    for path, image in real.user_images(paths):
        if (truth := path.with_stem(path.stem + real.TRUTH)).exists():
            yield path.name, image, real.read(truth)


def segmentations(
    slic: Slic, path: Path, options: Options, devices: list[str]
) -> Iterator[tuple[str, np.ndarray, Row]]:
    labels = segmentation.slic(np.load(path), **options)
    yield "scikit-image", labels, {"segments": int(labels.max())}
    for device in devices:
        for merge in ("skimage", "similar"):
            labels, report = slic.labels("bench", path, device=device, merge=merge, host_only=True, **options)
            yield f"slic {merge} {device}", labels, report | {"merge": merge}


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    table = Table(
        *[("input", "input", "<20"), ("tool", "tool", "<18"), ("segments", "segments", ">8")],
        *[("accuracy", "accuracy", ">8.4f"), ("recall", "boundary_recall", ">7.4f"), ("ms", "median_ms", ">8.2f")],
    )
    given = {name: value for name in ("n_segments", "compactness") if (value := getattr(args, name)) is not None}
    failures = []
    panels: list[list[figures.Panel]] = []
    for name, image, truth in labelled_images(args.data):
        path, floor = store(args.cache / "quality.npy", image), args.min_accuracy
        panels.append([figures.boundaries(f"{name}: reference", image, truth)])
        for tool, labels, row in segmentations(slic, path, real.usual_options(image) | given, args.device):
            accuracy, recall = achievable_accuracy(labels, truth), boundary_recall(labels, truth)
            table.add(row | {"input": name, "tool": tool, "accuracy": accuracy, "boundary_recall": recall})
            panels[-1].append(figures.boundaries(tool, image, labels))
            floor = accuracy if floor is None else floor
            if row.get("merge") == "similar" and accuracy < floor:
                failures.append(f"{name}: {tool}: accuracy is {accuracy:.4f}, below {floor:.4f}")
    if not panels:
        raise ValueError(f"no image has labels beside it named NAME{real.TRUTH}.EXT")
    save(args.out / "quality.json", results=table.rows, failures=failures)
    figures.save_panels(args.out / "quality.jpg", panels)
    return failures
