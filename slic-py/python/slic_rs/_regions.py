"""From labels to tables, graphs and paintings."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _matching, _native, _outlines, _pooling, _table
from ._arrays import Array
from ._attempts import attempt
from ._description import Description
from ._files import ImageFile
from ._kinds import is_tensor
from ._labels import Labels, Nodata, described
from ._matching import Laid, Target
from ._merging import Grower, Hierarchy
from ._options import PerAxis
from ._outlines import Outlines, Table
from ._pooling import Reduce
from ._progress import ProgressArgument, callback_for
from ._results import Segmentation
from ._slabs import Reader
from ._tracing import uncompiled
from ._views import MaskedBy
from ._watch import Watch
from .errors import InputError, OptionError, SlicWarning

ChannelAxis = int | str


@dataclass(frozen=True, eq=False)
class Shapes:
    """The size and place of each of n regions with d axes."""

    sizes: Array
    """(n,): the voxels."""
    areas: Array
    """(n,): the area or the volume, in the spacing's unit."""
    centroids: Array
    """(n, d): the mean position, in the spacing's unit."""
    bounding_boxes: Array
    """(n, 2d): the least index along each axis, and then one more than the greatest along each."""


@dataclass(frozen=True, eq=False)
class Surfaces:
    """The faces of each region's voxels that touch another region, the background or the image's edge."""

    faces: Array
    """(n, d): their number across each axis."""
    areas: Array
    """(n,): their area, or in 2D their length, in the spacing's unit."""


@dataclass(frozen=True, eq=False)
class PrincipalAxes:
    """The axes of the ellipse or ellipsoid that has each region's second moments, the longest first."""

    lengths: Array
    """(n, d), in the spacing's unit."""
    directions: Array
    """(n, d, d): a unit vector for each length."""


@dataclass(frozen=True, eq=False)
class Intensities:
    """Statistics with a row for each region and a column for each channel."""

    mean: Array
    std: Array
    min: Array
    max: Array
    sum: Array


@dataclass(frozen=True, eq=False)
class FilterMeans:
    """Each region's means of three filters, each of shape (regions, scales, channels)."""

    gaussian: Array
    gradient: Array
    """The length of the Gaussian's gradient, per voxel of the finest axis."""
    laplacian: Array
    """The Gaussian's Laplacian, per square of such a voxel."""


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Each of the e pairs of regions that share a face, once."""

    edges: Array
    """(e, 2): the two regions' rows, the lower first, sorted. `Regions.ids` has their ids."""
    contacts: Array
    """(e,): the area of the shared faces, or in 2D the length of the shared sides."""
    frame_offsets: Array
    """Frame f has the edges from `frame_offsets[f]` up to `frame_offsets[f + 1]`."""
    colour_differences: Array | None = None
    """(e,), if an image was given: the Euclidean distance between the two regions' means."""
    boundary_contrasts: Array | None = None
    """(e,), if an image was given: the mean over the shared faces of the distance between a face's two voxels."""


@dataclass(frozen=True, eq=False)
class Majority:
    """Each region's commonest scribble."""

    values: Array
    """(n,): the commonest value but 0, and the lowest of equals. It is 0 for a region with no other."""
    shares: Array
    """(n,): the share of the region's voxels that have it."""


@dataclass(frozen=True, eq=False)
class Coarsening:
    """What has become of n regions that were merged."""

    labels: Array
    """`uint32`. They count from 1 in each frame, in the order of the lowest old ids, and the background is 0. After
    `grow` they are the markers' values."""
    new_ids: Array
    """(n,): the new label of each region."""
    counts: Array
    """The number of new labels in each frame."""
    _description: Description | None = field(default=None, repr=False)

    @property
    def count(self) -> int:
        """Their number in all frames together."""
        return int(self.counts.sum())


def _reals(values: Array, name: str, axes: int) -> NDArray[np.float64]:
    reals = _arrays.to_numpy(values, math.nan).astype(np.float64, casting="same_kind", copy=False)
    if reals.ndim != axes:
        raise InputError(f"the {name} have shape {reals.shape}, but must have {axes} {'axes' if axes > 1 else 'axis'}")
    return reals


def _native_graph(graph: Adjacency) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    given = _arrays.to_numpy(graph.edges)
    edges = given.astype(np.uint32, copy=False)
    if edges.ndim != 2 or (edges != given).any():
        raise InputError("the graph's edges must be pairs of the regions' rows")
    return edges, _reals(graph.contacts, "contacts", 1)


class Regions(Labels):
    """The regions of a label array. It comes from `regions`.

    Each region has a row in every result, in the order of the ids, and frame by frame. For labels of PyTorch, CuPy or
    JAX the results are of that kind and on that device, but for `table`. Paintings of a `DataArray` are one too. What
    is measured of a PyTorch tensor carries its gradient, unless it comes as NumPy's array.

    An image here has the labels' shape, with or without one more axis, `channel_axis`, and is any array that `segment`
    takes. By default that axis is the one that the image names, or else the last. An `ImageFile` or a `DataArray` is
    laid on the labels by its place, and labels of a crop take their part of the whole image. Missing and masked samples
    are left out of an image's statistics.
    """

    _is_in_this_process = True

    def __init__(
        self,
        engine: _native.Engine,
        labels: Segmentation | Array,
        background: int | Literal["auto"] | None,
        spacing: PerAxis | Literal["file"] | None,
        frames: int | str | None,
        nodata: Nodata = None,
    ) -> None:
        description = self._take_labels(labels, nodata)
        self._engine = engine
        self._limit = engine.memory_limit
        self._options = options = _native.RegionOptions(background, spacing, frames, nodata == "none")
        given = _arrays.readable(self._labels, self._limit, math.nan)
        self._reader = given if isinstance(given, Reader) else None
        with Watch(self._labels) as self._watch:
            self._native = attempt(lambda _: _native.Regions(engine, described(given, description), options), engine)
        if self._reader:
            self._reader.is_settled = True
        self._frame_axis = self._native.frame_axis()
        self._take_rows(*self._native.rows())

    def _take_rows(self, ids: NDArray[np.uint64], offsets: NDArray[np.int64]) -> None:
        self._ids = ids if self._kind.dtype(self._labels) == np.uint64 else ids.view(np.int64)
        self._offsets = offsets
        self._count = len(ids)
        self._frame_count = len(offsets) - 1
        self._most_in_a_frame = int(np.diff(offsets).max(initial=0))
        # Each voxel's row, for `slic_rs.torch._regions`.
        self._tensor_rows: dict[tuple[Any, bool], Any] = {}

    def _laid(self, image: Array, channel_axis: ChannelAxis | None) -> Laid:
        """An image on the labels' voxels. With no `channel_axis` it cannot have channels."""
        laid = _matching.as_it_is(image)
        shape = tuple(laid.samples.shape)
        axis = None if channel_axis is None else self._channel_axis(laid.description, shape, channel_axis)
        if self._placed and self._placed.grid:
            laid = _matching.laid_on(image, Target(self._placed.grid, self._template), axis)
        else:
            laid = laid._replace(channel_axis=axis)
        if isinstance(laid.samples, ImageFile) and laid.samples._uses_its_mask(self._nodata == "none"):
            laid = laid._replace(samples=MaskedBy(laid.samples, laid.samples._own_mask(), laid.channel_axis))
        if isinstance(self._nodata, float) and channel_axis is not None:
            laid = laid._replace(description=(laid.description or Description())._replace(nodata=self._nodata))
        return laid

    def _channel_axis(self, description: Description | None, shape: tuple[int, ...], asked: ChannelAxis) -> int | None:
        named = description.grid.channel_axis if description and description.grid else None
        if asked == "auto" and named is not None and (len(shape) > len(self.shape) or shape[named] == 1):
            return named
        if len(shape) <= len(self.shape):
            return None
        return _native.channel_axis(description, shape, -1 if asked == "auto" else asked)

    @uncompiled
    def _measure(self, name: str, image: Laid | None = None, *arguments: Any) -> Any:
        """Call the extension's method of this name."""
        method = getattr(self._native, name)
        if image is None:
            return self._run(lambda: method(*arguments))
        given = _arrays.readable(image.samples, self._limit, math.nan)
        axis = -1 if image.channel_axis is None else image.channel_axis
        return self._run(lambda: method(described(given, image.description), axis, *arguments), [image.samples])

    def _measures(self, fields: dict[str, NDArray[Any]], image: Array, laid: Laid) -> dict[str, Array]:
        """Measures of an image in the labels' kind, with the gradient if both are tensors."""
        measures = self._like_labels(fields)
        if not (is_tensor(image) and image.requires_grad and is_tensor(self._labels)):
            return measures
        from .torch._measures import with_gradients

        return with_gradients(self, laid.samples, -1 if laid.channel_axis is None else laid.channel_axis, measures)

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<{len(self)} Regions of shape {self.shape}>"

    @property
    def ids(self) -> Array:
        """The id of each row."""
        return self._kind.from_numpy(self._labels, self._ids.copy())

    @property
    def frame_offsets(self) -> Array:
        """Frame f has the rows from `frame_offsets[f]` up to `frame_offsets[f + 1]`."""
        return self._kind.from_numpy(self._labels, self._offsets.copy())

    def shapes(self) -> Shapes:
        """Measure each region's size, centroid and bounding box."""
        return Shapes(**self._like_labels(self._measure("shapes")))

    def surfaces(self) -> Surfaces:
        """Measure each region's surface, or in 2D the length of its exact outline."""
        return Surfaces(**self._like_labels(self._measure("surfaces")))

    def outlines(self, *, simplify: float = 0, table: Table | None = None) -> Outlines:
        """Give each region of 2D labels as polygons, as `slic_rs.outlines` does. With frames, each has a `frame`."""
        has_frames = self._frame_axis is not None
        grid = self._description.grid or _native.Grid.bare(self.shape)
        if sum(length > 1 for axis, length in enumerate(self.shape) if axis != self._frame_axis) > 2:
            raise InputError(f"labels of shape {self.shape} are a volume; give slic_rs.outlines a slice of it")
        plane = _native.Plane(grid, self._frame_axis, 0 if has_frames else None, None)
        frames = _table.rows(self._ids, self._offsets)["frame"] if has_frames else None
        return self._outlines(plane, simplify, table, frames)

    def _outlines(
        self, plane: _native.Plane, simplify: float, table: Table | None, frames: NDArray[Any] | None
    ) -> Outlines:
        """`frames` has the frame of each region, if the labels are or come from a stack."""
        properties = {} if frames is None or self._frame_axis is None else {"frame": frames.tolist()}
        if table is not None:
            properties = _outlines.joined(table, self._ids, frames) | properties
        if plane.warning:
            warnings.warn(plane.warning, SlicWarning, stacklevel=3)
        arrays = self._measure("outlines", None, plane, simplify)
        return Outlines(self._ids.copy(), **arrays, crs=plane.crs, properties=properties)

    def principal_axes(self) -> PrincipalAxes:
        """Find each region's principal axes."""
        return PrincipalAxes(**self._like_labels(self._measure("principal_axes")))

    def adjacency(self, image: Array | None = None, *, channel_axis: ChannelAxis = "auto") -> Adjacency:
        """Find the pairs of regions that share a face, and how much an image differs across each.

        The background touches nothing, and nor do two frames.
        """
        if image is None:
            return Adjacency(**self._like_labels(self._measure("adjacency")))
        laid = self._laid(image, channel_axis)
        return Adjacency(**self._measures(self._measure("weighted_adjacency", laid), image, laid))

    def intensities(self, image: Array, *, channel_axis: ChannelAxis = "auto") -> Intensities:
        """Measure an image over each region."""
        laid = self._laid(image, channel_axis)
        return Intensities(**self._measures(self._measure("intensities", laid), image, laid))

    def pool(
        self, image: Array, *, reduce: Reduce = "mean", padded: bool = False, channel_axis: ChannelAxis = "auto"
    ) -> Array:
        """Give the mean, the sum or the maximum of an image over each region, with a column for each channel.

        A floating-point tensor of PyTorch's gives one of its type, with its gradient, without leaving its device and
        its stream. Any other image gives `float64`.

        Parameters
        ----------
        image : array
            It may lie on a coarser grid whose lengths divide the labels', as a transformer's patches do.
        reduce : "mean", "sum" or "max"
            The voxels that tie for a maximum share its gradient equally.
        padded : bool
            Gives a `Padded` in place of one table: `values` of (frames, K, channels), and a `mask` of (frames, K).
        channel_axis : int or str
            By default it is the last, or else the one before the spatial axes if only that fits.
        """
        _pooling.check_reduce(reduce)
        if is_tensor(image) and image.is_floating_point() and self._is_in_this_process:
            from .torch import _regions

            return _regions.pool(self, image, reduce, padded, channel_axis)
        return _pooling.pool_any(self, image, reduce, padded, channel_axis)

    def gradient_histograms(self, image: Array, bins: int, *, channel_axis: ChannelAxis = "auto") -> Array:
        """Give each region's histogram of gradient directions over the last two axes, weighted by their lengths."""
        laid = self._laid(image, channel_axis)
        histograms = self._measure("gradient_histograms", laid, bins)
        return self._measures({"histograms": histograms}, image, laid)["histograms"]

    def filter_means(
        self,
        image: Array,
        scales: Sequence[float] = (1, 2, 4, 8),
        *,
        channel_axis: ChannelAxis = "auto",
        progress: ProgressArgument = None,
    ) -> FilterMeans:
        """Give each region's means of a Gaussian, its gradient's length and its Laplacian, without holding them.

        They are SciPy's `gaussian_filter`, `gaussian_gradient_magnitude` and `gaussian_laplace`, in single precision
        and with no gradient for PyTorch. A scale is in voxels along the finest axis, and is as wide in space along the
        others, by the spacing if that was given, or else by the voxel size of the labels or the image. Where it is
        under 0.8 voxels, derivatives are central differences. Missing samples are left out. `progress` is as for
        `segment`.
        """
        found = self._measure("filter_means", self._laid(image, channel_axis), scales, callback_for(progress))
        return FilterMeans(**self._like_labels(found))

    def _neighbour_means(self, values: NDArray[np.float64], graph: Adjacency) -> NDArray[np.float64]:
        means: NDArray[np.float64] = self._measure("neighbour_means", None, _native_graph(graph), values)
        return means

    def neighbour_means(self, values: Array, graph: Adjacency | None = None) -> Array:
        """Give the mean of some values over each region's neighbours, weighted by their contacts.

        `values` has one value or one row for each region. NaN is left out, and a region that then has no neighbour
        keeps its own value. Give the `adjacency` as `graph` if you have it.
        """
        given = _arrays.to_numpy(values, math.nan)
        table = _reals(given[:, None] if given.ndim == 1 else given, "values", 2)
        means = self._neighbour_means(table, graph or self.adjacency())
        return self._kind.from_numpy(self._labels, means.reshape(given.shape))

    def _smooth(self, probabilities: NDArray[np.float64], graph: Adjacency, strength: float) -> NDArray[np.float64]:
        arrays = _native_graph(graph)
        given = graph.colour_differences
        differences = np.zeros(len(arrays[1])) if given is None else _reals(given, "colour differences", 1)
        smoothed: NDArray[np.float64] = self._measure("smooth", None, arrays, differences, probabilities, strength)
        return smoothed

    def smooth(self, probabilities: Array, graph: Adjacency, *, smoothing: float = 1) -> Array:
        """Smooth the probabilities of classes, so that regions follow the neighbours that look like them.

        `probabilities` has a row for each region and a column for each class. `graph` comes from `adjacency(image)`;
        without an image all neighbours look alike. `smoothing` is the strength, from 0 to 1000.
        """
        smoothed = self._smooth(_reals(probabilities, "probabilities", 2), graph, smoothing)
        return self._kind.from_numpy(self._labels, smoothed)

    def majority(self, scribbles: Array) -> Majority:
        """Find each region's commonest value other than 0 in an image of whole numbers."""
        return Majority(**self._like_labels(self._measure("majority", self._laid(scribbles, None))))

    def table(
        self,
        image: Array | None = None,
        *,
        features: Mapping[str, Array] | None = None,
        axes: bool = False,
        perimeter: bool = False,
        channel_names: bool = False,
        hog_bins: int | None = None,
        scales: Sequence[float] | None = None,
        neighbour_means: bool = False,
        majority: Array | None = None,
        channel_axis: ChannelAxis = "auto",
    ) -> dict[str, NDArray[Any]]:
        """Give the columns of `slic regions`, for `pandas.DataFrame`. Those of `regionprops_table` have its names.

        If the labels or the image have a place or a voxel size, the last columns are in its coordinates and unit.

        Parameters
        ----------
        image : array, optional
            Adds `intensity_mean`, `_std`, `_min` and `_max`.
        features : dict, optional
            Adds the same for more images, under their names.
        axes : bool
            Adds the principal axes.
        perimeter : bool
            Adds `perimeter_crack`, or in 3D `surface`; see `surfaces`.
        channel_names : bool
            Ends the columns of channels in the names that an `ImageFile` or a `DataArray` gives those.
        hog_bins : int, optional
            Adds the image's histograms of gradients.
        scales : sequence of float, optional
            Adds the image's `filter_means`, as `intensity_gaussian_1` and so on.
        neighbour_means : bool
            Adds the `neighbour_means` of each column that is measured in an image, as `neighbour_intensity_mean`.
        majority : array, optional
            Adds the commonest of these scribbles, and its share.
        channel_axis : int or str
            Of the images that have one more axis than the labels.
        """
        if image is None and (hog_bins is not None or scales is not None):
            raise OptionError(f"{'scales' if hog_bins is None else 'hog_bins'} needs an image")
        if image is not None and "intensity" in (features or {}):
            raise OptionError("the name 'intensity' is the image's; give the feature another")
        table = _table.rows(self._ids, None if self._frame_axis is None else self._offsets)
        shapes = self._measure("shapes")
        table |= _table.shapes(shapes)
        images = {**({} if image is None else {"intensity": image}), **(features or {})}
        of_images: _table.Columns = {}
        names_of = {}
        for name, each in images.items():
            laid = self._laid(each, channel_axis)
            names = self._channel_names(each, channel_axis) if channel_names else []
            names_of[name] = None if laid.channel_axis is None else names
            of_images |= _table.statistics(name, self._measure("intensities", laid), names_of[name])
        table |= of_images
        if axes:
            table |= _table.principal_axes(self._measure("principal_axes"))
        if hog_bins is not None:
            histograms = self._measure("gradient_histograms", self._laid(image, channel_axis), hog_bins)
            of_images |= _table.numbered("hog", histograms)
        if scales is not None:
            means = self._measure("filter_means", self._laid(image, channel_axis), scales, None)
            of_images |= _table.filter_means(means, _native.checked_scales(scales), names_of["intensity"])
        table |= of_images
        if neighbour_means and of_images:
            graph = Adjacency(**self._measure("adjacency"))
            means = self._neighbour_means(np.column_stack(list(of_images.values())), graph)
            table |= {f"neighbour_{name}": column for name, column in zip(of_images, means.T, strict=True)}
        if majority is not None:
            table |= _table.majority(self._measure("majority", self._laid(majority, None)))
        surfaces = self._measure("surfaces") if perimeter else None
        if surfaces:
            table |= _table.surfaces(surfaces)
        return table | self._placed_columns(
            None if image is None else self._laid(image, channel_axis), shapes, surfaces
        )

    def _channel_names(self, image: Array, asked: ChannelAxis) -> list[str]:
        own = _matching.as_it_is(image)
        return _matching.channel_names_of(image, self._channel_axis(own.description, tuple(own.samples.shape), asked))

    def _placed_columns(
        self, image: Laid | None, shapes: _table.Columns, surfaces: _table.Columns | None
    ) -> _table.Columns:
        """The columns in the coordinates of the labels, or else in those of the image."""
        grids = [self._description.grid]
        if image and image.description and image.description.grid:
            grids.append(image.description.grid.without_channels(image.channel_axis))
        faces = surfaces["faces"].astype(np.uint64) if surfaces else None
        measured = self._offsets.tolist(), shapes["sizes"].astype(np.uint64), shapes["centroids"], faces
        for grid in grids:
            if grid is None or tuple(grid.shape) != self.shape:
                continue
            if columns := _native.placed_columns(grid, self._frame_axis, self._options, *measured):
                return dict(columns)
        return {}

    def _painted(self, values: Array, fill: float, out: Array | None) -> Array:
        values = _arrays.to_numpy(values, fill)
        dtype = values.dtype
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            raise TypeError(f"the values have the type {dtype}, but must be real numbers of up to 64 bits")
        with np.errstate(invalid="ignore"):
            background = np.array(fill).astype(dtype)
        if dtype.kind != "f" and background.item() != fill:
            raise OptionError(f"fill is {fill}, which the values' type, {dtype}, cannot hold")
        # The fill is the last of these. As a copy, they cannot share memory with `out`.
        levels = np.append(values, background)
        if out is None:
            levels = self._kind.narrowed(self._labels, levels)
        bits = levels.view(f"u{levels.itemsize}")

        def write(canvas: Array) -> None:
            self._native.paint(bits[:-1].reshape(values.shape), int(bits[-1]), canvas)

        return self._fill(write, out, self.shape + values.shape[1:], levels.dtype)

    def _check_values(self, shape: Sequence[int]) -> None:
        padded = (self._frame_count, self._most_in_a_frame)
        if not (len(shape) in (1, 2) and shape[0] == self._count) and not (len(shape) == 3 and shape[:2] == padded):
            raise InputError(
                f"the values have shape {tuple(shape)}, but there are {self._count} regions; give one value or "
                f"one row for each, or rows that are padded to {padded}"
            )

    def paint(self, values: Array, fill: float = 0, *, channel_axis: int = -1, out: Array | None = None) -> Array:
        """Give each voxel its region's value, and the background `fill`.

        `values` has one value or one row for each region, or is padded as `pool` pads it. Rows become the painting's
        `channel_axis`. It has the values' type, and `fill` where they are masked. `out` may be stored, and is then
        written by slabs.

        A tensor of PyTorch's gives one with its gradient, without leaving its device and its stream.
        """
        if is_tensor(values) and (out is None or is_tensor(out)) and self._is_in_this_process:
            from .torch import _regions

            self._check_values(values.shape)
            painted = _regions.paint(self, values, fill, channel_axis)
            return painted if out is None else _regions.copy_into(out, painted)
        return self._paint_any(values, fill, channel_axis, out)

    @uncompiled
    def _paint_any(self, values: Array, fill: float, channel_axis: int, out: Array | None) -> Array:
        values = _arrays.to_numpy(values, fill)
        self._check_values(values.shape)
        if values.ndim == 3:
            values = values[_pooling.padding_mask(self._offsets)]
        axes = len(self.shape)
        if values.ndim > 1 and _pooling.Axes.beside(axes, None, channel_axis).channels != axes:
            if out is not None or self._template is not None:
                raise OptionError(f"channel_axis is {channel_axis}, but must be the last with out or for a DataArray")
            return self._kind.moved_axis(self._painted(values, fill, None), -1, channel_axis)
        painting = self._painted(values, fill, out)
        return painting if out is not None else self._like_template(painting)

    def coarsen(
        self,
        image: Array,
        *,
        count: int | None = None,
        threshold: float | None = None,
        channel_axis: ChannelAxis = "auto",
        out: Array | None = None,
    ) -> Coarsening:
        """Merge regions that touch and have like means in an image. These regions stay as they are.

        Give either `count`, the regions to leave in each frame, or `threshold`: regions then merge while their means
        are less than that apart, in the samples' own unit.
        """
        if (count is None) == (threshold is None):
            raise OptionError("give either count or threshold")
        laid = self._laid(image, channel_axis)
        if out is not None:
            _arrays.check_out(out, [self._labels, _arrays.as_array(image)])
        found = self._measure("coarsening", laid, count, threshold)
        if count is not None and (others := found["counts"][found["counts"] != count]).size:
            message = f"count is {count}, but the nearest that these regions allow is {others[0]}"
            warnings.warn(message, SlicWarning, stacklevel=2)
        return self._coarsening(found, out)

    def _coarsening(self, found: dict[str, NDArray[Any]], out: Array | None) -> Coarsening:
        labels = self._painted(found["new_ids"], 0, out)
        if out is None:
            labels = self._like_template(labels, 1)
        return Coarsening(labels, **self._like_labels(found), _description=self._description_of_labels(1))

    def hierarchy(self, image: Array, *, channel_axis: ChannelAxis = "auto") -> Hierarchy:
        """Merge regions that touch all the way, by Ward's rule. The result can be cut at any count in milliseconds."""
        native = self._measure("hierarchy", self._laid(image, channel_axis))
        return Hierarchy(native, partial(self._kind.from_numpy, self._labels))

    def grower(self, image: Array, *, channel_axis: ChannelAxis = "auto") -> Grower:
        """Weigh the regions' boundaries in an image, so that markers can be grown again and again."""
        native = self._measure("grower", self._laid(image, channel_axis))
        return Grower(native, partial(self._kind.from_numpy, self._labels))

    def grow(
        self, image: Array, markers: Array, *, channel_axis: ChannelAxis = "auto", out: Array | None = None
    ) -> Coarsening:
        """Spread markers over the regions, across the weakest boundaries in an image first.

        `markers` has the labels' shape, a number for each object, and 0 elsewhere. A region starts with its commonest
        one. Markers stop only at each other and at the background, so mark what lies around the objects too.
        """
        laid = self._laid(image, channel_axis)
        marks = self._laid(markers, None)
        if out is not None:
            _arrays.check_out(out, [self._labels, _arrays.as_array(image), _arrays.as_array(markers)])
        given_image = _arrays.readable(laid.samples, self._limit, math.nan)
        given_markers = _arrays.readable(marks.samples, self._limit, math.nan)
        axis = -1 if laid.channel_axis is None else laid.channel_axis

        def growth() -> tuple[dict[str, NDArray[Any]], int]:
            image = described(given_image, laid.description)
            return self._native.growth(image, axis, described(given_markers, marks.description))

        found, outvoted = self._run(growth, [laid.samples, marks.samples])
        if outvoted:
            cause = "left out for sharing a region with another; smaller regions would keep them apart"
            warnings.warn(f"{outvoted} marker{'s' * (outvoted > 1)} {cause}", SlicWarning, stacklevel=2)
        return self._coarsening(found, out)

    def rows_of(self, ids: Array, frame: int = 0) -> NDArray[np.int64]:
        """Give the row of each of some labels of a frame, or -1 where there is none, as for the background.

        `ids` may be the label under a click, or the slice in view: `np.append(values, fill)[rows]` then paints it.
        """
        if not 0 <= frame < len(self._offsets) - 1:
            raise OptionError(f"frame is {frame}, but must be from 0 to {len(self._offsets) - 2}")
        first, end = self._offsets[frame : frame + 2]
        known = self._ids[first:end]
        ids = _arrays.to_numpy(ids, -1)
        if first == end:
            return np.full(ids.shape, -1, np.int64)
        with np.errstate(invalid="ignore"):
            sought = ids.astype(known.dtype)
        places = np.searchsorted(known[:-1], sought)
        return np.where((known[places] == sought) & (sought == ids), first + places, -1)

    def relabel(self, first: int = 1, *, out: Array | None = None) -> Array:
        """Give `uint32` labels that count up from `first` in each frame. The background is the number before."""
        dtype = np.dtype(_arrays.label_type(out))
        labels = self._fill(lambda canvas: self._native.relabel(first, canvas), out, self.shape, dtype)
        return labels if out is not None else self._like_template(labels, first)
