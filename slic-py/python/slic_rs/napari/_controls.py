"""The panel's widgets and their layout. They do nothing by themselves."""

import math
from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QMenu,
    QProgressBar,
    QPushButton,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from ._export import EXPORTS
from ._layers import CLASS_COLOURS
from ._supervoxels import MOST_SIZE, USUAL_SIZE

SLIDER_STEPS = 1000
BUSY = " (updating…)"
# napari's style shows no difference for a button that is down.
STYLE = "QPushButton:checked { background: #2f6fb0; color: white }"


def _button(text: str, tip: str, is_checkable: bool = False) -> QPushButton:
    button = QPushButton(text)
    button.setToolTip(tip)
    button.setCheckable(is_checkable)
    # A click leaves the keys with the canvas, where Space pans.
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


def _number(least: float, most: float, step: float, decimals: int, tip: str) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setDecimals(decimals)
    box.setRange(least, most)
    box.setSingleStep(step)
    box.setKeyboardTracking(False)
    box.setToolTip(tip)
    return box


def _text() -> QLabel:
    """File names and messages are never taken for HTML."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    return label


def _row(*widgets: QWidget) -> QWidget:
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return row


def _group(title: str, *rows: QWidget | tuple[str, QWidget]) -> QGroupBox:
    group = QGroupBox(title)
    layout = QFormLayout(group)
    layout.setSpacing(4)
    for row in rows:
        layout.addRow(*(row if isinstance(row, tuple) else [row]))
    return group


class Controls(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setStyleSheet(STYLE)
        self.scan = QComboBox()
        self.scan.setToolTip("The image layer to classify")
        self.restore = _button("Restore", "Add them to what is drawn now")
        self.discard = _button("Discard", "Delete them for good")
        self.offer = _group("This scan has unsaved scribbles", _row(self.restore, self.discard))
        self.open = _button("Open…", "Open a scan, or a workspace")
        self.save = _button("Save…", "Save the scribbles, the clicks and the options as a workspace")
        self.export = _button("Export", "Write a result where the scan lies")
        self.export.setMenu(QMenu(self.export))
        self.exports = {name: self.export.menu().addAction(f"{name}…") for name in EXPORTS}
        self.progress = QProgressBar()
        self.cancel = _button("Cancel", "Stop, and keep what there was before")
        self.running = _row(self.progress, self.cancel)
        self.hint = _text()
        self.message = _text()

        layout = QVBoxLayout(self)
        layout.addWidget(self.scan)
        layout.addWidget(self.offer)
        self.steps = [self._supervoxels(), self._classes(), self._objects()]
        for step in self.steps:
            layout.addWidget(step)
        layout.addWidget(_row(self.open, self.save, self.export))
        layout.addWidget(self.running)
        layout.addWidget(self.message)
        layout.addWidget(self.hint)
        layout.addStretch()

    def _supervoxels(self) -> QGroupBox:
        self.segment_size = _number(
            2, MOST_SIZE, 1, 0, "A supervoxel's edge: no longer than the narrowest thing to classify"
        )
        self.segment_size.setSuffix(" voxels")
        self.segment_size.setValue(USUAL_SIZE)
        self.compactness = _number(
            0, 1000, 0.05, 2, "Low values follow the image, and high ones keep supervoxels square"
        )
        self.sigma = _number(0, 20, 0.5, 1, "A Gaussian blur before segmenting, for very noisy scans")
        for box in (self.compactness, self.sigma):
            box.setSpecialValueText("auto")
        self.refine = QCheckBox("Refine")
        self.refine.setToolTip("Follows edges more closely, and takes several times as long")
        self.preview = _button("Preview", "Show the supervoxels of the part in view, as the options change", True)
        self.segment = _button("Segment", "Make the supervoxels of the whole scan. Scribbles and clicks are kept")
        return _group(
            "1. Supervoxels",
            ("Size", self.segment_size),
            ("Compactness", self.compactness),
            ("Blur", self.sigma),
            _row(self.refine, self.preview, self.segment),
        )

    def _classes(self) -> QGroupBox:
        self.brushes = {}
        for value, colour in enumerate(CLASS_COLOURS, 1):
            swatch = QPixmap(10, 10)
            swatch.fill(QColor(colour))
            self.brushes[value] = _button(str(value), f"Draw on class {value}", True)
            self.brushes[value].setIcon(QIcon(swatch))
        colours = _row(*self.brushes.values())
        self.brushes[0] = _button("Erase", "Take the scribbles off whole supervoxels", True)
        self.undo = _button("Undo", "Take back the last stroke")
        self.redo = _button("Redo", "Draw it again")
        self.doubt = _button("Doubt", "Colour the places of low confidence, where a stroke helps most", True)
        return _group("2. Classes", colours, _row(self.brushes[0], self.undo, self.redo, self.doubt))

    def _objects(self) -> QGroupBox:
        self.click_objects = _button("Click on objects", "Each click grows within its class, up to the others", True)
        self.unclick = _button("Undo", "Take back the last click")
        self.hierarchy = QSlider(Qt.Orientation.Horizontal)
        self.hierarchy.setRange(0, SLIDER_STEPS)
        self.hierarchy.setToolTip("Merge supervoxels that look alike, with no classes or clicks")
        self.object_count = _text()
        self.object_count.setWordWrap(False)
        return _group(
            "3. Objects",
            _row(self.click_objects, self.unclick),
            ("or merge", self.hierarchy),
            self.object_count,
        )

    def show_busy(self, are_busy: Sequence[bool]) -> None:
        """Mark the steps whose layers are about to change."""
        for step, is_busy in zip(self.steps, are_busy, strict=True):
            step.setTitle(step.title().removesuffix(BUSY) + BUSY * is_busy)

    def options(self) -> dict[str, Any]:
        """Those of `segment`."""
        return {
            "segment_size": self.segment_size.value(),
            "compactness": self.compactness.value() or None,
            "sigma": self.sigma.value() or None,
            "refine": self.refine.isChecked(),
        }

    def show_options(self, options: dict[str, Any]) -> None:
        self.segment_size.setValue(options["segment_size"])
        self.compactness.setValue(options["compactness"] or 0)
        self.sigma.setValue(options["sigma"] or 0)
        self.refine.setChecked(options["refine"])

    def count_on_slider(self, most: int) -> int:
        """The slider goes from all the supervoxels to one object, by equal factors."""
        return round(math.pow(most, 1 - self.hierarchy.value() / SLIDER_STEPS))

    def show_count(self, count: int | None, most: int) -> None:
        """Move the slider, without its telling of that."""
        if count != self.count_on_slider(most):
            share = 0 if count is None or count >= most else 1 - math.log(count, most)
            self.hierarchy.blockSignals(True)
            self.hierarchy.setValue(round(SLIDER_STEPS * share))
            self.hierarchy.blockSignals(False)
