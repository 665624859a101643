"""Workspaces: HDF5 files with what the user has drawn and chosen. All else follows from that, and is made again.

The dataset `/strokes` has a row for each scribbled voxel and each click: its indices, its class, and the click's
number. Its first row is all 0, since a dataset cannot be empty. Its attribute `slic_workspace` has the rest, as JSON.
A scan that has no file of its own is the dataset `/image`.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._classify import Scribbles
from .._files import ImageFile, open_image
from .._writing import write_image
from ..errors import FileError
from ._scan import Scan

SUFFIX = ".slic.h5"
ATTRIBUTE = "slic_workspace"
VERSION = 1


@dataclass(frozen=True, eq=False)
class Work:
    """What the user has done to a scan."""

    fingerprint: str
    shape: tuple[int, ...]
    scribbles: Scribbles
    clicks: NDArray[np.int64]
    options: dict[str, Any] | None
    """Those of the supervoxels, if any were made."""
    object_count: int | None
    scale: list[float] | None = None
    """That of the scan's layer, which the user may have set."""


def _file_of(scan: Scan) -> str | None:
    """The scan's own file, with any dataset, unless it has none or came out of a workspace."""
    file = scan.image
    if not (isinstance(file, ImageFile) and isinstance(file._origin, str)) or file._sources[0].endswith(SUFFIX):
        return None
    return file._origin


def _names(file: str, folder: Path) -> list[str]:
    """Where to look for a file: the folder and the file may move together, or the folder alone."""
    try:
        return [os.path.relpath(file, folder), file]
    except ValueError:
        # They are on different drives.
        return [file]


def write_work(path: Path, work: Work, scan_names: list[str] | None = None) -> None:
    scribbled = len(work.scribbles.values)
    table = np.zeros((1 + scribbled + len(work.clicks), work.clicks.shape[1] + 2), np.int64)
    table[1:, :-2] = np.concatenate([work.scribbles.voxels, work.clicks])
    table[1 : 1 + scribbled, -2] = work.scribbles.values
    table[1 + scribbled :, -1] = np.arange(1, len(work.clicks) + 1)
    record = {
        "version": VERSION,
        "scan": scan_names,
        "fingerprint": work.fingerprint,
        "shape": work.shape,
        "options": work.options,
        "scale": work.scale,
        "object_count": work.object_count,
    }
    write_image(f"{path}:/strokes", table, channels_last=False, attributes={ATTRIBUTE: json.dumps(record)})


def _holds_the_scan(path: Path, fingerprint: str) -> bool:
    try:
        record = _read(path)[1]
    except OSError:
        return False
    return record["scan"] is None and record["fingerprint"] == fingerprint


def save(path: Path, scan: Scan, work: Work) -> None:
    file = _file_of(scan)
    if file is None and not _holds_the_scan(path, work.fingerprint):
        write_image(f"{path}:/image", scan.image)
    write_work(path, work, _names(file, path.parent) if file else None)


def _read(path: Path) -> tuple[ImageFile, dict[str, Any]]:
    strokes = open_image(f"{path}:/strokes")
    try:
        record = json.loads(strokes.attribute(ATTRIBUTE) or "")
        version = record["version"]
    except (ValueError, TypeError, KeyError):
        raise FileError(f"{path} is not a workspace of this plugin") from None
    if version != VERSION:
        raise FileError(f"{path} is a workspace of a later version of slic-rs")
    return strokes, record


def read_work(path: Path) -> Work:
    strokes, record = _read(path)
    table = np.asarray(strokes)
    scribbled = table[table[:, -2] != 0]
    clicked = table[table[:, -1] != 0]
    return Work(
        record["fingerprint"],
        tuple(record["shape"]),
        Scribbles(scribbled[:, :-2], scribbled[:, -2]),
        clicked[:, :-2],
        record["options"],
        record["object_count"],
        record["scale"],
    )


def open_scan(path: Path) -> ImageFile:
    """Open the file that a workspace belongs to."""
    names = _read(path)[1]["scan"]
    if names is None:
        return open_image(f"{path}:/image")
    for name in names:
        try:
            return open_image(os.path.normpath(path.parent / name))
        except FileNotFoundError:
            continue
    raise FileError(f"the scan of {path.name} is no longer at {names[-1]}; open the scan, and then the workspace")
