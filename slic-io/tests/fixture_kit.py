"""The arrays that the test files hold, and the manifest of what each file must read as."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

ROOT = Path(__file__).parent / "fixtures"
MANIFEST: list[dict[str, Any]] = []
Array = NDArray[Any]


def pattern(shape: tuple[int, ...], dtype: DTypeLike = "u2") -> Array:
    """Values that fill the bytes of their type, differ along every axis and still compress."""
    values = (np.arange(np.prod(shape)).reshape(shape) // 2 * 37) % 251
    kind = np.dtype(dtype)
    if kind.kind == "b":
        return np.asarray(values % 3 == 0)
    if kind.kind == "f":
        return np.asarray((values - 100) / 8, kind)
    return (
        (values * (2 ** (8 * kind.itemsize - 8) + 3)).astype(kind) if kind.itemsize < 8 else values.astype(kind) << 50
    )


VOLUME = pattern((5, 7, 9))
PICTURE = pattern((7, 9, 3), "u1")
ALPHA = pattern((7, 9, 1), "u1")[::-1]
PALETTE = pattern((256, 3), "u1")


def expect(name: str, array: Array, axes: str, **more: Any) -> Path:
    """Records what `name` must read as, and returns the path of its file. `read.rs` lists the keys of `more`."""
    data = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    dtype = "bool" if data.dtype.kind == "b" else f"{data.dtype.kind}{8 * data.itemsize}"
    MANIFEST.append(
        {"path": name, "shape": data.shape, "dtype": dtype, "axes": axes, "crc": zlib.crc32(data.tobytes()), **more}
    )
    return ROOT / name.split(":")[0]


def refuse(name: str, *words: str, **more: Any) -> Path:
    """Records that reading `name` must fail with these words, and returns the path of its file."""
    MANIFEST.append({"path": name, "error": words, **more})
    return ROOT / name.split(":")[0]
