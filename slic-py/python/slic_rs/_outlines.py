"""Regions as polygons."""

import gc
import math
import operator
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from .errors import InputError, SlicWarning

Feature = dict[str, Any]
Table = Mapping[str, ArrayLike]


@dataclass(frozen=True, eq=False, repr=False)
class Outlines:
    """Each of n regions as valid polygons, in the order of the ids. It comes from `outlines` or `Regions.outlines`.

    It is a GeoJSON FeatureCollection through `__geo_interface__`, and a sequence of its features. The arrays are
    laid out as `shapely.from_ragged_array` and GeoArrow take polygons in several parts, which is far quicker.
    """

    ids: NDArray[Any]
    """(n,): each region's label."""
    coordinates: NDArray[np.float64]
    """(points, 2): x and y on the map, or else in the whole image's pixels. Each ring ends with its first point."""
    ring_offsets: NDArray[np.int64]
    """Ring r has the points from `ring_offsets[r]` up to `ring_offsets[r + 1]`."""
    polygon_offsets: NDArray[np.int64]
    """The same for each polygon's rings: the outer one, and then its holes."""
    region_offsets: NDArray[np.int64]
    """The same for each region's polygons."""
    crs: str | None = None
    """The map's coordinate reference system, as "EPSG:32633" or as well-known text."""
    properties: dict[str, list[Any]] = field(default_factory=dict)
    """Each region's values beside its label, by name."""

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Outlines of {len(self)} regions>"

    def __getitem__(self, index: int) -> Feature:
        row = range(len(self))[operator.index(index)]
        return self._features(row, row + 1)[0]

    def __iter__(self) -> Iterator[Feature]:
        for start in range(0, len(self), 256):
            yield from self._features(start, start + 256)

    @property
    def offsets(self) -> tuple[NDArray[np.int64], ...]:
        """The three lists of offsets, for `shapely.from_ragged_array`."""
        return self.ring_offsets, self.polygon_offsets, self.region_offsets

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        # The collector would search the millions of new tuples over and over, and they make no cycles.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return {"type": "FeatureCollection", "features": self._features(0, len(self))}
        finally:
            if was_collecting:
                gc.enable()

    def _features(self, start: int, stop: int) -> list[Feature]:
        regions = self.region_offsets[start : stop + 1]
        geometries = _native.geometries(self.coordinates, self.ring_offsets, self.polygon_offsets, regions)
        names = ["label", *self.properties]
        columns = [self.ids[start:stop].tolist(), *(values[start:stop] for values in self.properties.values())]
        return [
            {"type": "Feature", "properties": dict(zip(names, row, strict=True)), "geometry": geometry}
            for geometry, row in zip(geometries, zip(*columns, strict=True), strict=True)
        ]


def joined(table: Table, ids: NDArray[Any], frames: NDArray[Any] | None) -> dict[str, list[Any]]:
    """A table's other columns, in the order of the regions that have these labels and lie in these frames."""
    if not hasattr(table, "keys"):
        raise TypeError(f"table is a {type(table).__name__}, but must be a dict of columns or a pandas DataFrame")
    columns = {str(name): _values(table[name]) for name in table}
    labels = columns.pop("label", None)
    if labels is None or any(len(values) != len(labels) for values in columns.values()):
        raise InputError("the table must have a column 'label', and as many values in each other column")
    keys, wanted = labels, ids.tolist()
    if frames is not None and "frame" in columns:
        keys = list(zip(columns["frame"], labels, strict=True))
        wanted = list(zip(frames.tolist(), wanted, strict=True))
    row_of = {key: row for row, key in enumerate(keys)}
    if len(row_of) < len(keys):
        raise InputError("the table has several rows for one label; keep one, or those of one frame")
    rows = [row_of.get(key) for key in wanted]
    if None in rows:
        message = f"the table has no row for label {ids[rows.index(None)]}; regions like it: {rows.count(None)}"
        warnings.warn(message, SlicWarning, stacklevel=4)
    return {name: [None if row is None else values[row] for row in rows] for name, values in columns.items()}


def _values(column: Any) -> list[Any]:
    """A column as Python's own values, with None for NaN, which JSON lacks. Text beside numbers stays as it is."""
    # pandas has values of its own for what is missing.
    cells = column.to_numpy(object, na_value=None) if hasattr(column, "isna") else np.asarray(column, object)
    values = [value.item() if isinstance(value, np.generic) else value for value in cells.tolist()]
    return [None if isinstance(value, float) and math.isnan(value) else value for value in values]
