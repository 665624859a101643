"""Measure the installed Python package's classifier: its accuracy, and the times of its filters and of a correction."""

import argparse
import importlib
import importlib.util
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from harness import real
from harness.binary import Slic
from harness.commands.overhead import UPLOADS, median_ms, require_package
from harness.commands.regions import timed
from harness.metrics import achievable_accuracy
from harness.report import Row, Table, save
from harness.scribbled import Scene, scenes, strokes
from harness.workloads import workload

PARTS = ("accuracy", "filters", "correction")
SCALES = (1, 2, 4, 8)
SCIPY_FILTERS = {
    "gaussian": ndimage.gaussian_filter,
    "gradient": ndimage.gaussian_gradient_magnitude,
    "laplacian": ndimage.gaussian_laplace,
}
CORNER = 80
"""SciPy filters a corner of this side. The regions from which no filter reaches out of it are checked."""
MOST_ERROR = 1e-6
"""Of the image's greatest sample."""
CORRECTION_SIDE = 136
"""With segments of 5 voxels, it has about 20,000."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to measure (default: all)")
    parser.add_argument("--nuclei", type=Path, help=f"an image, with its labels beside it as NAME{real.TRUTH}.EXT")
    parser.add_argument("--draws", type=int, default=10, help="of the images and the strokes (default: 10)")
    parser.add_argument("--workload", default="tomo", metavar="NAME[@SCALE]", help="for the filters (default: tomo)")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs (default: 3)")


def accuracies(scene: Scene, draw: int, args: argparse.Namespace) -> Row:
    import slic_rs

    engine = slic_rs.Engine(args.device[-1], threads=args.threads)
    labels = engine.segment(scene.image, segment_size=scene.segment_size, refine=True)
    scribbles = strokes(scene.truth, np.random.default_rng([draw, 1]))
    ours = slic_rs.classify(scene.image, engine.regions(labels), scribbles)
    # A pipeline takes no weights, so this is the plain forest.
    forest = importlib.import_module("sklearn.ensemble").RandomForestClassifier(random_state=0)
    plain = importlib.import_module("sklearn.pipeline").make_pipeline(forest)
    return {
        "ours": (ours.classes == scene.truth).mean(),
        "forest": (ours.features.classify(scribbles, estimator=plain).classes == scene.truth).mean(),
        "most": achievable_accuracy(labels.labels, scene.truth),
    }


def accuracy(args: argparse.Namespace) -> list[Row]:
    found: dict[tuple[str, float], list[Row]] = {}
    for draw in range(args.draws):
        for scene in scenes(draw, args.nuclei):
            found.setdefault((scene.name, scene.least_accuracy), []).append(accuracies(scene, draw, args))
    table = Table(
        *[("input", "input", "<13"), ("accuracy", "ours", ">8.4f"), ("worst draw", "worst", ">10.4f")],
        *[("plain forest", "forest", ">12.4f"), ("segments allow", "most", ">14.4f"), ("target", "target", ">6.3f")],
    )
    for (name, target), draws in found.items():
        row: Row = {key: np.mean([draw[key] for draw in draws]) for key in draws[0]}
        row |= {"input": name, "worst": min(draw["ours"] for draw in draws), "target": target}
        table.add(row | ({"note": "under its target"} if row["ours"] < target else {}))
    return table.rows


def beside_scipy(image: np.ndarray, labels: np.ndarray, regions: Any, means: dict[str, np.ndarray]) -> Row:
    corner = (slice(CORNER),) * labels.ndim
    is_exact = (regions.shapes().bounding_boxes[:, labels.ndim :] <= CORNER - 4 * max(SCALES)).all(axis=1)
    samples = np.ascontiguousarray(image[corner].reshape(*labels[corner].shape, -1)[..., 0], np.float64)
    errors = []
    scipy_ms = 0.0
    for name, function in SCIPY_FILTERS.items():
        for index, scale in enumerate(SCALES):
            filtered, ms = timed(partial(function, samples, scale))
            expected = ndimage.mean(filtered, labels[corner], regions.ids[is_exact])
            errors.append(np.abs(means[name][is_exact, index, 0] - expected).max())
            scipy_ms += ms
    return {"error": np.max(errors) / np.abs(samples).max(), "scipy_ms": scipy_ms * image.size / samples.size}


def filters(args: argparse.Namespace) -> list[Row]:
    import slic_rs

    job = workload(args.workload, args.cache)
    image = job.load()
    labels = slic_rs.segment(image, device=args.device[-1], **job.options).labels
    table = Table(
        *[("input", "input", "<13"), ("device", "device", "<6"), ("regions", "regions", ">8"), ("ms", "ms", ">8.1f")],
        *[("resident ms", "resident_ms", ">11.1f"), ("SciPy ms, scaled up", "scipy_ms", ">19.0f")],
        ("error", "error", ">8.1e"),
    )
    first = None
    for device in args.device:
        regions = slic_rs.Engine(device, threads=args.threads).regions(labels)
        means = vars(regions.filter_means(image, SCALES))
        row = {"input": job.name, "device": device, "regions": len(regions)}
        row["ms"] = median_ms(partial(regions.filter_means, image, SCALES), args.repeat)
        if device in ("cuda", "cuda:0") and importlib.util.find_spec("cupy"):
            resident = UPLOADS["cupy"](importlib.import_module("cupy"), image)
            row["resident_ms"] = median_ms(partial(regions.filter_means, resident, SCALES), args.repeat)
        if first is None:
            first = means
            row |= beside_scipy(image, labels, regions, means)
            if not row["error"] <= MOST_ERROR:
                row["note"] = "the means are not SciPy's"
        elif not all(np.array_equal(means[name], first[name]) for name in means):
            row["note"] = "the devices differ"
        table.add(row)
    return table.rows


def correction(args: argparse.Namespace) -> list[Row]:
    import slic_rs

    rng = np.random.default_rng(0)
    truth = 1 + np.digitize(ndimage.gaussian_filter(rng.standard_normal((CORRECTION_SIDE,) * 3), 5), [-0.005, 0.012])
    image = (truth + 0.7 * rng.standard_normal(truth.shape)).astype(np.float32)
    labels = slic_rs.segment(image, segment_size=5)
    table = Table(
        *[("input", "input", "<13"), ("device", "device", "<6"), ("regions", "regions", ">8")],
        *[("scribbled", "scribbled", ">9"), ("features ms", "features_ms", ">11.0f")],
        *[("correction ms", "ms", ">13.0f"), ("accuracy", "accuracy", ">8.4f")],
    )
    for device in args.device:
        measure = partial(slic_rs.features, image, labels, device=device, threads=args.threads)
        features_ms = median_ms(measure, 1)
        features = measure()
        for sets_of_strokes in (1, 40):
            drawn = np.max([strokes(truth, rng) for _ in range(sets_of_strokes)], axis=0)
            scribbles = slic_rs.Scribbles(np.argwhere(drawn), drawn[drawn != 0])
            result = features.classify(scribbles)
            row = {"input": "three phases", "device": device, "regions": len(features), "features_ms": features_ms}
            row |= {"scribbled": len(result.model.rows), "accuracy": (result.classes == truth).mean()}
            row["ms"] = median_ms(partial(features.classify, scribbles), args.repeat)
            if row["accuracy"] < 0.95 * achievable_accuracy(labels.labels, truth):
                row["note"] = "the classes are poor"
            table.add(row)
    return table.rows


def run(args: argparse.Namespace, _: Slic) -> list[str]:
    require_package()
    measures = {"accuracy": accuracy, "filters": filters, "correction": correction}
    results = {part: measures[part](args) for part in args.parts}
    save(args.out / "classes.json", **results)
    return [f"{row['input']}: {row['note']}" for rows in results.values() for row in rows if "note" in row]
