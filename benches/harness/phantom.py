"""A synthetic three-phase material, whose true segmentation is known."""

import math
from pathlib import Path

import numpy as np

from harness.cache import replace
from harness.parallel import chunks, thread_map

GRAIN = 16
LEVELS = np.array([12000, 28000, 48000], dtype=np.float32)
NOISE = 2500


class Phantom:
    """Random values on a coarse lattice, interpolated linearly and cut at two thresholds."""

    def __init__(self, shape: tuple[int, ...], rng: np.random.Generator) -> None:
        self.shape = shape
        self.lattice = rng.standard_normal([length // GRAIN + 2 for length in shape], dtype=np.float32)

    def phases(self, rows: slice = slice(None)) -> np.ndarray:
        """The phase, from 0 to 2, of each voxel in these rows of the first axis."""
        field = self.lattice
        for axis, length in enumerate(self.shape):
            cell, part = np.divmod(np.arange(length)[rows if axis == 0 else slice(None)], GRAIN)
            weight = (part / GRAIN).astype(np.float32).reshape([-1 if a == axis else 1 for a in range(field.ndim)])
            field = field.take(cell, axis) * (1 - weight) + field.take(cell + 1, axis) * weight
        return (field > -0.3).astype(np.uint8) + (field > 0.6)

    def levels(self, rows: slice = slice(None)) -> np.ndarray:
        return LEVELS[self.phases(rows)]


def to_u16(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 65535).astype(np.uint16)


def noisy_scan(shape: tuple[int, ...], noise: float) -> tuple[np.ndarray, np.ndarray]:
    """A small scan and its phases."""
    rng = np.random.default_rng(1)
    phases = Phantom(shape, rng).phases()
    return to_u16(LEVELS[phases] + noise * rng.standard_normal(shape)), phases


def write_scan(path: Path, shape: tuple[int, ...], channels: int = 1) -> Path:
    """Writes a scan like the `tomo` workload as NPY, slab by slab on all cores. Each channel has its own noise."""
    phantom = Phantom(shape, np.random.default_rng(7))
    stored = (*shape, channels) if channels > 1 else shape
    row = math.prod(stored[1:])

    def write(temporary: Path) -> None:
        start = np.lib.format.open_memmap(temporary, "w+", np.uint16, stored).offset

        def write_slab(rows: slice) -> None:
            levels = phantom.levels(rows)[..., None]
            slab = np.random.default_rng([7, rows.start]).standard_normal((*levels.shape[:-1], channels), np.float32)
            slab *= NOISE
            slab += levels
            with temporary.open("r+b") as file:
                file.seek(start + 2 * row * rows.start)
                file.write(to_u16(slab).data)

        thread_map(write_slab, chunks(shape[0], max(2**20 // row, 1)))

    return replace(path, write)
