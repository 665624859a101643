"""Engines, and the calls that need none."""

import functools
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np

from . import _native, _xarray
from ._arrays import Array, as_array, label_type_name
from ._attempts import attempt
from ._components import Classes, Components
from ._files import ImageFile, Path
from ._kinds import foreign_kind
from ._matching import description_of
from ._options import Options, PerAxis
from ._progress import ProgressArgument, callback_for
from ._regions import Regions
from ._results import Centres, Segmentation, native_seeds
from ._segmenting import Segmenting
from ._tracing import level_of_the_caller, uncompiled
from ._views import View
from .errors import InputError, SlicWarning

# The engines behind `segment` and `slic` keep no more working memory than this, so that other libraries find it free.
MOST_BYTES_KEPT = 1 << 28


@dataclass(frozen=True)
class Gpu:
    """A GPU, as its driver describes it."""

    device: str
    """The `device` argument that selects it."""
    name: str
    memory: int
    """In bytes."""
    compute_capability: tuple[int, int]
    driver_version: tuple[int, int]
    """The newest CUDA version that the driver supports."""


def gpus() -> list[Gpu]:
    """List the GPUs. If there is none, `DeviceUnavailableError` says what is missing."""
    return [Gpu(**fields) for fields in _native.gpus()]


class Engine:
    """Keeps a device's kernels and buffers from one job to the next.

    Any number of threads may use it at once. In another process, forked or through pickle, it opens its device again.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N"
        "auto" is the first GPU, once the process has had enough work to pay for opening it. Until then, and if no GPU
        can be used, it is the CPU. The labels are the same.
    threads : int, optional
        CPU threads. By default there is one for each core.
    memory_limit : int or str, optional
        The most working memory of a job, on the host and on the GPU each: bytes, or a size such as "8GiB". A larger job
        runs by slabs, with the same labels. The default is whatever is free.
    scratch_dir : path, optional
        For the scratch files that some jobs need when they run by slabs.
    """

    def __init__(
        self,
        device: str = "auto",
        *,
        threads: int | None = None,
        memory_limit: int | str | None = None,
        scratch_dir: Path | None = None,
    ) -> None:
        self.__setstate__((str(device), threads, memory_limit, scratch_dir))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._settings

    def __setstate__(self, settings: tuple[Any, ...]) -> None:
        self._settings = settings
        self._native = _open_engine(*settings)

    def __repr__(self) -> str:
        return f"<Engine on {self.device}: {self.device_name}>"

    @property
    def device(self) -> str:
        """Where the engine runs: "cpu" or "cuda:N". To answer, "auto" opens the GPU, and all later jobs run there."""
        return self._native.device()

    @property
    def device_name(self) -> str:
        """The GPU's name, or the CPU's thread count and vector instructions."""
        return self._native.device_name()

    @property
    def fallback_reason(self) -> str | None:
        """Why "auto" cannot use a GPU, if it cannot. Like `device`, it tries to open one."""
        return self._native.fallback_reason()

    @property
    def memory_held(self) -> int:
        """The bytes of working memory that wait on the device for the next job."""
        return self._native.memory_held()

    def release_memory(self) -> None:
        """Free the working memory. The next job allocates it again."""
        self._native.release_memory()

    @uncompiled
    def segment(
        self,
        image: Array,
        *,
        mask: Array | None = None,
        seeds: Centres | Array | None = None,
        out: Array | None = None,
        dtype: object = None,
        progress: ProgressArgument = None,
        keep_centres: bool = False,
        time_stages: bool = False,
        **options: Unpack[Options],
    ) -> Segmentation:
        """Do what `slic_rs.segment` does, on this engine."""
        return _segment(self._native, image, mask, seeds, out, dtype, progress, keep_centres, time_stages, options)

    @uncompiled
    def regions(
        self,
        labels: Segmentation | Array,
        *,
        background: int | Literal["auto"] | None = "auto",
        spacing: PerAxis | Literal["file"] | None = None,
        frames: int | str | None = "auto",
        nodata: float | Literal["none"] | None = None,
    ) -> Regions:
        """Do what `slic_rs.regions` does, on this engine."""
        return Regions(self._native, labels, background, spacing, frames, nodata)

    @uncompiled
    def components(
        self,
        classes: Segmentation | Array,
        *,
        min_size: int = 0,
        fill_holes: int = 0,
        background: int | Literal["auto"] | None = "auto",
        frames: int | str | None = "auto",
        nodata: float | Literal["none"] | None = None,
        out: Array | None = None,
    ) -> Components:
        """Do what `slic_rs.components` does, on this engine."""
        return Classes(self._native, classes, nodata).components(min_size, fill_holes, background, frames, out)


def _open_engine(*settings: Any) -> _native.Engine:
    return attempt(lambda _: _native.Engine(*settings))


_cached_engine = functools.lru_cache(maxsize=8, typed=True)(_open_engine)


def _gpu_of(arrays: Sequence[Array]) -> int | None:
    """The GPU of the first of these arrays that is on one."""
    for array in arrays:
        if array is None or type(array) is np.ndarray:
            continue
        samples = _xarray.samples_of(array) if _xarray.is_data_array(array) else array
        if foreign_kind(samples.__class__) and (gpu := _native.gpu_of(samples)) is not None:
            return gpu
    return None


def shared_engine(
    arrays: Sequence[Array],
    device: str,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    scratch_dir: Path | None = None,
    or_else: str = "auto",
) -> _native.Engine:
    """The engine for calls that name none. For arrays on a GPU, "auto" is that GPU, and for others it is `or_else`."""
    gpu = _gpu_of(arrays) if device == "auto" else None
    device = or_else if device == "auto" else device
    folder = None if scratch_dir is None else os.fspath(scratch_dir)
    return _cached_engine(device if gpu is None else f"cuda:{gpu}", threads, memory_limit, folder, MOST_BYTES_KEPT)


def _segment(
    engine: _native.Engine,
    image: Array,
    mask: Array | None,
    seeds: Centres | Array | None,
    out: Array | None,
    dtype: object,
    progress: ProgressArgument,
    keep_centres: bool,
    time_stages: bool,
    options: Options,
) -> Segmentation:
    description = description_of(image)
    job = Segmenting(engine, _native.Options(options), image, mask, description)
    job.keep_centres = keep_centres
    job.time_stages = time_stages
    if dtype is not None:
        job.new_type = label_type_name(dtype, out)
    if seeds is not None:
        job.seeds = native_seeds(seeds)
    if progress is not None:
        job.callback = callback_for(progress)
    labels, summary = job.run(out)
    for warning in summary.warnings():
        warnings.warn(warning, SlicWarning, stacklevel=level_of_the_caller())
    if description and out is None and _xarray.is_data_array(image):
        labels = _xarray.Template.for_labels(image, job.plan).filled(labels, job.plan.label_description.record)
    return Segmentation(labels, summary, job.plan)


@uncompiled
def int64_labels(image: Array, mask: Array | None, device: str, options: Options, not_finite: str) -> Array:
    """The result of the functions that stand in for other packages'. Like those, it sees bare arrays and never warns.

    They lack some of the library's cures for samples that are NaN or infinite, so `not_finite` rewords that error.
    """
    image = as_array(image)
    if mask is not None:
        mask = View(mask) if isinstance(mask, ImageFile) else as_array(mask)
    job = Segmenting(shared_engine([image, mask], device), _native.Options(options), image, mask, None)
    job.new_type = "int64"
    try:
        labels, _ = job.run()
    except InputError as error:
        if error.first_not_finite is None:
            raise
        cause = f"the image has NaN or infinite samples, the first at {error.first_not_finite}"
        raise InputError(not_finite.format(cause)) from None
    return labels


@uncompiled
def segment(
    image: Array,
    *,
    mask: Array | None = None,
    seeds: Centres | Array | None = None,
    out: Array | None = None,
    dtype: object = None,
    progress: ProgressArgument = None,
    keep_centres: bool = False,
    time_stages: bool = False,
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    scratch_dir: Path | None = None,
    **options: Unpack[Options],
) -> Segmentation:
    """Segment an image, a volume or a stack of frames.

    Parameters
    ----------
    image : array
        Of any layout and real type. An array of PyTorch, CuPy or JAX stays where it is, and its labels are of the same
        kind. An h5py dataset, a Zarr array, a memory map or an `ImageFile` is read by slabs. An `ImageFile` or a
        `DataArray` brings its axes, colour space, nodata value and voxel size, which the options override. Masked
        samples are outside the mask.
    mask : array, optional
        Only the voxels where it is not zero are segmented. It has the image's shape without the channel axis. An
        `ImageFile` or a `DataArray` is laid on the image by its place.
    seeds : Centres or array, optional
        The centres of an earlier job, or a row of coordinates for each seed, in place of `n_segments`.
    out : array, optional
        Takes the labels, by slabs if it is stored. Its integers have at least 32 bits. If the job fails, what it holds
        is unspecified. It is refused if it is stored where an input is.
    dtype : uint32, int32 or int64
        The labels' type, by its name or as NumPy's or PyTorch's. In a signed one, the label before 0 is -1.
    progress : bool or function, optional
        True shows a percentage on standard error. A function is given a `Progress` after each step, and can cancel the
        job by raising an exception.
    keep_centres, time_stages : bool
        Whether the result has the final centres, and its summary each stage's time. Both cost time on a GPU.
    device, threads, memory_limit, scratch_dir
        As for `Engine`. For an image on a GPU, "auto" is that GPU.
    **options
        `n_segments`, `compactness` and the others that `Options` lists.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.kron(np.eye(2), np.ones((8, 8)))
    >>> result = segment(image, n_segments=4)
    >>> result.count, result.labels[::8, ::8].tolist()
    (4, [[1, 2], [3, 4]])
    """
    engine = shared_engine((image, mask, out), device, threads, memory_limit, scratch_dir)
    return _segment(engine, image, mask, seeds, out, dtype, progress, keep_centres, time_stages, options)


@uncompiled
def regions(
    labels: Segmentation | Array,
    *,
    background: int | Literal["auto"] | None = "auto",
    spacing: PerAxis | Literal["file"] | None = None,
    frames: int | str | None = "auto",
    nodata: float | Literal["none"] | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | str | None = None,
) -> Regions:
    """Find the regions of 2D or 3D labels, to measure, connect and paint them.

    Parameters
    ----------
    labels : Segmentation or array
        Whole numbers. The voxels that have one id are one region, whether or not they touch. Leave the labels unchanged
        while the regions are in use: if they are too large to keep, each call reads them again.
    background : int or None
        The id that is no region. By default it is the label before the first, where the labels record that. Otherwise
        it is -1 or 2^32 - 1 if that is there, as outside a mask with `start_label=0`, or else 0.
    spacing : float, sequence of float or "file", optional
        A voxel's lengths. Areas, centroids, principal axes and contacts are in their unit. "file" is the labels' own.
        By default they are 1, though filters follow the voxel size of the labels or the image.
    frames : int, str or None
        An axis of the labels, each index along which has regions of its own. By default it is the one they record.
    nodata : float or "none", optional
        The value of the images' missing samples, which their statistics leave out. By default it is each one's own.
    device, threads, memory_limit
        As for `Engine`. For labels on a GPU, "auto" is that GPU.

    Examples
    --------
    >>> found = regions([[7, 7, 0], [7, 9, 9]])
    >>> found.ids.tolist(), found.pool([[1, 2, 50], [3, 10, 20]]).tolist()
    ([7, 9], [[2.0], [15.0]])
    """
    array = labels.labels if isinstance(labels, Segmentation) else labels
    engine = shared_engine([array], device, threads, memory_limit)
    return Regions(engine, labels, background, spacing, frames, nodata)


@uncompiled
def components(
    classes: Segmentation | Array,
    *,
    min_size: int = 0,
    fill_holes: int = 0,
    background: int | Literal["auto"] | None = "auto",
    frames: int | str | None = "auto",
    nodata: float | Literal["none"] | None = None,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    scratch_dir: Path | None = None,
) -> Components:
    """Number the connected parts of each class, as `skimage.measure.label(classes, connectivity=1)` does.

    Parameters
    ----------
    classes : array
        Whole numbers in 2D or 3D, in any array that `segment` takes. A stored one is read by slabs, at any size.
    min_size : int
        Parts of fewer voxels become background.
    fill_holes : int
        Then each part of the background of up to this many voxels that touches only one class joins that class.
    background : int or None
        The value that makes no objects. By default it is 0, or for labels that record their first, the one before it.
    frames : int, str or None
        An axis, each index along which has objects of its own. By default it is the one that the classes record.
    nodata : float or "none", optional
        The value of missing voxels, which are background. By default it is the classes' own.
    out, device, threads, memory_limit, scratch_dir
        As for `segment`.

    Examples
    --------
    >>> components([[5, 5, 0, 5], [0, 7, 0, 5]]).labels.tolist()
    [[1, 1, 0, 2], [0, 3, 0, 2]]
    """
    array = classes.labels if isinstance(classes, Segmentation) else classes
    engine = shared_engine([array, out], device, threads, memory_limit, scratch_dir)
    return Classes(engine, classes, nodata).components(min_size, fill_holes, background, frames, out)
