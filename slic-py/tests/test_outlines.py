"""Polygons, and the columns that say where and what, beside those of the command."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import features
from support import Recorded, disc, patches, photo

import slic_rs
from slic_rs import InputError, OptionError, SlicWarning, open_image, outlines, regions, segment

ON_THE_MAP = rasterio.Affine(10, 0, 500_000, 0, -10, 4_100_000)
IDENTITY = rasterio.Affine.identity()
NOISE = np.random.default_rng(0).integers(0, 3, (5, 20, 30))


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with rasterio.open("scene.tif", "w", "GTiff", 64, 48, 2, "EPSG:32633", ON_THE_MAP, "uint8") as file:
        file.write(np.moveaxis(patches((48, 64), channels=2), -1, 0))
        file.descriptions = ["red", "=nir"]
    return open_image("scene.tif")


def drawn(found, shape, transform=IDENTITY, fill=0):
    pairs = [(each["geometry"], each["properties"]["label"]) for each in found.__geo_interface__["features"]]
    return features.rasterize(pairs, shape, fill, transform=transform, dtype="i8")


def test_drawn_again_they_are_the_labels(device):
    found = outlines(NOISE[0], device=device)
    assert_array_equal(drawn(found, (20, 30)), NOISE[0])
    assert list(found) == [found[0], found[-1]] == found.__geo_interface__["features"]
    assert list(pickle.loads(pickle.dumps(found))) == list(found)
    polygons = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, found.coordinates, found.offsets)
    assert shapely.is_valid(polygons).all()
    assert shapely.equals(polygons, [shapely.geometry.shape(feature) for feature in found]).all()
    assert list(outlines(0 * NOISE[0])) == []


@pytest.mark.parametrize("simplify", [0, 1.5])
def test_they_are_those_of_the_command(scene, simplify):
    options = {"n_segments": 12, "crop": np.s_[5:40, 8:]}
    result = segment(scene, **options)
    slic_rs.segment_file("scene.tif", "ids.h5", **options)
    slic_rs.regions_file("scene.tif", "ids.h5", "t.csv", perimeter=True, channel_names=True)
    report = slic_rs.outlines_file("ids.h5", "out.geojson", table="t.csv", simplify=simplify)
    with open("out.geojson") as file:
        expected = sorted(json.load(file)["features"], key=lambda feature: feature["properties"]["label"])
    assert "intensity_mean-=nir" in expected[0]["properties"]

    for labels in [result, open_image("ids.h5")]:
        table = regions(labels).table(scene, perimeter=True, channel_names=True)
        assert list(table) == list(pd.read_csv("t.csv"))
        for found in [
            outlines(labels, simplify=simplify, table=table),
            regions(labels).outlines(simplify=simplify, table=pd.DataFrame(table)[::-1]),
        ]:
            assert json.loads(json.dumps(list(found))) == expected
            assert found.crs == report["crs"] == "EPSG:32633"


def test_a_crop_of_an_array_is_in_its_pixels_and_keeps_its_first_label():
    result = segment(photo(), mask=disc((48, 64)), n_segments=9, start_label=0, crop=np.s_[5:, :50])
    found = drawn(outlines(result), (43, 50), rasterio.Affine.translation(0, 5), fill=-1)
    assert_array_equal(found, result.labels.astype(np.int32))


def test_slices_frames_and_stored_arrays():
    assert_array_equal(drawn(outlines(NOISE, slice=-1), (20, 30)), NOISE[-1])
    stored = Recorded(NOISE)
    assert_array_equal(drawn(outlines(stored, slice={"1": 7}), (5, 30)), NOISE[:, 7])
    assert max(stored.sizes) <= 5 * 30
    named = xr.DataArray(NOISE, dims=["t", "y", "x"])
    assert_array_equal(drawn(outlines(named, frame=3), (20, 30)), NOISE[3])

    stack = regions(NOISE, frames=0)
    found = stack.outlines(table=stack.table())
    assert found.properties["frame"] == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert [shapely.geometry.shape(feature).area for feature in found] == found.properties["area"]
    assert outlines(named, frame=3, table=stack.table()).properties["area"] == found.properties["area"][6:8]


def test_a_data_array_brings_its_coordinates_and_its_channels_names():
    centres = {"lat": 49.875 - 0.25 * np.arange(20), "lon": 100.125 + 0.25 * np.arange(30)}
    labels = xr.DataArray(NOISE[0], centres)
    found = outlines(labels)
    assert found.crs == "EPSG:4326"
    assert_array_equal(drawn(found, (20, 30), rasterio.Affine(0.25, 0, 100, 0, -0.25, 50)), NOISE[0])

    image = xr.DataArray(NOISE[1:3], {"band": ["red", "nir"], **centres})
    table = regions(labels).table(image, channel_names=True)
    assert_allclose(table["intensity_mean-nir"][0], NOISE[2][NOISE[0] == 1].mean())
    assert_allclose(table["centroid_x"], [shapely.geometry.shape(feature).centroid.x for feature in found])


def test_a_tables_values_stay_what_they_are():
    table = pd.DataFrame({"label": [2, 1], "code": ["007", None], "share": [np.nan, 0.5], "n": pd.array([pd.NA, 3])})
    with pytest.warns(SlicWarning, match="no row for label 3"):
        found = outlines([[1, 2, 3]], table=table)
    assert found.properties == {"code": [None, "007", None], "share": [0.5, None, None], "n": [3, None, None]}


def test_surfaces(device):
    found = regions([[[1, 1, 2]], [[1, 0, 2]]], spacing=(5, 3, 1), device=device).surfaces()
    assert found.faces.tolist() == [[4, 6, 4], [2, 4, 4]]
    assert found.areas.tolist() == [102, 86]


def test_what_has_no_outlines_is_refused():
    with pytest.raises(OptionError, match="slice=0"):
        outlines(NOISE)
    with pytest.raises(InputError, match="volume"):
        regions(NOISE).outlines()
    with pytest.raises(InputError, match="whole numbers"):
        outlines([[1, 2.5]])
    with pytest.raises(OptionError, match="simplify"):
        outlines(NOISE[0], simplify=-1)
    with pytest.raises(TypeError, match="dict of columns"):
        outlines(NOISE[0], table="table.csv")
    with pytest.raises(InputError, match="several rows"):
        outlines(NOISE[0], table={"label": [1, 1], "class": [2, 3]})
    with pytest.raises(InputError, match="column 'label'"):
        outlines(NOISE[0], table={"class": [2, 3]})
