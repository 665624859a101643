"""The regions of labels in a Dask array."""

import copy
import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NoReturn

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from numpy.typing import NDArray

from .. import _arrays, _native, _regions
from .._arrays import Array
from .._description import Description
from .._engine import shared_engine
from .._kinds import NUMPY
from .._labels import Nodata
from .._matching import Laid
from .._options import PerAxis
from ..errors import InputError, OptionError
from ._graph import header, in_blocks, result_of
from ._inputs import as_dask, filled, is_masked
from ._versions import check_the_cluster
from ._worker import Chunks, Device, Job

Fields = dict[str, NDArray[Any]]


# The label outside a mask, in `uint32` labels that start at 0.
BEFORE_ZERO = 2**32 - 1


def _block_job(
    background: int | None, spacing: Any, description: Description | None, labels: Any, measure: Any, chunks: Chunks
) -> _native.BlockJob:
    options = _native.RegionOptions(background, spacing, None, False)
    return _native.BlockJob.regions(options, description, labels, measure, chunks)


def _own_engine() -> _native.Engine:
    """For the client's own work."""
    return shared_engine([], "cpu")


def _joined(frames: list[Fields]) -> Fields:
    return {name: np.concatenate([fields[name] for fields in frames]) for name in frames[0]}


def _offsets(frames: list[NDArray[Any]]) -> NDArray[np.int64]:
    return np.array([0, *itertools.accumulate(map(len, frames))], np.int64)


def _refuse(name: str) -> NoReturn:
    raise NotImplementedError(f"{name} cannot be used with Dask; slic_rs.regions does it by slabs")


class _Measurer:
    """Stands in for the extension's regions, with the same results from graphs of tasks."""

    def __init__(
        self,
        labels: da.Array,
        background: int | None,
        spacing: Any,
        frames: int | None,
        description: Description | None,
        device: Device,
    ) -> None:
        """The description is that of one frame."""
        self.shape = labels.shape
        self.background = background
        self.device = device
        self.axis = frames
        stack = self.stack(labels)
        if stack.shape[0] == 0:
            raise InputError(f"the labels have shape {labels.shape}, but must have at least one voxel")
        self.plan = partial(_block_job, background, spacing, description, header(stack.shape[1:], stack))
        self.chunks = self.plan("shapes", stack.chunks[1:]).chunks()
        self.labels = in_blocks(stack, self.chunks, 1)
        self.ids, self.moments = self.measure("shapes")

    def stack(self, array: da.Array) -> da.Array:
        """The array with its frames first. One without any is one frame."""
        return array[None] if self.axis is None else da.moveaxis(array, self.axis, 0)

    def measure(
        self, measure: Any, *images: da.Array, description: Description | None = None
    ) -> tuple[list[NDArray[np.uint64]], list[list[Fields]]]:
        """Each frame's ids, and each result frame by frame."""
        job = Job(partial(self.plan, measure), self.chunks, self.device, (None, description))
        native, arrays = job.native(), [self.labels, *(in_blocks(image, self.chunks, 1) for image in images)]
        passes, engine = native.passes(), _own_engine()
        results = [result_of(job, passes, [array[frame] for array in arrays]) for frame in range(len(self.labels))]
        notes = [result[0][0] for result in dask.compute(*results)]
        ids, found = zip(*(native.measured(engine, note) for note in notes), strict=True)
        return list(ids), [list(frames) for frames in zip(*found, strict=True)]

    def measure_again(self, measure: Any, *images: da.Array, description: Description | None = None) -> list[Fields]:
        ids, (frames,) = self.measure(measure, *images, description=description)
        if not all(map(np.array_equal, ids, self.ids)):
            raise InputError("the labels have changed since they were first read")
        return frames

    def rows(self) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        return np.concatenate(self.ids), _offsets(self.ids)

    def shapes(self) -> Fields:
        return _joined(self.moments[0])

    def principal_axes(self) -> Fields:
        return _joined(self.moments[1])

    def adjacency(self) -> Fields:
        frames = self.measure_again("adjacency")
        edges = [fields["edges"] + first for fields, first in zip(frames, _offsets(self.ids), strict=False)]
        return _joined(frames) | {"edges": np.concatenate(edges), "frame_offsets": _offsets(edges)}

    def intensities(self, image: Laid) -> Fields:
        samples = as_dask(image.samples)
        # A block has other axes than the image.
        description = image.description and image.description._replace(grid=None, labelling=None)
        if is_masked(samples):
            samples = filled(samples, math.nan)
            description = description or Description(nodata=math.nan)
        last = samples[..., None] if image.channel_axis is None else da.moveaxis(samples, image.channel_axis, -1)
        if last.shape[:-1] != self.shape:
            raise InputError(f"the image has shape {samples.shape}, but the labels have shape {self.shape}")
        measure = (last.dtype.newbyteorder("="), last.shape[-1])
        return _joined(self.measure_again(measure, self.stack(last), description=description))

    def pool(self, image: Laid) -> NDArray[Any]:
        return self.intensities(image)["mean"]

    def __getattr__(self, name: str) -> NoReturn:
        if not name.startswith("_") and hasattr(_native.Regions, name):
            _refuse({"weighted_adjacency": "adjacency with an image", "coarsening": "coarsen"}.get(name, name))
        raise AttributeError(name)


def _paint(device: Device, background: int | None, fill: float, labels: Array, table: tuple[Any, Any]) -> Array:
    """Paints a block, with the ids of its frame and their values."""
    (ids, values), labels = table, labels.reshape(labels.shape[:-1]) if table[1].ndim > 1 else labels
    with device.engine(labels) as engine:
        found = _regions.Regions(engine, labels, background, 1.0, None)
        own = _arrays.to_numpy(found.ids).astype(np.uint64)
        rows = np.searchsorted(ids, own)
        if (rows == len(ids)).any() or (ids[rows] != own).any():
            raise InputError("the labels have changed since they were first read")
        return _arrays.to_numpy(found.paint(values[rows], fill))


def _frame_axis(shape: tuple[int, ...], description: Description | None, options: _native.RegionOptions) -> int | None:
    """The axis that the engine takes for the frames. It follows from the header, so one voxel shows it."""
    voxel = np.ones([1] * len(shape), np.uint8)
    return _native.Regions(_own_engine(), (voxel, description), options).frame_axis()


def _with_found_background(
    labels: da.Array, description: Description | None, measure: Callable[[int | None], _Measurer]
) -> _Measurer:
    """Measure with the background that `slic_rs.regions` finds. A job here sees only one frame of them."""
    first = description.labelling[1] if description and description.labelling else None
    if first == 1:
        return measure(0)
    if labels.dtype.kind in "if" and (labels == -1).any().compute():
        return measure(-1)
    measurer = measure(None if first == 0 else 0)
    return measure(BEFORE_ZERO) if BEFORE_ZERO in measurer.rows()[0] else measurer


def _as_nan(labels: da.Array, nodata: float) -> da.Array:
    """Labels with NaN, which is background, for their nodata value."""
    return da.where(labels == nodata, np.nan, labels)


class Regions(_regions.Regions):
    """The regions of labels in a Dask array. It comes from `slic_rs.dask.regions`.

    It is a `slic_rs.Regions` with the same results. Images are Dask arrays, or are made into them. Tables and the
    adjacency are computed at once, and are NumPy's. Paintings are Dask arrays. Gradient histograms, scribbles,
    contrasts, surfaces, outlines, coarsening and growing are refused.
    """

    _is_in_this_process = False

    def __init__(
        self,
        labels: Array,
        background: int | Literal["auto"] | None,
        spacing: PerAxis | Literal["file"],
        frames: int | str | None,
        nodata: Nodata,
        device: Device,
    ) -> None:
        description = self._take_labels(labels, nodata)
        self._kind = NUMPY
        self._labels = as_dask(self._labels)
        if is_masked(self._labels):
            self._labels = filled(self._labels, math.nan)
        if description and description.nodata and background is not None and nodata != "none":
            self._labels = _as_nan(self._labels, description.nodata)
        self._options = _native.RegionOptions(background, spacing, frames, True)
        self._frame_axis = _frame_axis(self.shape, description, self._options)
        grid = description.grid if description else None
        if grid and self._frame_axis is not None:
            grid = grid.without_axis(self._frame_axis)
        # The tasks run later, by when the caller may have changed a list.
        spacing = copy.deepcopy(spacing)

        def measure(known: int | None) -> _Measurer:
            return _Measurer(self._labels, known, spacing, self._frame_axis, grid and Description(grid), device)

        if background == "auto":
            self._measurer = _with_found_background(self._labels, description, measure)
        else:
            self._measurer = measure(background)
        self._take_rows(*self._measurer.rows())

    def _measure(self, name: str, image: Laid | None = None, *arguments: Any) -> Any:
        method = getattr(self._measurer, name)
        if image is not None and self._nodata == "none":
            image = image._replace(description=None)
        return method() if image is None else method(image, *arguments)

    def _painted(self, values: Array, fill: float, out: Array | None) -> da.Array:
        if out is not None:
            raise OptionError("out cannot be used with Dask; store the result with to_zarr() or store()")
        values = _arrays.to_numpy(values, fill)
        on = self._measurer
        # Painting one voxel of background checks the rest.
        meta = _regions.Regions(_own_engine(), [[0]], 0, 1.0, None).paint(values[:0], fill)
        run, frames = partial(_paint, on.device, on.background, fill), []
        for labels, ids, first in zip(on.labels, on.ids, self._offsets, strict=False):
            table = ids, values[first : first + len(ids)].copy()
            shared = dask.delayed(table, name=f"slic-values-{tokenize(table)}", traverse=False)
            chunks = labels.chunks + tuple((length,) for length in values.shape[1:])
            labels = labels[..., None] if values.ndim > 1 else labels
            empty = np.empty((0,) * labels.ndim, meta.dtype)
            name = f"slic-paint-{tokenize(run, labels, shared)}"
            frames.append(da.map_blocks(run, labels, shared, chunks=chunks, meta=empty, name=name))
        return frames[0] if on.axis is None else da.stack(frames, on.axis)

    def grow(self, image: Array, markers: Array, **_: Any) -> NoReturn:
        """It is refused."""
        _refuse("grow")

    def relabel(self, first: int = 1, *, out: Array | None = None) -> Array:
        """Give `uint32` labels that count up from `first` in each frame. The background is the number before."""
        counts = np.diff(self._offsets)
        if not 0 <= first <= 2**32 - max(counts.max(), 1):
            raise OptionError(f"first is {first}, but must leave room for {counts.max()} labels from 0 to 2^32 - 1")
        numbers = np.concatenate([np.arange(first, first + count) for count in counts])
        return self._like_template(self._painted(numbers.astype(np.uint32), (first - 1) % 2**32, out), first)


def regions(
    labels: Array,
    *,
    background: int | Literal["auto"] | None = "auto",
    spacing: PerAxis | Literal["file"] = 1.0,
    frames: int | str | None = "auto",
    nodata: Nodata = None,
    device: str = "auto",
    threads: int | None = None,
) -> Regions:
    """Find the regions of 2D or 3D labels in a Dask array, to measure, connect and paint them.

    It reads the labels at once, and each later call reads them again. So persist or store those of `segment` first.

    Parameters
    ----------
    labels : Dask array, DataArray or ImageFile
        Whole numbers, with any chunks.
    background, spacing, frames, nodata
        As for `slic_rs.regions`.
    device, threads
        As for `slic_rs.dask.segment`.

    Examples
    --------
    >>> found = regions(da.from_array(np.array([[7, 7, 0], [7, 9, 9]]), chunks=2))
    >>> found.table()["area"].tolist(), found.paint([1, 2]).compute().tolist()
    ([3.0, 2.0], [[1, 1, 0], [1, 2, 2]])
    """
    on = Device(str(device), threads)
    on.check()
    check_the_cluster()
    return Regions(labels, background, spacing, frames, nodata, on)
