"""Images whose true classes are known, and strokes on them such as a user would draw."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from harness import real

STROKES = 10
STROKE_VOXELS = 30


@dataclass(frozen=True)
class Scene:
    name: str
    image: np.ndarray
    truth: np.ndarray
    """The classes, counted from 1."""
    segment_size: int
    least_accuracy: float
    """That of a random forest on the same features with the same smoothing, when it was first measured."""


def scenes(draw: int, nuclei: Path | None) -> Iterator[Scene]:
    rng = np.random.default_rng(draw)
    if nuclei:
        image = np.rot90(real.read(nuclei), draw)
        truth = np.rot90(real.read(nuclei.with_stem(nuclei.stem + real.TRUTH)), draw)
        yield Scene("nuclei", image, 1 + (truth > 0), 5, 0.911)

    phases = np.digitize(gaussian_filter(rng.standard_normal((80, 80, 80)), 5), [-0.005, 0.012])
    noisy = phases + 0.7 * rng.standard_normal(phases.shape)
    yield Scene("three phases", noisy.astype(np.float32), 1 + phases, 5, 0.918)

    layout, fine, coarse = (gaussian_filter(rng.standard_normal((400, 400)), sigma) for sigma in (25, 0.7, 2))
    textures = np.where(layout > 0, fine / fine.std(), coarse / coarse.std())
    yield Scene("two textures", textures.astype(np.float32), 1 + (layout > 0), 8, 0.959)


def strokes(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each stroke runs along the last axis from a random voxel of its class, until the class ends."""
    scribbles = np.zeros(truth.shape, np.uint8)
    for value in np.unique(truth):
        for start in rng.choice(np.flatnonzero(truth == value), STROKES):
            *line, x = np.unravel_index(start, truth.shape)
            stroke: tuple[Any, ...] = (*line, slice(x, x + STROKE_VOXELS))
            scribbles[stroke][np.logical_and.accumulate(truth[stroke] == value)] = value
    return scribbles
