"""Gradients for the measures of `Regions`.

The values are always the engine's. Each function here states a measure in PyTorch's operations, only so that autograd
can differentiate it.
"""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .._pooling import without_missing
from . import _operators
from ._regions import as_batch

if TYPE_CHECKING:
    from .._regions import Regions


class _WithGradientOf(torch.autograd.Function):
    @staticmethod
    def forward(ctx: object, value: Tensor, statement: Tensor) -> Tensor:
        return value.clone()

    @staticmethod
    def backward(ctx: object, gradient: Tensor) -> tuple[None, Tensor]:
        return None, gradient


def _reduced(features: Tensor, rows: Tensor, count: int, reduce: str = "mean") -> Tensor:
    values: Tensor = _operators.pool(features, rows, count, 0, True, reduce)[0]
    return values


def _intensities(features: Tensor, rows: Tensor, count: int) -> dict[str, Tensor]:
    mean = _reduced(features, rows, count)
    deviations = torch.where(rows[:, None] >= 0, features - _operators.paint(mean, rows, 0, 0, False), 0)
    variance = _reduced(deviations.square(), rows, count)
    return {
        "mean": mean,
        # The root has no derivative at 0.
        "std": torch.where(variance > 0, variance, 1).sqrt(),
        "min": -_reduced(-features, rows, count, "max"),
        "max": _reduced(features, rows, count, "max"),
        "sum": _reduced(features, rows, count, "sum"),
    }


def _contrasts(features: Tensor, rows: Tensor, count: int, edges: Tensor) -> dict[str, Tensor]:
    mean = _reduced(features, rows, count)
    keys = edges[:, 0] * count + edges[:, 1]
    distances, faces = [], []
    for axis in range(1, rows.ndim):
        length = rows.shape[axis] - 1
        before, after = rows.narrow(axis, 0, length).long(), rows.narrow(axis, 1, length).long()
        low, high = torch.minimum(before, after), torch.maximum(before, after)
        is_face = (low >= 0) & (low != high)
        faces.append(torch.searchsorted(keys, (low * count + high)[is_face]))
        distances.append(torch.linalg.vector_norm(features.diff(dim=axis + 1).movedim(1, -1)[is_face], dim=1))
    return {
        "colour_differences": torch.linalg.vector_norm(mean[edges[:, 0]] - mean[edges[:, 1]], dim=1),
        "boundary_contrasts": _reduced(torch.cat(distances)[None, None], torch.cat(faces)[None], len(edges))[:, 0],
    }


def _histograms(features: Tensor, rows: Tensor, count: int, bins: int) -> dict[str, Tensor]:
    height, width = features.shape[-2:]
    planes = torch.nn.functional.pad(features.reshape(-1, height, width), (1, 1, 1, 1), mode="replicate")
    across = planes[:, :, 2:] - planes[:, :, :-2]
    down = planes[:, 2:] - planes[:, :-2]
    x = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    y = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    sobel = torch.stack([x, y], dim=-1).reshape(*features.shape, 2)
    sobel = torch.where(sobel.isfinite().all(-1, keepdim=True), sobel, 0)
    lengths, longest = torch.linalg.vector_norm(sobel, dim=-1).max(dim=1, keepdim=True)
    turns = torch.atan2(sobel[..., 1], sobel[..., 0]).detach().gather(1, longest)[:, 0] / math.tau
    cells = torch.where(rows >= 0, rows.long() * bins + (turns * bins).floor().long() % bins, -1)
    return {"histograms": _reduced(lengths, cells, count * bins, "sum").reshape(count, bins)}


def with_gradients(
    regions: "Regions", image: Tensor, channel_axis: int | str, measures: dict[str, Tensor]
) -> dict[str, Tensor]:
    """The measures of an image, as `intensities`, `adjacency` or `gradient_histograms` has them, with gradients."""
    features, rows = as_batch(regions, image, channel_axis, padded=False)
    features = features.double()
    if "edges" in measures:
        statements = _contrasts(features, rows, len(regions), measures["edges"])
    elif "histograms" in measures:
        if isinstance(regions._nodata, float):
            # A voxel whose gradient sees a missing one is left out too.
            present = without_missing(torch.zeros_like(rows), features, regions._nodata)
            is_missing = (present < 0).reshape(-1, *rows.shape[-2:]).float()
            rows = rows.masked_fill(torch.nn.functional.max_pool2d(is_missing, 3, 1, 1).reshape(rows.shape) > 0, -1)
        statements = _histograms(features, rows, len(regions), measures["histograms"].shape[1])
    else:
        statements = _intensities(features, rows, len(regions))
    return measures | {name: _WithGradientOf.apply(measures[name], each) for name, each in statements.items()}
