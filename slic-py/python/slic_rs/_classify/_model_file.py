"""A model as a file: NumPy's arrays in a zip, and the options as JSON text in one of them."""

import dataclasses
import json
import os
import uuid
import warnings
import zipfile
import zlib
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .._files import Path
from ..errors import FileError, InputError, SlicWarning
from ._recipe import Recipe

if TYPE_CHECKING:
    from ._model import Model

OPTIONS_KEY = "slic_model"
# It rises when the columns change their meaning.
FORMAT = 1
ARRAY_TYPES = {"rows": np.float64, "row_classes": np.uint32, "row_weights": np.float64}
# What NumPy, zipfile and json raise for a file that is not what it should be.
DAMAGE = (ValueError, KeyError, TypeError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error)


def _is_a_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{OPTIONS_KEY}.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def save(model: "Model", path: Path, overwrite: bool) -> None:
    if os.path.exists(path) and not overwrite and not _is_a_model(path):
        raise InputError(f"{os.fspath(path)} exists and is not a model; choose another path, or give overwrite=True")
    options = {
        "format": FORMAT,
        "smoothing": float(model.smoothing),
        "estimator": None if model.estimator is None else type(model.estimator).__name__,
        "recipe": dataclasses.asdict(model._recipe),
    }
    arrays = {OPTIONS_KEY: json.dumps(options), **{name: getattr(model, name) for name in ARRAY_TYPES}}
    # The file takes its name only when it is whole.
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".slic-model-{uuid.uuid4().hex}")
    try:
        with open(temporary, "xb") as file:
            np.savez_compressed(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.remove(temporary)


def _read(path: Path) -> tuple[dict[str, Any], str | None]:
    """A model's fields, and the name of the estimator that it was given."""
    with open(path, "rb") as file:
        if not _is_a_model(path):
            raise ValueError("it is damaged, or was not written by Model.save")
        with np.load(file, allow_pickle=False) as archive:
            options = json.loads(str(archive[OPTIONS_KEY]))
            if options["format"] != FORMAT:
                raise ValueError(f"it has format {options['format']}, which needs a later version of slic-rs")
            fields = {name: archive[name].astype(kind, casting="safe") for name, kind in ARRAY_TYPES.items()}
    recipe = Recipe(**options["recipe"])
    _native.checked_scales(recipe.scales)
    _native.Options(recipe.segment_options)
    count = len(fields["rows"])
    if [array.shape for array in fields.values()] != [(count, recipe.columns), (count,), (count,)]:
        raise ValueError("its arrays have the wrong shapes")
    are_weights = (fields["row_weights"] > 0) & (fields["row_weights"] <= 1)
    if not (np.isfinite(fields["rows"]).all() and fields["row_classes"].all() and are_weights.all()):
        raise ValueError("its arrays have values that no model has")
    return fields | {"smoothing": options["smoothing"], "_recipe": recipe}, options["estimator"]


def load(path: Path, has_estimator: bool) -> dict[str, Any]:
    """The fields of a model, but for its estimator."""
    try:
        fields, estimator = _read(path)
    except DAMAGE as error:
        raise FileError(f"cannot read the model {os.fspath(path)}: {error}") from None
    if estimator is not None and not has_estimator:
        message = f"the model had an estimator of its own ({estimator}), and now has the usual one; give estimator="
        warnings.warn(message, SlicWarning, stacklevel=3)
    return fields
