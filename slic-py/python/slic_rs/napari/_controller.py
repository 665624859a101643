"""Carries out what the user asks for, and keeps the results and the layers up to date."""

import functools
import re
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image
from napari.viewer import Viewer
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QTimer, Signal

from .. import _native
from .._classify import Classification
from ..errors import InputError, SlicError
from . import _workspace
from ._export import Writer
from ._layers import Layers, origin_of, scan_of
from ._reader import stem
from ._scan import Scan
from ._session import Session
from ._supervoxels import Boundaries, Painting, Supervoxels, preview
from ._worker import Worker

# A preview waits until the view has been still for this long.
PREVIEW_DELAY_MS = 200
# Edits that are closer together than this are taken as one.
EDIT_DELAY_MS = 30


def _timer(delay_ms: int, then: Callable[[], None]) -> QTimer:
    timer = QTimer()
    timer.setSingleShot(True)
    timer.setInterval(delay_ms)
    timer.timeout.connect(then)
    return timer


class Controller(QObject):
    """The work on one layer's scan. Nothing here reads the whole scan on the window's thread."""

    changed = Signal()
    told = Signal(str)
    failed = Signal(object)
    outdated = Signal()
    """The layer has been given other data."""

    def __init__(self, viewer: Viewer, image: Image, session: Session) -> None:
        super().__init__()
        self.image = image
        self.session = session
        self.layers = Layers(viewer, image, session)
        self.preview_options: Mapping[str, Any] | None = None
        self.backups = session.earlier_backups()
        """Those that the user is offered."""
        self._viewer = viewer
        self._is_drawing = False

        # Each kind of work has its own thread, so that no quick one waits for a slow one.
        self.job = Worker()
        self._previewing = Worker()
        self._filling = Worker()
        self._classifying = Worker()
        self._grouping = Worker()
        self._updates = (self._previewing, self._filling, self._classifying, self._grouping)
        for worker in (self.job, *self._updates):
            worker.changed.connect(self.changed)
            worker.failed.connect(self.failed)
        self._preview_timer = _timer(PREVIEW_DELAY_MS, self._update_preview)
        self._edit_timer = _timer(EDIT_DELAY_MS, self._update_after_edit)

        session.on_stroke = self._note_edit
        self.layers.on_press = self._begin_stroke
        self.layers.on_release = self._end_stroke
        self.layers.on_clicks = self._take_clicks
        self.layers.on_tool = self.changed.emit
        self._followed = [
            (viewer.dims.events.point, self._note_view),
            (viewer.dims.events.order, self._note_view),
            (viewer.scene.camera.events, self._note_view),
            (image.events.data, self._note_new_data),
            (image.events.name, self._note_name),
            (image.events.scale, self.layers.follow_the_image),
            (image.events.translate, self.layers.follow_the_image),
            (image.events.affine, self.layers.follow_the_image),
        ]
        for event, callback in self._followed:
            event.connect(callback)
        self._show_session()

    def close(self) -> None:
        """Stop all work. The session goes on backing up what is drawn on any layer that is left."""
        for event, callback in self._followed:
            event.disconnect(callback)
        for worker in (self.job, *self._updates):
            worker.cancel()
        self._preview_timer.stop()
        self._edit_timer.stop()
        self.layers.on_press = self.layers.on_release = self.layers.on_tool = lambda: None
        self.layers.on_clicks = self.session.set_clicks
        self.session.on_stroke = self.session.back_up
        self.session.back_up()

    def _note_name(self) -> None:
        self.changed.emit()

    def _note_new_data(self) -> None:
        self.outdated.emit()

    @property
    def has_begun(self) -> bool:
        """Whether the user has done anything with the scan."""
        return bool(self.job.running or self.session.supervoxels or self.session.edits)

    @property
    def is_updating(self) -> bool:
        """Whether the layers are about to change."""
        is_due = self._edit_timer.isActive() or self._preview_timer.isActive()
        return is_due or any(worker.running for worker in self._updates)

    @property
    def busy_steps(self) -> list[bool]:
        """Whether the preview, the classes and the objects are being worked out."""
        return [worker.running is not None for worker in (self._previewing, self._classifying, self._grouping)]

    def hint(self) -> str:
        """What a new user should do next."""
        if self.job.running:
            return ""
        if self.session.supervoxels is None:
            return "Preview a size, and then segment."
        if self.layers.tool() == "clicks":
            return "Click once on each object. If it takes in a neighbour, click on that too."
        if self.session.object_count is not None and self.layers.tool() is None:
            return ""
        if self.session.classification is None:
            return "Draw a few strokes on each of at least two classes. Hold Space to pan."
        return "Draw more where a class is wrong."

    def cancel(self) -> None:
        self.job.cancel()
        self.told.emit("Cancelled.")

    def _show_session(self) -> None:
        if len(self.session.scribbles):
            self.layers.scribbles().refresh()
        if len(self.session.clicks):
            self.layers.show("clicks", None)
            self.layers.clicks()
        self._show_boundaries()
        if self.session.supervoxels:
            self._note_edit()

    # Supervoxels

    def set_preview(self, options: Mapping[str, Any] | None) -> None:
        """Follow the view with supervoxels of these options, or with None stop."""
        self.preview_options = options
        self._previewing.cancel()
        if options is None:
            self._preview_timer.stop()
            self._show_boundaries()
        self._note_view()
        self.changed.emit()

    def _note_view(self) -> None:
        if self.preview_options is not None:
            self._preview_timer.start()

    def _update_preview(self) -> None:
        if self.preview_options is None:
            return
        self._previewing.cancel()
        work = functools.partial(preview, self._current_scan(), self.preview_options, self.layers.in_view())
        self._previewing.run(work, self._show_preview)

    def _show_preview(self, boundaries: Boundaries) -> None:
        self.layers.show("supervoxels", boundaries)
        self.layers.set_visible(supervoxels=True)

    def _show_boundaries(self) -> None:
        supervoxels = self.session.supervoxels
        self.layers.show("supervoxels", supervoxels and Boundaries(supervoxels.scan.shape, supervoxels.labels))

    def _current_scan(self) -> Scan:
        """The user may have given the layer another scale."""
        self.session.scan = scan_of(self.image)
        return self.session.scan

    def segment(self, options: Mapping[str, Any]) -> None:
        self.set_preview(None)
        self.job.run(functools.partial(Supervoxels, self._current_scan(), options), self._take_supervoxels)

    def _take_supervoxels(self, supervoxels: Supervoxels) -> None:
        for worker in self._updates:
            worker.cancel()
        self.preview_options = None
        self.session.set_supervoxels(supervoxels)
        self._show_boundaries()
        self._note_edit()
        if not len(self.session.scribbles):
            self.choose_brush(1)
        # The lines show what has been made, until they are in the way of drawing.
        self.layers.set_visible(supervoxels=not len(self.session.scribbles))
        count = f"{len(supervoxels.regions):,} supervoxels."
        self.told.emit("\n".join([count, *self.session.warnings, *supervoxels.segmentation.summary.warnings]))

    # Classes

    def choose_brush(self, class_value: int) -> None:
        """Class 0 is the eraser."""
        layer = self.layers.scribbles()
        self._viewer.layers.selection.active = layer
        self.layers.set_visible(scribbles=True, filled=True, objects=False, clicks=False)
        self.layers.set_visible(classes=not self.layers.is_visible("confidence"))
        if self.preview_options is None:
            self.layers.set_visible(supervoxels=False)
        layer.mode = "paint" if class_value else "erase"
        if class_value:
            layer.selected_label = class_value
        self.changed.emit()

    def show_doubt(self, is_shown: bool) -> None:
        self.layers.set_visible(confidence=is_shown, classes=not is_shown)

    def _begin_stroke(self) -> None:
        self._is_drawing = True

    def _end_stroke(self) -> None:
        self._is_drawing = False
        self._note_edit()

    def _note_edit(self) -> None:
        if not self._edit_timer.isActive():
            self._edit_timer.start()

    def _update_after_edit(self) -> None:
        if not self._is_drawing:
            self._back_up()
        supervoxels = self.session.supervoxels
        if supervoxels is None:
            self.changed.emit()
            return
        scribbles = self.session.scribbles.copy()

        def classify(_: object) -> Classification | None:
            listed = scribbles.listed()
            marks = supervoxels.features.marks(listed)
            return supervoxels.features.classify(listed) if len(np.unique(marks[marks > 0])) > 1 else None

        def fill(marks: NDArray[Any]) -> None:
            self.layers.show("filled", Painting(supervoxels, marks.astype(np.uint8)))

        self._filling.run(lambda _: supervoxels.features.marks(scribbles.listed()), fill)
        if not self._is_drawing:
            self._classifying.run(classify, functools.partial(self._take_classes, supervoxels))

    def _take_classes(self, supervoxels: Supervoxels, result: Classification | None) -> None:
        self.session.classification = result
        self.layers.show("classes", result and Painting(supervoxels, result.region_classes))
        self.layers.show("confidence", result and Painting(supervoxels, result.region_confidence, 1))
        self._update_objects()

    # Objects

    def choose_clicking(self) -> None:
        layer = self.layers.clicks()
        self._viewer.layers.selection.active = layer
        self.layers.set_visible(clicks=True, objects=True, classes=True, filled=False, scribbles=False)
        layer.mode = "add"
        self.session.object_count = None
        self._update_objects()

    def take_back_click(self) -> None:
        layer = self.layers.clicks()
        layer.data = layer.data[:-1]

    def _take_clicks(self, clicks: NDArray[np.int64]) -> None:
        if not np.array_equal(clicks, self.session.clicks):
            self.session.set_clicks(clicks)
            self.session.object_count = None
            self._back_up()
            self._update_objects()

    def cut(self, count: int) -> None:
        """Make the objects by cutting the hierarchy."""
        self.session.object_count = count
        self._viewer.layers.selection.active = self.image
        self.layers.set_visible(objects=True, clicks=False, classes=False, filled=False, scribbles=False)
        self._update_objects()

    def _update_objects(self) -> None:
        supervoxels = self.session.supervoxels
        if supervoxels is None:
            return
        count = self.session.object_count
        clicks = self.session.clicks
        if count is None and len(clicks) == 0:
            self._grouping.cancel()
            self._take_objects(supervoxels, None)
            return
        classes = self.session.classification.region_classes if self.session.classification else None

        def group(_: object) -> NDArray[np.uint32]:
            return supervoxels.grow(clicks, classes) if count is None else supervoxels.cut(count)

        self._grouping.run(group, functools.partial(self._take_objects, supervoxels))

    def _take_objects(self, supervoxels: Supervoxels, objects: NDArray[np.uint32] | None) -> None:
        self.session.objects = objects
        self.layers.show("objects", None if objects is None else Painting(supervoxels, objects))
        self.changed.emit()

    # Files

    def _back_up(self) -> None:
        self.session.back_up().add_done_callback(self._check_backup)

    def _check_backup(self, backup: Future[None]) -> None:
        if not backup.cancelled() and (error := backup.exception()):
            self.failed.emit(SlicError(f"the scribbles cannot be backed up, so save them: {error}"))

    def restore(self) -> None:
        """Add what earlier sessions left unsaved. Their backups go once this session's has it all."""
        restored = []
        for path in self.backups:
            try:
                self.session.add(_workspace.read_work(path))
                restored.append(path)
            except FileNotFoundError:
                # Another window has saved its work since.
                restored.append(path)
            except OSError as error:
                self.failed.emit(error)
        self._show_session()
        self.session.back_up().result()
        self._delete_backups(restored)

    def discard(self) -> None:
        self._delete_backups(self.backups)

    def _delete_backups(self, paths: list[Path]) -> None:
        for path in paths:
            path.unlink(missing_ok=True)
        self.backups = [path for path in self.backups if path not in paths]

    def suggested_path(self, ending: str) -> Path:
        """A name after the scan's, beside its workspace or its file."""
        origin = origin_of(self.image)
        beside = self.session.path or (origin.levels[0].image._sources[0] if origin else self.image.source.path)
        if beside is None:
            return Path.cwd() / (re.sub(r"\W+", "-", self.image.name) + ending)
        return Path(beside).parent / (stem(beside) + ending)

    def save(self, path: Path) -> None:
        session = self.session
        edits = session.edits
        scan = self._current_scan()
        work = replace(session.work(), fingerprint=scan.fingerprint(), scale=self.image.scale.tolist())

        def note(_: None) -> None:
            session.note_saved(path, edits)
            self._back_up()
            self.told.emit(f"Saved {path.name}.")

        self.job.run(lambda _: _workspace.save(path, scan, work), note)

    def export(self, writer: Writer, path: Path) -> None:
        # The writers know of the scan's file only if this plugin opened it. An HDF5 file just gains a dataset.
        source = self.image.source.path
        if source and path.suffix.lower() != ".h5" and _native.replaced_input(path, [source]):
            raise InputError(f"{path} would replace an input, which is the scan")
        self.job.run(functools.partial(writer, path), lambda _: self.told.emit(f"Wrote {path.name}."))
