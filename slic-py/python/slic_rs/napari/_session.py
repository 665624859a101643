"""The state of the work on one scan, which outlives the panel and the layers that show it."""

import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from .._classify import Classification
from ..errors import InputError
from . import _workspace
from ._scan import MOST_PIXELS_IN_A_SLICE, Scan
from ._scribbles import SparseClasses
from ._supervoxels import Supervoxels
from ._workspace import Work

# Writes the backups in turn. Python waits for it before it exits.
_backup_thread = ThreadPoolExecutor(1, "slic-backup")


class Session:
    """What the user has done, and what has been worked out from that so far."""

    def __init__(self, scan: Scan) -> None:
        if not scan.has_small_slices:
            raise InputError(
                f"a slice of {scan.shape} has more than {MOST_PIXELS_IN_A_SLICE:,} pixels; "
                "teach a model on a part of it, and apply that in Python"
            )
        self.scan = scan
        self.fingerprint = scan.fingerprint()
        self.scribbles = SparseClasses(scan.shape, self._count_stroke)
        self.clicks = np.empty((0, len(scan.shape)), np.int64)
        self.object_count: int | None = None
        """Where the hierarchy is cut, or None if the objects grow from the clicks."""
        self.options: dict[str, Any] | None = None
        """Those of the supervoxels, which after opening a workspace are still to be made."""

        self.supervoxels: Supervoxels | None = None
        self.classification: Classification | None = None
        self.objects: NDArray[np.uint32] | None = None

        self.path: Path | None = None
        """The workspace that was last opened or saved."""
        self.warnings: list[str] = []
        self.edits = 0
        self.saved_edits = 0
        self.on_stroke: Callable[[], object] = lambda: None
        self._folder = platformdirs.user_state_path("slic-rs") / "unsaved"
        self._backup = self._folder / f"{self.fingerprint}-{uuid.uuid4().hex}{_workspace.SUFFIX}"
        self._last_backup: Future[None] | None = None

    def note_saved(self, path: Path, edits: int) -> None:
        """A workspace holds the work as it was after this many edits."""
        self.path = path
        self.saved_edits = edits

    def _count_stroke(self) -> None:
        self.edits += 1
        self.on_stroke()

    def set_clicks(self, clicks: NDArray[np.int64]) -> None:
        self.clicks = clicks
        self.edits += 1

    def set_supervoxels(self, supervoxels: Supervoxels) -> None:
        self.supervoxels = supervoxels
        self.options = supervoxels.options
        self.classification = None
        self.objects = None

    def work(self) -> Work:
        scribbles = self.scribbles.listed()
        return Work(self.fingerprint, self.scan.shape, scribbles, self.clicks, self.options, self.object_count)

    @classmethod
    def resumed(cls, scan: Scan, work: Work) -> "Session":
        """The work may have been done on another scan of this shape."""
        session = cls(scan)
        session.add(work)
        session.object_count = work.object_count
        if work.fingerprint != session.fingerprint and len(session.scribbles):
            session.warnings.append("The scan has changed since the scribbles were drawn, so check them.")
        return session

    def add(self, work: Work) -> None:
        """Add stored scribbles and clicks to these. Their options count until there are supervoxels."""
        if self.supervoxels is None:
            self.options = work.options
        self.scribbles.put(work.scribbles.voxels, work.scribbles.values)
        clicks = np.concatenate([self.clicks, work.clicks])
        self.set_clicks(clicks[np.sort(np.unique(clicks, axis=0, return_index=True)[1])])

    def overruled(self, path: NDArray[np.int64], class_value: int) -> NDArray[np.int64]:
        """The scribbled voxels of other classes in the supervoxels that a stroke has passed through."""
        scribbles = self.scribbles.listed()
        others: NDArray[np.int64] = scribbles.voxels[scribbles.values != class_value]
        if self.supervoxels is None:
            return others[:0]
        crossed = self.supervoxels.rows_at(path)
        return others[np.isin(self.supervoxels.rows_at(others), crossed[crossed >= 0])]

    def back_up(self) -> Future[None]:
        """Bring the backup up to date, in the background. There is one only while some work is not saved."""
        if self._last_backup:
            self._last_backup.cancel()
        is_needed = self.edits != self.saved_edits and (len(self.scribbles) or len(self.clicks))
        self._last_backup = _backup_thread.submit(self._write_backup, self.work() if is_needed else None)
        return self._last_backup

    def _write_backup(self, work: Work | None) -> None:
        if work is None:
            self._backup.unlink(missing_ok=True)
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        _workspace.write_work(self._backup, work)

    def earlier_backups(self) -> list[Path]:
        """What other sessions drew on this scan and never saved, the oldest first."""
        found = [path for path in self._folder.glob(f"{self.fingerprint}-*") if path != self._backup]
        return sorted(found, key=lambda path: path.stat().st_mtime)
