"""Zarr stores that are in no folder: those at a URL, and those that the zarr package has open."""

import os
import re
from collections.abc import Hashable, Mapping
from typing import Any


class Store:
    """What the extension reads keys from, on its own threads."""

    name: str
    """What messages call it."""
    path: str
    """That of the array or the group within it."""

    def get(self, key: str, start: int | None, stop: int | None) -> bytes | None:
        """A key's value, or None if it has none. A negative `start` counts from the end."""
        value = self._fetch(key, start, stop)
        if value is None or start is None:
            return value
        # A server may ignore the range, and send it all.
        wanted = -start if stop is None else stop - start
        return value[start:stop] if len(value) > wanted else value

    def _fetch(self, key: str, start: int | None, stop: int | None) -> bytes | None:
        raise NotImplementedError

    def names(self, group: str) -> list[str]:
        raise NotImplementedError

    def identity(self, path: str) -> Hashable:
        """What is equal for all the handles of the array at a path."""
        raise NotImplementedError


def _identity_in(filesystem: Any, root: str, path: str) -> Hashable:
    return filesystem.protocol, "/".join(part for part in f"{root}/{path}".split("/") if part)


class _AtUrl(Store):
    def __init__(self, url: str, storage_options: Mapping[str, Any]) -> None:
        # The groups above an array have its metadata, so the store begins at the last name that ends in `.zarr`.
        parts = re.fullmatch(r"(.*\.zarr)(?::?/(.*))?", url, re.IGNORECASE)
        self._root = parts[1] if parts else url.rstrip("/")
        self._storage_options = dict(storage_options)
        self.name = url
        self.path = (parts and parts[2]) or ""

    def locate(self) -> tuple[Any, str]:
        """The file system and the root in it. fsspec keeps one for each process, so this survives a fork."""
        try:
            import fsspec
        except ImportError as error:
            raise ImportError("a URL needs fsspec: pip install 'slic-rs[remote]'") from error
        filesystem, root = fsspec.url_to_fs(self._root, **self._storage_options)
        return filesystem, root.rstrip("/")

    def _fetch(self, key: str, start: int | None, stop: int | None) -> bytes | None:
        filesystem, root = self.locate()
        try:
            return bytes(filesystem.cat_file(f"{root}/{key}", start=start, end=stop))
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None

    def names(self, group: str) -> list[str]:
        filesystem, root = self.locate()
        entries = filesystem.ls(f"{root}/{group}".rstrip("/") + "/", detail=False)
        return sorted({entry.rstrip("/").rpartition("/")[2] for entry in entries})

    def identity(self, path: str) -> Hashable:
        return _identity_in(*self.locate(), path)


class _OpenInZarr(Store):
    def __init__(self, node: Any) -> None:
        if not hasattr(node, "store_path"):
            raise TypeError("an open Zarr group or array must be of zarr 3 or later; pass its URL")
        self._store = node.store
        self.name = str(node.store_path)
        self.path = node.path

    def _fetch(self, key: str, start: int | None, stop: int | None) -> bytes | None:
        from zarr.abc.store import RangeByteRequest, SuffixByteRequest
        from zarr.core.buffer.cpu import buffer_prototype
        from zarr.core.sync import sync

        part = None if start is None else SuffixByteRequest(-start) if stop is None else RangeByteRequest(start, stop)
        value = sync(self._store.get(key, buffer_prototype, part))
        return None if value is None else bytes(value.to_bytes())

    def names(self, group: str) -> list[str]:
        from zarr.core.sync import sync

        async def listed() -> list[str]:
            return [name.strip("/") async for name in self._store.list_dir(group)]

        return sorted(sync(listed()))

    def identity(self, path: str) -> Hashable:
        return identity_in_zarr(self._store, path)


def _innermost(store: Any) -> Any:
    while hasattr(store, "_store"):
        store = store._store
    return store


def local_root(store: Any) -> str | None:
    """The folder or the zip file of one of zarr's stores, if it is on this machine."""
    store = _innermost(store)
    root = getattr(store, "root", None) or getattr(store, "path", None)
    is_local = not hasattr(store, "fs") or "file" in store.fs.protocol
    return os.fspath(root) if is_local and isinstance(root, str | os.PathLike) else None


def local_folder(node: Any) -> str | None:
    """The folder of one of zarr's groups or arrays, if it has one on this machine."""
    root = local_root(node.store)
    return os.path.join(root, node.path) if root and os.path.isdir(root) else None


def identity_in_zarr(store: Any, path: str) -> Hashable:
    """What is equal for all the handles of an array, in one of zarr's stores that is no folder."""
    store = _innermost(store)
    if hasattr(store, "fs"):
        return _identity_in(store.fs, store.path, path)
    root = local_root(store)
    return os.path.realpath(root) if root else id(getattr(store, "_store_dict", store)), path.strip("/")


def at_url(url: str, storage_options: Mapping[str, Any]) -> Store | str:
    """The store at a URL, or its path if it is a folder here."""
    store = _AtUrl(url, storage_options)
    filesystem, root = store.locate()
    return os.path.join(root, store.path) if "file" in filesystem.protocol else store


def open_in_zarr(node: Any) -> Store | str:
    """The store of an open group or array, or its path if it is a folder here."""
    return local_folder(node) or _OpenInZarr(node)
