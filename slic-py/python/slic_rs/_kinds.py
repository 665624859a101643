"""What differs between the libraries whose arrays are used in place. None of them is imported here."""

import functools
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._tracing import is_recorded
from .errors import InputError

Array: TypeAlias = Any
"""An array of any library."""


class Kind:
    """A library that has DLPack and little else, so that results are NumPy's arrays."""

    can_be_filled = False

    def exportable(self, array: Array) -> Array:
        """An array whose DLPack description tells its values."""
        return array

    def fillable(self, array: Array) -> Array:
        """What the extension writes to an array through."""
        return array

    def may_be_mapped(self, array: Array) -> bool:
        """Whether the array's memory may be a file's, which another address can show too."""
        return False

    def host_view(self, array: Array) -> NDArray[Any] | None:
        """The array's own memory, unless it is on a GPU."""
        return np.asarray(array) if _native.gpu_of(array) is None else None

    def dtype(self, array: Array) -> np.dtype[Any]:
        dtype: np.dtype[Any] = np.dtype(array.dtype)
        return dtype

    def new(self, model: Array, shape: Sequence[int], dtype: str) -> Array:
        """An array to fill, on the model's device."""
        return np.empty(shape, dtype)

    def narrowed(self, model: Array, values: NDArray[Any]) -> NDArray[Any]:
        """The values, in a type that the library has."""
        return values

    def from_numpy(self, model: Array, values: NDArray[Any]) -> Array:
        """The values, on the model's device."""
        return values

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def moved_axis(self, array: Array, source: int, target: int) -> Array:
        """An array from `new`, with one axis in another place."""
        return np.moveaxis(array, source, target)

    def widened(self, labels: Array) -> Array:
        """`int32` labels from `new` as `int64`."""
        return _native.widen(labels)


class _Standard(Kind):
    """JAX, and others that follow the array API standard."""

    def new(self, model: Array, shape: Sequence[int], dtype: str) -> Array:
        # JAX's arrays never change, but nothing else has seen this one yet.
        space = model.__array_namespace__()
        return space.zeros(tuple(shape), dtype=getattr(space, dtype), device=model.device)

    def narrowed(self, model: Array, values: NDArray[Any]) -> NDArray[Any]:
        # JAX has no types of 64 bits unless it is set to, and would silently keep the low bits.
        space = model.__array_namespace__()
        if values.itemsize < 8 or space.asarray(np.zeros(0, values.dtype), device=model.device).dtype == values.dtype:
            return values
        if values.dtype.kind == "f":
            return values.astype(np.float32)
        for dtype in (np.int32, np.uint32) if values.dtype.kind == "i" else (np.uint32,):
            if np.array_equal(narrow := values.astype(dtype), values):
                return narrow
        raise InputError(
            f"a result has values from {values.min()} to {values.max()}, which need 64 bits, and the labels' library "
            "has no such type; in JAX, set jax_enable_x64, or else pass the labels as NumPy's"
        )

    def from_numpy(self, model: Array, values: NDArray[Any]) -> Array:
        return model.__array_namespace__().asarray(self.narrowed(model, values), device=model.device)

    def moved_axis(self, array: Array, source: int, target: int) -> Array:
        return array.__array_namespace__().moveaxis(array, source, target)

    def widened(self, labels: Array) -> Array:
        # JAX has no int64 unless it is set to.
        space = labels.__array_namespace__()
        return space.astype(labels, space.asarray(0).dtype)


class _UnderItsDevice:
    """An array on a GPU that is not its library's current one. The library exports it only while that GPU is."""

    def __init__(self, array: Array, make_current: Callable[[], AbstractContextManager[object]]) -> None:
        self._array = array
        self._make_current = make_current
        self.shape = array.shape
        self.dtype = array.dtype

    def __dlpack__(self, **arguments: Any) -> object:
        with self._make_current():
            return self._array.__dlpack__(**arguments)

    def __dlpack_device__(self) -> object:
        return self._array.__dlpack_device__()


class CachingKind(Kind):
    """A library that keeps the GPU memory that it has freed, and whose arrays can be written to."""

    can_be_filled = True

    def __init__(self, module: Any) -> None:
        self._module = module

    def moved_axis(self, array: Array, source: int, target: int) -> Array:
        return self._module.moveaxis(array, source, target)

    @property
    def out_of_memory_error(self) -> type[Exception]:
        raise NotImplementedError

    def empty_cache(self, gpu: int | None) -> None:
        """Give back what is kept on this GPU, or else on the library's current one."""
        raise NotImplementedError


class _PyTorch(CachingKind):
    @property
    def out_of_memory_error(self) -> type[Exception]:
        error: type[Exception] = self._module.cuda.OutOfMemoryError
        return error

    def empty_cache(self, gpu: int | None) -> None:
        self._module.cuda.empty_cache()

    def _under_its_device(self, array: Array) -> Array:
        cuda = self._module.cuda
        if not array.is_cuda or array.get_device() == cuda.current_device():
            return array
        return _UnderItsDevice(array, lambda: cuda.device(array.device))

    def exportable(self, array: Array) -> Array:
        if is_recorded():
            raise InputError(
                "a trace cannot see this call, and would keep one input's result for all; use slic_rs.torch's segment, "
                "pool and paint in it"
            )
        if array.requires_grad or array.is_neg():
            array = array.detach().resolve_neg()
        return self._under_its_device(array)

    def fillable(self, array: Array) -> Array:
        if array.requires_grad or array.is_neg():
            raise InputError("out must be a plain array in C order, with no gradient")
        # Autograd then refuses a backward pass that needs what the tensor held before.
        if not array.is_inference():
            self._module.autograd.graph.increment_version(array)
        return self._under_its_device(array)

    def may_be_mapped(self, array: Array) -> bool:
        return not (array.is_cuda or array.untyped_storage().resizable())

    def host_view(self, array: Array) -> NDArray[Any] | None:
        if array.is_cuda:
            return None
        # NumPy has no bfloat16.
        return self.to_numpy(array.detach().view(self._module.int16) if array.element_size() == 2 else array)

    def dtype(self, array: Array) -> np.dtype[Any]:
        """bfloat16 counts as two bytes of no type."""
        return np.dtype(str(array.dtype).removeprefix("torch.").replace("bfloat16", "V2"))

    def new(self, model: Array, shape: Sequence[int], dtype: str) -> Array:
        return self._module.empty(shape, dtype=getattr(self._module, dtype), device=model.device)

    def from_numpy(self, model: Array, values: NDArray[Any]) -> Array:
        return self._module.from_numpy(values).to(model.device)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        if array.dtype == self._module.bfloat16:
            array = array.float()
        return np.asarray(array.numpy(force=True))

    def widened(self, labels: Array) -> Array:
        return labels.long()


class _CuPy(CachingKind):
    @property
    def out_of_memory_error(self) -> type[Exception]:
        error: type[Exception] = self._module.cuda.memory.OutOfMemoryError
        return error

    def empty_cache(self, gpu: int | None) -> None:
        cupy = self._module
        if cupy.is_available():
            with cupy.cuda.Device(gpu):
                cupy.get_default_memory_pool().free_all_blocks()

    def exportable(self, array: Array) -> Array:
        if min(array.strides, default=0) < 0:
            with array.device:
                array = array.copy()
        return self.fillable(array)

    def fillable(self, array: Array) -> Array:
        if array.device.id == self._module.cuda.runtime.getDevice():
            return array
        return _UnderItsDevice(array, lambda: array.device)

    def new(self, model: Array, shape: Sequence[int], dtype: str) -> Array:
        with model.device:
            return self._module.empty(tuple(shape), dtype)

    def from_numpy(self, model: Array, values: NDArray[Any]) -> Array:
        with model.device:
            return self._module.asarray(values)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.get())

    def widened(self, labels: Array) -> Array:
        with labels.device:
            return labels.astype(np.int64)


NUMPY = Kind()

# Each library's name, that of its arrays' class, and its kind.
_CACHING = (("torch", "Tensor", _PyTorch), ("cupy", "ndarray", _CuPy))


def has_caching_kinds() -> bool:
    return "torch" in sys.modules or "cupy" in sys.modules


def caching_kinds() -> list[CachingKind]:
    """Those of the libraries that this process has imported."""
    return [kind(module) for library, _, kind in _CACHING if (module := sys.modules.get(library))]


@functools.lru_cache(maxsize=64)
def foreign_kind(array_type: type) -> Kind | None:
    """The kind of a class that has DLPack and is not NumPy's."""
    if issubclass(array_type, np.ndarray) or not hasattr(array_type, "__dlpack__"):
        return None
    for library, name, kind in _CACHING:
        if issubclass(array_type, getattr(sys.modules.get(library), name, ())):
            return kind(sys.modules[library])
    return _Standard() if hasattr(array_type, "__array_namespace__") else Kind()


def is_tensor(array: Array) -> bool:
    """Whether it is PyTorch's. Unlike `foreign_kind`, this is plain enough for `torch.compile`."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def kind_of(array: Array) -> Kind:
    return foreign_kind(array.__class__) or NUMPY
