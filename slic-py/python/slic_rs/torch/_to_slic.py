"""From an image to a graph of superpixels."""

import importlib
import importlib.util
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from .._engine import regions
from .._skimage import slic
from ..errors import InputError
from ._functional import pool


def _graph(**fields: Tensor) -> Any:
    if importlib.util.find_spec("torch_geometric") is None:
        return SimpleNamespace(**fields)
    return importlib.import_module("torch_geometric.data").Data(**fields)


class ToSLIC:
    """Stands in for `torch_geometric.transforms.ToSLIC`, with its arguments and its labels, and adds the edges.

    It takes an image of (C, H, W), on the CPU or a GPU. The result is a `Data`, or without PyTorch Geometric a plain
    object with the same fields:

    | Field | Shape | Holds |
    |---|---|---|
    | `x` | (n, C) | Each superpixel's mean |
    | `pos` | (n, 2) | Its centroid, as x and then y |
    | `edge_index` | (2, e) | The pairs that touch, in both directions, sorted |
    | `seg`, with `add_seg` | (1, H, W) | The labels |
    | `img`, with `add_img` | (1, C, H, W) | The image |

    The other keywords are those of `slic_rs.slic`, which are scikit-image's.
    """

    def __init__(self, add_seg: bool = False, add_img: bool = False, **kwargs: Any) -> None:
        self.add_seg = add_seg
        self.add_img = add_img
        self.kwargs = kwargs

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __call__(self, img: Tensor) -> Any:
        return self.forward(img)

    def forward(self, img: Tensor) -> Any:
        if img.ndim != 3:
            raise InputError(f"the image has shape {tuple(img.shape)}, but must be (C, H, W)")
        # A loader's workers should not each open the GPU for an image that is not on it.
        options = {"device": str(img.device), **self.kwargs}
        labels = slic(img.detach().permute(1, 2, 0).double(), start_label=0, **options)
        found = regions(labels, background=-1, device=str(img.device))
        # Without connectivity some labels may be unused, and those are nodes too.
        pairs = found.ids[found.adjacency().edges].T
        means = pool((img if img.is_floating_point() else img.float())[None], labels[None]).values[0]
        positions = torch.zeros((len(means), 2), dtype=torch.float32, device=img.device)
        positions[found.ids] = found.shapes().centroids.flip(1).float()
        edges = torch.cat([pairs, pairs.flip(0)], dim=1)
        fields = {"x": means, "pos": positions, "edge_index": edges[:, (edges[0] * len(means) + edges[1]).argsort()]}
        if self.add_seg:
            fields["seg"] = labels[None]
        if self.add_img:
            fields["img"] = img[None]
        return _graph(**fields)
