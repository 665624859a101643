"""The operators that PyTorch sees, each with its shapes for tracing and its gradient.

Features and paintings are (B, C, ...), and labels (B, ...). A table is (B, K, C), or if it is *packed* (K, C), for
labels that count through the whole batch.
"""

import functools
import json
from typing import Any, Sequence  # noqa: UP035, since PyTorch 2.5 knows no other Sequence in a signature

import torch
from torch import Tensor

from .. import _engine
from ..errors import InputError, OptionError
from ._launch import Launch, has_channels_last, laid_out, new_batch, span

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)

# A segmentation waits for the GPU, so no CUDA graph can hold it. Older versions of PyTorch have no tag for that.
_WAITS: dict[str, Any] = {"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}


def check_device(name: str, tensor: Tensor, labels: Tensor) -> None:
    if tensor.device != labels.device:
        raise InputError(f"the {name} are on {tensor.device}, but the labels are on {labels.device}; move one of them")


def _check_labels(labels: Tensor) -> None:
    if labels.is_floating_point() or labels.is_complex():
        raise TypeError(f"the labels have the type {labels.dtype}, but must be integers")
    if not 2 <= labels.ndim <= 4:
        raise InputError(f"the labels have shape {tuple(labels.shape)}, but must have a batch's axis and 1 to 3 more")


def _check_features(features: Tensor, labels: Tensor) -> None:
    _check_labels(labels)
    check_device("features", features, labels)
    if features.dtype not in FLOATS:
        raise TypeError(f"the features have the type {features.dtype}, but must be floating-point, of 16 to 64 bits")
    fits = features.ndim == labels.ndim + 1 and features.shape[0] == labels.shape[0]
    lengths = zip(features.shape[2:], labels.shape[1:], strict=False)
    if not (fits and all(length == whole or (length > 0 and whole % length == 0) for length, whole in lengths)):
        raise InputError(
            f"features of shape {tuple(features.shape)} and labels of shape {tuple(labels.shape)} do not fit: the "
            "features must be (B, C, ...) on the labels' grid, or on a coarser one whose lengths divide the labels'"
        )


def _check_table(values: Tensor, labels: Tensor) -> None:
    _check_labels(labels)
    check_device("values", values, labels)
    if values.is_complex() or (values.is_floating_point() and values.dtype not in FLOATS):
        raise TypeError(f"the values have the type {values.dtype}, but must be real numbers of up to 64 bits")
    if not (values.ndim == 2 or (values.ndim == 3 and values.shape[0] == labels.shape[0])):
        raise InputError(
            f"values of shape {tuple(values.shape)} and labels of shape {tuple(labels.shape)} do not fit: the values "
            "must be (B, K, C), with a row for each label of each image"
        )


def _check_count(name: str, value: int) -> None:
    if not 0 <= value < 2**31:
        raise OptionError(f"{name} is {value}, but must lie from 0 to 2^31 - 1")


def _rows_needed(labels: Tensor, first_label: int) -> int:
    """It waits for the device."""
    if labels.numel() == 0:
        return 0
    signed = {torch.uint32: torch.int32, torch.uint64: torch.int64}.get(labels.dtype)
    if signed is not None:
        labels = labels.view(signed)
    elif labels.element_size() < 4:
        labels = labels.int()
    return max(int(labels.max()) - first_label + 1, 0)


@torch.library.custom_op("slic_rs::segment", mutates_args=(), **_WAITS)
def segment(images: Tensor, mask: Tensor | None, options: str, dtype: torch.dtype, most: int | None) -> Tensor:
    """`options` are keywords in JSON. No image may have more than `most` segments."""
    labels = _new_labels(images, mask, options, dtype, most)
    if len(images) == 0:
        return labels
    keywords = {"start_label": 0, **json.loads(options)}
    _engine.segment(images, mask=mask, out=labels, frames=0, channel_axis=1, **keywords)
    if most is not None and (count := _rows_needed(labels, keywords["start_label"])) > most:
        raise OptionError(f"max_tokens is {most}, but an image has {count} segments; raise it, or give refine=True")
    return labels


@segment.register_fake
def _new_labels(images: Tensor, mask: Tensor | None, options: str, dtype: torch.dtype, most: int | None) -> Tensor:
    if images.ndim not in (4, 5):
        raise InputError(f"the images have shape {tuple(images.shape)}, but must be (B, C, H, W) or (B, C, D, H, W)")
    if mask is not None and mask.device != images.device:
        raise InputError(f"the mask is on {mask.device}, but the images are on {images.device}; move one of them")
    return images.new_empty((images.shape[0], *images.shape[2:]), dtype=dtype)


def _new_table(features: Tensor, rows: int, is_packed: bool) -> tuple[Tensor, Tensor]:
    shape = (rows,) if is_packed else (features.shape[0], rows)
    return features.new_empty((*shape, features.shape[1])), features.new_empty(shape, dtype=torch.int64)


@torch.library.custom_op("slic_rs::pool", mutates_args=())
def pool(
    features: Tensor, labels: Tensor, rows: int | None, first_label: int, is_packed: bool, reduce: str
) -> tuple[Tensor, Tensor]:
    """The table, and the voxels of each of its rows. By default it has as many rows as the labels need."""
    _check_features(features, labels)
    _check_count("first_label", first_label)
    if rows is None:
        rows = _rows_needed(labels, first_label)
    _check_count("rows", rows)
    channels_last = has_channels_last(features)
    features = laid_out(features, channels_last)
    values, sizes = _new_table(features, rows, is_packed)
    launch = Launch(labels, rows, first_label, is_packed, channels_last)
    given = span(features, channels_last)
    stream = launch.stream(given)
    launch.pooling.pool(given, reduce, span(values), stream)
    launch.pooling.sizes(span(sizes), stream)
    return values, sizes


@pool.register_fake
def _pooled(
    features: Tensor, labels: Tensor, rows: int | None, first_label: int, is_packed: bool, reduce: str
) -> tuple[Tensor, Tensor]:
    _check_features(features, labels)
    count: Any = torch.library.get_ctx().new_dynamic_size() if rows is None else rows
    return _new_table(features, count, is_packed)


@torch.library.custom_op("slic_rs::pool_gradient", mutates_args=())
def pool_gradient(
    gradient: Tensor,
    labels: Tensor,
    features: Tensor | None,
    shape: Sequence[int],
    first_label: int,
    reduce: str,
    channels_last: bool,
) -> Tensor:
    """From the gradient of a table to that of features of this shape. Only a maximum needs the features."""
    gradient = gradient.contiguous()
    result = new_batch(gradient, shape, channels_last)
    launch = Launch(labels, gradient.shape[-2], first_label, gradient.ndim == 2, channels_last)
    if features is not None:
        features = laid_out(features, channels_last)
    given = None if features is None else span(features, channels_last)
    target = span(result, channels_last)
    launch.pooling.pool_gradient(span(gradient), reduce, given, target, launch.stream(target))
    return result


@pool_gradient.register_fake
def _new_gradient(
    gradient: Tensor,
    labels: Tensor,
    features: Tensor | None,
    shape: Sequence[int],
    first_label: int,
    reduce: str,
    channels_last: bool,
) -> Tensor:
    return new_batch(gradient, shape, channels_last)


@functools.lru_cache(maxsize=64)
def _bytes_of(fill: str, dtype: torch.dtype) -> bytes:
    """The key is the number's text, since 0.0 and -0.0 are equal."""
    number = json.loads(fill)
    try:
        sample = torch.tensor([number], dtype=dtype, device="cpu")
    except (RuntimeError, OverflowError, ValueError):
        sample = None
    if sample is None or not (dtype.is_floating_point or sample.item() == number):
        raise OptionError(f"fill is {number}, which the values' type, {dtype}, cannot hold")
    return bytes(sample.view(torch.uint8).tolist())


@torch.library.custom_op("slic_rs::paint", mutates_args=())
def paint(values: Tensor, labels: Tensor, first_label: int, fill: int | float | bool, channels_last: bool) -> Tensor:
    _check_count("first_label", first_label)
    painting = _new_painting(values, labels, first_label, fill, channels_last)
    values = values.contiguous()
    launch = Launch(labels, values.shape[-2], first_label, values.ndim == 2, channels_last)
    background = _bytes_of(json.dumps(fill), values.dtype)
    launch.pooling.paint(span(values), background, span(painting, channels_last), launch.stream())
    return painting


@paint.register_fake
def _new_painting(values: Tensor, labels: Tensor, first_label: int, fill: float, channels_last: bool) -> Tensor:
    _check_table(values, labels)
    return new_batch(values, (labels.shape[0], values.shape[-1], *labels.shape[1:]), channels_last)


def _save_for_pool(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    features, labels, _, ctx.first_label, _, ctx.reduce = inputs
    ctx.shape = features.shape
    ctx.channels_last = features.stride(1) == 1 and features.stride(-1) != 1
    ctx.save_for_backward(labels, features if ctx.reduce == "max" else None)


def _pool_backward(ctx: Any, gradient: Tensor, _: Any) -> tuple[Tensor | None, ...]:
    labels, features = ctx.saved_tensors
    features = None if features is None else features.detach()
    result = pool_gradient(gradient, labels, features, ctx.shape, ctx.first_label, ctx.reduce, ctx.channels_last)
    return result, None, None, None, None, None


def _save_for_pool_gradient(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    gradient, labels, features, _, ctx.first_label, ctx.reduce, _ = inputs
    ctx.table_shape = gradient.shape
    ctx.save_for_backward(labels, features)


def _on_the_grid_of(labels: Tensor, features: Tensor) -> Tensor:
    for axis in range(2, features.ndim):
        features = features.repeat_interleave(labels.shape[axis - 1] // max(features.shape[axis], 1), axis)
    return features


def _pool_gradient_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    labels, features = ctx.saved_tensors

    def pooled(values: Tensor, reduce: str) -> Tensor:
        table: Tensor = pool(values, labels, ctx.table_shape[-2], ctx.first_label, len(ctx.table_shape) == 2, reduce)[0]
        return table

    if ctx.reduce == "max":
        # It is the mean over the voxels that have the maximum.
        is_greatest = _on_the_grid_of(labels, features) == paint(
            pooled(features, "max"), labels, ctx.first_label, 0, False
        )
        sums = pooled(_on_the_grid_of(labels, gradient).double() * is_greatest, "sum")
        result = (sums / pooled(is_greatest.double(), "sum").clamp(min=1)).to(gradient.dtype)
    else:
        result = pooled(gradient, ctx.reduce)
    return result, None, None, None, None, None, None


def _save_for_paint(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    values, labels, ctx.first_label, _, _ = inputs
    ctx.table_shape = values.shape
    ctx.save_for_backward(labels)


def _paint_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    (labels,) = ctx.saved_tensors
    values, _ = pool(gradient, labels, ctx.table_shape[-2], ctx.first_label, len(ctx.table_shape) == 2, "sum")
    return values, None, None, None, None


pool.register_autograd(_pool_backward, setup_context=_save_for_pool)
pool_gradient.register_autograd(_pool_gradient_backward, setup_context=_save_for_pool_gradient)
paint.register_autograd(_paint_backward, setup_context=_save_for_paint)
