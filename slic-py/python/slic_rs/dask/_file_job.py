"""From a file or a store to Zarr labels, which the workers write."""

import json
import math
import os
from collections.abc import Sequence
from typing import Any, Literal, Unpack, cast

import dask
import dask.array as da
import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _arrays, _masks, _native
from .._arrays import Array
from .._description import Plan
from .._files import ImageFile, Path, ReadOptions, origin_of
from .._options import Options
from .._progress import tell_of_wait
from .._sources import is_of, library_of
from .._watch import Watch
from .._writing import refuse_to_replace
from ..errors import InputError, OptionError
from ._graph import on_this_version
from ._inputs import as_dask
from ._regions import BEFORE_ZERO
from ._segment import plan_for, planned_labels
from ._worker import Device

# The most that a block's samples take, unless the caller chooses the blocks. A sample counts as two bytes at least.
BLOCK_BYTES = 2**28


def _opened(source: Path | Array, reading: ReadOptions) -> Array:
    """A file without the notes of `open_image`, which a job from file to file does not warn of."""
    is_list = isinstance(source, list | tuple) and all(isinstance(each, str | os.PathLike) for each in source)
    if is_list or isinstance(source, str | os.PathLike) or is_of("zarr", "Group", source):
        return ImageFile(origin_of(source, None), reading)
    for name in reading:
        raise OptionError(f"{name} is for a path, but the input is open already")
    return source


def _usual_chunks(plan: Plan, dtype: np.dtype[Any]) -> tuple[tuple[int, ...], ...]:
    """Blocks near cubes, whose sides are powers of two from the crop's corner on.

    Frames are parted before any is cut, and channels never.
    """
    completed = plan.completed
    ends = completed.arrangement(None)["ends"]
    lengths = [stop - start for start, stop in ends]
    sides = [2 ** math.ceil(math.log2(length)) for length in lengths]
    axes = [axis for axis in range(len(sides)) if axis != completed.channel_axis]
    while math.prod(map(min, sides, lengths)) * max(dtype.itemsize, 2) > BLOCK_BYTES:
        longest = max(axes, key=lambda axis: (axis == completed.frame_axis and sides[axis] > 1, sides[axis]))
        if sides[longest] == 1:
            break
        sides[longest] //= 2

    def along(whole: int, crop: tuple[int, int], side: int) -> tuple[int, ...]:
        return tuple(np.diff(np.unique([0, *range(*crop, side), crop[1], whole])).tolist())

    return tuple(map(along, plan.shape, ends, sides))


def _taken(picks: Sequence[NDArray[np.uintp]], block: Array, block_info: Any) -> Array:
    """The samples of a block that a coarser level has."""
    for axis, (start, stop) in enumerate(block_info[0]["array-location"]):
        first, last = np.searchsorted(picks[axis], [start, stop])
        if last - first < stop - start:
            block = block.take(picks[axis][first:last].astype(np.intp) - start, axis)
    return block


def _level(labels: da.Array, picks: Sequence[NDArray[np.uintp]]) -> da.Array:
    if labels.shape == tuple(map(len, picks)):
        return labels
    edges = [
        np.searchsorted(along, np.cumsum([0, *lengths])) for along, lengths in zip(picks, labels.chunks, strict=True)
    ]
    chunks = tuple(tuple(np.diff(along).tolist()) for along in edges)
    return da.map_blocks(on_this_version(_taken, picks), labels, chunks=chunks, meta=labels._meta)


def _in_whole_chunks(level: da.Array, chunk: Sequence[int]) -> da.Array:
    """The level in blocks that share no chunk of its file. Those that are so already stay as they are."""

    def along(lengths: Sequence[int], side: int) -> tuple[int, ...]:
        ends = np.cumsum(lengths)
        edges = np.unique([0, *(ends[ends < ends[-1]] // side * side), ends[-1]])
        return tuple(np.diff(edges).tolist())

    return level.rechunk(tuple(map(along, level.chunks, chunk)), method="tasks")


def _written(array: Any, block: NDArray[np.uint32], block_info: Any) -> NDArray[np.bool_]:
    """Writes a block, and says whether any of its labels is -1."""
    _native.write_chunks(array, [start for start, _ in block_info[0]["array-location"]], np.require(block, None, "A"))
    return np.full((1,) * block.ndim, block.max() == BEFORE_ZERO)


def _write_levels(writer: _native.SharedWriter, labels: da.Array) -> bool:
    """Computes the labels, and says whether any is -1."""
    answers = []
    for array, chunk, axes, picks in writer.levels():
        stored = labels[tuple(None if axis is None else slice(None) for axis in axes)]
        blocks = _in_whole_chunks(_level(stored, picks), chunk)
        meta = np.empty((0,) * blocks.ndim, bool)
        answers.append(da.map_blocks(on_this_version(_written, array), blocks, chunks=(1,) * blocks.ndim, meta=meta))
    finest, *_ = dask.compute(*answers)
    return bool(finest.any())


def segment_file(
    input: Path | Array,
    output: Path,
    *,
    mask: Path | Array | None = None,
    series: int | None = None,
    level: int | None = None,
    alpha: Literal["ignore", "channel", "mask"] | None = None,
    chunks: Any = None,
    dtype: DTypeLike | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
    **options: Unpack[Options],
) -> None:
    """Segment a file or a store on Dask's workers, and have them write labels that lie on it.

    The output is that of one process, but for the shape of its chunks. It takes its name only when it is whole.

    Parameters
    ----------
    input, mask : path, URL or array
        What `open_image` opens, or what `segment` takes. All workers must reach them by the same names.
    output : path
        A ".ome.zarr" or a ".zarr", or a name such as "image.ome.zarr:/labels/supervoxels". All workers must see it.
    series, level, alpha
        As for `open_image`.
    chunks : optional
        The blocks, in any of Dask's forms. By default a Dask array keeps its own, and others have 256 MiB of samples.
    dtype, overwrite
        As for `write_labels`.
    device, threads, **options
        As for `slic_rs.dask.segment`.
    """
    if "://" in os.fspath(output):
        raise InputError(f"the output is {output}, but must be a path on a file system that all workers share")
    reading = {"series": series, "level": level, "alpha": alpha}
    image = _opened(input, cast(ReadOptions, {name: value for name, value in reading.items() if value is not None}))
    mask_path = os.fspath(mask) if isinstance(mask, str | os.PathLike) else None
    mask = _opened(mask, {})
    plan = plan_for(image, options)
    array = _arrays.as_array(image)
    if chunks is None and not library_of(array).startswith("dask"):
        chunks = _usual_chunks(plan, np.dtype(array.dtype))
    for source in (image, mask):
        refuse_to_replace(output, source, [source])
    watch = Watch(image, mask)
    masks = _masks.masks_of(image, mask, plan)
    labels = planned_labels(plan, as_dask(image, chunks), masks, Device(str(device), threads))

    record = json.loads(plan.label_description.record or "{}") | {"mask": mask_path}
    unmasked = plan.label_description._replace(record=json.dumps(record))
    # Labels that start at 0 are signed if the job has a mask. Missing samples make one only if there are any.
    masked = unmasked._replace(nodata=plan.completed.labelling[1] - 1)
    is_masked = bool(masks) or options.get("nodata") not in (None, "none")
    stored = None if dtype is None else np.dtype(dtype)
    writer = _native.SharedWriter(output, labels.shape, labels.chunksize, masked, overwrite, stored)
    try:
        with watch:
            is_masked |= _write_levels(writer, labels)
        writer.finish(masked if is_masked else unmasked, tell_of_wait)
    finally:
        writer.discard()
