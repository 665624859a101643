"""From classes to objects."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from . import _arrays, _native
from ._arrays import Array
from ._description import Description
from ._files import ImageFile
from ._labels import Labels, Nodata, described
from ._results import Segmentation
from ._views import MaskedBy
from ._watch import Watch


@dataclass(frozen=True, eq=False)
class Components:
    """The connected parts of some classes."""

    labels: Array
    """`uint32`. They count from 1 in each frame, in the order of their first voxels, and the background is 0."""
    counts: Array
    """The number of objects in each frame."""
    _description: Description | None = field(default=None, repr=False)

    @property
    def count(self) -> int:
        """Their number in all frames together."""
        return int(self.counts.sum())


class Classes(Labels):
    """An array whose connected parts are to be numbered."""

    def __init__(self, engine: _native.Engine, classes: Segmentation | Array, nodata: Nodata) -> None:
        self._given_description = self._take_labels(classes, nodata)
        if isinstance(self._nodata, float):
            self._given_description = (self._given_description or Description())._replace(nodata=self._nodata)
        self._engine = engine
        self._limit = engine.memory_limit
        self._reader = None
        self._watch = Watch()

    def components(
        self,
        min_size: int,
        fill_holes: int,
        background: int | Literal["auto"] | None,
        frames: int | str | None,
        out: Array | None,
    ) -> Components:
        options = _native.RegionOptions(background, 1.0, frames, self._nodata == "none")
        samples = self._labels
        if isinstance(samples, ImageFile) and samples._uses_its_mask(self._nodata == "none"):
            samples = MaskedBy(samples, samples._own_mask(), None)
        given = _arrays.readable(samples, self._limit, math.nan)
        found = {}

        def write(canvas: Array) -> None:
            classes = described(given, self._given_description)
            arguments = classes, options, min_size, fill_holes, canvas
            found["counts"], self._frame_axis = _native.components(self._engine, *arguments)

        with Watch(self._labels, out=out):
            labels = self._fill(write, out, self.shape, np.dtype(_arrays.label_type(out)))
        if out is None:
            labels = self._like_template(labels, 1)
        return Components(labels, **self._like_labels(found), _description=self._description_of_labels(1))
