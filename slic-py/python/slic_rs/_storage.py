"""Where arrays keep their samples, so that an output is told from an input by what it is, and not by its spelling."""

import bisect
import mmap
import os
import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _stores
from ._kinds import Array, foreign_kind
from ._sources import is_of, sources_of

# The container of all that is in this process's memory.
MEMORY = "memory"
# Two layouts that take NumPy more steps than this to tell apart count as overlapping.
MOST_STEPS = 1_000_000
# Makes an offset in a file into an address that is not null.
FIRST_ADDRESS = 4096


class Layout(NamedTuple):
    """The bytes that a strided array takes in memory or in a file."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    sample_size: int

    def overlaps(self, other: "Layout") -> bool:
        try:
            return np.shares_memory(self._as_array(), other._as_array(), MOST_STEPS)  # type: ignore[arg-type]
        except RuntimeError:
            return True

    def _as_array(self) -> NDArray[Any]:
        """An array for comparing addresses. It must never be read."""
        interface = {
            "data": (FIRST_ADDRESS + self.start, True),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": f"|V{self.sample_size}",
            "version": 3,
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))


@dataclass(frozen=True)
class Place:
    """All or part of a container: of the memory, a file, a folder or a store."""

    container: Hashable
    names: frozenset[Hashable] = frozenset()
    """For a dataset, each name and address that it is known by."""
    layout: Layout | None = None
    path: str | None = None
    """The file or folder, with any dataset after a colon."""

    def overlaps(self, other: "Place") -> bool:
        if self.container != other.container:
            return False
        if self.layout and other.layout:
            return self.layout.overlaps(other.layout)
        if self.names and other.names:
            return not self.names.isdisjoint(other.names)
        return True


def file_identity(path: str | os.PathLike[str]) -> Hashable:
    """What is equal for all the names of one file or folder."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _whole_file(path: str | os.PathLike[str]) -> Place:
    return Place(file_identity(path), path=os.fspath(path))


class _MemoryMaps:
    """The files that this process has mapped, as Linux lists them. Other systems list none."""

    _lines: list[str] | None = None

    def file_at(self, address: int) -> tuple[str, int] | None:
        """The file that is mapped at an address, and the offset in it."""
        if self._lines is None:
            self._lines = []
            with suppress(FileNotFoundError), open("/proc/self/maps", "rb") as listing:
                self._lines = os.fsdecode(listing.read()).splitlines()
        index = bisect.bisect_right(self._lines, address, key=lambda line: int(line.partition("-")[0], 16)) - 1
        if index < 0:
            return None
        span, _, offset, _, inode, *path = self._lines[index].split(maxsplit=5)
        start, stop = (int(end, 16) for end in span.split("-"))
        if address >= stop or inode == "0":
            return None
        # Files that were deleted, and anonymous shared memory, may have one name between them.
        name = f"{path[0]} {inode}" if path[0].endswith("(deleted)") else path[0]
        return name, int(offset, 16) + address - start


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _mapped_file(array: NDArray[Any], maps: _MemoryMaps) -> tuple[str, int] | None:
    """The file that an array's first sample lies in, and its offset."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if owner.flags.owndata:
        return None
    found = maps.file_at(_address(array))
    if found is None and isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap) and owner.filename:
        return os.fspath(owner.filename), owner.offset + _address(array) - _address(owner)
    return found


def _numpy_places(array: NDArray[Any], maps: _MemoryMaps) -> Iterator[Place]:
    if array.size == 0:
        return
    layout = Layout(_address(array), array.shape, array.strides, array.itemsize)
    yield Place(MEMORY, layout=layout)
    if mapped := _mapped_file(array, maps):
        path, offset = mapped
        yield Place(file_identity(path), layout=layout._replace(start=offset), path=path)


def _h5py_places(dataset: Any, followed: set[Hashable]) -> Iterator[Place]:
    """Those of a dataset, and of the datasets and raw files that it maps. `followed` has the datasets seen so far."""
    file = dataset.file
    if file.driver == "sec2":
        status = os.fstat(file.id.get_vfd_handle())
        container: Hashable = (status.st_dev, status.st_ino)
    else:
        container = file_identity(file.filename)
    address = sys.modules["h5py"].h5o.get_info(dataset.id).addr
    if (container, address) in followed:
        return
    followed.add((container, address))
    yield Place(container, frozenset({address, dataset.name or address}), path=f"{file.filename}:{dataset.name}")

    for name, _, _ in dataset.external or ():
        yield _whole_file(name)
    mapped = {(each.file_name, each.dset_name) for each in dataset.virtual_sources()} if dataset.is_virtual else set()
    for file_name, name in mapped:
        if file_name == ".":
            yield from _h5py_places(file[name], followed) if name in file else ()
            continue
        # HDF5 looks for the file under its own path, and beside the virtual dataset.
        folder = os.path.dirname(file.filename)
        for path in {file_name, os.path.join(folder, file_name), os.path.join(folder, os.path.basename(file_name))}:
            if os.path.isfile(path):
                yield from _dataset_places(path, name, followed) or [_whole_file(path)]


def _dataset_places(path: str, name: str, followed: set[Hashable]) -> list[Place] | None:
    """Those of a dataset in an HDF5 file, if h5py is in use and can follow its links."""
    if not (h5py := sys.modules.get("h5py")):
        return None
    named = Place(file_identity(path), frozenset({name}), path=f"{path}:{name}")
    # A file that is open already opens again only with the same kind of locking.
    for locking in (None, False, True):
        with suppress(OSError), h5py.File(path, "r", locking=locking) as file:
            return [named, *(_h5py_places(file[name], followed) if name in file else ())]
    return None


def _zarr_place(array: Any) -> Place:
    if folder := _stores.local_folder(array):
        return _whole_file(folder)
    return Place(_stores.identity_in_zarr(array.store, array.path), path=_stores.local_root(array.store))


def _image_file_places(image: Any) -> list[Place]:
    if isinstance(image._origin, _stores.Store):
        return [Place(image._origin.identity(image._dataset or ""))]
    if isinstance(image._origin, list):
        return [place for path in image._origin for place in _image_file_places(type(image)(path, image._options))]
    first, *others = image._sources
    # An image of Imaris is in many datasets.
    if image.format != "HDF5" or image._dataset is None:
        return [_whole_file(path) for path in (image._array_path, *others)]
    name = "/" + image._dataset.strip("/")
    named = Place(file_identity(first), frozenset({name}), path=f"{first}:{name}")
    return _dataset_places(first, name, set()) or [named, *map(_whole_file, others)]


def _own_places(array: Array, maps: _MemoryMaps) -> Iterable[Place]:
    """Those that an array has apart from any that it wraps."""
    if kind := foreign_kind(array.__class__):
        view = kind.host_view(array)
        return [Place(id(array))] if view is None else _numpy_places(view, maps)
    if isinstance(array, np.ndarray):
        return _numpy_places(array, maps)
    if is_of("h5py", "Dataset", array):
        return _h5py_places(array, set())
    if is_of("netCDF4", "Variable", array):
        group = array.group()
        name = f"{group.path.rstrip('/')}/{array.name}"
        return [Place(file_identity(group.filepath()), frozenset({name}), path=group.filepath())]
    if is_of("zarr", "Array", array):
        return [_zarr_place(array)]
    if is_of("slic_rs._files", "ImageFile", array):
        return _image_file_places(array)
    if is_of("nibabel.arrayproxy", "ArrayProxy", array) and isinstance(array.file_like, str | os.PathLike):
        return [_whole_file(array.file_like)]
    return [Place(id(array))]


def places_of(*arrays: Array) -> list[Place]:
    """Every place that these arrays read from or write to."""
    maps = _MemoryMaps()
    sources = [source for array in arrays if array is not None for source in sources_of(array)]
    return [place for source in sources for place in _own_places(source, maps)]


def shared_places(out: Array, inputs: Iterable[Array]) -> list[Place]:
    """The inputs' places that writing to `out` would change."""
    written: dict[Hashable, list[Place]] = {}
    for place in places_of(out):
        written.setdefault(place.container, []).append(place)
    return [place for place in places_of(*inputs) if any(map(place.overlaps, written.get(place.container, ())))]
