"""The inputs that speed is measured on. A scale shrinks every axis and keeps the size of the segments."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from skimage import data

from harness.binary import Options
from harness.cache import Job, cached
from harness.parallel import chunks, thread_map
from harness.phantom import NOISE, Phantom, to_u16

TILES = ("astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry", "hubble_deep_field")
PATCH = 24
SPECTRAL_NOISE = 0.05


def blur_in_place(volume: np.ndarray, sigma: float, axis: int) -> None:
    across = 1 if axis == 0 else 0
    parts = [volume[(slice(None),) * across + (part,)] for part in chunks(volume.shape[across], 4)]
    thread_map(lambda part: gaussian_filter1d(part, sigma, axis, output=part, mode="nearest"), parts)


def blobs(scale: float) -> np.ndarray:
    """cuda-slic's benchmark, `skimage.data.binary_blobs(500, n_dim=3, rng=2)`, made on all cores."""
    side = int(500 * scale)
    field = np.zeros((side,) * 3)
    field[tuple((side * np.random.default_rng(2).random((3, 1000))).astype(int))] = 1
    for axis in range(3):
        blur_in_place(field, 0.25 * side * 0.1, axis)
    return field >= np.percentile(field, 50)


def tomo(scale: float) -> np.ndarray:
    """A noisy 512^3 16-bit scan of a three-phase material."""
    side, rng = int(512 * scale), np.random.default_rng(7)
    phantom = Phantom((side,) * 3, rng)
    noise = rng.standard_normal(phantom.shape, dtype=np.float32)
    slabs = thread_map(lambda rows: to_u16(phantom.levels(rows) + NOISE * noise[rows]), chunks(side, 4))
    return np.concatenate(slabs)


def mosaic(height: int, width: int) -> np.ndarray:
    """Photographs at their own resolution, side by side."""
    tiles = [getattr(data, name)()[:300, :450] for name in TILES]
    rows = [np.hstack([tiles[(r + c) % len(tiles)] for c in range(width // 450 + 1)]) for r in range(height // 300 + 1)]
    return np.ascontiguousarray(np.vstack(rows)[:height, :width])


def spectra(shape: tuple[int, ...], channels: int, seed: int = 7) -> np.ndarray:
    """Six materials in patches with wavy edges, each with a spectrum from 0.1 to 0.9, and noise. Channels come last."""
    rng = np.random.default_rng(seed)
    colours = rng.uniform(0.1, 0.9, (6, channels)).astype(np.float32)
    patches = rng.integers(6, size=[length // PATCH + 2 for length in shape], dtype=np.uint8)
    axes = np.indices(shape, sparse=True)
    waves = [(PATCH / 4 * (1 + np.sin(axis / 9 + rng.uniform(0, 6)))).astype(int) for axis in axes]
    materials = patches[tuple((axis + waves[number - 1]) // PATCH for number, axis in enumerate(axes))]
    image = np.empty((*shape, channels), np.float32)

    def fill(rows: slice) -> None:
        np.random.default_rng([seed, rows.start]).standard_normal(dtype=np.float32, out=image[rows])
        image[rows] *= SPECTRAL_NOISE
        image[rows] += colours[materials[rows]]

    thread_map(fill, chunks(shape[0], 4))
    return image


def spectral_compactness(channels: int) -> float:
    """The length of a voxel's noise."""
    return SPECTRAL_NOISE * math.sqrt(channels)


@dataclass(frozen=True)
class Workload:
    make: Callable[[float], np.ndarray]
    pixels_per_segment: int
    compactness: float
    max_num_iter: int
    channel_axis: int | None

    def options(self, shape: tuple[int, ...]) -> Options:
        pixels = math.prod(shape[: self.channel_axis])
        return {
            "n_segments": max(pixels // self.pixels_per_segment, 1),
            "compactness": self.compactness,
            "max_num_iter": self.max_num_iter,
            "channel_axis": self.channel_axis,
        }


WORKLOADS = {
    "blobs": Workload(blobs, 125, 1.0, 5, None),
    "tomo": Workload(tomo, 1000, 0.1, 10, None),
    "photo4k": Workload(lambda scale: mosaic(int(2160 * scale), int(3840 * scale)), 1024, 10.0, 10, -1),
    "photo1080": Workload(lambda scale: mosaic(int(1080 * scale), int(1920 * scale)), 1024, 10.0, 10, -1),
    "spectra": Workload(lambda scale: spectra((int(2048 * scale),) * 2, 40), 256, spectral_compactness(40), 10, -1),
}


def workload(spec: str, cache: Path) -> Job:
    """The job for `NAME` or `NAME@SCALE`."""
    name, _, text = spec.partition("@")
    if name not in WORKLOADS:
        raise ValueError(f"there is no workload {name!r}; choose from {', '.join(WORKLOADS)}")
    scale = float(text or 1)
    if not 0.01 <= scale <= 16:
        raise ValueError(f"the scale of {spec} must lie between 0.01 and 16")
    path = cached(cache / f"{name}-{scale:g}.npy", lambda: WORKLOADS[name].make(scale))
    return Job(spec, path, WORKLOADS[name].options(np.load(path, mmap_mode="r").shape))
