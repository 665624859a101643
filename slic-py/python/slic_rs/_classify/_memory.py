"""Holds a classification from file to file to its memory limit."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from .._engine import shared_engine
from .._files import ImageFile
from .._slabs import SHARE_OF_LIMIT
from ..errors import OutOfMemoryError
from ._features import FeatureOptions, regions_of
from ._model import Model

# What is held outside the engine, with the copies that go to it and come back.
BYTES_PER_REGION = 100
BYTES_PER_FEATURE = 16
BYTES_PER_CLASS = 40
BYTES_PER_EDGE = 64
EDGES_PER_REGION = {1: 1, 2: 3, 3: 7}
MIB = 1 << 20
# The budget of a file's reader or writer.
FILE_BYTES = 32 * MIB
# The readers of the image and of the labels hold two slabs each.
READERS_SHARE = 4 * SHARE_OF_LIMIT


def _table_bytes(model: Model, regions: int) -> int:
    of_features = BYTES_PER_FEATURE * model._recipe.columns
    of_classes = BYTES_PER_CLASS * len(model.class_values)
    of_edges = BYTES_PER_EDGE * EDGES_PER_REGION[model._recipe.axes]
    return regions * (BYTES_PER_REGION + of_features + of_classes + of_edges)


def _window_bytes(model: Model, image: ImageFile, labels: ImageFile) -> int:
    """The planes that the widest filter reaches, as they are stored and in single precision."""
    planes = next((length for length in labels.shape if length > 1), 1)
    share = min((8 * max(model.scales) + 3) / planes, 1)
    return int(share * math.prod(image.shape) * (image.dtype.itemsize + 4))


@contextmanager
def within_limit(
    model: Model, image: ImageFile, labels: ImageFile, options: FeatureOptions, outputs: int
) -> Iterator[None]:
    """Makes the features, the graph and the writers count against the limit, as the memory of the labels' reader."""
    limit = shared_engine([], "cpu", memory_limit=options.get("memory_limit")).memory_limit
    if limit is None:
        yield
        return
    regions = len(regions_of(labels, options))
    tables = _table_bytes(model, regions)
    writers = outputs * min(FILE_BYTES, 4 * math.prod(labels.shape))
    # Half of the tables are copies, which are gone before the writers begin.
    labels._working_memory += tables // 2 + max(tables // 2, writers)
    try:
        yield
    except OutOfMemoryError as error:
        # The engine names what one step needs, and the next step may need more. Its tables are no larger than ours.
        held = labels._working_memory + image._working_memory + tables + _window_bytes(model, image, labels)
        enough = held / (1 - READERS_SHARE)
        if enough <= limit:
            raise
        raise OutOfMemoryError(
            f"the memory limit is too small to classify {regions} regions; {math.ceil(enough / MIB)}MiB should do, "
            "and larger segments need less"
        ) from error
