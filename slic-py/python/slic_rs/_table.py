"""Gives measurements of regions the names of the columns of `slic regions`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

Columns = dict[str, NDArray[Any]]


def numbered(name: str, values: NDArray[Any]) -> Columns:
    return {f"{name}-{index}": column for index, column in enumerate(values.T)}


def rows(ids: NDArray[Any], frame_offsets: NDArray[Any] | None) -> Columns:
    if frame_offsets is None:
        return {"label": ids.copy()}
    return {"frame": np.repeat(np.arange(len(frame_offsets) - 1), np.diff(frame_offsets)), "label": ids.copy()}


def shapes(found: Columns) -> Columns:
    return (
        {"area": found["areas"]} | numbered("centroid", found["centroids"]) | numbered("bbox", found["bounding_boxes"])
    )


def of_channels(name: str, measures: Columns, channel_names: list[str] | None) -> Columns:
    """`channel_names` is None for an image with no axis of channels. Channels that it does not name are numbered."""
    columns: Columns = {}
    for measure, values in measures.items():
        ends = [""]
        if channel_names is not None:
            ends = [f"-{suffix}" for suffix in _native.channel_suffixes(channel_names, values.shape[1])]
        columns |= {f"{name}_{measure}{end}": column for end, column in zip(ends, values.T, strict=True)}
    return columns


def statistics(name: str, found: Columns, channel_names: list[str] | None) -> Columns:
    return of_channels(name, {each: found[each] for each in ("mean", "std", "min", "max")}, channel_names)


def filter_means(found: Columns, scales: Sequence[float], channel_names: list[str] | None) -> Columns:
    measures = {
        f"{kind}_{np.format_float_positional(scale, trim='-')}": means[:, index]
        for kind, means in found.items()
        for index, scale in enumerate(scales)
    }
    return of_channels("intensity", measures, channel_names)


def surfaces(found: Columns) -> Columns:
    return {"perimeter_crack" if found["faces"].shape[1] == 2 else "surface": found["areas"]}


def principal_axes(found: Columns) -> Columns:
    columns: Columns = {}
    for axis, name in enumerate(["major", "minor"] if found["lengths"].shape[1] == 2 else ["major", "middle", "minor"]):
        columns[f"axis_{name}_length"] = found["lengths"][:, axis]
        columns |= numbered(f"axis_{name}", found["directions"][:, axis])
    return columns


def majority(found: Columns) -> Columns:
    return {"majority": found["values"], "majority_share": found["shares"]}
