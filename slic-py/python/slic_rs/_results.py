"""What a segmentation returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array, whole
from ._description import Description, Plan
from ._slabs import has_masked_samples
from .errors import InputError


@dataclass(frozen=True, eq=False)
class Centres:
    """The centres of the clusters before connectivity is enforced, less those that lost all their voxels.

    As the `seeds` of a job on an image of the same shape they continue the first one. After pickling, only their
    positions do.
    """

    positions: NDArray[np.float64]
    """A row for each centre, with a column for each spatial axis, in voxels."""
    colours: NDArray[np.float64] | None = None
    """A row for each centre, with a column for each channel: Lab values, or intensities after scaling."""
    _whole: _native.Centres | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # A change in place would not reach the extension's copy.
        for values in (self.positions, self.colours):
            if self._whole is not None and values is not None:
                values.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Centres, (self.positions, self.colours)


def native_seeds(seeds: Centres | Array) -> _native.Centres:
    if isinstance(seeds, Centres):
        return seeds._whole or native_seeds(seeds.positions)
    positions = whole(seeds)
    if has_masked_samples(positions):
        raise InputError("some of the seeds' coordinates are masked; leave those seeds out")
    positions = np.array(positions, np.float64)
    if positions.ndim != 2:
        raise InputError(f"the seeds have shape {positions.shape}, but must have a row for each seed")
    return _native.Centres(positions)


@dataclass(frozen=True)
class Summary:
    """What a job did."""

    count: int
    """The number of segments."""
    seeded: int
    """The number of seeds that were placed."""
    outside_label: int | None
    """The label of the voxels that are in no segment, if the job had a mask or a no-data value."""
    channel_axis: int | None
    compactness: float
    """The one that was given, or that the job chose from the noise."""
    blur: float
    """The weight w of the filter (w, 1 - 2w, w) that the job chose against noise. It is 0 for none."""
    noise: float | None
    """The noise that chose both, as a share of the range. It is None if the compactness was given, or is Lab's."""
    merge: Literal["skimage", "similar"] | None
    """The merge that was used, unless connectivity was off."""
    used_lab: bool
    range: tuple[float, float] | None
    """The intensities that were scaled to 0 and 1."""
    channel_ranges: list[tuple[float, float]]
    """Each channel's own, with `range_per_channel`."""
    device: str
    fallback_reason: str | None
    """Why `device="auto"` ran the job on the CPU."""
    slabs: int
    """It is 1 when the job fitted in memory."""
    passes: int
    """How many times the image was read."""
    peak_memory: int
    """The bytes of working memory on the device."""
    notes: list[str]
    """What was taken from the file or the `DataArray`, and the arguments that decide otherwise."""
    warnings: list[str]
    stage_times: dict[str, float]
    """The seconds in each stage, with `time_stages`."""
    centres: Centres | None = field(repr=False)
    """With `keep_centres`."""
    frames: list["Summary"] = field(repr=False)
    """Each frame's own summary, with `frames`. Those have the centres, and this one the sums of their counts."""


def _summary(fields: dict[str, Any]) -> Summary:
    fields["centres"] = fields["centres"] and Centres(*fields["centres"])
    fields["frames"] = [_summary(frame) for frame in fields["frames"]]
    return Summary(**fields)


class Segmentation:
    """The labels of a job, and what it did. It comes from `segment`."""

    labels: Array
    """A `uint32` or the given `dtype` for each voxel, in the image's shape without its channel axis, or else `out`.

    Those of a `DataArray` are one too, with its coordinates.
    """
    count: int
    """The number of segments. With frames, it is that of them all."""

    def __init__(self, labels: Array, summary: _native.Summary, plan: Plan) -> None:
        self.labels = labels
        self.count = summary.count()
        self._summary: Summary | _native.Summary = summary
        self._plan = plan

    @property
    def summary(self) -> Summary:
        """What the job did."""
        summary = self._summary
        if not isinstance(summary, Summary):
            summary = self._summary = _summary(summary.fields())
        return summary

    @property
    def centres(self) -> Centres:
        """The final centres, if the job had `keep_centres=True`."""
        if self.summary.centres is None:
            cure = "each frame's are in summary.frames, with" if self.summary.frames else "give"
            raise AttributeError(f"this result has no centres; {cure} keep_centres=True")
        return self.summary.centres

    @property
    def _description(self) -> Description:
        return self._plan.label_description

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_summary": self.summary}

    def __repr__(self) -> str:
        return f"<Segmentation of shape {tuple(self.labels.shape)} with {self.count} segments>"
