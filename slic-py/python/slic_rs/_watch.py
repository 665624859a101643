"""Finds that a file was written to during a call, which would give a result that belongs to neither version."""

from types import TracebackType

from ._files import ImageFile
from ._kinds import Array
from ._sources import sources_of
from ._storage import places_of


def files_of(*arrays: Array) -> list[ImageFile]:
    """The files of `open_image` that these arrays are, or read from."""
    return [source for array in arrays for source in sources_of(array) if isinstance(source, ImageFile)]


def _is_written_by(file: ImageFile, out: Array | None) -> bool:
    """Whether `out` is another dataset in the same file, so that the call itself changes that."""
    if out is None:
        return False
    written = {place.container for place in places_of(out)}
    return any(place.container in written for place in places_of(file))


class Watch:
    """Watches the files that some arrays read from. As a context, it checks them at the end."""

    def __init__(self, *arrays: Array, out: Array | None = None) -> None:
        self._watched = [(file, file._watch()) for file in files_of(*arrays) if not _is_written_by(file, out)]

    def allow(self, out: Array | None) -> None:
        """Stop watching any file that `out` is in."""
        self._watched = [(file, watch) for file, watch in self._watched if not _is_written_by(file, out)]

    def check(self) -> None:
        for _, watch in self._watched:
            watch.check()

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        # A file that is being rewritten often seems damaged, which is not the cause.
        if kind is None or issubclass(kind, Exception):
            self.check()
