"""Works a real napari window with the mouse, as a user does."""

import time

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

LEFT = Qt.MouseButton.LeftButton


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the window did not get there"
        QTest.qWait(10)


class User:
    def __init__(self, viewer, monkeypatch=None):
        self.viewer = viewer
        self.monkeypatch = monkeypatch
        self.canvas = viewer.window._qt_viewer.canvas.native
        self.open_panel()

    def open_panel(self):
        self.dock, self.panel = self.viewer.window.add_plugin_dock_widget("slic-rs")
        self.wait()

    def close_panel(self):
        gone = []
        self.panel.destroyed.connect(lambda: gone.append(True))
        self.dock.title.close_button.click()
        self.dock = self.panel = None
        wait_until(lambda: gone)

    @property
    def message(self):
        return self.panel.message.text()

    def shown(self, name):
        """All of a layer's data."""
        return np.asarray(self.viewer.layers[name].data)

    def wait(self):
        """Until the layers show all that has been asked for."""
        QApplication.processEvents()
        wait_until(lambda: not self.panel.is_busy)

    def open(self, path):
        self.viewer.open(path, plugin="slic-rs")
        self.wait()

    def press(self, button, waits=True):
        assert button.isEnabled() and button.isVisible()
        QTest.mouseClick(button, LEFT)
        if waits:
            self.wait()

    def turn_to(self, name):
        self.panel.scan.setCurrentText(name)
        self.panel.scan.activated.emit(self.panel.scan.currentIndex())
        self.wait()

    def segment(self, size):
        self.panel.segment_size.setValue(size)
        self.press(self.panel.segment)

    def _on_canvas(self, row, column):
        image = self.panel.controller.image
        camera = self.viewer.scene.camera
        world = np.array([row, column]) * image.scale[-2:] + image.translate[-2:]
        y, x = (world - camera.center[-2:]) * camera.zoom
        return QPoint(round(self.canvas.width() / 2 + x), round(self.canvas.height() / 2 + y))

    def _move(self, point):
        """napari may put a move off, and drop it if another follows."""
        before = self.viewer.cursor.position
        QTest.mouseMove(self.canvas, point)
        wait_until(lambda: self.viewer.cursor.position != before)

    def drag(self, *pixels):
        """Through these rows and columns of the slice in view. One makes a click."""
        points = [self._on_canvas(*pixel) for pixel in pixels]
        QTest.mousePress(self.canvas, LEFT, pos=points[0])
        for point in points[1:]:
            self._move(point)
        self.let_go_at = time.monotonic()
        QTest.mouseRelease(self.canvas, LEFT, pos=points[-1])
        self.wait()

    def draw(self, class_value, *pixels):
        self.press(self.panel.brushes[class_value])
        self.drag(*pixels)

    def _answer_dialogs(self, path):
        for dialog in ("getOpenFileName", "getSaveFileName"):
            self.monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))

    def choose_file(self, button, path):
        self._answer_dialogs(path)
        self.press(button)

    def export(self, name, path):
        self._answer_dialogs(path)
        assert self.panel.exports[name].isEnabled()
        self.panel.exports[name].trigger()
        self.wait()
