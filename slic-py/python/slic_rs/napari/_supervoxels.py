"""A scan's supervoxels, and the arrays that are painted from them a box at a time."""

import importlib
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from .._arrays import Array
from .._boundaries import find_boundaries
from .._classify import features
from .._engine import Engine, segment
from .._merging import Grower, Hierarchy
from .._slabs import Box
from ..errors import FileError, InputError
from ._scan import Scan
from ._scribbles import Slices

# Is told a stage and the share of it that is done, and raises to cancel.
Report = Callable[[str, float], None]

# A preview has at most this many voxels, which two cores refine in about a second.
MOST_VOXELS_IN_A_PREVIEW = 1 << 20
# Across the slice it is this many supervoxels deep.
DEPTH_OF_A_PREVIEW = 3
# Large supervoxels need more voxels for that, and get up to this many.
MOST_VOXELS_IN_A_COARSE_PREVIEW = 1 << 26
# The size that is offered is this, unless that would make more supervoxels than are quick to classify.
USUAL_SIZE = 5
MOST_USUAL_SUPERVOXELS = 50_000
MOST_SIZE = 1000


def usual_options(scan: Scan, scale: Sequence[float]) -> dict[str, Any]:
    """Those that are offered for a scan that has none yet, and whose layer has this scale."""
    lengths = np.array([scan.shape[axis] for axis in scan.spatial_axes])
    frames = math.prod(scan.shape) / lengths.prod()
    spacing = np.array(scan.with_scale(scale[-len(scan.shape) :]).spacing)
    # The size counts voxels of the finest axis.
    extents = lengths * spacing / spacing.min()
    size = USUAL_SIZE
    while size < MOST_SIZE and frames * np.clip(extents / size, 1, lengths).prod() > MOST_USUAL_SUPERVOXELS:
        size += 1
    return {"segment_size": size, "compactness": None, "sigma": None, "refine": True}


def _scratch_labels(shape: tuple[int, ...], folder: Path) -> NDArray[np.uint32]:
    """Labels in a nameless file, which the system keeps in memory as far as there is room."""
    size = 4 * math.prod(shape)
    need = f"the supervoxels need {size / 1e6:,.0f} MB in {folder}"
    # To reserve more than there is would fill the disk before it failed.
    if (free := shutil.disk_usage(folder).free) < size:
        raise FileError(f"{need}, which has {free / 1e6:,.0f} MB free")
    with tempfile.TemporaryFile(dir=folder) as file:
        # A disk that filled up under the map would end the process.
        try:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            raise FileError(f"{need}: {error.strerror}") from None
        return np.memmap(file, np.uint32, "r+", shape=shape)


class Supervoxels:
    """A segmentation, with all that strokes, clicks and the slider need of the scan."""

    def __init__(self, scan: Scan, options: Mapping[str, Any], report: Report) -> None:
        self.scan = scan
        self.options = dict(options)
        # The usual folder for temporary files is often in memory itself.
        folder = platformdirs.user_cache_path("slic-rs", ensure_exists=True)
        self.labels = _scratch_labels(scan.shape, folder)
        engine = Engine(scratch_dir=folder)
        self.segmentation = engine.segment(
            scan.image,
            out=self.labels,
            progress=lambda progress: report("Segmenting", progress.fraction),
            **scan.segment_options(options),
        )
        engine.release_memory()
        report("Measuring", 0)
        self.features = features(
            scan.image,
            self.segmentation,
            channel_axis=self.channel_axis,
            spacing=scan.spacing,
            progress=lambda progress: report("Measuring", progress.fraction),
        )
        self.regions = self.features.regions
        labels = np.arange(self.regions.ids.max() + 1)
        frames = range(len(self.regions.frame_offsets) - 1)
        # The row of each label of each frame.
        self._rows = np.stack([self.regions.rows_of(labels, frame) for frame in frames])
        # The first stroke should not wait for this.
        importlib.import_module("sklearn.ensemble")
        self._hierarchy: Hierarchy | None = None
        self._grower: Grower | None = None

    @property
    def channel_axis(self) -> int | str:
        return "auto" if self.scan.channel_axis is None else self.scan.channel_axis

    @property
    def most_in_a_frame(self) -> int:
        return int(np.diff(self.regions.frame_offsets).max())

    def cut(self, count: int) -> NDArray[np.uint32]:
        """Each supervoxel's object, where `count` are left in each frame."""
        if self._hierarchy is None:
            self._hierarchy = self.regions.hierarchy(self.scan.image, channel_axis=self.channel_axis)
        objects: NDArray[np.uint32] = self._hierarchy.cut(count)
        return objects

    def grow(self, clicks: NDArray[np.int64], classes: NDArray[Any] | None) -> NDArray[np.uint32]:
        """Each supervoxel's object, which has the number of its click and stays within its class."""
        if self._grower is None:
            self._grower = self.regions.grower(self.scan.image, channel_axis=self.channel_axis)
        # The last of these takes the clicks on the background.
        markers = np.zeros(len(self.regions) + 1, np.uint32)
        markers[self.rows_at(clicks)] = np.arange(1, len(clicks) + 1)
        objects: NDArray[np.uint32] = self._grower.grow(markers[:-1], within=classes)
        return objects

    def rows_at(self, voxels: NDArray[np.int64]) -> NDArray[np.int64]:
        """The row of the supervoxel at each row of indices, or -1."""
        axis = self.scan.frame_axis
        frames = 0 if axis is None else voxels[:, axis]
        rows: NDArray[np.int64] = self._rows[frames, self.labels[tuple(voxels.T)]]
        return rows

    def rows_in(self, box: Slices) -> NDArray[np.int64]:
        """The same for each voxel of a box."""
        axis = self.scan.frame_axis
        labels = np.asarray(self.labels[box])
        frames = 0 if axis is None else np.ogrid[box][axis]
        rows: NDArray[np.int64] = self._rows[frames, labels]
        return rows


class Painting:
    """A value for each supervoxel, as a stored array of the labels' shape."""

    def __init__(self, supervoxels: Supervoxels, values: NDArray[Any], background: float = 0) -> None:
        self._supervoxels = supervoxels
        self._levels = np.append(values, values.dtype.type(background))
        self.shape = supervoxels.scan.shape
        self.dtype = values.dtype

    def __getitem__(self, box: Slices) -> NDArray[Any]:
        return self._levels[self._supervoxels.rows_in(box)]


class Boundaries:
    """Is 1 where labels meet within the box that is read. The labels may cover only a `part` of the shape."""

    dtype = np.dtype(np.uint8)

    def __init__(self, shape: tuple[int, ...], labels: Array, part: Box | None = None) -> None:
        self.shape = shape
        self._labels = labels
        self._part = part or [(0, length) for length in shape]

    def __getitem__(self, box: Slices) -> NDArray[np.uint8]:
        lines = np.zeros([each.stop - each.start for each in box], self.dtype)
        in_labels = []
        in_box = []
        for wanted, (first, end) in zip(box, self._part, strict=True):
            start = max(wanted.start, first)
            stop = min(wanted.stop, end)
            if start >= stop:
                return lines
            in_labels.append(slice(start - first, stop - first))
            in_box.append(slice(start - wanted.start, stop - wanted.start))
        labels = self._labels[tuple(in_labels)]
        lines[tuple(in_box)] = find_boundaries(np.atleast_2d(labels.squeeze()), mode="thin").reshape(labels.shape)
        return lines


def _around(middle: int, length: int, whole: int) -> tuple[int, int]:
    """The ends of a run of this length, as near to being centred as an axis allows."""
    start = max(min(middle - length // 2, whole - length), 0)
    return start, min(start + length, whole)


def preview(scan: Scan, options: Mapping[str, Any], in_view: Box, report: Report) -> Boundaries:
    """Segment the middle of what is in view, and a little to either side of its slice."""
    least = math.ceil(DEPTH_OF_A_PREVIEW * options["segment_size"])
    lengths = [stop - start for start, stop in in_view]
    for axis in scan.spatial_axes:
        lengths[axis] = min(max(lengths[axis], least), scan.shape[axis])
    while math.prod(lengths) > MOST_VOXELS_IN_A_PREVIEW and max(lengths) > least:
        longest = lengths.index(max(lengths))
        lengths[longest] = max(lengths[longest] * 9 // 10, least)
    if math.prod(lengths) > MOST_VOXELS_IN_A_COARSE_PREVIEW:
        raise InputError(f"supervoxels of size {options['segment_size']:g} are too large to preview in this scan")
    middles = [(start + stop) // 2 for start, stop in in_view]
    part = [_around(*each) for each in zip(middles, lengths, scan.shape, strict=True)]
    segmentation = segment(
        scan.image,
        crop=part,
        progress=lambda progress: report("Previewing", progress.fraction),
        **scan.segment_options(options),
    )
    return Boundaries(scan.shape, np.asarray(segmentation.labels), part)
