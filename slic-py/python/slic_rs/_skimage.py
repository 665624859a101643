"""scikit-image's `slic`."""

import warnings
from collections.abc import Iterable
from typing import Any, Literal

from ._arrays import Array, as_array, whole
from ._engine import int64_labels
from ._kinds import foreign_kind
from ._options import Options
from .errors import InputError, OptionError

_NOT_FINITE = (
    "unmasked NaN values in image are not supported, and unmasked infinite values in image are not supported either: {}"
)


def _per_axis(name: str, values: Iterable[float], axes: int) -> list[float]:
    """A value for each axis. In 2D, scikit-image still takes three."""
    values = [float(value) for value in values]
    if axes == 2 and len(values) == 3:
        message = f"Input image is 2D: {name} number of elements must be 2; the first of these three is for no axis"
        warnings.warn(message, FutureWarning, stacklevel=3)
    elif len(values) != axes:
        raise OptionError(f"Input image is {axes}D, but {name} has {len(values)} elements (expected {axes}).")
    return values


def _with_depth(array: Array) -> Array:
    return array[None] if foreign_kind(array.__class__) else whole(array)[None]


def slic(
    image: Array,
    n_segments: float = 100,
    compactness: float = 10.0,
    max_num_iter: int = 10,
    sigma: float | Iterable[float] = 0,
    spacing: Iterable[float] | None = None,
    convert2lab: bool | None = None,
    enforce_connectivity: bool = True,
    min_size_factor: float = 0.5,
    max_size_factor: float = 3,
    slic_zero: bool = False,
    start_label: int = 1,
    mask: Array | None = None,
    *,
    channel_axis: int | None = -1,
    mode: Literal["exact", "fast"] = "exact",
    device: str = "auto",
) -> Array:
    """Give the labels of scikit-image 0.26's `skimage.segmentation.slic`, on the GPU if there is one.

    Parameters
    ----------
    image : array
        A 2D or 3D image, with or without channels. Its intensities are scaled to lie from 0 to 1.
    n_segments : int
        About how many segments to make.
    compactness : float
        How much position counts against colour. Try 10 for a photograph, and 0.1 for a grey image.
    max_num_iter : int
        The k-means iterations.
    sigma : float or sequence of float
        The width of a Gaussian blur. One value is divided by each axis's spacing; one for each axis is in voxels.
    spacing : sequence of float, optional
        The distance between voxels along each spatial axis.
    convert2lab : bool, optional
        Whether the channels are RGB, to be converted to Lab. By default they are if there are three.
    enforce_connectivity : bool
        Whether to make each label one piece.
    min_size_factor, max_size_factor : float
        Pieces below the first times the mean segment join a neighbour, and those above the second are cut.
    slic_zero : bool
        Whether to run SLICO, which adapts the compactness to each segment.
    start_label : 0 or 1
        The first label. Outside the mask, the label is the one before.
    mask : array, optional
        Only the voxels where it is true are segmented.
    channel_axis : int or None
        The axis of the channels, or None for a grey image.
    mode : "exact" or "fast"
        Fast mode rounds otherwise, and seeds a mask in its own way.
    device : "auto", "cpu", "cuda" or "cuda:N"
        The labels are the same on each.

    Returns
    -------
    labels : array of int64
        For an image of PyTorch, CuPy or JAX, it is of that kind and on the same device.
    """
    image = as_array(image)
    shape = list(image.shape)
    if len(shape) == 2 and channel_axis is not None:
        raise OptionError(
            f"channel_axis={channel_axis} indicates multichannel, which is not supported for a two-dimensional image; "
            "use channel_axis=None if the image is grayscale"
        )
    if len(shape) == 4 and channel_axis is None and mask is None:
        channel_axis, convert2lab = -1, False
    if channel_axis is not None:
        if not -len(shape) <= channel_axis < len(shape):
            raise OptionError(f"channel_axis is {channel_axis}, which is out of bounds for shape {tuple(shape)}")
        if shape.pop(channel_axis) != 3 and convert2lab:
            raise OptionError("Lab colorspace conversion requires a RGB image.")
    if start_label not in (0, 1):
        raise OptionError("start_label should be 0 or 1.")
    if mask is not None:
        mask = as_array(mask)
        if list(mask.shape) != shape:
            raise InputError(f"image and mask should have the same shape. They have {shape} and {list(mask.shape)}.")
    if not (spacing is None or isinstance(spacing, Iterable)):
        raise TypeError("spacing must be None or iterable.")

    lengths: Any = None if spacing is None else _per_axis("spacing", spacing, len(shape))
    widths: Any = _per_axis("sigma", sigma, len(shape)) if isinstance(sigma, Iterable) else sigma
    if len(shape) == 2 and any(isinstance(values, list) and len(values) == 3 for values in (lengths, widths)):
        # Three values take the image for a volume of one plane.
        lengths = lengths and [1.0, *lengths][-3:]
        widths = [0.0, *widths][-3:] if isinstance(widths, list) else widths
        channel_axis = None if channel_axis is None else channel_axis % 3 + 1
        image, mask = _with_depth(image), None if mask is None else _with_depth(mask)
    is_blurred = not all(width <= 0 for width in (widths if isinstance(widths, list) else [widths]))

    options = Options(
        n_segments=n_segments,
        compactness=compactness,
        max_num_iter=max_num_iter,
        sigma=widths if is_blurred else 0,
        spacing=lengths,
        convert2lab=None if convert2lab is None else bool(convert2lab),
        enforce_connectivity=bool(enforce_connectivity),
        min_size_factor=min_size_factor,
        max_size_factor=max_size_factor,
        slic_zero=bool(slic_zero),
        start_label=int(start_label),
        channel_axis=channel_axis,
        mode=mode,
        merge="skimage",
        range="minmax",
    )
    labels = int64_labels(image, mask, device, options, _NOT_FINITE)
    return labels if len(labels.shape) == len(shape) else labels[0]
