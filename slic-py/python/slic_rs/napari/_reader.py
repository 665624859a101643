"""Opens files as layers that read only the slice in view."""

import copy
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._files import ImageFile, open_image
from .._slabs import read_box
from .._views import View
from ..errors import FileError, InputError, SlicError
from . import _workspace
from ._layer_data import LayerData
from ._scan import Scan

# napari's data, keywords and type of a layer.
Layer = tuple[Any, dict[str, Any], str]

METADATA_KEY = "slic_rs"
# Each channel gets a layer with one of these. If there are more channels, they get a slider.
CHANNEL_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue", "gray")
# Of a container with more images than this, the largest are opened.
MOST_DATASETS = 16
# The contrast comes from a patch of this side, and leaves out this percentage of it at either end.
CONTRAST_SIDE = 1024
CONTRAST_TAIL = 0.1


@dataclass(eq=False)
class Origin:
    """What the layers of one file share, in their metadata."""

    levels: list[Scan]
    """These have readers of their own, so that the layers never wait for a job's turn at the file."""
    scale: list[float]
    """That which the file gave the layers."""
    workspace: Path | None
    """One that was opened in place of the file, until the panel takes it up."""

    def __deepcopy__(self, memo: object) -> "Origin":
        return self


def get_reader(path: str | list[str]) -> Callable[[str], list[Layer]] | None:
    """A list of files that is to be stacked is left to other readers."""
    return read if isinstance(path, str) else None


def read(path: str) -> list[Layer]:
    """Give the layers of an image, of each image in a container, or of the scan of a workspace."""
    if path.endswith(_workspace.SUFFIX):
        workspace = Path(path).absolute()
        file = _workspace.open_scan(workspace)
        return _layers(file, stem(file._sources[0]), workspace)
    try:
        file = open_image(path)
    except InputError:
        names = _native.datasets(path)
        if len(names) < 2:
            raise
        return _layers_of_container(path, names)
    if file.format == "HDF5" and file._dataset is not None:
        # The file may gain other datasets, such as the classes, and its name alone would then choose none.
        file = open_image(f"{file._sources[0]}:{file._dataset}")
    return _layers(file, stem(path), None)


def _layers_of_container(path: str, names: list[str]) -> list[Layer]:
    """The largest image lies above the others, and all labels above that."""
    files = {}
    refusals = []
    for name in names:
        try:
            files[name] = open_image(f"{path}:{name}")
        except SlicError as error:
            refusals.append(error)
    if not files:
        raise refusals[0]
    by_size = sorted(files, key=lambda name: -math.prod(files[name].shape))
    opened = by_size[:MOST_DATASETS]
    if left_out := [name for name in names if name not in opened]:
        reason = refusals[0] if refusals else f"only the {MOST_DATASETS} largest are opened"
        warnings.warn(f"{len(left_out)} of the images, such as {left_out[0]}, are left out: {reason}", stacklevel=1)
    layers = [layer for name in reversed(opened) for layer in _layers(files[name], stem(name), None)]
    return sorted(layers, key=lambda layer: layer[2] == "labels")


def stem(path: str | Path) -> str:
    """A file's name without its suffixes."""
    return re.sub(r"(\.(ome|slic))?\.\w+(\.gz)?$", "", Path(path).name)


def _placement(scan: Scan) -> dict[str, Any]:
    """The scale and the origin along the scan's own axes, which napari can slice however they are turned."""
    file = scan.image
    scale = np.array(file.voxel_size or [1.0] * len(scan.shape), float)
    origin = np.zeros(len(scan.shape))
    if affine := file._description.grid.without_channels(scan.channel_axis).affine(scan.frame_axis):
        first, steps = affine
        for axis, step in enumerate(steps):
            if length := np.linalg.norm(step):
                scale[axis] = length
                origin[axis] = np.dot(first, step) / length
    letters = [file.axes[axis] for axis in scan.image_axes]
    placement: dict[str, Any] = {
        "scale": [float(scale[axis]) for axis in scan.order],
        "translate": [float(origin[axis]) for axis in scan.order],
        "units": ["pixel" if axis == scan.frame_axis else _known_unit(file.unit) for axis in scan.order],
    }
    if "Q" not in letters:
        placement["axis_labels"] = [letters[axis].lower() for axis in scan.order]
    return placement


def _known_unit(unit: str | None) -> str:
    import pint

    return unit if unit and unit.isalpha() and unit in pint.get_application_registry() else "pixel"


def _contrast(samples: NDArray[Any], nodata: float | None) -> list[float] | None:
    values = samples.astype(np.float64)
    values = values[np.isfinite(values) & (values != nodata)]
    if values.size == 0:
        return None
    low, high = np.percentile(values, [CONTRAST_TAIL, 100 - CONTRAST_TAIL])
    return [float(low), float(high)] if low < high else None


def _levels(file: ImageFile) -> list[ImageFile]:
    try:
        return list(file._levels()) if file.level_count > 1 else [file]
    except SlicError:
        # The path names one level of the pyramid, or the others cannot be read.
        return [file]


def _layers(file: ImageFile, name: str, workspace: Path | None) -> list[Layer]:
    levels = _levels(file)
    scan = Scan.of_file(file)
    if len(scan.shape) < 2:
        raise FileError(f"{file._name} has the shape {file.shape}, which is no image")
    placement = _placement(scan)
    axes = [scan.image_axes[axis] for axis in scan.order]
    keywords = {"name": name, "multiscale": len(levels) > 1, **placement}

    def data(order: list[int], channel: int | None = None) -> Any:
        arrays = [LayerData(_channel_of(level, scan.channel_axis, channel), order) for level in levels]
        return arrays if len(arrays) > 1 else arrays[0]

    if scan.channel_axis is None and file._description.labelling and file.dtype.kind in "iu":
        return [(data(axes), keywords, "labels")]

    patch = read_box(levels[-1], Scan.of_file(levels[-1]).middle_patch(CONTRAST_SIDE))
    keywords["metadata"] = {
        METADATA_KEY: Origin([Scan.of_file(copy.copy(level)) for level in levels], placement["scale"], workspace)
    }
    keywords["contrast_limits"] = _contrast(patch, file.nodata)
    keywords["rgb"] = False
    if scan.channel_axis is None:
        return [(data(axes), keywords, "image")]

    count = file.shape[scan.channel_axis]
    if count == 3 and file.colour_space in ("rgb", None):
        limits = None if file.dtype == np.uint8 else keywords["contrast_limits"]
        return [(data([*axes, scan.channel_axis]), keywords | {"rgb": True, "contrast_limits": limits}, "image")]
    if count > len(CHANNEL_COLOURS):
        first = {"scale": 1.0, "translate": 0.0, "units": "pixel", "axis_labels": "channel"}
        with_channels = {key: [first[key], *values] for key, values in placement.items()}
        return [(data([scan.channel_axis, *axes]), keywords | with_channels, "image")]

    layers: list[Layer] = []
    for channel, colour in zip(range(count), CHANNEL_COLOURS, strict=False):
        own = {
            "name": f"{name} {(file.channel_names and file.channel_names[channel]) or channel}",
            "colormap": colour if count > 1 else "gray",
            "blending": "additive",
            "contrast_limits": _contrast(patch.take(channel, scan.channel_axis), file.nodata),
        }
        layers.append((data(axes, channel), keywords | own, "image"))
    return layers


def _channel_of(file: ImageFile, axis: int | None, channel: int | None) -> ImageFile | View:
    if axis is None or channel is None:
        return file
    box = [(0, length) for length in file.shape]
    box[axis] = (channel, channel + 1)
    return View(file, box)
