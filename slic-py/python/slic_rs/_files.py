"""Reads the file formats of the `slic` command."""

import operator
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native, _stores
from ._description import Description, FilePart
from ._sources import is_of
from ._stores import Store
from .errors import InputError, SlicWarning

Path = str | os.PathLike[str]
# An absolute path, those of an image's channels, or a store.
Origin = str | list[str] | Store


class ReadOptions(TypedDict, total=False):
    series: int
    level: int
    alpha: Literal["ignore", "channel", "mask", "only"]
    as_labels: bool


class ImageFile:
    """An image in a file, from `open_image`. Indexing reads a part of it, and `segment` reads it by slabs.

    It brings its axes, colour space, nodata value, voxel size and place to the functions that it is given to.
    """

    format: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    """A letter for each axis: X, Y, Z, T for time, C for channels, or Q where the file does not say."""
    axis_names: list[str | None]
    """The names by which `channel_axis` and `frames` can choose an axis."""
    channel_axis: int | Literal["auto"] | None
    """It is "auto" where the file does not say."""
    channel_names: list[str] | None
    """What the file calls each channel, if it names any."""
    colour_space: Literal["rgb", "lab", "cmyk", "separate"] | None
    voxel_size: list[float] | None
    """The distance between samples along each axis but the channels'."""
    unit: str | None
    nodata: float | None
    """The value that the file says stands for a missing sample."""
    series_count: int
    level_count: int

    def __init__(
        self, origin: Origin, options: ReadOptions, target: tuple[_native.Grid, int | None] | None = None
    ) -> None:
        """With a `target`, which is a grid and the image's channel axis, it is read as it lies on that grid."""
        self._origin = origin
        self._options = options
        self._target = target
        paths = () if isinstance(origin, Store) else (origin,) if isinstance(origin, str) else tuple(origin)
        self._name = origin.name if isinstance(origin, Store) else ", ".join(paths)
        self._native = _native.FileReader(origin, self._name, target=target, **options)
        fields = self._native.fields()
        self._description = Description(*fields.pop("description"))
        self._part = FilePart(paths, options.get("series"), options.get("level"), options.get("alpha"))
        self._notes: list[str] = fields.pop("notes")
        self._working_memory: int = fields.pop("working_memory")
        self._sources: list[str] = fields.pop("sources")
        self._dataset: str | None = fields.pop("dataset")
        self._has_alpha: bool = fields.pop("has_alpha")
        self._has_mask: bool = fields.pop("has_mask")
        vars(self).update(fields, shape=tuple(fields["shape"]), colour_space=self._description.colour_space)

    def __reduce__(self) -> tuple[Any, ...]:
        return ImageFile, (self._origin, self._options, self._target)

    def __repr__(self) -> str:
        return f"<ImageFile {self._name}: {self.format}, {self.axes} {self.shape}, {self.dtype}>"

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def attribute(self, key: str) -> str | None:
        """Give the text that the file records under a key."""
        return self._native.attribute(key)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        """Read the part that integers, slices and an ellipsis select."""
        keys = list(key) if isinstance(key, tuple) else [key]
        gap = next((place for place, each in enumerate(keys) if each is ...), len(keys))
        keys[gap : gap + 1] = [slice(None)] * (self.ndim - len(keys) + (gap < len(keys)))
        if len(keys) != self.ndim:
            raise IndexError(f"too many indices for an image of shape {self.shape}")
        box: list[tuple[int, int]] = []
        within: list[slice | int] = []
        for each, length in zip(keys, self.shape, strict=True):
            chosen = range(length)[each if isinstance(each, slice) else operator.index(each)]
            ends = [chosen] if isinstance(chosen, int) else [*chosen[:1], *chosen[-1:]]
            box.append((min(ends, default=0), max(ends, default=-1) + 1))
            within.append(0 if isinstance(chosen, int) else slice(None, None, chosen.step))
        samples = np.empty([stop - start for start, stop in box], self.dtype)
        self._native.read(box, samples.reshape(-1).view(np.uint8))
        return samples[tuple(within)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("a file cannot become an array without a copy")
        return np.asarray(self._read_whole(), dtype)

    @property
    def _array_path(self) -> str:
        """The file or the folder that holds the image."""
        if self.format == "Zarr" and self._dataset:
            return os.path.join(self._sources[0], self._dataset.strip("/"))
        return self._sources[0]

    def _watch(self) -> _native.Watch:
        """Begin a run over the file as it is now."""
        return self._native.watch()

    def _read_whole(self) -> NDArray[Any]:
        watch = self._watch()
        try:
            return self[...]
        finally:
            watch.check()

    def _laid_on(self, grid: _native.Grid, channel_axis: int | None) -> "ImageFile":
        return ImageFile(self._origin, self._options, (grid, channel_axis))

    def _levels(self) -> Iterator["ImageFile"]:
        return (ImageFile(self._origin, {**self._options, "level": level}) for level in range(self.level_count))

    def _uses_its_mask(self, keeps_nodata: bool) -> bool:
        """Whether voxels are left out by the alpha band, as `open_image` was told, or by the file's internal mask."""
        alpha = self._options.get("alpha")
        if alpha == "mask" and self._has_alpha:
            return True
        return self._has_mask and alpha not in ("ignore", "only") and not keeps_nodata

    def _own_mask(self) -> "ImageFile":
        return ImageFile(self._origin, {**self._options, "alpha": "only"}, self._target and (self._target[0], None))


def origin_of(source: Any, storage_options: Mapping[str, Any] | None) -> Origin:
    if is_of("zarr", "Group", source) or is_of("zarr", "Array", source):
        source = _stores.open_in_zarr(source)
    elif isinstance(source, str) and "://" in source:
        source = _stores.at_url(source, storage_options or {})
    if isinstance(source, Store):
        return source
    # Another process opens the file again, perhaps from another folder.
    if isinstance(source, list | tuple):
        return [os.path.join(os.getcwd(), path) for path in source]
    return os.path.join(os.getcwd(), source)


def _open(source: Any, storage_options: Mapping[str, Any] | None, options: ReadOptions) -> ImageFile:
    image = ImageFile(origin_of(source, storage_options), options)
    notes = list(image._notes)
    if options.get("alpha") == "mask" and not image._uses_its_mask(False):
        notes.append('it has no alpha band, so alpha="mask" masks nothing')
    for note in notes:
        warnings.warn(f"{image._name}: {note}", SlicWarning, stacklevel=3)
    return image


def open_image(
    path: Path | Sequence[Path] | Any,
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[ReadOptions],
) -> ImageFile:
    """Read the header of a TIFF, HDF5, Zarr, NIfTI, DICOM, MRC, NPY, PNG or JPEG image, or of a folder of slices.

    Parameters
    ----------
    path : path, list of paths, URL, or open Zarr group or array
        A dataset of an HDF5 file, or an array of a Zarr group, follows a colon: "scan.nxs:/entry/data/data". Several
        files are the channels of one image. A URL is that of a Zarr store, which is read through fsspec.
    storage_options : dict, optional
        For fsspec, such as `{"anon": True}`.
    series : int
        Which of the file's images, counted from 1.
    level : int
        Which level of a pyramid; 0 is the full resolution.
    alpha : "ignore", "channel", "mask" or "only"
        What becomes of an alpha channel. It is left out unless this says otherwise. With "mask", only the voxels where
        it is not zero are segmented. "ignore" also sets aside a TIFF's internal mask.
    as_labels : bool
        Whether a palette gives its indices, and not its colours.
    """
    return _open(path, storage_options, options)


def read_image(
    path: Path | Sequence[Path] | Any,
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[ReadOptions],
) -> NDArray[Any]:
    """Read all the samples of what `open_image` opens, as a bare array."""
    return _open(path, storage_options, options)._read_whole()
