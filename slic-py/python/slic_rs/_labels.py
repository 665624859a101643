"""What the calls on an array of labels share: its kind, its place, and the arrays that are made like it."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _matching, _native, _xarray
from ._arrays import Array
from ._attempts import attempt
from ._description import Description
from ._kinds import kind_of
from ._results import Segmentation
from ._slabs import Reader
from ._tracing import uncompiled
from ._watch import Watch

Result = TypeVar("Result")
Nodata = float | Literal["none"] | None


def described(given: Array | Reader, description: Description | None) -> tuple[Array | Reader, Description | None]:
    """An input for the extension. Masked samples come as NaN, which is missing in any input that has a description."""
    return given, description or (Description(nodata=math.nan) if _arrays.is_masked(given) else None)


class Labels:
    """An array of labels or classes, on an engine."""

    shape: tuple[int, ...]
    """That of the labels."""
    _engine: _native.Engine
    _limit: int | None
    _frame_axis: int | None
    # If later calls may read the labels again, these tell whether one did, and whether their file has changed.
    _reader: Reader | None
    _watch: Watch

    def _take_labels(self, labels: Segmentation | Array, nodata: Nodata) -> Description | None:
        """Keep the labels and their place, and give what they say of themselves."""
        if nodata is not None and nodata != "none":
            nodata = float(nodata)
        self._nodata = nodata
        self._source = labels if isinstance(labels, Segmentation) else None
        array = labels.labels if isinstance(labels, Segmentation) else labels
        self._labels = _arrays.as_array(array)
        self._kind = kind_of(self._labels)
        self.shape = tuple(self._labels.shape)
        self._template = _xarray.Template(array) if _xarray.is_data_array(array) else None
        if self._source is None:
            self._placed = _matching.description_of(array)
            return self._placed
        plan = self._source._plan
        self._placed = plan.label_description if plan.places_its_labels else None
        return self._placed or Description(labelling=plan.completed.labelling)

    @property
    def _description(self) -> Description:
        """That of a painting, which lies on the labels and has their frames."""
        placed = self._source._description if self._source else self._placed
        grid = placed.grid if placed else _native.Grid.bare(self.shape)
        return Description(grid, record=json.dumps({"frames": self._frame_axis}))

    def _description_of_labels(self, first: int) -> Description:
        """That of new labels, which count from `first`."""
        if first > 1:
            return self._description
        record = json.dumps({"frames": self._frame_axis, "start_label": first})
        return self._description._replace(labelling=(self._frame_axis, first), record=record)

    @uncompiled
    def _run(self, call: Callable[[], Result], images: Sequence[Array] = (), out: Array | None = None) -> Result:
        """Make a call of the extension, which reads these images, and may read the labels again."""
        self._watch.allow(out)
        reads = self._reader and self._reader.reads
        try:
            with Watch(*images, out=out):
                return attempt(lambda _: call(), self._engine)
        finally:
            if self._reader and self._reader.reads != reads:
                self._watch.check()

    def _like_labels(self, fields: dict[str, NDArray[Any]]) -> dict[str, Array]:
        return {name: self._kind.from_numpy(self._labels, values) for name, values in fields.items()}

    def _fill(
        self, write: Callable[[Array], None], out: Array | None, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> Array:
        """Have `write` fill `out`, or else a new array."""
        if out is not None:
            _arrays.check_out(out, [self._labels])

        def fill() -> Array:
            if out is not None and dtype.name in ("int32", "uint32") and _arrays.takes_wide_labels(out):
                twin = _arrays.narrow_twin(out, shape, dtype, [])
                write(kind_of(twin).exportable(twin))
                out[...] = twin
                return out
            if out is not None:
                write(_arrays.writable(out, shape, dtype, self._limit))
                return out
            new = self._kind.new(self._labels, shape, dtype.name)
            write(self._kind.exportable(new))
            return new

        return self._run(fill, out=out)

    def _like_template(self, values: Array, first: int | None = None) -> Array:
        """A new painting, or new labels that count from `first`, with the coordinates of a `DataArray`'s labels."""
        if self._template is None:
            return values
        description = self._description if first is None else self._description_of_labels(first)
        return self._template.filled(values, description.record)
