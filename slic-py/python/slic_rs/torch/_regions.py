"""The methods of `Regions` that take tensors, and stay on their device."""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from .._pooling import Axes, Padded, Reduce, axes_of, fitting_axes, numbered, without_missing, without_spare_axes
from .._tracing import is_recorded, uncompiled
from ..errors import InputError
from . import _operators

if TYPE_CHECKING:
    from .._regions import Regions


@uncompiled
def _find_rows(regions: "Regions", device: torch.device, padded: bool) -> Tensor:
    # Autograd cannot save a tensor that was made in inference mode.
    with torch.inference_mode(False):
        if isinstance(regions._labels, Tensor) and not regions._frame_axis and not is_recorded():
            rows = numbered(regions, padded, torch.empty(regions.shape, dtype=torch.int32, device=device))
        else:
            rows = torch.from_numpy(numbered(regions, padded, np.empty(regions.shape, np.int32))).to(device)
        batch: Tensor = rows[None] if regions._frame_axis is None else rows.movedim(regions._frame_axis, 0).contiguous()
    if not is_recorded():
        regions._tensor_rows[device, padded] = batch
    return batch


def rows_of(regions: "Regions", name: str, tensor: Tensor, padded: bool) -> Tensor:
    """Each voxel's row or -1, as (B, ...) on a tensor's device. With `padded`, each frame's count from 0."""
    if isinstance(regions._labels, Tensor):
        _operators.check_device(name, tensor, regions._labels)
    rows: Tensor | None = regions._tensor_rows.get((tensor.device, padded))
    return _find_rows(regions, tensor.device, padded) if rows is None else rows


def as_batch(regions: "Regions", image: Tensor, channel_axis: int | str, padded: bool) -> tuple[Tensor, Tensor]:
    """An image as (B, C, ...), and the rows of its voxels that are not missing."""
    if regions._placed and not fitting_axes(image.shape, regions.shape, regions._frame_axis, channel_axis):
        # Labels of a crop take their part of the whole image.
        image = regions._laid(image, channel_axis).samples
    image = without_spare_axes(image, regions.shape)
    features: Tensor = axes_of(image.shape, regions.shape, regions._frame_axis, channel_axis).as_batch(image)
    rows = rows_of(regions, "features", image, padded)
    if isinstance(regions._nodata, float):
        rows = without_missing(rows, features, regions._nodata)
    return features, rows


def pool(regions: "Regions", image: Tensor, reduce: Reduce, padded: bool, channel_axis: int | str) -> Tensor | Padded:
    features, rows = as_batch(regions, image, channel_axis, padded)
    count = regions._most_in_a_frame if padded else regions._count
    values, sizes = _operators.pool(features, rows, count, 0, not padded, reduce)
    if padded:
        return Padded(values, sizes > 0)
    if isinstance(regions._nodata, float) and reduce != "sum":
        values = values.masked_fill((sizes == 0)[:, None], math.nan)
    table: Tensor = values
    return table


def paint(regions: "Regions", values: Tensor, fill: float, channel_axis: int) -> Tensor:
    """The values have passed `Regions._check_values`."""
    axes = Axes.beside(len(regions.shape), regions._frame_axis, None if values.ndim == 1 else channel_axis)
    rows = rows_of(regions, "values", values, padded=values.ndim == 3)
    table = values[:, None] if values.ndim == 1 else values
    fill = fill.item() if isinstance(fill, np.generic) else fill
    painting = _operators.paint(table, rows, 0, fill, axes.channels == axes.count - 1)
    result: Tensor = axes.from_batch(painting).contiguous()
    return result


def copy_into(out: Tensor, painting: Tensor) -> Tensor:
    if out.device != painting.device:
        raise InputError(f"out is on {out.device}, but the result is on {painting.device}")
    if out.shape != painting.shape:
        raise InputError(f"out has shape {tuple(out.shape)}, but the result has {tuple(painting.shape)}")
    if out.dtype != painting.dtype:
        raise TypeError(f"out has the type {out.dtype}, but the result has {painting.dtype}")
    if out.is_leaf and out.requires_grad:
        raise InputError("out must be a plain array in C order, with no gradient")
    return out.copy_(painting)
