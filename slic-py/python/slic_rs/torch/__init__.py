"""Superpixels inside a PyTorch network. It needs PyTorch 2.5 or later, which the rest of the package does not.

- `segment`, `pool` and `paint` take batches of (B, C, H, W) or (B, C, D, H, W). They are operators of PyTorch's own,
  so they carry gradients, and work under autocast, `torch.compile` and tracing.
- `SuperpixelTokens` turns a batch into a token for each superpixel.
- `ToSLIC` stands in for PyTorch Geometric's transform, and adds the edges.
"""

from .._pooling import Padded
from ._functional import paint, pool, segment
from ._to_slic import ToSLIC
from ._tokens import SuperpixelTokens, Tokens

__all__ = ["Padded", "SuperpixelTokens", "ToSLIC", "Tokens", "paint", "pool", "segment"]
