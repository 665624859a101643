"""The three sorts of array that the package takes, and how each reaches the extension.

| Sort | Examples | Way |
|---|---|---|
| NumPy's | Arrays, memory maps, and whatever converts to an array | In place |
| Foreign | PyTorch, CuPy and JAX, on the host or on a GPU | In place through DLPack. Results are of the same kind. |
| Stored | h5py, Zarr, Dask, `ImageFile` | By slabs |
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native, _storage, _xarray
from ._kinds import Array as Array
from ._kinds import foreign_kind, kind_of
from ._slabs import Reader, Writer, has_masked_samples, values_of
from .errors import InputError, OptionError


def as_array(array: Array) -> Array:
    """An array as it is, the samples of a `DataArray`, and anything else, such as a list, as NumPy's."""
    if isinstance(array, np.ndarray) or foreign_kind(array.__class__):
        return array
    if _xarray.is_data_array(array):
        return _xarray.samples_of(array)
    if hasattr(array, "shape") and hasattr(array, "dtype") and hasattr(array, "__getitem__"):
        return array
    if isinstance(array, str | bytes) or hasattr(array, "__fspath__"):
        raise TypeError(f"{array!r} is no array; for a file, pass slic_rs.open_image(path)")
    if type(array).__module__.startswith(f"{__package__}.") and hasattr(array, "labels"):
        raise TypeError(f"a {type(array).__name__} is no array; pass its .labels")
    return values_of(array)


def whole(array: Array) -> NDArray[Any]:
    """The whole of any array, on the host and with any mask."""
    array = as_array(array)
    if isinstance(array, np.ndarray) or foreign_kind(array.__class__):
        return values_of(array)
    # A stored array's own conversion may cut its values to the type that it claims.
    return values_of(array[tuple(slice(0, length) for length in array.shape)])


def to_numpy(array: Array, fill: float | None = None) -> NDArray[Any]:
    """The whole of any array, aligned and in this machine's byte order. Masked samples become any `fill`."""
    values = whole(array)
    if fill is not None and has_masked_samples(values):
        values = np.ma.filled(values, fill)
    return np.require(values, values.dtype.newbyteorder("="), ["A", "E"])


def readable(array: Array, memory_limit: int | None = None, fill: float | None = None) -> Array | Reader:
    """What the extension reads an array through. Masked samples become `fill`, or else keep their values."""
    if type(array) is not np.ndarray:
        array = as_array(array)
        if kind := foreign_kind(array.__class__):
            return kind.exportable(array)
        if not isinstance(array, np.ndarray) or (fill is not None and has_masked_samples(array)):
            return Reader(array, memory_limit, fill)
    is_plain = array.flags.aligned and array.dtype.isnative and array.dtype.type is not np.longdouble
    return array if is_plain else Reader(array, memory_limit)


def is_masked(given: Array | Reader) -> bool:
    """Whether what `readable` gave is known to have masked samples."""
    if isinstance(given, Reader):
        return given.is_masked
    return isinstance(given, np.ndarray) and has_masked_samples(given)


def check_out(out: Array, inputs: Sequence[Array]) -> None:
    """Refuse an `out` argument that cannot be written to, or not without changing an input."""
    kind = foreign_kind(out.__class__)
    if not (kind.can_be_filled if kind else hasattr(out, "__setitem__") and hasattr(out, "shape")):
        raise TypeError(f"out is a {type(out).__name__}, but must be an array that can be written to")
    if _is_apart_by_address(out, inputs):
        return
    places = _storage.shared_places(out, inputs)
    if stored := next((place for place in places if place.container != _storage.MEMORY), None):
        raise InputError(
            f"out is stored where an input is, which would be lost{f': {stored.path}' * bool(stored.path)}"
        )
    if places:
        raise InputError("out shares memory with an input")


def _is_apart_by_address(out: Array, inputs: Sequence[Array]) -> bool:
    """The quick answer for the usual cases. The extension itself compares the addresses of foreign arrays."""
    if kind := foreign_kind(out.__class__):
        return all(type(each) is type(out) for each in inputs) and not kind.may_be_mapped(out)
    if not (isinstance(out, np.ndarray) and out.flags.owndata):
        return False
    return all(isinstance(each, np.ndarray) and not np.may_share_memory(out, each) for each in inputs)


def writable(out: Array, shape: Sequence[int], dtype: DTypeLike, memory_limit: int | None) -> Array | Writer:
    """What the extension fills an array through, with values of this type. It has passed `check_out`."""
    if tuple(out.shape) != tuple(shape):
        raise InputError(f"out has shape {tuple(out.shape)}, but the result has {tuple(shape)}")
    dtype = np.dtype(dtype)
    if kind := foreign_kind(out.__class__):
        if kind.dtype(out) != dtype:
            raise TypeError(f"out has the type {out.dtype}, but the result has {dtype}")
        return kind.fillable(out)
    if not np.can_cast(dtype, out.dtype):
        raise TypeError(f"out has the type {out.dtype}, which cannot hold every {dtype}")
    if isinstance(out, np.ndarray):
        if not out.flags.writeable:
            raise InputError("out is read-only")
        # Assigning to a masked array takes its mask off.
        if out.dtype == dtype and out.flags.c_contiguous and out.flags.aligned and not has_masked_samples(out):
            return out
    return Writer(out, dtype, memory_limit)


def takes_wide_labels(out: Array) -> bool:
    """Whether it is a foreign array of `int64`, which the extension fills through one of `int32`."""
    kind = foreign_kind(out.__class__)
    return kind is not None and kind.dtype(out) == np.int64


def narrow_twin(out: Array, shape: Sequence[int], dtype: DTypeLike, inputs: Sequence[Array | Reader]) -> Array:
    """A new array to fill in place of one that `takes_wide_labels`, and then to assign to that."""
    if tuple(out.shape) != tuple(shape):
        raise InputError(f"out has shape {tuple(out.shape)}, but the result has {tuple(shape)}")
    kind = kind_of(out)
    _native.check_out(kind.fillable(out), inputs)
    return kind.new(out, shape, np.dtype(dtype).name)


def label_type_name(dtype: object, out: Array | None) -> str:
    """The name of the type that labels are asked for in, which may be given as NumPy's or as PyTorch's."""
    name = _type_name(dtype)
    if name not in ("uint32", "int32", "int64"):
        raise OptionError(f"dtype is {dtype}, but must be uint32, int32 or int64")
    if out is not None and name != _type_name(out.dtype):
        raise OptionError(f"dtype is {name}, but out has the type {out.dtype}")
    return name


def _type_name(dtype: Any) -> str:
    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        return str(dtype).removeprefix("torch.")


def label_type(out: Array) -> type[np.int32 | np.uint32]:
    """Labels are signed for a signed array, so that the one before 0 is -1 in it."""
    return np.int32 if hasattr(out, "dtype") and kind_of(out).dtype(out).kind in "if" else np.uint32
