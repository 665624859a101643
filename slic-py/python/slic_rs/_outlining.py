"""Outlines of one plane of any labels."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from . import _arrays, _matching, _native
from ._arrays import Array
from ._components import Components
from ._description import Description
from ._engine import shared_engine
from ._labels import Nodata
from ._outlines import Outlines, Table
from ._regions import Coarsening, Regions
from ._results import Segmentation
from ._views import part_of

Position = int | str | Mapping[str, int] | None


class _RegionsOfPlane(Regions):
    """The regions of a frame or a slice, which keep what all the labels say of their numbering."""

    def __init__(
        self,
        engine: _native.Engine,
        plane: Array,
        description: Description | None,
        background: int | Literal["auto"] | None,
    ) -> None:
        labelling = description and description.labelling and (None, description.labelling[1])
        self._of_plane = description and Description(nodata=description.nodata, labelling=labelling)
        super().__init__(engine, plane, background, 1.0, None)

    def _take_labels(self, labels: Array, nodata: Nodata) -> Description | None:
        super()._take_labels(labels, nodata)
        return self._of_plane


def _text(position: Position) -> int | str | None:
    if isinstance(position, Mapping):
        return ",".join(f"{axis}={index}" for axis, index in position.items())
    return position


def outlines(
    labels: Segmentation | Coarsening | Components | Array,
    *,
    simplify: float = 0,
    table: Table | None = None,
    slice: Position = None,
    frame: Position = None,
    background: int | Literal["auto"] | None = "auto",
    device: str = "auto",
    threads: int | None = None,
    memory_limit: int | str | None = None,
) -> Outlines:
    """Give each region of an image, a frame or a slice as valid polygons, as `slic outlines` does.

    Parameters
    ----------
    labels : Segmentation, Coarsening, Components or array
        Whole numbers. A result, an `ImageFile` or a `DataArray` brings its map, or its part of the whole image.
    simplify : float
        How many of the labels' pixels a boundary may move by. Neighbours get no gaps or overlaps.
    table : dict or DataFrame, optional
        Columns with one named `label`, such as those of `Regions.table`. The others become the regions' properties.
    slice, frame : int or dict, optional
        The plane of a volume or a stack: an index along the usual axis, or an axis with one, such as `{"y": 80}`.
    background, device, threads, memory_limit
        As for `regions`. For labels on the host, "auto" is the CPU.

    Examples
    --------
    >>> found = outlines([[7, 7, 0], [7, 7, 9]])
    >>> found[1]["properties"], found[1]["geometry"]["coordinates"]
    ({'label': 9}, [[(2.0, 1.0), (3.0, 1.0), (3.0, 2.0), (2.0, 2.0), (2.0, 1.0)]])
    """
    if isinstance(labels, Segmentation | Coarsening | Components):
        array, description = labels.labels, labels._description
    else:
        array, description = labels, _matching.description_of(labels)
    array = _arrays.as_array(array)
    grid = (description and description.grid) or _native.Grid.bare(array.shape)
    frame_axis = description.labelling[0] if description and description.labelling else None
    plane = _native.Plane(grid, frame_axis, _text(frame), _text(slice))
    if len(array.shape) > 2:
        array = part_of(array, plane.ends, plane.axes)

    engine = shared_engine([array], device, threads, memory_limit, or_else="cpu")
    found = _RegionsOfPlane(engine, array, description, background)
    frames = None if plane.frame is None else np.full(len(found), plane.frame)
    return found._outlines(plane, simplify, table, frames)
