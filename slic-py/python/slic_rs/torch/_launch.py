"""Hands tensors to the extension's pooling, in PyTorch's current stream and with scratch from its allocator."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _native
from .._attempts import attempt
from .._engine import MOST_BYTES_KEPT
from ..errors import InputError

Span = tuple[int, str, int, Sequence[int]]


@functools.cache
def _engine(device: torch.device) -> _native.Engine:
    """It is never dropped, since its kernels may be pending or lie in a CUDA graph."""
    if device.type not in ("cpu", "cuda"):
        raise InputError(f"a tensor is on {device}, but must be on the CPU or on an NVIDIA GPU")
    return attempt(lambda _: _native.Engine(str(device), None, None, None, MOST_BYTES_KEPT))


def span(tensor: Tensor, channels_last: bool = False) -> Span:
    """Where a tensor lies. It is contiguous, or with `channels_last` would be if its second axis were the last."""
    shape = tuple(tensor.shape)
    if channels_last:
        shape = (shape[0], *shape[2:], shape[1])
    kind = "B" if tensor.dtype == torch.bfloat16 else "f" if tensor.is_floating_point() else "u"
    return tensor.data_ptr(), kind, tensor.element_size(), shape


def has_channels_last(batch: Tensor) -> bool:
    return not batch.is_contiguous() and batch.movedim(1, -1).is_contiguous()


def laid_out(batch: Tensor, channels_last: bool) -> Tensor:
    """A tensor that `span` can describe. It is a copy only if it has to be."""
    return batch.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else batch.contiguous()


def new_batch(model: Tensor, shape: Sequence[int], channels_last: bool) -> Tensor:
    """An uninitialised tensor of (B, C, ...) that `span` can describe."""
    order = [0, *range(2, len(shape)), 1] if channels_last else list(range(len(shape)))
    return torch.empty_permuted(shape, order, dtype=model.dtype, device=model.device)


class Launch:
    """The extension's pooling over some labels, and the tensors that must last until its kernels are in the stream."""

    def __init__(self, labels: Tensor, rows: int, first_label: int, is_packed: bool, channels_last: bool) -> None:
        engine = _engine(labels.device)
        if labels.element_size() < 4:
            labels = labels.int()
        self._labels = labels.contiguous()
        self._scratch: Tensor | None = None
        self.pooling = _native.Pooling(engine, span(self._labels), rows, first_label, is_packed, not channels_last)

    def stream(self, features: Span | None = None) -> tuple[int, int, int] | None:
        """The extension's `stream` argument, with the scratch for pooling any `features`."""
        device = self._labels.device
        if device.type == "cpu":
            return None
        handle = torch.cuda.current_stream(device).cuda_stream
        if features is None:
            return handle, 0, 0
        size = self.pooling.scratch_bytes(features[3])
        self._scratch = torch.empty(size, dtype=torch.uint8, device=device)
        return handle, self._scratch.data_ptr(), size
