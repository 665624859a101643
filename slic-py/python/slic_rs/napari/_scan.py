"""The image that is being classified, and what its axes mean."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array, as_array
from .._files import ImageFile
from .._slabs import Box, read_box
from ..errors import InputError

# napari holds a whole slice of each layer that can be painted on.
MOST_PIXELS_IN_A_SLICE = 1 << 26
# The side of the patch by which a scan is known again.
PATCH_SIDE = 256


@dataclass(frozen=True, eq=False)
class Scan:
    """An `ImageFile` or a `DataArray`. All axes but `channel_axis` are counted among the labels'."""

    image: Array
    channel_axis: int | None
    frame_axis: int | None
    order: tuple[int, ...]
    """The axes in the order in which napari shows them."""
    spacing: tuple[float, ...] | None = None
    """A voxel's lengths, if they are not the image's own."""

    @classmethod
    def of_file(cls, file: ImageFile) -> "Scan":
        """Four bare axes are a series of volumes unless the last is short, since that is how napari shows them."""
        if file.channel_axis != "auto":
            channel_axis = file.channel_axis
        elif file.shape[2:] == (3,) or (file.ndim > 3 and file.shape[-1] <= 4):
            channel_axis = file.ndim - 1
        else:
            channel_axis = None
        letters = [letter for axis, letter in enumerate(file.axes) if axis != channel_axis]
        frame_axis = letters.index("T") if "T" in letters and len(letters) > 2 else 0 if len(letters) > 3 else None
        order = list(range(len(letters)))
        if "X" in letters and "Y" in letters:
            order.sort(key=lambda axis: "TQZYX".find(letters[axis]))
        return cls(file, channel_axis, frame_axis, tuple(order))

    @classmethod
    def of_array(
        cls,
        samples: Array,
        scale: Sequence[float],
        origin: Sequence[float],
        unit: str | None,
        is_series: bool,
    ) -> "Scan":
        """`samples` has one more axis than `scale` if it is in colour. A series has time as its first axis."""
        import dask.array
        import xarray

        rank = len(scale)
        if rank > 4:
            raise InputError(f"the layer has {rank} axes, but may have only time, Z, Y and X")
        names = ["t", "y", "x"] if is_series and rank == 3 else ["t", "z", "y", "x"][-rank:]
        if not isinstance(samples, np.ndarray | dask.array.Array):
            samples = dask.array.from_array(samples, name=False)
        coordinates = {}
        if unit or any(step != 1 for step in scale) or any(origin):
            for name, length, step, first in zip(names, samples.shape, scale, origin, strict=False):
                attributes = {"units": unit} if unit and name != "t" else {}
                coordinates[name] = (name, first + step * np.arange(length), attributes)
        frame_axis = 0 if names[0] == "t" else None
        if samples.ndim == rank:
            return cls(xarray.DataArray(samples, coordinates, names), None, frame_axis, tuple(range(rank)))
        return cls(xarray.DataArray(samples[..., :3], coordinates, [*names, "c"]), rank, frame_axis, tuple(range(rank)))

    @property
    def image_axes(self) -> list[int]:
        """The image's axis for each of the labels'."""
        return [axis for axis in range(self.image.ndim) if axis != self.channel_axis]

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the labels."""
        return tuple(self.image.shape[axis] for axis in self.image_axes)

    @property
    def spatial_axes(self) -> list[int]:
        return [axis for axis in range(len(self.order)) if axis != self.frame_axis]

    @property
    def has_small_slices(self) -> bool:
        return math.prod(self.shape[axis] for axis in self.order[-2:]) <= MOST_PIXELS_IN_A_SLICE

    def segment_options(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """The user's options, with what `segment` is told of the axes."""
        frames = "none" if self.frame_axis is None else self.image_axes[self.frame_axis]
        options = {**chosen, "channel_axis": self.channel_axis, "frames": frames, "spacing": self.spacing}
        if self.spacing:
            # A spacing only weighs distances. A voxel size also makes supervoxels equally long in space.
            edge = chosen["segment_size"] * min(self.spacing)
            options["segment_size"] = [max(edge / length, 1) for length in self.spacing]
        return options

    def with_scale(self, scale: Sequence[float]) -> "Scan":
        """The scan with these lengths, which are in napari's order."""
        return replace(self, spacing=tuple(abs(float(scale[self.order.index(axis)])) for axis in self.spatial_axes))

    def middle_patch(self, side: int) -> Box:
        """A box of the image in the middle of its middle slice, with all channels."""
        in_slice = [self.image_axes[axis] for axis in self.order[-2:]]
        box = []
        for axis, length in enumerate(self.image.shape):
            taken = length if axis == self.channel_axis else min(length, side) if axis in in_slice else 1
            box.append(((length - taken) // 2, (length + taken) // 2))
        return box

    def fingerprint(self) -> str:
        """Tells this scan from others, whatever it is called and wherever it is stored."""
        patch = read_box(as_array(self.image), self.middle_patch(PATCH_SIDE))
        digest = hashlib.sha256(repr(self.shape).encode())
        digest.update(np.ascontiguousarray(patch, "<f8").tobytes())
        return digest.hexdigest()[:20]
