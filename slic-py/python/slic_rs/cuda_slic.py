"""The function of cuda-slic, which is `gpu-slic` on PyPI: write `from slic_rs.cuda_slic import slic`."""

from collections.abc import Sequence, Sized

from ._arrays import Array, as_array
from ._engine import int64_labels
from ._options import Options
from .errors import InputError, OptionError

__all__ = ["slic"]


def slic(
    image: Array,
    n_segments: float = 100,
    compactness: float = 1.0,
    spacing: Sequence[float] = (1, 1, 1),
    max_iter: int = 5,
    multichannel: bool = True,
    convert2lab: bool | None = None,
    enforce_connectivity: bool = True,
    min_size_factor: float = 0.4,
    max_size_factor: float = 10.0,
    *,
    device: str = "auto",
) -> Array:
    """Segment with cuda-slic's arguments, in fast mode. The labels are like its own, but not equal to them.

    Parameters
    ----------
    image : array
        It has 2, 3 or 4 axes. Its intensities are not scaled.
    n_segments : float
        About how many segments to make.
    compactness : float
        How much position counts against colour, in the unit of the intensities or of Lab.
    spacing : sequence of float
        The distance between voxels along z, y and x. A 2D image takes the last two.
    max_iter : int
        The k-means iterations.
    multichannel : bool
        Whether the last of three axes holds channels. The last of four always does.
    convert2lab : bool, optional
        Whether the channels are RGB, to be converted to Lab. By default they are if there are three. It needs
        `multichannel`.
    enforce_connectivity : bool
        Whether to make each label one piece.
    min_size_factor, max_size_factor : float
        Pieces below the first times the mean segment join a neighbour, and those above the second are cut.
    device : "auto", "cpu", "cuda" or "cuda:N"
        The labels are the same on each.

    Returns
    -------
    labels : array of int64
        They start at 0.
    """
    image = as_array(image)
    axes = len(image.shape)
    if axes not in (2, 3, 4):
        raise InputError(f"input image must be either 2, 3, or 4 dimensional, but has {axes} axes")
    has_channels = axes == 4 or (axes == 3 and bool(multichannel))
    is_rgb = has_channels and image.shape[-1] == 3
    if multichannel and convert2lab and not is_rgb:
        raise OptionError("Lab colorspace conversion requires a RGB image.")
    if max_iter < 1:
        raise OptionError(f"max_iter is {max_iter}, but must be at least 1")
    if not isinstance(spacing, Sized):
        raise OptionError(f"spacing is {spacing}, but must have a length for each of z, y and x")
    options = Options(
        n_segments=1 if 0 < n_segments < 1 else n_segments,
        compactness=compactness,
        spacing=spacing[1:] if axes - has_channels == 2 and len(spacing) == 3 else spacing,
        max_num_iter=max_iter,
        channel_axis=-1 if has_channels else None,
        convert2lab=bool(is_rgb and multichannel and (convert2lab or convert2lab is None)),
        enforce_connectivity=bool(enforce_connectivity),
        min_size_factor=min_size_factor,
        max_size_factor=max_size_factor,
        start_label=0,
        range="none",
        sigma=0,
        merge="skimage",
    )
    return int64_labels(image, None, device, options, "{}; replace them, or use slic_rs.segment with a mask")
