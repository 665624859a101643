"""One segmentation, from any arrays to the extension and back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _arrays, _masks, _native
from ._arrays import Array
from ._attempts import attempt
from ._description import NO_FILE, Description, Plan
from ._files import ImageFile
from ._kinds import foreign_kind, kind_of
from ._slabs import Reader
from ._watch import Watch


class Segmenting:
    """A job that is being set up. A short job leaves the CPU's caches cold, so the usual cases take few steps here."""

    seeds: _native.Centres | None = None
    callback: Callable[[str, float], object] | None = None
    keep_centres = False
    time_stages = False
    new_type = "uint32"
    """That of the labels, unless they go to `out`: "uint32", "int32" or "int64"."""

    def __init__(
        self,
        engine: _native.Engine,
        options: _native.Options,
        image: Array,
        mask: Array | None,
        description: Description | None,
    ) -> None:
        """Without a description the image is a bare array, whatever it could say of itself."""
        self._engine = engine
        self._limit = engine.memory_limit
        self._image = _arrays.as_array(image)
        part = image._part if description and isinstance(image, ImageFile) else NO_FILE
        self.plan = Plan(options, tuple(self._image.shape), description, part)
        is_unmasked = mask is None and description is None
        self._masks = [] if is_unmasked else _masks.masks_of(image if description else None, mask, self.plan)
        self._has_found_masked_samples = False

    def run(self, out: Array | None = None) -> tuple[Array, _native.Summary]:
        """The labels, which are `out` if that is given, and the summary."""
        inputs = [self._image]
        for mask in self._masks:
            inputs.append(mask.samples)
        if out is not None:
            _arrays.check_out(out, inputs)
        self._given = _arrays.readable(self._image, self._limit)
        self._given_mask = self._joined_masks() if self._masks else None
        if not (isinstance(self._given, Reader) or isinstance(self._given_mask, Reader)):
            return attempt(lambda is_last: self._attempt(out, is_last), self._engine)
        with Watch(*inputs, out=out):
            return attempt(lambda is_last: self._attempt(out, is_last), self._engine)

    def _joined_masks(self) -> Array | Reader:
        return _arrays.readable(_masks.one_mask(self._masks, self.plan), self._limit, fill=0)

    def _attempt(self, out: Array | None, is_last: bool) -> tuple[Array, _native.Summary]:
        if not self._has_found_masked_samples and _arrays.is_masked(self._given):
            self._has_found_masked_samples = True
            self._masks += _masks.masked_samples(self._image, self.plan.completed, self._limit)
            self._given_mask = self._joined_masks() if self._masks else None
        filled, target = self._output(out)
        labels, summary = _native.segment(
            self._engine,
            self.plan.options,
            (self._given, self.plan.description),
            self._given_mask,
            self.seeds,
            target,
            self.callback,
            self.keep_centres,
            self.time_stages,
            is_last,
        )
        if out is None:
            return self._in_new_type(labels if filled is None else filled), summary
        if filled is not out:
            out[...] = filled
        return out, summary

    def _in_new_type(self, labels: Array) -> Array:
        if self.new_type == "uint32":
            return labels
        if isinstance(labels, np.ndarray):
            labels = labels.view(np.int32)
        return kind_of(labels).widened(labels) if self.new_type == "int64" else labels

    def _output(self, out: Array | None) -> tuple[Array | None, Any]:
        """The array to fill and what the extension fills it through, unless the extension is to make it."""
        kind = foreign_kind(self._image.__class__)
        if out is None and kind is None:
            return None, None
        if out is None and kind:
            dtype = "uint32" if self.new_type == "uint32" else "int32"
            out = kind.new(self._image, self.plan.completed.label_shape, dtype)
            return out, kind.exportable(out)
        if _arrays.takes_wide_labels(out):
            inputs = [self._given] if self._given_mask is None else [self._given, self._given_mask]
            out = _arrays.narrow_twin(out, self.plan.completed.label_shape, np.int32, inputs)
        if kind and type(out) is type(self._image):
            # The extension checks its shape and its type.
            return out, kind.fillable(out)
        return out, _arrays.writable(out, self.plan.completed.label_shape, _arrays.label_type(out), self._limit)
