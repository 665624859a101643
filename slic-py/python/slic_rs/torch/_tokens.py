"""From a batch of images to a batch of tokens."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._pooling import Reduce, check_reduce
from . import _operators
from ._functional import options_text, pool


class Tokens(NamedTuple):
    """A token for each superpixel of B images, padded to K."""

    values: Tensor
    """(B, K, C): the pooled features, and zeros in the padding."""
    mask: Tensor
    """(B, K): true for a superpixel. A transformer's `key_padding_mask` is `~mask`."""
    positions: Tensor
    """(B, K, 2), or 3 for volumes: the centroids in `float32`, as shares of the image's lengths."""
    labels: Tensor
    """(B, H, W): each pixel's token, or -1. `paint` takes a value for each token back to the pixels with it."""


def _centroids(labels: Tensor, rows: int) -> Tensor:
    lengths = labels.shape[1:]
    axes = [(torch.arange(length, device=labels.device, dtype=torch.float32) + 0.5) / length for length in lengths]
    grid = torch.stack(torch.meshgrid(axes, indexing="ij"))
    centroids: Tensor = pool(grid.expand(labels.shape[0], *grid.shape), labels, rows).values
    return centroids


class SuperpixelTokens(torch.nn.Module):
    """Segments each image of a batch, and pools features over its superpixels. It has no parameters.

    Parameters
    ----------
    n_segments : int, optional
        About how many superpixels an image has, or with `refine=True` just how many.
    reduce : "mean", "sum" or "max"
        What a superpixel's features are reduced to.
    max_tokens : int, optional
        K, which an image may not pass. By default it is the most that an image of the batch has. With it all shapes are
        fixed, which suits `torch.compile`.
    **options
        `compactness` and the others of `slic_rs.segment`.
    """

    def __init__(
        self, n_segments: int | None = None, *, reduce: Reduce = "mean", max_tokens: int | None = None, **options: Any
    ) -> None:
        super().__init__()
        check_reduce(reduce)
        if "start_label" in options:
            raise TypeError("start_label is no option for tokens, which count from 0")
        self.reduce = reduce
        self.max_tokens = max_tokens
        self.options = options_text({"n_segments": n_segments, **options})

    def extra_repr(self) -> str:
        return f"{self.options}, reduce={self.reduce!r}, max_tokens={self.max_tokens}"

    def forward(self, images: Tensor, features: Tensor | None = None, mask: Tensor | None = None) -> Tokens:
        """`images` are (B, C, H, W) or (B, C, D, H, W), and `mask` is as for `segment`.

        The `features` are the images by default, and may lie on a coarser grid. The gradient passes through them alone.
        """
        labels = _operators.segment(images.detach(), mask, self.options, torch.int64, self.max_tokens)
        if features is None:
            features = images if images.is_floating_point() else images.float()
        values, is_token = pool(features, labels, self.max_tokens, reduce=self.reduce)
        return Tokens(values, is_token, _centroids(labels, values.shape[1]), labels)
