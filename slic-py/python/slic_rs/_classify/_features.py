"""The features of a scan's regions, which are made once and classified again and again."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from .. import _native, _storage, _table
from .._arrays import Array
from .._description import Description
from .._engine import regions as find_regions
from .._files import ImageFile
from .._matching import Laid
from .._options import PerAxis
from .._progress import ProgressArgument, Reporter
from .._regions import Adjacency, Regions
from .._results import Segmentation
from .._watch import Watch
from ..errors import InputError, OptionError
from ._classification import Classification
from ._estimator import spreads_of
from ._model import Model
from ._recipe import FILTERS, STATISTICS, Recipe, recorded_options, segment_options
from ._scribbles import Scribbles, marks_of

USUAL_SCALES = (1, 2, 4, 8)
# The shares of the work that are done before and after the filters.
BEFORE_FILTERS = 0.25
AFTER_FILTERS = 0.95
# About how many regions stand for the whole scan.
SAMPLE_ROWS = 4096


class FeatureOptions(TypedDict, total=False):
    """The keywords of `features`."""

    scales: Sequence[float] | None
    spacing: PerAxis | Literal["file"] | None
    channel_axis: int | str | None
    frames: int | str | None
    background: int | Literal["auto"] | None
    nodata: float | Literal["none"] | None
    progress: ProgressArgument
    device: str
    threads: int | None
    memory_limit: int | str | None


def paths_of(*arrays: Array) -> list[str]:
    """The files in which some arrays are stored."""
    return [place.path for array in arrays for place in _storage.places_of(array) if place.path]


def channel_names_of(image: Array, names: list[str]) -> list[str] | None:
    """Those that tell channels apart. The names of files, and that of a lone channel, change from scan to scan."""
    are_files = isinstance(image, ImageFile) and len(image._part.paths) > 1
    return names if len(names) > 1 and not are_files else None


def _recorded(regions: Regions) -> dict[str, Any]:
    """The options of the segmentation that made some regions."""
    description = regions._source._description if regions._source else regions._placed
    return recorded_options(description.record if description else None)


def regions_of(labels: Regions | Segmentation | Array, options: FeatureOptions) -> Regions:
    not_of_regions = ("scales", "channel_axis", "progress")
    keywords: dict[str, Any] = {name: value for name, value in options.items() if name not in not_of_regions}
    if not isinstance(labels, Regions):
        return find_regions(labels, **keywords)
    for name, value in keywords.items():
        if value is not None and value != "auto":
            raise OptionError(f"{name} cannot be given with a Regions, which has its own")
    return labels


def _grid_of(image: Laid) -> _native.Grid | None:
    grid = image.description.grid if image.description else None
    return grid.without_channels(image.channel_axis) if grid else None


def _voxel_steps(regions: Regions, image: Laid) -> list[float]:
    """A voxel's length along each axis of a frame, as a multiple of the finest. An axis of one voxel has 1."""
    lengths = regions._options.spacing()
    for grid in (regions._description.grid, _grid_of(image)):
        if lengths is None and grid and tuple(grid.shape) == regions.shape:
            lengths = grid.voxel_size(regions._frame_axis)
    is_long = np.array([length > 1 for axis, length in enumerate(regions.shape) if axis != regions._frame_axis])
    along_each = np.broadcast_to(lengths or 1.0, is_long.shape)
    # Single precision makes the ratios the same in any unit.
    ratios = np.float32(along_each / along_each.min(where=is_long, initial=np.inf))
    return [float(step) for step in np.where(is_long, ratios, 1)]


def _lean_graph(regions: Regions, image: Laid) -> Adjacency:
    """Only what means over neighbours and smoothing need."""
    found = regions._measure("weighted_adjacency", image)
    edges = found["edges"].astype(np.uint32)
    return Adjacency(edges, found["contacts"], found["frame_offsets"], found["colour_differences"])


def _check_model(model: object) -> None:
    if model is not None and not isinstance(model, Model):
        raise TypeError(f"model is {model!r}, but must be a Model, such as result.model or Model.load(path)")


class Features:
    """What a classifier sees of each region of a scan. It comes from `features`, and any threads may use it at once."""

    regions: Regions
    """The regions, to whose rows all results belong."""
    values: NDArray[np.float64]
    """A row for each region. It is NaN for one whose samples are all missing."""
    names: list[str]
    """The columns' names, as in `slic regions`."""

    def __init__(
        self, image: Array, labels: Regions | Segmentation | Array, options: FeatureOptions, model: Model | None = None
    ) -> None:
        """A `model` that does not suit the scan is refused before the image is read."""
        for name in options.keys() - FeatureOptions.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument '{name}'")
        _check_model(model)
        scales = options.get("scales")
        if scales is None:
            scales = model.scales if model else USUAL_SCALES
        scales = _native.checked_scales(scales)
        report = Reporter(options.get("progress"))
        report("regions", 0)
        self.regions = regions_of(labels, options)
        if len(self.regions) == 0:
            raise InputError("the labels have no regions")
        channel_axis = options.get("channel_axis", "auto")
        laid = self.regions._laid(image, channel_axis)
        if laid.description is None:
            # NaN is missing in an image that has a description. Otherwise it would spread as far as the filters reach.
            laid = laid._replace(description=Description())
        self._take_place(image, laid)
        steps = _voxel_steps(self.regions, laid)
        if max(steps) > 1 and not isinstance(labels, Regions) and options.get("spacing") is None:
            # Contacts should follow the voxel size too, which is only known once the frames are. The first regions go
            # first, since they count against the same memory.
            del self.regions
            self.regions = regions_of(labels, options | {"spacing": steps})

        self._sizes: NDArray[np.int64] = self.regions._measure("shapes")["sizes"]
        names = [] if channel_axis is None else self.regions._channel_names(image, channel_axis)
        self._recipe = self._recipe_for(laid, scales, steps, channel_names_of(image, names))
        if model:
            model._recipe.check(self._recipe)
        with Watch(laid.samples):
            self._measure(laid, report)
        report("neighbours", 1)

    def _take_place(self, image: Array, laid: Laid) -> None:
        """Results lie where the labels do, or else where the image does."""
        self._paths = paths_of(image, self.regions._labels)
        self._description = self.regions._description
        grid = _grid_of(laid)
        if self.regions._placed is None and grid and tuple(grid.shape) == self.regions.shape:
            self._description = self._description._replace(grid=grid)

    def _recipe_for(
        self, laid: Laid, scales: list[float], steps: list[float], channel_names: list[str] | None
    ) -> Recipe:
        regions = self.regions
        shape = [length for axis, length in enumerate(regions.shape) if axis != regions._frame_axis]
        axes = max(sum(length > 1 for length in shape), 1)
        return Recipe(
            scales=scales,
            axes=axes,
            channels=1 if laid.channel_axis is None else int(laid.samples.shape[laid.channel_axis]),
            channel_names=channel_names,
            segment_options=segment_options(_recorded(regions), float(self._sizes.mean()), steps, axes),
            spacing=steps if max(steps) > 1 else None,
            channel_axis=laid.channel_axis,
            frames=regions._frame_axis,
        )

    def _measure(self, laid: Laid, report: Reporter) -> None:
        regions = self.regions
        scales = self._recipe.scales
        report("graph", BEFORE_FILTERS / 3)
        self._graph = _lean_graph(regions, laid)
        report("intensities", 2 * BEFORE_FILTERS / 3)
        intensities = regions._measure("intensities", laid)
        self._has_samples = ~np.isnan(intensities["min"][:, 0])
        intensities = {name: intensities[name] for name in STATISTICS}
        filters = regions._measure("filter_means", laid, scales, report.between(BEFORE_FILTERS, AFTER_FILTERS))

        channel_names: list[str] | None = None if laid.channel_axis is None else []
        columns = _table.of_channels("intensity", intensities, channel_names)
        columns |= _table.filter_means({name: filters[name] for name in FILTERS}, scales, channel_names)
        self.names = [*columns, *(f"neighbour_{name}" for name in columns)]
        self.values = np.empty((len(regions), len(self.names)))
        own, of_neighbours = np.hsplit(self.values, 2)
        np.stack(list(columns.values()), axis=1, out=own)
        del intensities, filters, columns
        if (wrong := np.flatnonzero(self._has_samples & ~np.isfinite(own).all(axis=1))).size:
            raise InputError(
                f"the image has infinite or enormous samples in or near region {regions._ids[wrong[0]]}; "
                "make them NaN, or give their value as nodata"
            )
        of_neighbours[...] = regions._neighbour_means(own, self._graph)
        self.values[~self._has_samples] = np.nan
        self.values.flags.writeable = False

        measured = np.flatnonzero(self._has_samples)
        self._sample = self.values[measured[:: len(measured) // SAMPLE_ROWS + 1]]
        self._spreads = spreads_of(self._sample) if len(measured) else np.zeros(len(self.names))

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<{len(self.names)} Features of {len(self)} regions>"

    def marks(self, scribbles: Scribbles | Array) -> NDArray[np.uint32]:
        """Give each region's commonest scribble, the lowest of equals, or else 0."""
        return marks_of(self.regions, self._sizes, scribbles).classes

    def classify(
        self,
        scribbles: Scribbles | Array | None,
        *,
        model: Model | None = None,
        estimator: Any = None,
        smoothing: float | None = None,
    ) -> Classification:
        """Do what `slic_rs.classify` does, without reading the image again."""
        _check_model(model)
        if model:
            model._recipe.check(self._recipe)
        marked = np.empty(0, np.intp)
        classes = np.empty(0, np.uint32)
        weights = np.empty(0)
        paths = self._paths
        if scribbles is not None:
            marks = marks_of(self.regions, self._sizes, scribbles)
            marked = np.flatnonzero((marks.classes != 0) & self._has_samples)
            classes = marks.classes[marked]
            # A stroke that crosses a region counts in full. One that grazes it may well mean its neighbour.
            weights = np.minimum(marks.voxels[marked] / self._sizes[marked] ** (1 / self._recipe.axes), 1)
            paths = paths + ([] if isinstance(scribbles, Scribbles) else paths_of(scribbles))
        if model and len(marked) == 0:
            model._warn_if_unlike(self._sample)
        rows = self.values[marked]
        model = Model._learnt(model, self._recipe, self._spreads, rows, classes, weights, estimator, smoothing)

        fitted = model._fit()
        probabilities = fitted.probabilities(self.values, self._has_samples)
        certain = classes[:, None] == fitted.class_values
        probabilities[marked] = certain
        probabilities = self.regions._smooth(probabilities, self._graph, model.smoothing)
        probabilities[marked] = certain
        probabilities[~self._has_samples] = 0
        return Classification(self, model, probabilities, paths)


def features(image: Array, labels: Regions | Segmentation | Array, **options: Unpack[FeatureOptions]) -> Features:
    """Measure what a classifier needs of each region of a scan, at any size. `Features.classify` is then quick.

    The features are each channel's mean and deviation, its `Regions.filter_means`, and the `Regions.neighbour_means` of
    all those. NaN samples are missing.

    Parameters
    ----------
    image : array
        Any that `Regions` measures.
    labels : Segmentation, array or Regions
        Its superpixels or supervoxels.
    scales : sequence of float
        Those of the filters, in voxels along the finest axis. They are 1, 2, 4 and 8 by default.
    spacing : float, sequence of float or "file", optional
        A voxel's lengths. By default they are those of the segmentation, the labels or the image.
    channel_axis, frames, background, nodata, device, threads, memory_limit
        As for `regions` and its methods.
    progress : bool or function, optional
        As for `segment`.
    """
    return Features(image, labels, options)


def classify(
    image: Array,
    labels: Regions | Segmentation | Array,
    scribbles: Scribbles | Array | None,
    *,
    model: Model | None = None,
    estimator: Any = None,
    smoothing: float | None = None,
    **options: Unpack[FeatureOptions],
) -> Classification:
    """Learn classes from a few scribbles, and give one to every region. It needs `pip install 'slic-rs[classify]'`.

    After a correction, `result.features.classify(scribbles)` only fits and smooths again.

    Parameters
    ----------
    image, labels, **options
        As for `features`.
    scribbles : array or Scribbles
        It has the labels' shape, a whole number from 1 for each class, and 0 elsewhere. A region that is scribbled
        keeps its commonest class.
    model : Model, optional
        What was learnt from other scans, to learn from as well. The scribbles may then be None.
    estimator : object, optional
        One with `fit`, and `predict_proba` or `predict`, as in scikit-learn. A copy is fitted, to standardised
        features. The default is the model's, or else forests and a linear model, which vote.
    smoothing : float, optional
        The strength of `Regions.smooth`, where 0 is none. The default is the model's, or else 1.
    """
    if scribbles is None and model is None:
        raise InputError("there are no scribbles, and no model")
    return Features(image, labels, options, model).classify(
        scribbles, model=model, estimator=estimator, smoothing=smoothing
    )
