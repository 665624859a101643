"""What the plugin's layers hold, with no window."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import slic_rs

pytest.importorskip("napari")

import nibabel
import npe2
import xarray as xr
import zarr
from napari.components import ViewerModel

from slic_rs.napari._export import EXPORTS, IMAGE_SUFFIXES
from slic_rs.napari._layer_data import Canvas, LayerData
from slic_rs.napari._layers import scan_of
from slic_rs.napari._scribbles import SparseClasses
from slic_rs.napari._session import Session
from slic_rs.napari._supervoxels import Supervoxels

NOISE = np.random.default_rng(0).integers(0, 200, (6, 20, 30), np.uint8)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(path):
    npe2.PluginManager.instance().discover()
    return ViewerModel().open(path, plugin="slic-rs")


def any_key(random, shape):
    def along(length):
        start, stop = random.integers(-length, length, 2).tolist()
        return [start, slice(None), slice(start, stop), slice(start, None, 2), slice(start, stop, -1)][
            random.integers(5)
        ]

    return tuple(along(length) for length in shape[: random.integers(1, len(shape) + 1)])


def test_scribbles_behave_as_a_dense_array():
    random = np.random.default_rng(1)
    dense = np.zeros((5, 6, 7), np.uint8)
    shown = dense.transpose(2, 0, 1)
    sparse = SparseClasses(dense.shape)
    canvas = Canvas(sparse, (2, 0, 1))
    for step in range(300):
        key = any_key(random, shown.shape) if step % 3 else np.nonzero(random.random(shown.shape) < 0.1)
        assert np.array_equal(canvas[key], shown[key])
        canvas[key] = shown[key] = random.integers(0, 3, shown[key].shape if step % 2 else None)
        listed = sparse.listed()
        assert np.array_equal(listed.voxels, np.argwhere(dense)) and np.array_equal(listed.values, dense[dense > 0])
    assert np.array_equal(LayerData(dense, (2, 0, 1))[..., 3], shown[..., 3])


def test_a_volume_of_a_terabyte_is_shown_and_drawn_on_by_slices():
    zarr.create_array("huge.zarr", shape=(1 << 20, 1024, 1024), chunks=(1, 512, 512), dtype="uint8")[1 << 19, :9] = 7
    tracemalloc.start()
    (layer,) = opened("huge.zarr")
    canvas = Canvas(Session(scan_of(layer)).scribbles, (0, 1, 2))
    canvas[1 << 19, 4:6, 5] = 2
    sums = layer.data[1 << 19].sum(), canvas[1 << 19].sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sums == (7 * 9 * 1024, 4) and peak < 200e6


def test_a_crops_labels_lie_on_their_scan():
    steps = {"z": (10, 2.0), "y": (50, -0.5), "x": (-7, 0.5)}
    coordinates = {
        name: (name, first + step * np.arange(length), {"units": "um"})
        for (name, (first, step)), length in zip(steps.items(), NOISE.shape, strict=True)
    }
    slic_rs.write_image("scan.h5", xr.DataArray(NOISE, coordinates, list(steps)))
    slic_rs.segment_file("scan.h5", "labels.ome.zarr", n_segments=4, compactness=1, crop=np.s_[2:, 4:, 10:])
    (image,) = opened("scan.h5")
    (labels,) = opened("labels.ome.zarr")
    assert type(labels).__name__ == "Labels" and str(image.units[0]) == "micrometer"
    assert image.scale.tolist() == [2, 0.5, 0.5] and image.translate.tolist() == [10, -50, -7]
    assert np.allclose(labels.data_to_world((0, 0, 0)), image.data_to_world((2, 4, 10)))


@pytest.mark.parametrize("suffix", IMAGE_SUFFIXES)
def test_results_are_exported_in_place_in_every_format(suffix):
    slic_rs.write_image("scan.mrc", NOISE.astype(np.float32), voxel_size=(4, 2, 2), unit="Å")
    (image,) = opened("scan.mrc")
    session = Session(scan_of(image))
    supervoxels = Supervoxels(session.scan, {"segment_size": 4, "compactness": 1}, lambda *_: None)
    session.set_supervoxels(supervoxels)
    session.scribbles.put(np.array([[0, 0, 0], [5, 19, 29]]), [1, 2])
    result = session.classification = supervoxels.features.classify(session.scribbles.listed())
    expected = {"Classes": result.classes, "Confidence": result.confidence, "Supervoxels": supervoxels.labels}
    for name, values in expected.items():
        EXPORTS[name].writer(session)(Path(name + suffix), lambda *_: None)
        (layer,) = opened(name + suffix)
        assert np.array_equal(layer.data, values)
        assert np.allclose([(step * layer.units[0]).m_as("angstrom") for step in layer.scale], [4, 2, 2])


def test_a_scale_that_is_set_on_the_layer_counts_as_a_voxel_size():
    slic_rs.write_image("bare.npy", NOISE)
    slic_rs.write_image("sized.ome.tif", NOISE, axes="ZYX", voxel_size=(4, 2, 2), unit="um")
    (bare,) = opened("bare.npy")
    bare.scale = (4, 2, 2)
    (sized,) = opened("sized.ome.tif")
    options = {"segment_size": 4, "compactness": 1}
    first, second = (Supervoxels(scan_of(layer), options, lambda *_: None) for layer in (bare, sized))
    assert np.array_equal(first.labels, second.labels) and np.allclose(first.features.values, second.features.values)


def test_nifti_is_shown_with_time_first_and_x_last():
    series = np.stack([NOISE, NOISE // 2], axis=-1)
    affine = np.diag([0.5, 1.0, 3.0, 1.0])
    affine[:3, 3] = [5, 6, 7]
    nibabel.save(nibabel.Nifti1Image(series, affine), "series.nii.gz")
    (layer,) = opened("series.nii.gz")
    assert np.array_equal(layer.data, series.T) and layer.axis_labels == ("t", "z", "y", "x")
    assert layer.scale[1:].tolist() == [3, 1, 0.5] and layer.translate[1:].tolist() == [7, 6, 5]
    assert scan_of(layer).frame_axis == 3
    layer.scale = (1, 4, 2, 1)
    assert scan_of(layer).spacing == (1, 2, 4)


@pytest.mark.parametrize(("count", "layer_count"), [(2, 2), (12, 1)])
def test_channels_get_layers_or_a_slider_and_are_all_classified(count, layer_count):
    bands = np.stack([NOISE[0] + band for band in range(count)])
    zarr.create_array("bands.zarr", data=bands, dimension_names=["c", "y", "x"])
    layers = opened("bands.zarr")
    assert len(layers) == layer_count
    assert np.array_equal(np.reshape([np.asarray(layer.data) for layer in layers], bands.shape), bands)
    scan = scan_of(layers[-1])
    assert (scan.image.shape, scan.channel_axis, scan.shape) == (bands.shape, 0, (20, 30))


def test_each_image_of_a_container_gets_a_layer():
    slic_rs.write_image("scan.h5:/exchange/data", NOISE)
    slic_rs.write_image("scan.h5:/exchange/dark", NOISE[:2])
    assert [(layer.name, layer.data.shape[0]) for layer in opened("scan.h5")] == [("dark", 2), ("data", 6)]
    for index in range(15):
        slic_rs.write_image(f"scan.h5:/a{index}", NOISE[:3])
    with pytest.warns(UserWarning, match="such as /exchange/dark"):
        layers = opened("scan.h5")
    assert len(layers) == 16 and layers[-1].name == "data"


def test_a_slide_is_classified_at_a_level_that_can_be_drawn_on():
    group = zarr.create_group("slide.ome.zarr")
    levels = []
    for level in range(3):
        group.create_array(str(level), shape=(16384 >> 2 * level,) * 2, chunks=(512, 512), dtype="uint8")
        levels.append({"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": [4**level] * 2}]})
    axes = [{"name": name, "type": "space"} for name in "yx"]
    group.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": levels}]}
    (layer,) = opened("slide.ome.zarr")
    assert layer.multiscale and scan_of(layer).shape == (4096, 4096)
    with pytest.raises(slic_rs.InputError, match="pixels"):
        Session(scan_of(opened("slide.ome.zarr/0")[0]))
