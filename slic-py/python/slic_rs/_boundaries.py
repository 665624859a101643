"""Where segments meet, as a mask or drawn on a picture. Both work on the host."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array, to_numpy
from .errors import InputError, OptionError

Mode = Literal["thick", "inner", "outer", "subpixel", "thin"]

YELLOW = (1.0, 0.84, 0.0)


def find_boundaries(
    labels: Array, connectivity: int = 1, mode: Mode = "thick", background: int = 0
) -> NDArray[np.bool_]:
    """Give the mask of `skimage.segmentation.find_boundaries`, whose arguments these are.

    The mode "thin" is an addition. It marks only the side that comes later, which gives lines of one pixel.
    """
    return _native.find_boundaries(to_numpy(labels, background), connectivity, mode, background)


def draw_boundaries(
    image: Array,
    labels: Array,
    colour: Sequence[float] = YELLOW,
    *,
    connectivity: int = 1,
    mode: Mode = "thin",
    background: int = 0,
) -> NDArray[Any]:
    """Give a copy of an image with the boundaries of `find_boundaries` on it.

    The image has the shape of that mask, and then the colour's channels; a grey one is repeated for each. The colour's
    levels lie from 0 to 1, where 1 is the greatest value of an integer type.
    """
    image, levels = to_numpy(image), np.array(colour, np.float64)
    if levels.ndim != 1 or not ((levels >= 0) & (levels <= 1)).all():
        raise OptionError(f"colour is {colour!r}, but must have a level from 0 to 1 for each channel")
    mask = find_boundaries(labels, connectivity, mode, background)
    shape = (*mask.shape, len(levels))
    if image.shape not in (mask.shape, shape):
        raise InputError(f"the image has shape {image.shape}, but the labels and the colour need {shape}")
    picture = np.broadcast_to(image if image.shape == shape else image[..., None], shape).copy()
    if picture.dtype.kind in "iu":
        white = int(np.iinfo(picture.dtype).max)
        picture[mask] = np.array([min(round(level * white), white) for level in levels.tolist()], picture.dtype)
    else:
        picture[mask] = levels
    return picture
