"""A model as a file: NumPy's arrays in a zip, and the options as JSON text in one of them."""

import dataclasses
import json
import os
import warnings
import zipfile
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from .._files import Path
from .._whole_file import whole_file
from ..errors import FileError, InputError, SlicWarning
from ._recipe import Recipe

if TYPE_CHECKING:
    from ._model import Model

OPTIONS_KEY = "slic_model"
# It rises when the columns change their meaning.
FORMAT = 1
ARRAY_TYPES = {"rows": np.float64, "row_classes": np.uint32, "row_weights": np.float64, "_spreads": np.float64}
# `save` does not compress. A file that has been compressed since may grow by this much as it is read.
MOST_GROWTH_BYTES = 1 << 26


def _is_a_model(file: Path | BinaryIO) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return f"{OPTIONS_KEY}.npy" in archive.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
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
    with whole_file(path) as file:
        np.savez(file, **arrays)


def _read(file: BinaryIO) -> tuple[dict[str, Any], str | None]:
    """A model's fields, and the name of the estimator that it was given."""
    if not _is_a_model(file):
        raise ValueError("it is damaged, or was not written by Model.save")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        unpacked = sum(member.file_size for member in archive.zip.infolist())
        if unpacked > os.fstat(file.fileno()).st_size + MOST_GROWTH_BYTES:
            raise ValueError(f"it would unpack to {unpacked} bytes, but Model.save does not compress")
        options = json.loads(archive[OPTIONS_KEY].item())
        if options["format"] != FORMAT:
            raise ValueError(f"it has format {options['format']!r}, but this version of slic-rs reads format {FORMAT}")
        fields = {name: archive[name].astype(kind, casting="equiv") for name, kind in ARRAY_TYPES.items()}
    recipe = Recipe.from_json(options["recipe"])
    count = len(fields["rows"])
    if [array.shape for array in fields.values()] != [(count, recipe.columns), (count,), (count,), (recipe.columns,)]:
        raise ValueError("its arrays have the wrong shapes")
    are_weights = (fields["row_weights"] > 0) & (fields["row_weights"] <= 1)
    are_finite = all(np.isfinite(array).all() for array in fields.values())
    if not (are_finite and fields["row_classes"].all() and are_weights.all()):
        raise ValueError("its arrays have values that no model has")
    return fields | {"smoothing": options["smoothing"], "_recipe": recipe}, options["estimator"]


def load(kind: "type[Model]", path: Path, estimator: Any) -> "Model":
    with open(path, "rb") as file:
        try:
            fields, first_estimator = _read(file)
            model = kind(**fields, estimator=None)
        # NumPy, zipfile, its codecs and json raise a dozen kinds for a file that is not what it should be.
        except Exception as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise FileError(f"cannot read the model {os.fspath(path)}: {cause}") from None
    if first_estimator is not None and estimator is None:
        message = f"the model had an estimator of its own ({first_estimator!r}), and now has the usual one"
        warnings.warn(f"{message}; give estimator=", SlicWarning, stacklevel=3)
    return dataclasses.replace(model, estimator=estimator)
