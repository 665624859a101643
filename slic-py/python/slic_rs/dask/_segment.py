"""The segmentation of a Dask array."""

import dataclasses
import operator
import re
from functools import partial, reduce
from typing import Any, Unpack

import dask.array as da
import numpy as np
from dask.base import tokenize

from .. import _arrays, _masks, _matching, _native, _xarray
from .._arrays import Array
from .._attempts import attempt
from .._description import NO_FILE, Plan
from .._files import ImageFile
from .._options import Options
from ..errors import OptionError, SlicError
from ._graph import header, in_blocks, labels_of, on_this_version
from ._inputs import as_dask, is_masked, shape_of
from ._versions import check_the_cluster
from ._worker import Chunks, Device, Job, readable_chunk, warn

# The arguments of `slic_rs.segment` that have no meaning here, and what to do instead.
REFUSED = {
    "seeds": "give n_segments or segment_size",
    "keep_centres": "use the centroids of regions()",
    "out": "store the result with to_zarr() or store()",
    "progress": "use Dask's own diagnostics",
    "time_stages": "use Dask's own diagnostics",
    "memory_limit": "the chunks' size sets a task's memory",
    "scratch_dir": "set where the workers spill",
}


def _block_job(plan: Plan, image: Any, mask: Any, chunks: Chunks) -> _native.BlockJob:
    return _native.BlockJob.segment(plan.completed, image, mask, chunks)


def _in_order(array: da.Array, axes: list[int]) -> da.Array:
    """Dask would add a task for each chunk even if the axes are in that order already."""
    return array if axes == sorted(axes) else array.transpose(axes)


def _whole(plan: Plan, device: Device, image: Array, mask: Array = None, block_info: Any = None) -> Array:
    """The labels of a chunk that has whole frames. Its mask has all the image's axes."""
    if mask is not None:
        mask = _arrays.readable(mask if plan.completed.channel_axis is None else mask[..., 0])
    options = plan.completed.for_whole_frames()
    given = (readable_chunk(image), None)
    try:
        with device.engine(image) as engine:
            run = partial(_native.segment, engine, options, given, mask, None, None, None, False, False)
            labels, summary = attempt(run, engine)
    except SlicError as error:
        if first := block_info[0]["array-location"][0][0]:
            message = re.sub(r"^frame (\d+)", lambda found: f"frame {first + int(found[1])}", str(error))
            raise type(error)(message) from None
        raise
    is_all = block_info[0]["num-chunks"][0] == 1
    warn(summary.warnings() if is_all else _native.warnings_of_some_frames(summary))
    return labels


def _by_chunks(plan: Plan, device: Device, image: da.Array, mask: da.Array | None) -> da.Array:
    """For frames that are one block each: a chunk of them is an ordinary job."""
    has_channels = plan.completed.channel_axis is not None
    first = int(plan.completed.frame_axis is not None)
    is_cut = any(blocks > 1 for blocks in image.numblocks[first:])
    image = image.rechunk(("auto" if is_cut else image.chunks[0],) * first + (-1,) * (image.ndim - first))
    axes = image.ndim - has_channels
    arrays = [image]
    if mask is not None:
        mask = da.broadcast_to(mask, image.shape[:axes]).rechunk(image.chunks[:axes])
        arrays.append(mask[..., None] if has_channels else mask)
    run = on_this_version(_whole, plan, device)
    meta = np.empty((0,) * axes, np.uint32)
    name = f"slic-labels-{tokenize(plan, device, _native.VERSION, *arrays)}"
    return da.map_blocks(run, *arrays, drop_axis=[axes] * has_channels, meta=meta, name=name)


def _by_blocks(job: Job, image: da.Array, mask: da.Array | None, has_frames: bool) -> da.Array:
    passes = job.native().passes()
    arrays = [(image, has_frames)]
    if mask is not None:
        arrays.append((mask, mask.ndim > len(job.chunks)))
    arrays = [(in_blocks(array, job.chunks, int(is_stack)), is_stack) for array, is_stack in arrays]
    count = image.shape[0] if has_frames else 1
    frames = []
    for frame in range(count):
        of_frame = dataclasses.replace(job, frame=frame) if count > 1 else job
        frames.append(labels_of(of_frame, passes, [array[frame] if is_stack else array for array, is_stack in arrays]))
    return da.stack(frames) if has_frames else frames[0]


def _arranged_image(image: da.Array, completed: _native.Completed, order: list[int]) -> da.Array:
    """The part that is wanted, with the labels' axes in `order` and any channels last."""
    found = completed.arrangement(None)
    channel_axis = completed.channel_axis
    image = image[tuple(slice(*ends) for ends in found["ends"])]
    if found["picks"] is not None:
        image = da.take(image, found["picks"], axis=channel_axis)
    label_axes = [axis for axis in range(image.ndim) if axis != channel_axis]
    return _in_order(image, [label_axes[axis] for axis in order] + ([] if channel_axis is None else [channel_axis]))


def _arranged_mask(mask: _masks.Mask, completed: _native.Completed, order: list[int]) -> da.Array:
    samples = as_dask(mask.samples)
    samples = samples[tuple(slice(*ends) for ends in completed.arrangement(samples.shape)["mask_ends"])]
    if mask.nodata is not None or is_masked(samples):
        inside = _masks.Mask(None, mask.nodata).inside
        samples = samples.map_blocks(inside, meta=np.empty((0,) * samples.ndim, bool))
    return _in_order(samples, order) if samples.ndim == len(order) else samples


def _masked_samples(image: da.Array, has_channels: bool) -> list[da.Array]:
    """An image's masked samples as a mask. A mask changes where the seeds go, so this must find if there are any."""
    masked = da.ma.getmaskarray(image)
    if has_channels:
        masked = masked.any(axis=-1)
    return [~masked] if masked.any().compute() else []


def plan_for(image: Array, options: Options) -> Plan:
    for name in REFUSED.keys() & options.keys():
        raise OptionError(f"{name} cannot be used with Dask; {REFUSED[name]}")
    part = image._part if isinstance(image, ImageFile) else NO_FILE
    return Plan(_native.Options(options), shape_of(image), _matching.description_of(image), part)


def planned_labels(plan: Plan, samples: da.Array, given_masks: list[_masks.Mask], on: Device) -> da.Array:
    on.check()
    check_the_cluster()
    completed = plan.completed
    frame_axis = completed.labelling[0]

    # Blocks are cut from the part that is wanted, with its frames first and its channels last.
    order = sorted(range(len(completed.label_shape)), key=lambda axis: axis != frame_axis)
    samples = _arranged_image(samples, completed, order)
    masks = [_arranged_mask(each, completed, order) for each in given_masks]
    if is_masked(samples):
        masks += _masked_samples(samples, completed.channel_axis is not None)
        samples = samples.map_blocks(np.ma.getdata, meta=np.empty((0,) * samples.ndim, samples.dtype))
    if len(masks) > 1:
        masks = [reduce(operator.and_, [each != 0 for each in masks])]
    inside = masks[0] if masks else None

    first = int(frame_axis is not None)
    spatial = slice(first, len(order))
    mask_header = None if inside is None else header(samples.shape[spatial], inside)
    block_job = partial(_block_job, plan, header(samples.shape[first:], samples), mask_header)
    job = Job(block_job, block_job(samples.chunks[spatial]).chunks(), on)
    if all(len(lengths) == 1 for lengths in job.chunks):
        labels = _by_chunks(plan, on, samples, inside)
    else:
        labels = _by_blocks(job, samples, inside, frame_axis is not None)
    return _in_order(labels, np.argsort(order).tolist())


def segment(
    image: Array,
    *,
    mask: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
    **options: Unpack[Options],
) -> Array:
    """Segment a Dask array. The labels are those of `slic_rs.segment` on the whole, whatever the chunks.

    It checks the options and returns at once. The work starts when the labels are computed or stored. Only a masked
    array is read at once, to find whether any of it is masked. Warnings come while the labels are computed.

    Parameters
    ----------
    image : Dask array, DataArray or ImageFile
        With any chunks. They become the blocks, but are joined where they are too short for the halo.
    mask : array, optional
        Only the voxels where it is not zero are segmented.
    device : "auto", "cpu", "cuda" or "cuda:N"
        What each worker uses. "auto" is the first GPU that it sees, or else its CPU, which also takes any block that
        does not fit the GPU.
    threads : int, optional
        The CPU threads that a worker's tasks share. By default a task takes one on the CPU, since a worker runs a task
        on each of its own threads, and up to 12 for a GPU's copies.
    **options
        Those that `slic_rs.Options` lists, but for `mode="exact"` and `track`.

    Returns
    -------
    Dask array
        `uint32` labels, with the blocks for chunks. Those of a `DataArray` are one too, with its coordinates.

    Examples
    --------
    >>> image = da.from_array(np.kron(np.eye(2), np.ones((8, 8))), chunks=8)
    >>> segment(image, n_segments=4)[::8, ::8].compute().tolist()
    [[1, 2], [3, 4]]
    """
    plan = plan_for(image, options)
    labels = planned_labels(plan, as_dask(image), _masks.masks_of(image, mask, plan), Device(str(device), threads))
    if _xarray.is_data_array(image):
        return _xarray.Template.for_labels(image, plan).filled(labels, plan.label_description.record)
    return labels
