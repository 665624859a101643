"""Keeps the removal of a layer from ending the process.

VisPy 0.17 leaves a layer's vertex arrays switched on after it has deleted their buffers, and Mesa then reads them.
"""

from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QApplication
from vispy.gloo import gl

# Every version of OpenGL has at least this many, and napari uses no more.
VERTEX_ARRAYS = 16


def switch_off_vertex_arrays() -> None:
    """Each draw switches on again those that it needs."""
    for widget in QApplication.allWidgets():
        if isinstance(widget, QOpenGLWidget) and widget.isValid():
            widget.makeCurrent()
            for index in range(VERTEX_ARRAYS):
                gl.glDisableVertexAttribArray(index)
