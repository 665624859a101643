"""Times the plugin in a real window, from the end of a stroke until its classes are drawn, for 20,000 supervoxels.

Usage: xvfb-run -a python slic-py/tests/napari_times.py
"""

import contextlib
import os
import statistics
import tempfile
import time

import napari
import numpy as np
from napari_user import User
from qtpy.QtCore import QTimer

import slic_rs

SHAPE = (128, 184, 184)
SIZE = 6


def specimen():
    """Each voxel's phase from 1 to 3, and a noisy scan of them."""
    z, y, x = np.indices(SHAPE, sparse=True)
    waves = np.sin(x / 17) * np.cos(y / 17) + np.sin(y / 17) * np.cos(z / 17) + np.sin(z / 17) * np.cos(x / 17)
    phases = 1 + np.digitize(waves, [-0.5, 0.5])
    return phases, (phases + np.random.default_rng(0).normal(0, 0.5, SHAPE)).astype(np.float32)


def strokes(plane, count):
    """Short strokes along rows that lie within one phase, on each phase in turn."""
    random = np.random.default_rng(1)
    for index in range(count):
        phase = 1 + index % 3
        fits = np.lib.stride_tricks.sliding_window_view(plane == phase, (3, 18)).all(axis=(2, 3))
        row, column = random.choice(np.argwhere(fits))
        yield phase, (row + 1, column + 1), (row + 1, column + 16)


def main():
    phases, scan = specimen()
    slic_rs.write_image("scan.npy", scan)
    user = User(napari.Viewer())
    user.open("scan.npy")

    ticks = []
    timer = QTimer(interval=5)
    timer.timeout.connect(lambda: user.panel.controller.job.running and ticks.append(time.monotonic()))
    timer.start()
    user.segment(SIZE)
    timer.stop()
    print(f"{user.message} Meanwhile the window paused for at most {np.diff(ticks).max():.2f} s.")

    seconds = []
    for phase, *ends in strokes(phases[user.viewer.dims.current_step[0]], 18):
        user.draw(phase, *ends)
        user.canvas.repaint()
        seconds.append(time.monotonic() - user.let_go_at)
    # The first stroke has only one class, and the second adds the layers.
    later = seconds[2:]
    print(f"The first classes took {seconds[1]:.2f} s.")
    print(f"Later ones took {statistics.median(later):.2f} s in the median, and at most {max(later):.2f} s.")
    right = np.mean(user.shown("classes") == phases)
    print(f"{right:.1%} of the voxels are right.")
    assert right > 0.85
    user.viewer.close()


if __name__ == "__main__":
    # The last backup may still be being written at the end.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, contextlib.chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        main()
