"""The plugin's widgets in a real window. scripts/test-napari.sh gives them a display."""

import os
import shutil
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import slic_rs

napari = pytest.importorskip("napari")
if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
    pytest.skip("there is no display", allow_module_level=True)

import pandas as pd  # noqa: E402
from napari.layers._layer_actions import _duplicate_layer as duplicate_layer  # noqa: E402
from napari_user import User, wait_until  # noqa: E402
from qtpy.QtWidgets import QMessageBox  # noqa: E402

from slic_rs.napari import _supervoxels  # noqa: E402

SHAPE = (25, 64, 80)
MIDDLE = 12
# The first two touch.
CENTRES = [(20, 20), (20, 38), (46, 60)]


def specimen():
    """Three noisy balls, and each voxel's ball or 0."""
    z, y, x = np.indices(SHAPE)
    distances = np.array(
        [np.sqrt((2 * (z - MIDDLE)) ** 2 + (y - row) ** 2 + (x - column) ** 2) for row, column in CENTRES]
    )
    balls = np.where(distances.min(axis=0) < 10.5, 1 + distances.argmin(axis=0), 0)
    noise = np.random.default_rng(0).normal(0, 0.15, SHAPE)
    return ((balls > 0) + noise).astype(np.float32), balls


def overlap(found, true):
    return (found & true).sum() / (found | true).sum()


@pytest.fixture
def user(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    escaped = []
    monkeypatch.setattr(sys, "excepthook", lambda _kind, error, _trace: escaped.append(error))
    slic_rs.write_image("scan.ome.tif", specimen()[0], axes="ZYX", voxel_size=(1, 0.5, 0.5), unit="um")
    viewer = napari.Viewer()
    viewer.window.resize(1100, 750)
    yield User(viewer, monkeypatch)
    viewer.close()
    assert not escaped


def teach(user):
    user.draw(1, (40, 5), (58, 30), (34, 42), (5, 70))
    user.draw(2, (20, 14), (20, 44))


def test_a_whole_round(user):
    panel = user.panel
    balls = specimen()[1]
    user.choose_file(panel.open, "scan.ome.tif")

    panel.segment_size.setValue(4)
    user.press(panel.preview)
    lines = user.shown("supervoxels").any(axis=(1, 2))
    assert lines[MIDDLE] and not lines[0]
    user.press(panel.segment)
    labels = slic_rs.segment(slic_rs.open_image("scan.ome.tif"), segment_size=4, refine=True).labels
    assert user.message == f"{labels.max():,} supervoxels."

    # The brush fills whole supervoxels, in other slices too, and the classes follow by themselves.
    teach(user)
    scribbles = user.shown("scribbles")
    assert np.flatnonzero(scribbles.any(axis=(1, 2))).tolist() == [MIDDLE]
    assert np.array_equal(user.shown("filled") > 0, np.isin(labels, labels[scribbles > 0]))
    classes = user.shown("classes")
    assert overlap(classes == 2, balls > 0) > 0.8
    assert np.array_equal(classes, slic_rs.classify(slic_rs.open_image("scan.ome.tif"), labels, scribbles).classes)
    user.press(panel.doubt)
    assert user.viewer.layers["confidence"].visible and 0.5 <= user.shown("confidence").min() < 1

    # A dot takes a supervoxel from a longer stroke, and one undo gives that back.
    dotted = labels == labels[MIDDLE, 20, 20]
    user.draw(3, (20, 20))
    assert (user.shown("classes")[dotted] == 3).all()
    user.press(panel.undo)
    assert np.array_equal(user.shown("scribbles"), scribbles) and np.array_equal(user.shown("classes"), classes)
    user.press(panel.redo)
    assert (user.shown("filled")[dotted] == 3).all()
    user.press(panel.undo)
    user.draw(0, (20, 20))
    assert not user.shown("filled")[dotted].any()
    user.press(panel.undo)

    user.segment(3)
    assert np.array_equal(user.shown("scribbles"), scribbles)
    classes = user.shown("classes")
    assert overlap(classes == 2, balls > 0) > 0.8

    panel.hierarchy.setValue(700)
    user.wait()
    assert panel.object_count.text() == f"{user.shown('objects').max()} objects"
    fine = user.shown("objects")
    panel.hierarchy.setValue(850)
    user.wait()
    coarse = user.shown("objects")
    assert 1 < coarse.max() < fine.max() == len(np.unique(fine * 1000 + coarse))

    user.press(panel.click_objects)
    for centre in [*CENTRES, (60, 5)]:
        user.drag(centre)
    user.press(panel.unclick)
    objects = user.shown("objects")
    assert objects.max() == 3 and all(overlap(objects == ball, balls == ball) > 0.7 for ball in (1, 2, 3))

    for name, path in [("Classes", "classes"), ("Objects", "out.h5"), ("Confidence", "out.h5")]:
        user.export(name, path)
    for path, layer in [
        ("classes.tif", "classes"),
        ("out.h5:/objects", "objects"),
        ("out.h5:/confidence", "confidence"),
    ]:
        file = slic_rs.open_image(path)
        assert np.array_equal(file, user.shown(layer)) and file.voxel_size == [1, 0.5, 0.5]
    assert isinstance(user.viewer.open("classes.tif", plugin="slic-rs")[0], napari.layers.Labels)
    user.export("Table of objects", "objects.csv")
    table = pd.read_csv("objects.csv")
    assert table["class"].tolist() == [2, 2, 2]
    assert np.allclose(table["volume_um3"], np.bincount(objects.ravel())[1:] / 4)
    centroids = [np.argwhere(objects == ball).mean(axis=0) * [1, 0.5, 0.5] for ball in (1, 2, 3)]
    assert np.allclose(table[["centroid_z", "centroid_y", "centroid_x"]], centroids)
    user.export("Model", "model.npz")
    again = slic_rs.Model.load("model.npz").classify(slic_rs.open_image("scan.ome.tif"))
    assert np.mean(again.classes == classes) > 0.99

    # The workspace finds its scan after the two have moved.
    user.choose_file(panel.save, "work")
    user.viewer.layers.clear()
    user.wait()
    Path("moved").mkdir()
    for name in ("scan.ome.tif", "work.slic.h5"):
        shutil.move(name, "moved")
    panel.segment_size.setValue(9)
    user.choose_file(panel.open, "moved/work.slic.h5")
    assert panel.segment_size.value() == 3 and not panel.offer.isVisible()
    for name, expected in [("scribbles", scribbles), ("classes", classes), ("objects", objects)]:
        assert np.array_equal(user.shown(name), expected)


def test_no_failure_loses_the_scribbles(user, monkeypatch):
    panel = user.panel
    user.open("scan.ome.tif")
    user.segment(5)
    teach(user)
    scribbles = user.shown("scribbles")
    classes = user.shown("classes")

    # The window answers while a job is held up, and cancelling keeps what there was.
    may_go_on = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(_supervoxels, "features", lambda *a, **k: may_go_on.wait(60) and slic_rs.features(*a, **k))
        panel.segment_size.setValue(9)
        user.press(panel.segment, waits=False)
        wait_until(panel.progress.isVisible)
        user.press(panel.cancel, waits=False)
        may_go_on.set()
        user.wait()
    assert user.message == "Cancelled." and np.array_equal(user.shown("classes"), classes)

    user.choose_file(panel.save, "absent/work.slic.h5")
    assert "absent" in user.message
    user.export("Classes", "scan.ome.tif")
    assert "would replace an input" in user.message
    user.export("Scribbles", "scan.ome.tif")
    assert "would replace an input" in user.message
    Path("broken.slic.h5").write_text("no workspace")
    user.choose_file(panel.open, "broken.slic.h5")
    assert "broken.slic.h5" in user.message
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        user.segment(7)
    assert "0 MB free" in user.message
    shutil.move("scan.ome.tif", "away.ome.tif")
    user.segment(7)
    assert "scan.ome.tif" in user.message
    shutil.move("away.ome.tif", "scan.ome.tif")

    user.viewer.layers.remove("scribbles")
    user.press(panel.brushes[1])
    assert np.array_equal(user.shown("scribbles"), scribbles)
    user.close_panel()
    user.open_panel()
    assert np.array_equal(user.shown("scribbles"), scribbles) and np.array_equal(user.shown("classes"), classes)

    # With its layer the session is gone, as after a crash. Only the backup is left.
    user.press(user.panel.segment, waits=False)
    user.viewer.layers.remove("scan")
    user.wait()
    assert not user.viewer.layers
    wait_until(lambda: list(Path("home").rglob("*.slic.h5")))
    (backup,) = Path("home").rglob("*.slic.h5")
    damaged = backup.with_name(backup.name.replace("-", "-damaged"))
    damaged.write_text("no workspace")
    os.utime(damaged, (0, 0))
    user.open("scan.ome.tif")
    panel = user.panel
    panel.segment_size.setValue(11)
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    user.press(panel.discard)
    user.press(panel.restore)
    assert np.array_equal(user.shown("scribbles"), scribbles) and np.array_equal(user.shown("classes"), classes)

    # The damaged backup has held up no other, and is kept until the user agrees.
    assert damaged.exists()
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    user.press(panel.discard)
    assert not panel.offer.isVisible()
    user.choose_file(panel.save, "work.slic.h5")
    wait_until(lambda: not list(Path("home").rglob("*.slic.h5")))


def test_only_the_slice_in_view_is_painted_and_each_scan_keeps_its_work(user, monkeypatch):
    panel = user.panel
    slic_rs.write_image("other.h5", specimen()[0])
    user.viewer.open("scan.ome.tif", plugin="napari")
    user.wait()
    user.open("other.h5")
    assert panel.scan.currentText() == "other"

    slices = []
    rows_in = _supervoxels.Supervoxels.rows_in
    with monkeypatch.context() as patch:
        patch.setattr(_supervoxels.Supervoxels, "rows_in", lambda own, box: slices.append(box[0]) or rows_in(own, box))
        user.segment(5)
        teach(user)
        user.press(panel.doubt)
        panel.hierarchy.setValue(700)
        user.wait()
    assert {each.stop - each.start for each in slices} == {1}

    # The scan's own HDF5 file takes the results, and can be segmented afterwards.
    classes = user.shown("classes")
    for name in ("Classes", "Scribbles"):
        user.export(name, "other.h5")
        assert np.array_equal(slic_rs.open_image(f"other.h5:/{name.lower()}"), user.shown(name.lower()))
    user.segment(5)
    assert user.message.endswith("supervoxels.")

    user.viewer.layers.selection.active = user.viewer.layers["scribbles"]
    duplicate_layer(user.viewer.layers)
    user.turn_to("scan.ome")
    assert [layer.name for layer in user.viewer.layers] == ["scan.ome", "other", "scribbles copy"]
    user.draw(1, (5, 5))
    user.export("Scribbles", "scan.ome.tif")
    assert "would replace an input" in user.message
    user.turn_to("other")
    assert np.array_equal(user.shown("classes"), classes)


def test_a_series_in_colour_that_has_no_file(user):
    """Each frame has supervoxels of its own. The workspace holds the scan, and opens by being dropped on the window."""
    scan, balls = specimen()
    picture = np.uint8(np.clip(60 + scan[MIDDLE, ..., None] * [150, 40, -30], 0, 255))
    series = np.stack([picture[::-1], picture, picture[:, ::-1]])
    inside = np.stack([balls[MIDDLE][::-1], balls[MIDDLE], balls[MIDDLE][:, ::-1]]) > 0
    user.viewer.add_image(series, axis_labels=("t", "y", "x"), scale=(1, 2, 2), translate=(0, 100, 300))
    user.wait()
    user.panel.segment_size.setValue(4)
    user.press(user.panel.preview)
    assert user.shown("supervoxels").any(axis=(1, 2)).tolist() == [False, True, False]
    user.press(user.panel.segment)
    teach(user)
    classes = user.shown("classes")
    assert overlap(classes == 2, inside) > 0.8
    user.press(user.panel.click_objects)
    user.drag(CENTRES[2])
    assert user.shown("objects").any(axis=(1, 2)).tolist() == [False, True, False]
    user.export("Table of objects", "objects.csv")
    row = pd.read_csv("objects.csv").iloc[0]
    assert np.allclose(row[["frame", "centroid_y", "centroid_x"]].astype(float), [1, 192, 420], atol=2)

    user.choose_file(user.panel.save, "series.slic.h5")
    user.viewer.layers.clear()
    user.wait()
    user.open("series.slic.h5")
    assert np.array_equal(user.shown("series"), series) and np.array_equal(user.shown("classes"), classes)
    assert user.viewer.layers["series"].translate.tolist() == [0, 100, 300]
