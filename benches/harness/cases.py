"""Random combinations of image and options, for checking exact mode."""

import functools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.util import regular_grid

from harness.binary import Options
from harness.real import bundled

DTYPES = ("bool", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8")
CONTENTS = ("noise", "smooth", "piecewise-flat", "real")
PHOTOS = ("astronaut", "chelsea", "coffee", "immunohistochemistry")

photo = functools.cache(bundled)


@dataclass(frozen=True)
class Case:
    content: str
    image: np.ndarray
    mask: np.ndarray | None
    options: Options

    def describe(self) -> dict[str, Any]:
        order = "C" if self.image.flags.c_contiguous else "F"
        array = {"shape": self.image.shape, "dtype": self.image.dtype.name, "order": order}
        return {"content": self.content, **array, "masked": self.mask is not None, "options": self.options}

    def largest_segment(self) -> int:
        """scikit-image's `max_size`. At 0 it writes out of bounds."""
        n_segments, axis = self.options["n_segments"], self.options["channel_axis"]
        if self.mask is None:
            shape = self.image.shape if axis is None else tuple(np.delete(self.image.shape, axis))
            shape = (1, *shape)[-3:]
            pixels, seeds = math.prod(shape), np.empty(shape, bool)[regular_grid(shape, n_segments)].size
        else:
            pixels = int(self.mask.sum())
            seeds = min(n_segments, pixels)
        return int(self.options["max_size_factor"] * (pixels / max(seeds, 1)))

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"image": self.image} | ({} if self.mask is None else {"mask": self.mask})
        np.savez(path, content=self.content, options=json.dumps(self.options), **arrays)

    @staticmethod
    def load(path: Path) -> "Case":
        with np.load(path) as file:
            return Case(str(file["content"]), file["image"], file.get("mask"), json.loads(str(file["options"])))


def pick(rng: np.random.Generator, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def draw_shape(rng: np.random.Generator) -> tuple[int, ...]:
    axes, longest = pick(rng, (2, 160), (3, 40))
    return tuple(int(rng.integers(1, 5) if rng.random() < 0.12 else rng.integers(5, longest + 1)) for _ in range(axes))


def smooth_field(rng: np.random.Generator, shape: tuple[int, ...], channels: int) -> np.ndarray:
    field = gaussian_filter(rng.random((*shape, channels)), [rng.uniform(1, 6)] * len(shape) + [0])
    return (field - field.min()) / (np.ptp(field) or 1)


def draw_values(rng: np.random.Generator, content: str, shape: tuple[int, ...], channels: int) -> np.ndarray:
    """Values from 0 to 1, channels last."""
    if content == "noise":
        return rng.random((*shape, channels))
    if content == "smooth":
        return smooth_field(rng, shape, channels)
    if content == "piecewise-flat":
        palette = rng.random((rng.integers(1, 6), channels))
        return palette[np.rint(smooth_field(rng, shape, 1)[..., 0] * (len(palette) - 1)).astype(int)]
    # A volume pans across the photograph.
    source, (depth, height, width) = photo(pick(rng, *PHOTOS)), (1, *shape)[-3:]
    top, left = rng.integers(source.shape[0] - height - depth), rng.integers(source.shape[1] - width)
    frames = np.stack([source[top + z : top + z + height, left : left + width] for z in range(depth)])
    return frames[..., np.arange(channels) % 3].reshape(*shape, channels) / 255


def convert(rng: np.random.Generator, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind == "f":
        low, high = pick(rng, (0, 1), (0, 255), (-1000, 3000), (0.25, 0.26))
        return (low + values * (high - low)).astype(dtype)
    limits = np.iinfo(dtype)
    low, high = pick(rng, (limits.min, limits.max), (0, limits.max), (0, 100), (max(limits.min, -5), 9))
    return np.rint(low + values * float(high - low)).clip(low, np.nextafter(float(limits.max) + 1, 0)).astype(dtype)


def draw_mask(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    kind = pick(rng, "blobs", "blobs", "speckle", "box", "full")
    if kind == "blobs":
        return smooth_field(rng, shape, 1)[..., 0] > rng.uniform(0.2, 0.7)
    if kind == "speckle":
        return rng.random(shape) < rng.uniform(0.05, 1)
    mask = np.full(shape, kind == "full")
    mask[tuple(slice(rng.integers(length // 2 + 1), rng.integers(length // 2, length) + 1) for length in shape)] = True
    return mask


def draw_options(rng: np.random.Generator, shape: tuple[int, ...], channels: int, masked: bool) -> Options:
    convert2lab = pick(rng, None, None, False, True if channels == 3 else None)
    lab = channels == 3 and convert2lab is not False
    # Masked, scikit-image takes time and memory in the square of the count.
    most_segments = min(2 * math.prod(shape), 600 if masked else 4000)
    return {
        "n_segments": int(log_uniform(rng, 1, most_segments + 1)),
        "compactness": pick(
            rng, 10.0 if lab else 0.1, log_uniform(rng, 0.1, 100) if lab else log_uniform(rng, 0.01, 10)
        ),
        "max_num_iter": pick(rng, 10, int(rng.integers(1, 16))),
        "sigma": pick(rng, 0, 0, 0, 1, rng.uniform(0.1, 4), [pick(rng, 0, rng.uniform(0.1, 4)) for _ in shape]),
        "spacing": pick(rng, None, None, [pick(rng, 1, 2, log_uniform(rng, 0.2, 5)) for _ in shape]),
        "convert2lab": convert2lab,
        "enforce_connectivity": rng.random() < 0.75,
        "min_size_factor": pick(rng, 0.5, 0.5, 0, rng.uniform(0, 1.5)),
        "max_size_factor": pick(rng, 3, rng.uniform(0.3, 6)),
        "slic_zero": rng.random() < 0.25,
        "start_label": pick(rng, 0, 1),
    }


def draw(rng: np.random.Generator) -> Case:
    shape, content = draw_shape(rng), pick(rng, *CONTENTS)
    channels = pick(rng, None, None, None, 3, 3, 3, 1, 2, 4, int(rng.integers(5, 20)))
    image = convert(rng, draw_values(rng, content, shape, channels or 1), np.dtype(pick(rng, *DTYPES)))
    mask = draw_mask(rng, shape) if rng.random() < 0.3 else None
    if mask is not None and image.dtype.kind == "f" and rng.random() < 0.25:
        image[~mask] = np.nan
    axis = channels and pick(rng, -1, int(rng.integers(-image.ndim, image.ndim)))
    image = np.moveaxis(image, -1, axis) if channels else image[..., 0]
    options = draw_options(rng, shape, channels or 1, mask is not None) | {"channel_axis": axis}
    return Case(content, image.copy(pick(rng, "C", "C", "F")), mask, options)
