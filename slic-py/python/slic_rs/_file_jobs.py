"""The jobs of the `slic` command, from file to file. Their keywords are its flags, and they return its `--json`."""

import json
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._attempts import attempt
from ._engine import shared_engine
from ._files import Path
from ._options import Options, PerAxis
from ._progress import ProgressArgument, callback_for, tell_of_wait
from .errors import SlicWarning

Report = dict[str, Any]


class Running(TypedDict, total=False):
    """The keywords of every job. The first five are those of `segment`."""

    progress: ProgressArgument
    device: str
    threads: int | None
    memory_limit: int | str | None
    scratch_dir: Path | None
    overwrite: bool


class Reading(TypedDict, total=False):
    """Which image of the input is read, and the files that are further channels of it."""

    add_channel: Sequence[Path] | None
    series: int | None
    level: int | None
    alpha: Literal["ignore", "channel", "mask"] | None


class View(TypedDict, total=False):
    """What an overlay shows."""

    slice: Mapping[str, int] | str | None
    frame: int | None
    zoom: float | None
    draw: Sequence[str] | str | None


class OnLabels(Reading, total=False):
    """How an image and its labels are taken."""

    background: int | Literal["auto"] | None
    channel_axis: int | str | None
    nodata: float | Literal["none"] | None


class SegmentFileOptions(Options, Running, Reading, View, total=False):
    mask: Path | None
    seeds: Path | None
    overlay: Path | None
    centres: Path | None
    dtype: DTypeLike | None


class RegionsFileOptions(Running, OnLabels, total=False):
    frames: int | str | None
    spacing: PerAxis | Literal["file"] | None
    features: Mapping[str, Path] | None
    majority: Path | None
    axes: bool
    perimeter: bool
    channel_names: bool
    hog_bins: int | None
    scales: Sequence[float] | None
    neighbour_means: bool
    probabilities: Path | None
    classes: Sequence[str] | None
    smoothing: float | None
    decimal: str | None
    offsets: Path | None
    edges: Path | None
    contrast: bool
    mean_image: Path | None


class CoarsenFileOptions(Running, OnLabels, total=False):
    frames: int | str | None
    count: int | Sequence[int] | None
    threshold: float | None
    markers: Path | None
    map: Path | None
    linkage: Path | None
    dtype: DTypeLike | None


class ComponentsFileOptions(Running, total=False):
    min_size: int | None
    fill_holes: int | None
    frames: int | str | None
    background: int | Literal["auto"] | None
    nodata: float | Literal["none"] | None
    dtype: DTypeLike | None


class PaintFileOptions(Running, total=False):
    column: str | None
    fill: float | None
    dtype: DTypeLike | None
    decimal: str | None
    frames: int | str | None
    nodata: float | Literal["none"] | None


class OutlinesFileOptions(Running, total=False):
    table: Path | None
    decimal: str | None
    simplify: float | None
    slice: Mapping[str, int] | int | str | None
    frame: Mapping[str, int] | int | str | None
    background: int | Literal["auto"] | None


class OverlayFileOptions(Running, OnLabels, View, total=False):
    spacing: PerAxis | Literal["file"] | None


def _plain(value: Any) -> Any:
    """A value as JSON has it."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _field(name: str, value: Any) -> Any:
    """A keyword's value as a request has it, where null is one that was not given."""
    if name in ("background", "channel_axis"):
        value = "none" if value is None else None if value == "auto" else value
    elif name in ("slice", "frame") and isinstance(value, Mapping):
        value = ",".join(f"{axis}={index}" for axis, index in value.items())
    elif name == "features" and isinstance(value, Mapping):
        value = list(value.items())
    elif name == "dtype" and value is not None:
        value = np.dtype(value).name
    return _plain(value)


def _run(job: str, files: dict[str, Any], keywords: Mapping[str, Any], known: type) -> Any:
    """Run a job, and give its report."""
    for name in keywords.keys() - known.__annotations__.keys():
        raise TypeError(f"{job}_file() got an unexpected keyword argument '{name}'")
    rest = dict(keywords)
    callback = callback_for(rest.pop("progress", None))
    resources = [rest.pop(name, None) for name in ("threads", "memory_limit", "scratch_dir")]
    usual_device = "cpu" if job in ("paint", "overlay", "outlines") else "auto"
    engine = shared_engine([], str(rest.pop("device", usual_device)), *resources)
    of_segment = Options.__annotations__ if job == "segment" else ()
    options = _native.Options({name: rest.pop(name) for name in of_segment if name in rest})

    fields = {name: _field(name, value) for name, value in (files | rest).items()}
    request = {name: value for name, value in fields.items() if value is not None}
    of_view = View.__annotations__ if job != "outlines" else ()
    if view := {name: request.pop(name) for name in of_view if name in request}:
        request["view"] = view
    text = json.dumps(request)
    report = json.loads(
        attempt(lambda _: _native.run_file_job(engine, job, text, options, callback, tell_of_wait), engine)
    )
    for each in report if isinstance(report, list) else [report]:
        for warning in each.get("warnings", ()):
            warnings.warn(warning, SlicWarning, stacklevel=3)
    return report


def segment_file(input: Path, output: Path | None, **options: Unpack[SegmentFileOptions]) -> Report:
    """Segment a file of any size, as `slic segment` does, and write labels that lie on it.

    Parameters
    ----------
    input : path
        Any path that `open_image` takes, with its `series`, `level` and `alpha`. `add_channel` lists further files.
    output : path or None
        Any that `write_labels` takes. It may be None beside `overlay` or `centres`.
    mask, seeds : path, optional
        A mask, which is laid on the image by its place; and an array with a row of coordinates for each seed.
    overlay, centres : path, optional
        A picture of the result, with the `slice`, `frame`, `zoom` and `draw` of `overlay_file`; and the final centres.
    dtype : integer type, optional
        That of the labels, which is refused if they do not fit.
    overwrite : bool
        Whether an output may replace what is not an earlier result.
    progress, device, threads, memory_limit, scratch_dir, **options
        As for `segment`. Ctrl-C, or an exception in `progress`, ends the job with nothing written.

    Returns
    -------
    dict
        What the command's `--json` prints, such as `segments`, `notes` and `warnings`.
    """
    report: Report = _run("segment", {"input": input, "output": output}, options, SegmentFileOptions)
    return report


def regions_file(
    input: Path | Sequence[Path], labels: Path, output: Path | None, **options: Unpack[RegionsFileOptions]
) -> Any:
    """Measure an image over its labels, as `slic regions` does, and write a table.

    The keywords are that command's flags, with `features` as a dict of names and paths. It returns what `--json`
    prints: a dict, or for a list of inputs a list of them.
    """
    is_one = isinstance(input, str | os.PathLike)
    files = {"inputs": [input] if is_one else list(input), "labels": labels, "output": output}  # type: ignore[arg-type]
    reports = _run("regions", files, options, RegionsFileOptions)
    return reports[0] if is_one else reports


def coarsen_file(input: Path, labels: Path, output: Path | None, **options: Unpack[CoarsenFileOptions]) -> Report:
    """Merge the regions of a file of labels to `count`, up to `threshold` or around `markers`, as `slic coarsen` does.

    The keywords are that command's flags, with several counts as a list, and it returns what `--json` prints.
    """
    report: Report = _run("coarsen", {"input": input, "labels": labels, "output": output}, options, CoarsenFileOptions)
    return report


def components_file(input: Path, output: Path, **options: Unpack[ComponentsFileOptions]) -> Report:
    """Number the connected parts of each class in a file of any size, as `slic components` does.

    The keywords are that command's flags, and it returns what `--json` prints.
    """
    report: Report = _run("components", {"input": input, "output": output}, options, ComponentsFileOptions)
    return report


def paint_file(labels: Path, table: Path, output: Path, **options: Unpack[PaintFileOptions]) -> Report:
    """Give each region of a file of labels its value from a `column` of a table, as `slic paint` does.

    The keywords are that command's flags, and it returns what `--json` prints.
    """
    report: Report = _run("paint", {"labels": labels, "table": table, "output": output}, options, PaintFileOptions)
    return report


def outlines_file(labels: Path, output: Path, **options: Unpack[OutlinesFileOptions]) -> Report:
    """Write each region of an image, a frame or a slice as polygons, to `.geojson` or `.fgb`, as `slic outlines` does.

    The keywords are that command's flags, and it returns what `--json` prints.
    """
    report: Report = _run("outlines", {"labels": labels, "output": output}, options, OutlinesFileOptions)
    return report


def overlay_file(input: Path, labels: Path, output: Path, **options: Unpack[OverlayFileOptions]) -> Report:
    """Draw labels or classes on an image, or on slices of a volume, as `slic overlay` does.

    The keywords are that command's flags, with `slice` as a dict such as `{"z": 3}` and `draw` as a list. It returns
    what was drawn.
    """
    report: Report = _run("overlay", {"input": input, "labels": labels, "output": output}, options, OverlayFileOptions)
    return report
