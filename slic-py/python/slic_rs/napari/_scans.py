"""Finds the session of a layer, and the layer of a workspace."""

from pathlib import Path
from weakref import WeakKeyDictionary

from napari.layers import Image, Layer
from napari.viewer import Viewer

from ..errors import FileError, InputError
from . import _workspace
from ._layers import is_a_scan, origin_of, scan_of
from ._reader import read
from ._session import Session

# A session lasts as long as its layers, so closing the panel or turning to another scan loses nothing.
_sessions: WeakKeyDictionary[object, Session] = WeakKeyDictionary()


def _owner(layer: Image) -> object:
    """What the layers of one file's channels have in common."""
    return origin_of(layer) or layer


def scans(viewer: Viewer) -> list[Image]:
    """The layers that can be classified. The first of a file's channels stands for them all."""
    found: dict[object, Image] = {}
    for layer in filter(is_a_scan, viewer.layers):
        found.setdefault(_owner(layer), layer)
    return list(found.values())


def session_of(layer: Image) -> Session:
    """The layer's session. If it now shows another scan of the same shape, that gets the scribbles and the clicks."""
    scan = scan_of(layer)
    session = _sessions.get(_owner(layer))
    if session is None or session.scan.shape != scan.shape:
        session = Session(scan)
    elif session.fingerprint != scan.fingerprint():
        session = Session.resumed(scan, session.work())
    _sessions[_owner(layer)] = session
    return session


def unopened_workspace(layer: Image) -> Path | None:
    """The workspace that the reader opened this layer for, the first time that it is asked."""
    origin = origin_of(layer)
    if origin is None:
        return None
    path = origin.workspace
    origin.workspace = None
    return path


def open_file(viewer: Viewer, path: str) -> list[Layer]:
    """Add a file's layers, whatever its suffix. What fails is raised as it is, which `viewer.open` would reword."""
    return [viewer.add_layer(Layer.create(*layer)) for layer in read(path)]


def open_workspace(viewer: Viewer, path: Path, layer: Image | None) -> Image:
    """Give a workspace's session to the layer of its scan, which is found or opened if it is not given."""
    work = _workspace.read_work(path)
    if layer is None:
        layer = _layer_of(viewer, work.fingerprint)
    if layer is None:
        layer = open_file(viewer, str(path))[0]
        unopened_workspace(layer)
    if (shape := scan_of(layer).shape) != work.shape:
        raise FileError(f"{path.name} was made for a scan of shape {work.shape}, but that file now has {shape}")
    if work.scale and len(work.scale) == layer.ndim:
        for other in filter(is_a_scan, viewer.layers):
            if _owner(other) is _owner(layer):
                other.scale = work.scale
    session = _sessions[_owner(layer)] = Session.resumed(scan_of(layer), work)
    session.note_saved(path, session.edits)
    return layer


def _layer_of(viewer: Viewer, fingerprint: str) -> Image | None:
    for layer in reversed(scans(viewer)):
        try:
            if scan_of(layer).fingerprint() == fingerprint:
                return layer
        except (InputError, OSError):
            # A layer that cannot be classified is not the one.
            continue
    return None
