"""Segmenting, pooling and painting of batches."""

import json
import math
import operator
from typing import Any

import torch
from torch import Tensor

from .._pooling import Padded, Reduce, check_reduce
from .._tracing import uncompiled
from ..errors import InputError, OptionError
from . import _operators

# A batch's layout settles these, or they do not give labels of its shape.
_NOT_OPTIONS = ("frames", "channel_axis", "crop", "out", "seeds", "progress", "keep_centres", "time_stages")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


@uncompiled
def options_text(options: dict[str, Any]) -> str:
    """Keywords of `slic_rs.segment` as one argument of an operator."""
    for name in _NOT_OPTIONS:
        if name in options:
            raise TypeError(f"{name} is no option for a batch in a network; slic_rs.segment has it")
    return json.dumps({name: value for name, value in options.items() if value is not None}, default=_plain)


@torch.compiler.assume_constant_result
def _constant_text(options: dict[str, Any]) -> str:
    return options_text(options)


def _is_guarded(value: Any) -> bool:
    """Whether `torch.compile` compiles anew when it changes. It does not for what an array holds."""
    if isinstance(value, (list, tuple)):
        return all(_is_guarded(each) for each in value)
    return value is None or isinstance(value, (int, float, str))


def _fixed(value: Any) -> Any:
    """A guarded value as a constant. `torch.compile` makes a symbol of a number that has changed from call to call."""
    if isinstance(value, (list, tuple)):
        return [_fixed(each) for each in value]
    # To trace these two, `torch.compile` fixes a symbol. Up to 2.7 it cannot trace `guard_scalar`.
    if isinstance(value, float):
        return math.ldexp(value, 0)
    is_whole = isinstance(value, int) and not isinstance(value, bool)
    return operator.index(value) if is_whole else value


def segment(images: Tensor, *, mask: Tensor | None = None, dtype: torch.dtype = torch.int64, **options: Any) -> Tensor:
    """Give each image of a batch its own labels, which count from 0.

    Parameters
    ----------
    images : Tensor
        (B, C, H, W) or (B, C, D, H, W), of any real type. Three channels are taken for RGB, unless `convert2lab=False`.
    mask : Tensor, optional
        (B, H, W) or (H, W). Where it is zero, the label is -1.
    dtype : torch.int64 or torch.int32
        That of the labels.
    **options
        `n_segments`, `compactness` and the others of `slic_rs.segment`.
    """
    if dtype not in (torch.int32, torch.int64):
        raise OptionError(f"dtype is {dtype}, but must be torch.int32 or torch.int64")
    if _is_guarded(list(options.values())):
        text = _constant_text({name: _fixed(value) for name, value in options.items()})
    else:
        text = options_text(options)
    labels: Tensor = _operators.segment(images.detach(), mask, text, dtype, None)
    return labels


def pool(
    features: Tensor, labels: Tensor, rows: int | None = None, *, reduce: Reduce = "mean", first_label: int = 0
) -> Padded:
    """Reduce features over each label of each image, to `values` of (B, K, C) and a `mask` of (B, K).

    Parameters
    ----------
    features : Tensor
        (B, C, ...) of a floating-point type, which the values keep. They lie on the labels' grid, or on a coarser one
        whose lengths divide the labels', such as a transformer's patches. Each voxel then has its patch's features.
    labels : Tensor
        (B, ...) of integers, on the same device.
    rows : int, optional
        K. By default it is what the greatest label needs, which makes the host wait for the GPU. A label past the last
        row is an error on the CPU, and on a GPU makes every value NaN.
    reduce : "mean", "sum" or "max"
        The voxels that tie for a maximum share its gradient equally.
    first_label : int
        The label of row 0. All below it are background.
    """
    check_reduce(reduce)
    values, sizes = _operators.pool(features, labels, rows, first_label, False, reduce)
    return Padded(values, sizes > 0)


def paint(
    values: Tensor, labels: Tensor, fill: float = 0, *, first_label: int = 0, channels_last: bool = False
) -> Tensor:
    """Give each voxel its label's row of values, as (B, C, ...).

    Parameters
    ----------
    values : Tensor
        (B, K, C), of any real type, which the painting keeps.
    labels : Tensor
        (B, ...) of integers, on the same device. A label past the last row is an error on the CPU. On a GPU it is
        painted as NaN, or as `fill` in a type that has none.
    fill : number
        The background's value.
    first_label : int
        The label of row 0. All below it are background.
    channels_last : bool
        Whether each voxel's channels lie together in memory, as in `torch.channels_last`.
    """
    if values.ndim != 3:
        raise InputError(
            f"values of shape {tuple(values.shape)} for labels of shape {tuple(labels.shape)} must be (B, K, C)"
        )
    painting: Tensor = _operators.paint(values, labels, first_label, fill, channels_last)
    return painting
