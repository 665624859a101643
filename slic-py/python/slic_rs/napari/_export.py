"""Writes a session's results where the scan lies, by slabs."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array
from .._components import Components
from .._description import Description
from .._engine import regions
from .._whole_file import whole_file
from .._writing import write_image, write_labels
from ..errors import FileError
from ._scan import Scan
from ._scribbles import Slices
from ._session import Session
from ._supervoxels import Painting, Report, Supervoxels

IMAGE_SUFFIXES = (".tif", ".tiff", ".ome.tif", ".zarr", ".ome.zarr", ".h5", ".nxs", ".nii", ".nii.gz", ".mrc", ".npy")

# Writes one result, as it was when the function was made.
Writer = Callable[[Path, Report], None]


class _Followed:
    """A stored array that reports how far it has been read, which lets the job be cancelled."""

    def __init__(self, array: Array, report: Report) -> None:
        self._array = array
        self._report = report
        self.shape = array.shape
        self.dtype = array.dtype

    def __getitem__(self, box: Slices) -> NDArray[Any]:
        start = np.ravel_multi_index([each.start for each in box], self.shape)
        self._report("Exporting", float(start / math.prod(self.shape)))
        values: NDArray[Any] = self._array[box]
        return values


def _location(path: Path, name: str) -> str:
    """An HDF5 file gains a dataset, so that it can hold several results."""
    return f"{path}:/{name}" if path.suffix.lower() == ".h5" else str(path)


def _labels(name: str, array: Array, scan: Scan, like: Any) -> Writer:
    # By this record the file is known for labels, and opens as a layer of those.
    record = json.dumps({"frames": scan.frame_axis, "start_label": 1})
    description = Description(labelling=(scan.frame_axis, 1), record=record)

    def write(path: Path, report: Report) -> None:
        labels = Components(_Followed(array, report), counts=None, _description=description)
        # MRC has only one type for labels.
        dtype = None if path.suffix.lower() == ".mrc" else array.dtype
        write_labels(_location(path, name), labels, like=like, dtype=dtype)

    return write


def _painted(name: str, supervoxels: Supervoxels, values: NDArray[Any]) -> Writer:
    return _labels(name, Painting(supervoxels, values), supervoxels.scan, supervoxels.segmentation)


def _classes(session: Session) -> Writer | None:
    if not (session.supervoxels and session.classification):
        return None
    return _painted("classes", session.supervoxels, session.classification.region_classes)


def _confidence(session: Session) -> Writer | None:
    if not (session.supervoxels and session.classification):
        return None
    painting = Painting(session.supervoxels, session.classification.region_confidence)
    like = session.supervoxels.segmentation
    return lambda path, report: write_image(_location(path, "confidence"), _Followed(painting, report), like=like)


def _objects(session: Session) -> Writer | None:
    if session.supervoxels is None or session.objects is None:
        return None
    return _painted("objects", session.supervoxels, session.objects)


def _write_text(path: Path, text: str) -> None:
    try:
        with whole_file(path) as file:
            file.write(text.encode())
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None


def _table(session: Session) -> Writer | None:
    supervoxels = session.supervoxels
    if supervoxels is None or session.objects is None:
        return None
    objects = Painting(supervoxels, session.objects)
    classes = Painting(supervoxels, session.classification.region_classes) if session.classification else None

    def write(path: Path, report: Report) -> None:
        import pandas

        scan = supervoxels.scan
        found = regions(_Followed(objects, report), frames=scan.frame_axis, spacing=scan.spacing or 1.0)
        columns = found.table(scan.image, majority=classes, channel_names=True, channel_axis=supervoxels.channel_axis)
        table = pandas.DataFrame(columns).rename(columns={"majority": "class", "majority_share": "class_share"})
        _write_text(path, table.to_csv(index=False, lineterminator="\n"))

    return write


def _model(session: Session) -> Writer | None:
    classification = session.classification
    return (lambda path, _: classification.model.save(path)) if classification else None


def _supervoxels(session: Session) -> Writer | None:
    supervoxels = session.supervoxels
    if supervoxels is None:
        return None
    return _labels("supervoxels", supervoxels.labels, supervoxels.scan, supervoxels.segmentation)


def _scribbles(session: Session) -> Writer | None:
    if len(session.scribbles) == 0:
        return None
    return _labels("scribbles", session.scribbles.copy(), session.scan, session.scan.image)


@dataclass(frozen=True)
class Export:
    suffixes: tuple[str, ...]
    """The first is for a name that has none."""
    writer: Callable[[Session], Writer | None]
    """Gives None while the session has no such result."""


EXPORTS = {
    "Classes": Export(IMAGE_SUFFIXES, _classes),
    "Confidence": Export(IMAGE_SUFFIXES, _confidence),
    "Objects": Export(IMAGE_SUFFIXES, _objects),
    "Table of objects": Export((".csv",), _table),
    "Model": Export((".npz",), _model),
    "Supervoxels": Export(IMAGE_SUFFIXES, _supervoxels),
    "Scribbles": Export(IMAGE_SUFFIXES, _scribbles),
}
