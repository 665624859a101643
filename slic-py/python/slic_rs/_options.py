"""The keyword arguments of a segmentation, for type checkers and for people. The engine's own list reads them."""

from collections.abc import Iterator, Sequence, Sized
from numbers import Integral, Real
from types import UnionType
from typing import Annotated, Any, Literal, TypedDict, Union, get_args, get_origin

from .errors import OptionError

PerAxis = float | Annotated[Sequence[float], "one for each axis"]
Axis = Annotated[int, "the number of an axis"] | Annotated[str, "its name"]
Range = (
    Literal["auto", "minmax", "none"]
    | Annotated[tuple[float, float], "two values such as (0, 4095)"]
    | Annotated[str, "two percentiles such as 'p1,p99'"]
)
CROP_FORM = "a slice or a (start, stop) for each axis, with no step"


class Options(TypedDict, total=False):
    """The options of `segment`, with scikit-image's names and meanings. `None` stands for the default.

    n_segments : about how many segments to make; 100 by default.
    segment_size : about how many voxels long a segment is, along all axes or each, instead of `n_segments`. For an
        image that has a voxel size it may have a unit, as in "5um".
    compactness : how much position counts against colour; 10 with Lab, and otherwise it follows the image's noise.
    max_num_iter : the k-means iterations; 10.
    sigma : the width of a Gaussian blur. One value is divided by each axis's spacing; one for each is in voxels. By
        default a slight blur follows the noise, unless `compactness` is given.
    spacing : the distance between voxels, along all axes or each. The default is the image's own voxel size,
        which "file" insists on and "none" sets that aside.
    convert2lab : whether the channels are RGB, to be converted to Lab. By default they are if there are three, unless
        the file says otherwise.
    enforce_connectivity : whether each label is made one piece; True.
    min_size_factor, max_size_factor : pieces below 0.5 of the mean segment join a neighbour, and above 3 are cut.
        Giving either chooses scikit-image's merge.
    slic_zero : whether to run SLICO, which adapts the compactness to each segment.
    start_label : 0 or 1, the default. Outside a mask the label is the one before: 0, or 2**32 - 1.
    channel_axis : an axis by its number or its name, or None for a grey image. The default, "auto", is the one that the
        image names. Of a bare array it takes (H, W, 3) for colour, any other shape of three axes for a volume, and the
        last of four for channels. A short axis that it would take for space, as in (3, H, W), is an error.
    mode : "fast", or "exact" for scikit-image's very labels.
    merge : "similar", the default, where a fragment joins a neighbour that is near in colour; or "skimage".
    refine : whether to refine the segments, for better boundaries and exactly the count that is asked for.
    range : the intensities that are scaled to 0 and 1: "auto", the default, which clips outliers; "minmax"; two values;
        percentiles such as "p1,p99"; or "none".
    range_per_channel : whether each channel is scaled by its own extremes or percentiles. By default only
        the stains that a file calls separate are.
    nodata : masks the voxels that have this value, which may be NaN, in any channel. The default is the image's own;
        "none" sets that aside.
    frames : an axis by its number or its name, each index along which is segmented by itself. The
        default is the time axis that the image names, and "none" sets that aside.
    track : whether each frame starts from the centres of the one before, so that segments keep their labels.
    crop : a slice or a (start, stop) for each spatial axis. Only that box is read.
    channels : the channels to use, in this order.
    channel_weights : a weight for each channel that is used.
    """

    n_segments: Annotated[float, "a number from 1"] | None
    segment_size: PerAxis | Annotated[str, "a length with its unit, such as '5um'"] | None
    compactness: float | None
    max_num_iter: Annotated[int, "a positive integer"] | None
    sigma: PerAxis | None
    spacing: PerAxis | Literal["file", "none"] | None
    convert2lab: bool | None
    enforce_connectivity: bool | None
    min_size_factor: float | None
    max_size_factor: float | None
    slic_zero: bool | None
    start_label: Annotated[int, "0 or 1"] | None
    channel_axis: Axis | None
    mode: Literal["fast", "exact"] | None
    merge: Literal["skimage", "similar"] | None
    refine: bool | None
    range: Range | None
    range_per_channel: bool | None
    nodata: float | Literal["none"] | None
    frames: Axis | None
    track: bool | None
    crop: Annotated[Sequence[slice | tuple[int | None, int | None]], CROP_FORM] | None
    channels: Annotated[Sequence[int], "a list of channels, counted from 0"] | None
    channel_weights: Annotated[Sequence[float], "a list of numbers"] | None


# The words for the types that `Options` does not word itself.
_WORDS = {bool: "True or False", float: "a number"}


def _forms(hint: Any) -> Iterator[tuple[Any, str]]:
    """Each type that an option may have, with the words for it."""
    origin = get_origin(hint)
    arguments = get_args(hint)
    if origin in (Union, UnionType):
        for alternative in arguments:
            yield from _forms(alternative)
    elif origin is Literal:
        yield from ((str, repr(choice)) for choice in arguments)
    elif origin is Annotated:
        yield get_origin(arguments[0]) or arguments[0], arguments[1]
    elif hint in _WORDS:
        yield hint, _WORDS[hint]


def _is_a(value: object, kind: Any) -> bool:
    if kind in (Sequence, tuple):
        return isinstance(value, Sized) and not isinstance(value, str)
    return isinstance(value, {int: Integral, float: Real}.get(kind, kind))


def refusal(name: str, value: object) -> Exception:
    """The exception for a value that the engine cannot read. The extension calls this."""
    forms = list(_forms(Options.__annotations__[name]))
    *others, last = [words for _, words in forms]
    allowed = f"{', '.join(others)} or {last}" if others else last
    error = OptionError if any(_is_a(value, kind) for kind, _ in forms) else TypeError
    return error(f"{name} is {value!r}, but must be {allowed}")
