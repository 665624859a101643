"""How a scan's features were made, and so how the next scan's must be."""

import json
import math
from dataclasses import dataclass
from typing import Any

from .._options import Options
from ..errors import InputError, OptionError

# The options of a segmentation that belong to its own scan.
NOT_CARRIED = ("n_segments", "channel_axis", "frames", "crop", "spacing", "nodata", "start_label", "track")
# A region's mean and deviation, and three filters at each scale. Each has a column for the neighbours too.
STATISTICS = ("mean", "std")
FILTERS = ("gaussian", "gradient", "laplacian")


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

    @property
    def columns(self) -> int:
        return 2 * self.channels * (len(STATISTICS) + len(FILTERS) * len(self.scales))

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


def _channels(count: int) -> str:
    return f"{count} channel{'s' * (count != 1)}"


def recorded_options(record: str | None) -> dict[str, Any]:
    """What labels record of their segmentation. Those of other programs record nothing."""
    try:
        options = json.loads(record or "{}")
    except ValueError:
        return {}
    return options if isinstance(options, dict) else {}


def segment_options(recorded: dict[str, Any], mean_volume: float, axes: int) -> dict[str, Any]:
    """`mean_volume` is the regions' own, in cubes of the finest axis's voxel."""
    carried = Options.__annotations__.keys() - set(NOT_CARRIED)
    options = {name: value for name, value in recorded.items() if name in carried and value is not None}
    if "segment_size" not in options:
        # A count suits only scans of one size, and exact mode takes nothing else.
        options.pop("mode", None)
        options["segment_size"] = max(round(math.pow(mean_volume, 1 / axes), 2), 1)
    return options
