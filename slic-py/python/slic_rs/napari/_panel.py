"""The dock widget. It passes what the user does to a `Controller`, and shows that one's state."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image
from napari.viewer import Viewer
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import QFileDialog, QMessageBox

from ..errors import SlicError
from . import _scans, _workspace
from ._controller import Controller
from ._controls import Controls
from ._export import EXPORTS
from ._opengl import switch_off_vertex_arrays
from ._supervoxels import usual_options

PROGRESS_PERIOD_MS = 100
ERROR_STYLE = "color: #ff6b5e"


class Panel(Controls):
    """Classify supervoxels."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        # napari's proxy makes a new wrapper of a layer each time, which could not be the key to its session.
        self._viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.controller: Controller | None = None
        self._scans: list[Image] = []

        self._connect(self.scan.activated, lambda: self._turn_to(self._scans[self.scan.currentIndex()]))
        self._connect(self.open.clicked, self._ask_to_open)
        self._on(self.restore.clicked, self._restore)
        self._on(self.discard.clicked, self._ask_to_discard)
        for signal in (self.preview.clicked, self.refine.clicked):
            self._on(signal, self._update_preview)
        for box in (self.segment_size, self.compactness, self.sigma):
            self._on(box.valueChanged, self._update_preview)
        self._on(self.segment.clicked, lambda controller: controller.segment(self.options()))
        for value, button in self.brushes.items():
            self._on(button.clicked, functools.partial(Controller.choose_brush, class_value=value))
        self._on(self.undo.clicked, lambda controller: controller.layers.scribbles().undo())
        self._on(self.redo.clicked, lambda controller: controller.layers.scribbles().redo())
        self._on(self.doubt.clicked, lambda controller: controller.show_doubt(self.doubt.isChecked()))
        self._on(self.click_objects.clicked, Controller.choose_clicking)
        self._on(self.unclick.clicked, Controller.take_back_click)
        self._on(self.hierarchy.valueChanged, self._cut)
        self._on(self.save.clicked, self._ask_to_save)
        for name, action in self.exports.items():
            self._on(action.triggered, functools.partial(self._ask_to_export, name))
        self._on(self.cancel.clicked, Controller.cancel)

        self._progress_timer = QTimer(self, interval=PROGRESS_PERIOD_MS)
        self._progress_timer.timeout.connect(self._show_progress)
        # The list of layers is looked at once napari has finished changing it.
        self._layers_timer = QTimer(self, singleShot=True)
        self._connect(self._layers_timer.timeout, self._follow_layers, keeps_message=True)
        layers = self._viewer.layers
        layers.events.removing.connect(switch_off_vertex_arrays)
        self._followed = [layers.events.inserted, layers.events.removed, layers.selection.events.active]
        for event in self._followed:
            event.connect(self._note_layers)
        self.destroyed.connect(functools.partial(Panel._let_go, self))
        self._note_layers()
        self._show_state()

    @property
    def is_busy(self) -> bool:
        """Whether the window has yet to show something that was asked for."""
        controller = self.controller
        return self._layers_timer.isActive() or bool(controller and (controller.job.running or controller.is_updating))

    def changeEvent(self, event: QEvent) -> None:
        # napari closes a panel by taking it out of the window, and it would go on changing the layers unseen.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.deleteLater()
        super().changeEvent(event)

    def _let_go(self, *_: object) -> None:
        for event in self._followed:
            event.disconnect(self._note_layers)
        if self.controller:
            self.controller.close()

    def _connect(self, signal: Any, action: Callable[[], object], keeps_message: bool = False) -> None:
        """Whatever the action raises becomes the panel's message."""

        def act(*_: object) -> None:
            if not keeps_message:
                self._tell("")
            try:
                action()
            except Exception as error:
                self._show_error(error)
            self._show_state()

        signal.connect(act)

    def _on(self, signal: Any, action: Callable[[Controller], object]) -> None:
        self._connect(signal, lambda: self.controller and action(self.controller))

    # The scan

    def _note_layers(self) -> None:
        self._layers_timer.start()

    def _follow_layers(self) -> None:
        known = self._scans
        self._scans = _scans.scans(self._viewer)
        new = [layer for layer in self._scans if layer not in known]
        controller = self.controller
        if new and not (controller and controller.has_begun):
            self._turn_to(new[-1])
        elif controller and controller.image not in self._scans:
            self._turn_to(self._scans[-1] if self._scans else None)
        for layer in self._scans:
            if path := _scans.unopened_workspace(layer):
                self._open_workspace(path, layer)

    def _turn_to(self, image: Image | None) -> None:
        if self.controller:
            self.controller.close()
            self.controller.layers.remove_all()
            self.controller = None
        if image is None:
            return
        self.controller = Controller(self._viewer, image, _scans.session_of(image))
        self.controller.changed.connect(self._show_state)
        self.controller.told.connect(self._tell)
        self.controller.failed.connect(self._show_error)
        self._connect(self.controller.outdated, functools.partial(self._turn_to, image))
        session = self.controller.session
        self.show_options(session.options or usual_options(session.scan, image.scale))

    # Actions that need the widgets' values

    def _restore(self, controller: Controller) -> None:
        controller.restore()
        if controller.session.supervoxels is None and (options := controller.session.options):
            self.show_options(options)
            controller.segment(self.options())

    def _ask_to_discard(self, controller: Controller) -> None:
        answer = QMessageBox.question(self, "Discard", "Delete the unsaved scribbles of earlier sessions for good?")
        if answer == QMessageBox.StandardButton.Yes:
            controller.discard()

    def _update_preview(self, controller: Controller) -> None:
        controller.set_preview(self.options() if self.preview.isChecked() else None)

    def _cut(self, controller: Controller) -> None:
        if supervoxels := controller.session.supervoxels:
            controller.cut(self.count_on_slider(supervoxels.most_in_a_frame))

    def _ask_to_open(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Open a scan or a workspace")
        if name.endswith(_workspace.SUFFIX):
            self._open_workspace(Path(name), None)
        elif name:
            _scans.open_file(self._viewer, name)
            known = self._scans
            self._scans = _scans.scans(self._viewer)
            if self._scans != known:
                self._turn_to(self._scans[-1])

    def _open_workspace(self, path: Path, layer: Image | None) -> None:
        image = _scans.open_workspace(self._viewer, path, layer)
        self._scans = _scans.scans(self._viewer)
        self._turn_to(image)
        if self.controller and self.controller.session.options:
            self.controller.segment(self.options())

    def _ask_for_path(self, title: str, suggestion: Path, suffixes: tuple[str, ...]) -> Path | None:
        """A name with none of the suffixes gets the first, and is asked about again if there is such a file."""
        patterns = " ".join(f"*{suffix}" for suffix in suffixes)
        name, _ = QFileDialog.getSaveFileName(self, title, str(suggestion), f"Files ({patterns})")
        if not name or name.lower().endswith(suffixes):
            return Path(name) if name else None
        path = Path(name + suffixes[0])
        return self._ask_for_path(title, path, suffixes) if path.exists() else path

    def _ask_to_save(self, controller: Controller) -> None:
        suggestion = controller.session.path or controller.suggested_path(_workspace.SUFFIX)
        if path := self._ask_for_path("Save the workspace", suggestion, (_workspace.SUFFIX,)):
            controller.save(path)

    def _ask_to_export(self, name: str, controller: Controller) -> None:
        export = EXPORTS[name]
        suggestion = controller.suggested_path(f"-{name.split()[0].lower()}{export.suffixes[0]}")
        path = self._ask_for_path(f"Export the {name.lower()}", suggestion, export.suffixes)
        if path and (writer := export.writer(controller.session)):
            controller.export(writer, path)

    # The state

    def _tell(self, text: str) -> None:
        self.message.setStyleSheet("")
        self.message.setText(text)

    def _show_error(self, error: Exception) -> None:
        text = str(error)
        if not isinstance(error, SlicError | OSError):
            logging.getLogger(__name__).error("The panel met an error", exc_info=error)
            text = f"{type(error).__name__}: {text}"
        self.message.setStyleSheet(ERROR_STYLE)
        self.message.setText(text)

    def _show_progress(self) -> None:
        if task := self.controller and self.controller.job.running:
            # A bar with no range only shows that something goes on.
            self.progress.setRange(0, 100 if task.stage and not task.is_cancelled else 0)
            self.progress.setValue(int(100 * task.fraction))
            self.progress.setFormat(f"{task.stage} %p%")

    def _show_state(self) -> None:
        controller = self.controller
        is_running = bool(controller and controller.job.running)
        names = [layer.name for layer in self._scans]
        if names != [self.scan.itemText(index) for index in range(self.scan.count())]:
            self.scan.clear()
            self.scan.addItems(names)
        self.scan.setCurrentIndex(self._scans.index(controller.image) if controller else -1)
        self.running.setVisible(is_running)
        if not is_running:
            self._progress_timer.stop()
        elif not self._progress_timer.isActive():
            self._progress_timer.start()
            self._show_progress()
        for widget in (self.scan, self.open, self.offer):
            widget.setEnabled(not is_running)
        for widget in (self.segment, self.save, self.export):
            widget.setEnabled(controller is not None and not is_running)
        for step in self.steps:
            step.setEnabled(controller is not None)
        self.show_busy(controller.busy_steps if controller else [False] * len(self.steps))
        self.offer.setVisible(bool(controller and controller.backups))
        self.hint.setText(controller.hint() if controller else "Open a scan, or drop one on the window.")
        if controller:
            self._show_session(controller)

    def _show_session(self, controller: Controller) -> None:
        session = controller.session
        self.preview.setChecked(controller.preview_options is not None)
        tool = controller.layers.tool()
        for value, button in self.brushes.items():
            button.setChecked(tool == value)
        self.click_objects.setChecked(tool == "clicks")
        self.doubt.setEnabled(session.classification is not None)
        self.doubt.setChecked(controller.layers.is_visible("confidence"))
        self.steps[2].setEnabled(session.supervoxels is not None)
        self.unclick.setEnabled(len(session.clicks) > 0)
        count = 0 if session.objects is None else int(np.count_nonzero(np.bincount(session.objects)[1:]))
        self.object_count.setText(f"{count:,} object{'s' * (count != 1)}")
        if session.supervoxels:
            self.show_count(session.object_count, session.supervoxels.most_in_a_frame)
        for name, action in self.exports.items():
            action.setEnabled(not controller.is_updating and EXPORTS[name].writer(session) is not None)
