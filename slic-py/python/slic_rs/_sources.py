"""Finds the arrays that an array reads from: those in a Dask graph, behind xarray, or in any other wrapper."""

import functools
import gc
import sys
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._kinds import Array, foreign_kind

# The classes that hold samples themselves, by their library.
HOLDERS = (("h5py", "Dataset"), ("netCDF4", "Variable"), ("zarr", "Array"), ("slic_rs._files", "ImageFile"))

CONTAINERS = (dict, list, tuple, functools.partial, types.CellType)
SCALARS = (str, int, float, slice, type, types.NoneType, np.generic)


def is_of(library: str, name: str, value: object) -> bool:
    """Whether a value is of a library's class. It does not import the library."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, getattr(module, name, ()))


def library_of(value: object) -> str:
    return str(type(value).__module__).partition(".")[0]


def _is_array(value: object) -> bool:
    return hasattr(type(value), "__getitem__") and hasattr(value, "shape") and hasattr(value, "dtype")


def _holds_samples(value: Any) -> bool:
    if isinstance(value, np.ndarray) or foreign_kind(value.__class__):
        return True
    return any(is_of(library, name, value) for library, name in HOLDERS)


def _parts(value: Any) -> Iterable[object]:
    """What a value refers to, as far as that can lead to the arrays that it reads."""
    library = library_of(value)
    if isinstance(value, types.FunctionType):
        return [value.__closure__, value.__defaults__]
    if isinstance(value, types.MethodType):
        return [value.__self__]
    if isinstance(value, CONTAINERS) or library.startswith("dask"):
        return gc.get_referents(value)
    if not _is_array(value):
        return []
    # These two look their arrays up in a file each time.
    if library == "xarray" and hasattr(type(value), "get_array"):
        return [value.get_array()]
    if library == "h5netcdf":
        return [value._h5ds]
    return gc.get_referents(value)


def sources_of(array: Array) -> list[Array]:
    """The array, and every array that it wraps or is computed from."""
    if isinstance(array, np.ndarray):
        return [array]
    sources = []
    waiting = [array]
    # The values stay in here, so that no other takes the id of one.
    seen: dict[int, object] = {}
    while waiting:
        value = waiting.pop()
        if isinstance(value, SCALARS) or id(value) in seen:
            continue
        seen[id(value)] = value
        if not isinstance(value, CONTAINERS) and _holds_samples(value):
            sources.append(value)
            continue
        if _is_array(value) and not is_of("dask.delayed", "Delayed", value):
            sources.append(value)
        waiting.extend(_parts(value))
    return sources
