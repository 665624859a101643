"""How a scan's features were made, and so how the next scan's must be."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _native
from .._options import Options
from ..errors import InputError, OptionError

# The options of a segmentation that belong to its own scan.
NOT_CARRIED = ("n_segments", "channel_axis", "frames", "crop", "spacing", "nodata", "start_label", "track")
CARRIED = Options.__annotations__.keys() - set(NOT_CARRIED)
# A region's mean and deviation, and three filters at each scale. Each has a column for the neighbours too.
STATISTICS = ("mean", "std")
FILTERS = ("gaussian", "gradient", "laplacian")
# How far the mean over the neighbours counts as reaching, in voxels.
NEIGHBOURS_REACH = 4


@dataclass(frozen=True)
class Recipe:
    """It holds only what JSON can."""

    scales: list[float]
    axes: int
    """Those of one frame, without the channels'."""
    channels: int
    channel_names: list[str] | None
    segment_options: dict[str, Any]
    """Those that make regions like the first scan's."""
    spacing: list[float] | None
    channel_axis: int | None
    frames: int | None
    """These three are the first scan's, for scans that do not say. `frames` counts among the labels' axes."""

    @staticmethod
    def from_json(fields: Any) -> "Recipe":
        """Check every field, since the file may be damaged."""
        recipe = Recipe(**fields)
        _native.Options(recipe.segment_options)
        names = recipe.channel_names
        spacing = recipe.spacing
        is_right = {
            "scales": recipe.scales == _native.checked_scales(recipe.scales),
            "axes": type(recipe.axes) is int and 1 <= recipe.axes <= 3,
            "channels": type(recipe.channels) is int and recipe.channels >= 1,
            "channel_names": names is None or (_is_list_of(str, names) and len(names) == recipe.channels),
            "segment_options": {"segment_size"} <= recipe.segment_options.keys() <= CARRIED,
            "spacing": spacing is None or (_is_list_of(float, spacing) and all(1 <= x < math.inf for x in spacing)),
            "channel_axis": recipe.channel_axis is None or type(recipe.channel_axis) is int,
            "frames": recipe.frames is None or type(recipe.frames) is int,
        }
        for name in is_right:
            if not is_right[name]:
                raise ValueError(f"its option {name} has a value that no model has")
        return recipe

    @property
    def columns(self) -> int:
        return 2 * self.channels * (len(STATISTICS) + len(FILTERS) * len(self.scales))

    @property
    def reaches(self) -> list[float]:
        """How far each column looks beyond its region, in voxels and from 1."""
        of_a_channel = [1.0] * len(STATISTICS) + [max(scale, 1) for scale in self.scales] * len(FILTERS)
        own = [reach for reach in of_a_channel for _ in range(self.channels)]
        return own + [math.hypot(reach, NEIGHBOURS_REACH) for reach in own]

    def segment_size_for(self, spacing: list[float] | None) -> Any:
        """The size, in voxels of this spacing, of segments that have the shape in space of the first scan's."""
        size = self.segment_options["segment_size"]
        lengths = np.array(spacing or [1])
        first_steps = np.array(self.spacing or [1])
        if not {np.size(size), lengths.size, first_steps.size} <= {1, self.axes}:
            return size
        ratios = first_steps / (lengths / lengths.min())
        return np.maximum(np.where(np.isclose(ratios, 1), 1, ratios) * size, 1).tolist()

    def check_scan(self, axes: int, channels: int, channel_names: list[str] | None) -> None:
        """Refuse a scan whose features would mean something else."""
        if channels != self.channels:
            raise InputError(f"the scan has {_channels(channels)}, but the model learnt from {self.channels}")
        if axes != self.axes:
            raise InputError(f"the scan is {axes}D, but the model learnt from {self.axes}D scans")
        if channel_names and self.channel_names and channel_names != self.channel_names:
            raise InputError(
                f"the scan has the channels {channel_names}, but the model learnt from {self.channel_names}; "
                "if they are the same, use model.without_channel_names()"
            )

    def check(self, other: "Recipe") -> None:
        self.check_scan(other.axes, other.channels, other.channel_names)
        if other.scales != self.scales:
            raise OptionError(f"scales is {other.scales}, but the model learnt from {self.scales}")


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _channels(count: int) -> str:
    return f"{count} channel{'s' * (count != 1)}"


def recorded_options(record: str | None) -> dict[str, Any]:
    """What labels record of their segmentation. Those of other programs record nothing."""
    try:
        options = json.loads(record or "{}")
    except ValueError:
        return {}
    return options if isinstance(options, dict) else {}


def segment_options(recorded: dict[str, Any], mean_voxels: float, steps: list[float], axes: int) -> dict[str, Any]:
    """`mean_voxels` is the regions' own size, and `steps` are a voxel's lengths as multiples of the finest."""
    options = {name: value for name, value in recorded.items() if name in CARRIED and value is not None}
    # One size would mean one thing for a file that has a voxel size, and another for an array with a spacing.
    needs_each_axis = max(steps) > 1
    if "segment_size" not in options:
        # A count suits only scans of one size, and exact mode takes nothing else.
        options.pop("mode", None)
        side = math.pow(mean_voxels * math.prod(steps), 1 / axes)
        sizes = [max(round(side / step, 2), 1) for step in steps]
        options["segment_size"] = sizes if needs_each_axis else sizes[0]
    elif needs_each_axis and np.size(options["segment_size"]) == 1:
        options["segment_size"] = np.repeat(options["segment_size"], len(steps)).tolist()
    return options
