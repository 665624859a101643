"""Applies a model to a scan that has no scribbles, and perhaps no labels."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, cast

import numpy as np

from .. import _matching, _native
from .._arrays import Array, as_array
from .._description import Description, Plan
from .._engine import segment
from .._file_jobs import Reading, segment_file
from .._files import ImageFile, Path, open_image
from .._progress import Reporter
from .._regions import Regions
from .._results import Segmentation
from .._watch import Watch
from ._classification import Classification, Output, check_outputs
from ._features import FeatureOptions, Features, channel_names_of, paths_of
from ._memory import within_limit
from ._model import Model
from ._recipe import recorded_options

# The shares of a job that are done once the scan is segmented, and once it is classified.
SEGMENTED = 0.4
CLASSIFIED = 0.9


class FileOptions(FeatureOptions, Reading, total=False):
    """The keywords of `Model.classify_file`."""

    labels: Path | None
    confidence: Path | None
    scratch_dir: Path | None
    overwrite: bool


def _check_keywords(keywords: Mapping[str, Any], known: type) -> None:
    for name in keywords.keys() - known.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument '{name}'")


def _like_the_first_scan(model: Model, image: Array, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `features`, with the first scan's wherever neither the caller nor the image says."""
    recipe = model._recipe
    is_file = isinstance(image, ImageFile)
    is_bare = _matching.description_of(image) is None
    spatial_axes = len(recipe.spacing) if recipe.spacing else recipe.axes
    rank = spatial_axes + (recipe.channel_axis is not None) + (recipe.frames is not None)
    usual: dict[str, Any] = {}
    if len(as_array(image).shape) == rank:
        if recipe.spacing and (is_bare or (is_file and image.voxel_size is None)):
            usual["spacing"] = recipe.spacing
        if recipe.channel_axis is not None and (is_bare or (is_file and image.channel_axis == "auto")):
            usual["channel_axis"] = recipe.channel_axis
        if recipe.frames is not None and (is_bare or (is_file and "Q" in image.axes)):
            usual["frames"] = recipe.frames
    return usual | {name: value for name, value in given.items() if value is not None or name != "spacing"}


def _plan(model: Model, image: Array, keywords: dict[str, Any]) -> tuple[dict[str, Any], Plan]:
    """The options that segment a scan for a model, and their plan. It refuses a scan that the model does not suit.

    It moves what the segmentation settles out of the keywords of `features`, or gives them its answer.
    """
    options = model.segment_options | {name: keywords[name] for name in ("spacing", "nodata") if name in keywords}
    options["channel_axis"] = keywords.get("channel_axis", "auto")
    shape = tuple(as_array(image).shape)
    description = _matching.description_of(image)
    frames = keywords.pop("frames", "auto")
    if frames is None:
        options["frames"] = "none"
    elif frames != "auto":
        # A segmentation counts the axis of channels too.
        channel_axis = keywords.get("channel_axis")
        is_after_channels = isinstance(frames, int) and isinstance(channel_axis, int) and 0 <= channel_axis <= frames
        options["frames"] = frames + 1 if is_after_channels else frames
    plan = Plan(_native.Options(options), shape, description)
    channel_axis = keywords["channel_axis"] = plan.completed.channel_axis
    not_spatial = (channel_axis, plan.completed.frame_axis)
    model._recipe.check_scan(
        max(sum(length > 1 for axis, length in enumerate(shape) if axis not in not_spatial), 1),
        1 if channel_axis is None else shape[channel_axis],
        channel_names_of(image, _matching.channel_names_of(image, channel_axis)),
    )
    spacing = recorded_options(plan.label_description.record).get("spacing")
    options["segment_size"] = model._recipe.segment_size_for(spacing if isinstance(spacing, list) else None)
    return options, plan


def _resources(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {name: keywords[name] for name in ("device", "threads", "memory_limit") if name in keywords}


def _classified(
    model: Model, image: Array, labels: Array, keywords: dict[str, Any], report: Reporter
) -> Classification:
    options = cast(FeatureOptions, keywords | {"progress": report.argument})
    return Features(image, labels, options, model).classify(None, model=model)


def classify_array(
    model: Model, image: Array, labels: Regions | Segmentation | Array | None, given: Mapping[str, Any]
) -> Classification:
    _check_keywords(given, FeatureOptions)
    report = Reporter(given.get("progress"))
    says_all = isinstance(labels, Regions | Segmentation)
    keywords = dict(given) if says_all else _like_the_first_scan(model, image, given)
    if labels is None:
        options, _ = _plan(model, image, keywords)
        labels = segment(image, progress=report.between(0, SEGMENTED).argument, **_resources(keywords), **options)
        report = report.between(SEGMENTED, 1)
    return _classified(model, image, labels, keywords, report)


def classify_file(model: Model, input: Path, output: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    _check_keywords(given, FileOptions)
    report = Reporter(given.get("progress"))
    confidence = given.get("confidence")
    overwrite = given.get("overwrite", False)
    reading = {name: given[name] for name in Reading.__annotations__ if given.get(name) is not None}
    opening = {name: value for name, value in reading.items() if name != "add_channel"}
    image = open_image([input, *reading["add_channel"]] if reading.get("add_channel") else input, **opening)
    of_features = {name: value for name, value in given.items() if name in FeatureOptions.__annotations__}
    keywords = _like_the_first_scan(model, image, of_features)
    # A missing estimator or a wrong output should not wait for all the work.
    model._fit()
    with ExitStack() as stack:
        watch = Watch(image)
        if given.get("labels") is None:
            options, plan = _plan(model, image, keywords)
            check_outputs(output, confidence, paths_of(image))
            _try_outputs(model, output, confidence, Description(plan.label_description.grid), overwrite)
            scratch_dir = given.get("scratch_dir")
            path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch_dir)), "labels.zarr")
            running: dict[str, Any] = _resources(keywords) | {"progress": report.between(0, SEGMENTED).argument}
            segment_file(input, path, scratch_dir=scratch_dir, **running, **reading, **options)
            labels = open_image(path, as_labels=True)
        else:
            labels = open_image(given["labels"], as_labels=True)
            check_outputs(output, confidence, paths_of(image, labels))
            _try_outputs(model, output, confidence, labels._description, overwrite)
        outputs = 1 if confidence is None else 2
        stack.enter_context(within_limit(model, image, labels, cast(FeatureOptions, keywords), outputs))
        result = _classified(model, image, labels, keywords, report.between(SEGMENTED, CLASSIFIED))
        watch.check()
        result.write(
            output, confidence=confidence, overwrite=overwrite, progress=report.between(CLASSIFIED, 1).argument
        )
    sizes = result.features._sizes
    voxels = {int(value): int(sizes[result.region_classes == value].sum()) for value in result.class_values}
    return {"output": os.fspath(output), "regions": len(sizes), "voxels": voxels}


def _try_outputs(model: Model, output: Path, confidence: Path | None, labels: Description, overwrite: bool) -> None:
    """Begin each file and discard it."""
    for path, dtype in [(output, model.class_values.dtype), (confidence, np.dtype(np.float32))]:
        if path is not None:
            with Output(path, Description(labels.grid), dtype, overwrite):
                pass
