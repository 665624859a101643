"""What files, xarray's arrays and results say of themselves, and the options that follow from it."""

from typing import NamedTuple

from . import _native


class Description(NamedTuple):
    """What an array says of itself. The extension makes the engine's `Description` of it."""

    grid: _native.Grid | None = None
    """Its axes and its place."""
    colour_space: str | None = None
    nodata: float | None = None
    labelling: tuple[int | None, int] | None = None
    """For labels, the axis of their frames and their first label."""
    record: str | None = None
    """For labels, the attribute `slic_options`."""


class FilePart(NamedTuple):
    """Which image of a file was read, and how."""

    paths: tuple[str, ...] = ()
    series: int | None = None
    level: int | None = None
    alpha: str | None = None


NO_FILE = FilePart()


class Plan:
    """A segmentation's options, and all that it knows of its image. It holds no samples, and can be pickled."""

    def __init__(
        self,
        options: _native.Options,
        shape: tuple[int, ...],
        description: Description | None = None,
        part: FilePart = NO_FILE,
    ) -> None:
        self.options = options
        self.shape = shape
        self.description = description
        self.part = part
        # `functools.cached_property` has a lock, which a forked child could find held.
        self._completed: _native.Completed | None = None
        self._label_description: Description | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Plan, (self.options, self.shape, self.description, self.part)

    @property
    def completed(self) -> _native.Completed:
        """The options, as the engine completes them for this image."""
        if self._completed is None:
            self._completed = _native.Completed(self.options, self.shape, self.description)
        return self._completed

    @property
    def places_its_labels(self) -> bool:
        """Whether there is more to the labels' place than their shape."""
        return self.description is not None or self.completed.crop is not None

    @property
    def label_description(self) -> Description:
        if self._label_description is None:
            of_image = self.description.grid if self.description else None
            grid = self.completed.label_grid(of_image or _native.Grid.bare(self.shape))
            record = self.completed.record(*self.part)
            self._label_description = Description(grid, labelling=self.completed.labelling, record=record)
        return self._label_description
