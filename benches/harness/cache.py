"""Arrays that are kept as NPY files between runs."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.binary import Options


@dataclass(frozen=True)
class Job:
    """An NPY file and the scikit-image options to segment it with."""

    name: str
    path: Path
    options: Options

    def load(self) -> np.ndarray:
        return np.load(self.path)


def replace(path: Path, write: Callable[[Path], object]) -> Path:
    """Writes under a temporary name, so that an interrupted run leaves no short file."""
    temporary = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        write(temporary)
        return temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def store(path: Path, array: np.ndarray) -> Path:
    return replace(path, lambda temporary: np.save(temporary, array))


def cached(path: Path, make: Callable[[], np.ndarray]) -> Path:
    return path if path.exists() else store(path, make())


def sha256(array: np.ndarray) -> str:
    """The hash of the elements' bytes in C order."""
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
