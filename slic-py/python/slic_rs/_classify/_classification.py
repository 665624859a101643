"""The classes of a scan's regions, and their paintings."""

import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arrays import Array
from .._description import Description
from .._files import Path
from .._progress import ProgressArgument, Reporter, tell_of_wait
from .._writing import spare_inputs
from ..errors import InputError, SlicError

if TYPE_CHECKING:
    from ._features import Features
    from ._model import Model


class Output:
    """A file of classes or of confidence. As a context, it is discarded at the end unless it has been finished."""

    def __init__(self, path: Path, description: Description, stored: np.dtype[Any], overwrite: bool) -> None:
        assert description.grid is not None
        are_labels = stored.kind == "u"
        self.shape = tuple(description.grid.shape)
        # Labels reach a writer in 32 bits.
        self.dtype = np.dtype(np.uint32) if are_labels else stored
        self.report = Reporter(None)
        self._written = 0
        create = partial(_native.FileWriter, path, self.shape, self.dtype, are_labels, False, description)
        try:
            self._writer = create(overwrite=overwrite, label_type=stored if are_labels else None)
        except SlicError:
            # A format that lacks this type, as MRC does, chooses its own. Any other refusal comes again.
            self._writer = create(overwrite=overwrite)

    def __setitem__(self, _: object, slab: NDArray[Any]) -> None:
        """Take the next slab of a painting."""
        self._writer.write(slab.reshape(-1).view(np.uint8))
        self._written += slab.size
        self.report("paint", self._written / math.prod(self.shape))

    def finish(self) -> None:
        self._writer.finish(tell_of_wait)

    def __enter__(self) -> "Output":
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.discard()


def check_outputs(classes: Path, confidence: Path | None, inputs: Sequence[Path]) -> None:
    for path in [classes] if confidence is None else [classes, confidence]:
        spare_inputs(path, inputs)
    if confidence is not None and _native.outputs_clash(classes, confidence):
        raise InputError(f"the classes and the confidence would both be written to {os.fspath(classes)}")


class Classification:
    """The class of each region of a scan. It comes from `classify`.

    The background, and regions whose samples are all missing, have the class 0 and the confidence 0.
    """

    features: "Features"
    """What the regions were judged by. Its `classify` takes corrected scribbles."""
    model: "Model"
    """What was learnt, for other scans."""
    class_values: NDArray[np.unsignedinteger[Any]]
    """The classes, in rising order, in the narrowest type that holds them."""
    probabilities: NDArray[np.float32]
    """A row for each region and a column for each class, after smoothing."""
    region_classes: NDArray[np.unsignedinteger[Any]]
    """Each region's likeliest class."""
    region_confidence: NDArray[np.float32]
    """That class's probability."""

    def __init__(
        self, features: "Features", model: "Model", probabilities: NDArray[np.float64], inputs: Sequence[Path]
    ) -> None:
        self.features = features
        self.model = model
        self.class_values = model.class_values
        self.probabilities = probabilities.astype(np.float32)
        self.region_confidence = self.probabilities.max(axis=1)
        self.region_classes = self.class_values[self.probabilities.argmax(axis=1)]
        self.region_classes[self.region_confidence == 0] = 0
        self._inputs = inputs
        self._classes: Array | None = None
        self._confidence: Array | None = None

    def __repr__(self) -> str:
        return f"<Classification of {len(self.features)} regions into the classes {self.class_values.tolist()}>"

    @property
    def classes(self) -> Array:
        """Each voxel's class, in an array like the labels. It is painted when it is first used."""
        if self._classes is None:
            self._classes = self.features.regions.paint(self.region_classes)
        return self._classes

    @property
    def confidence(self) -> Array:
        """The same for the probability of that class."""
        if self._confidence is None:
            self._confidence = self.features.regions.paint(self.region_confidence)
        return self._confidence

    def write(
        self, path: Path, *, confidence: Path | None = None, overwrite: bool = False, progress: ProgressArgument = None
    ) -> None:
        """Write the classes, and perhaps the confidence, by slabs and in the scan's place.

        The paths and `overwrite` are as for `write_labels`, and `progress` as for `segment`. No file takes its name
        until both are whole.
        """
        check_outputs(path, confidence, self._inputs)
        report = Reporter(progress)
        paintings: list[tuple[Path, NDArray[Any]]] = [(path, self.region_classes)]
        if confidence is not None:
            paintings.append((confidence, self.region_confidence))
        description = self.features._description._replace(nodata=0)
        with ExitStack() as stack:
            outputs = [stack.enter_context(Output(to, description, of.dtype, overwrite)) for to, of in paintings]
            for index, (output, (_, values)) in enumerate(zip(outputs, paintings, strict=True)):
                output.report = report.between(index / len(outputs), (index + 1) / len(outputs))
                self.features.regions.paint(values.astype(output.dtype), out=output)
            for output in outputs:
                output.finish()
