"""Makes Dask arrays that declare what their chunks really are."""

import os
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from .. import _arrays, _stores
from .._arrays import Array
from .._files import ImageFile
from .._slabs import usable_type
from .._sources import is_of, library_of, sources_of
from .._views import MaskedBy, View, is_stored
from ..errors import FileError, InputError, OptionError

# Their slices have the type that they claim, and no mask.
TRUSTED_LIBRARIES = ("h5py", "zarr", "xarray", "slic_rs")


def shape_of(array: Array) -> tuple[int, ...]:
    """It refuses one that is not known yet."""
    shape = tuple(_arrays.as_array(array).shape)
    if np.isnan(shape).any():
        raise InputError("an array's chunk sizes are unknown; call its compute_chunk_sizes() first")
    return shape


def as_dask(array: Array, chunks: Any = None) -> da.Array:
    """A Dask array as it is, and any other in chunks. Any that are given are used for both."""
    if dask.config.get("array.query-planning", None):
        raise OptionError("slic_rs.dask cannot be used with Dask's array.query-planning; set that to False")
    array = _arrays.as_array(array)
    shape_of(array)
    if folder := _zarr_folder(array):
        # A worker may run in another folder.
        array = sys.modules["zarr"].open_array(os.path.abspath(folder), mode="r")
    if is_stored(array) and library_of(array) not in ("h5py", "zarr"):
        # A view has all that Dask asks of an array, and reads netCDF on one thread at a time.
        array = View(array)
    if not isinstance(array, da.Array):
        array = da.from_array(array, "auto" if chunks is None else chunks, asarray=False)
    elif chunks is not None:
        array = array.rechunk(chunks)
    sources = sources_of(array)
    if array.size and any(map(_gives_other_values, sources)):
        array = _as_its_chunks_are(array, any(map(_gives_masked_slices, sources)))
    if folders := [folder for folder in map(_zarr_folder, sources) if folder]:
        array = array.map_blocks(partial(_if_seen, folders), meta=array._meta)
    files = [source for source in sources if isinstance(source, ImageFile)]
    return _unless_changed(array, files) if files else array


def _zarr_folder(array: Array) -> str | None:
    return _stores.local_folder(array) if is_of("zarr", "Array", array) else None


def _if_seen(folders: list[str], chunk: Array) -> Array:
    """Zarr gives its fill value for the chunks of a folder that is not there."""
    for folder in folders:
        if not os.path.isdir(folder):
            raise FileError(f"{folder}: a worker cannot see it; give an absolute path on a file system that all share")
    return chunk


def is_masked(array: da.Array) -> bool:
    return isinstance(array._meta, np.ma.MaskedArray)


def filled(array: da.Array, fill: float) -> da.Array:
    """A masked array with `fill` for its masked samples, in a type that holds it."""
    dtype = np.promote_types(array.dtype, np.float32 if np.isnan(fill) else np.min_scalar_type(fill))
    return array.astype(dtype).map_blocks(np.ma.filled, fill, meta=np.empty((0,) * array.ndim, dtype))


def _empty_slice(source: Array) -> Array | None:
    """A slice that shows what the others are like, and costs no reading."""
    if isinstance(source, MaskedBy) or (is_stored(source) and library_of(source) not in TRUSTED_LIBRARIES):
        # Not every array gives empty slices, and Dask itself goes on without one.
        with suppress(Exception):
            return np.asanyarray(source[(slice(0, 0),) * len(source.shape)])
    return None


def _gives_masked_slices(source: Array) -> bool:
    return isinstance(_empty_slice(source), np.ma.MaskedArray)


def _gives_other_values(source: Array) -> bool:
    empty = _empty_slice(source)
    return empty is not None and (empty.dtype != source.dtype or isinstance(empty, np.ma.MaskedArray))


def _as_its_chunks_are(array: da.Array, may_be_masked: bool) -> da.Array:
    """Dask declares the type that a source claims. This computes one sample, and declares that."""
    dtype = usable_type(array[(slice(0, 1),) * array.ndim].compute().dtype)
    convert = np.ma.asanyarray if may_be_masked or is_masked(array) else np.asarray
    return array.map_blocks(convert, meta=convert(np.empty((0,) * array.ndim, dtype)))


def _version(path: str) -> tuple[int, int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


def _checked(versions: list[tuple[str, bool, tuple[int, int, int]]], chunk: Array) -> Array:
    for path, is_hdf5, version in versions:
        now = _version(path)
        # Adding a dataset to an HDF5 file makes a new file under the same name, and leaves the other datasets alone.
        if now != version and not (is_hdf5 and now[0] != version[0]):
            raise FileError(f"{path}: it changed during the run, so nothing is written")
    return chunk


def _unless_changed(array: da.Array, files: list[ImageFile]) -> da.Array:
    """Has each chunk fail if a file is no longer as it is now. A folder shows only that its entries have changed."""
    versions = []
    for file in files:
        file._watch()
        if not file._part.paths:
            continue
        paths = file._sources if isinstance(file._origin, list) else [file._array_path]
        # Anything else may come and go in a folder of slices.
        watched = [path for path in paths if file.format == "Zarr" or not os.path.isdir(path)]
        versions += [(path, file.format == "HDF5", _version(path)) for path in watched]
    return array.map_blocks(partial(_checked, versions), meta=array._meta)
