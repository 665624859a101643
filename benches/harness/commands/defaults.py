"""Measure the accuracy of the defaults on images that fixed options segment badly."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from harness import real
from harness.binary import SKIMAGE, Options, Slic
from harness.cache import store
from harness.metrics import achievable_accuracy
from harness.report import Row, Table, save

SLACK = 0.003
"""How far the defaults may fall below scikit-image's options, and refinement below the defaults."""

VARIANTS: dict[str, Options] = {
    "skimage": SKIMAGE | {"compactness": 0.1, "range_per_channel": False},
    "default": {},
    "refine": {"refine": True},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nuclei", type=Path, help=f"a 16-bit image of 512^2, with its labels beside it as NAME{real.TRUTH}.EXT"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the noise and the phantoms (default: 0)")


@dataclass(frozen=True)
class Case:
    name: str
    image: np.ndarray
    truth: np.ndarray
    count: int
    stains: bool = False
    """Whether a file would call its channels separate."""


def phantoms(rng: np.random.Generator) -> Iterator[Case]:
    def noisy(clean: np.ndarray, deviation: float) -> np.ndarray:
        return (clean + deviation * rng.standard_normal(clean.shape)).astype(np.float32)

    solid = np.digitize(gaussian_filter(rng.standard_normal((80, 80, 80)), 5), [-0.005, 0.012])
    flat = np.digitize(gaussian_filter(rng.standard_normal((300, 300)), 9), [-0.01, 0.02])
    yield Case("a noisy volume", noisy(solid, 0.3), solid, 512)
    yield Case("a noisy image", noisy(flat, 0.5), flat, 400)
    yield Case("32 noisy bands", noisy(rng.random((3, 32))[flat], 0.3), flat, 400)

    body = flat.copy()
    body[:, :40] = 3
    body[100:140, 100:140] = 4
    hounsfield = np.array([0, 45, 90, -1000, 1500])
    yield Case("soft tissue in CT", noisy(hounsfield[body], 8), body, 400)

    beads = np.zeros((400, 400), int)
    for y, x in rng.integers(5, 390, (5, 2)):
        beads[y : y + 5, x : x + 5] = 1
    yield Case("five beads", (3000 * beads + rng.poisson(20, beads.shape)).astype(np.uint16), beads, 1600)


def micrographs(path: Path, rng: np.random.Generator) -> Iterator[Case]:
    nuclei = real.read(path)
    truth = real.read(path.with_stem(path.stem + real.TRUTH)).astype(int)
    yield Case("nuclei", nuclei, truth, 1024)

    hot = nuclei.copy()
    hot[5, 5] = 4095
    yield Case("a hot pixel", hot, truth, 1024)

    others, other_truth = (np.roll(array[::-1], 37, axis=1) for array in (nuclei, truth))
    both_truths = truth * (other_truth.max() + 1) + other_truth
    yield Case("a dim stain", np.dstack([40 * nuclei, others]), both_truths, 1024, stains=True)
    empty = rng.poisson(9, nuclei.shape).astype(np.uint16)
    yield Case("an empty stain", np.dstack([nuclei, empty]), truth, 1024, stains=True)


def measure(case: Case, slic: Slic, cache: Path, device: str) -> Row:
    path = store(cache / "defaults.npy", case.image)
    channel_axis = -1 if case.image.ndim > case.truth.ndim else None
    given: Options = {"n_segments": case.count, "channel_axis": channel_axis, "range_per_channel": case.stains}
    row: Row = {"input": case.name, "device": device}
    for name, variant in VARIANTS.items():
        labels, _ = slic.labels("segment", path, device=device, **(given | variant))
        row[name] = achievable_accuracy(labels, case.truth)
    return row


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    rng = np.random.default_rng(args.seed)
    cases = list(phantoms(rng))
    if args.nuclei:
        cases += micrographs(args.nuclei, rng)
    table = Table(("input", "input", "<20"), ("device", "device", "<7"), *((name, name, ">8.4f") for name in VARIANTS))
    failures = []
    for case in cases:
        for device in args.device:
            row = measure(case, slic, args.cache, device)
            table.add(row)
            for better, worse in (("default", "skimage"), ("refine", "default")):
                if row[better] < row[worse] - SLACK:
                    failures.append(f"{case.name}: {better} has {row[better]:.4f}, and {worse} {row[worse]:.4f}")
    save(args.out / "defaults.json", results=table.rows, failures=failures)
    return failures
