"""Open files and xarray's arrays bring their meaning, and labels keep their place and their record."""

import json
import pickle

import dask.array as da
import h5py
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from support import disc, patches, photo

import slic_rs
import slic_rs.dask
from slic_rs import InputError, OptionError, open_image, read_image, regions, segment, write_image, write_labels

STAINS = patches((10, 40, 50), np.uint16, channels=3)
MAP = rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)
# With these, a bare array has the labels that a described one has by default.
AS_DESCRIBED = {"range": "minmax", "compactness": 0.3, "segment_size": 4}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_map(name, bands, transform=MAP, crs="EPSG:32633", mask=None, **profile):
    bands = bands.reshape(-1, *bands.shape[-2:])
    count, height, width = bands.shape
    with rasterio.open(name, "w", "GTiff", width, height, count, crs, transform, bands.dtype, **profile) as file:
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
    return open_image(name)


def scene(chunks=None):
    """Two dates of a scene with two bands, whose rows run north to south."""
    coordinates = {
        "time": np.array(["2024-01-01", "2024-01-11"], "datetime64[ns]"),
        "band": ["red", "nir"],
        "y": ("y", 12 - 0.5 * np.arange(40), {"units": "m"}),
        "x": ("x", 100 + 0.5 * np.arange(50), {"units": "m"}),
        "gain": ("band", [1, 2]),
        "site": "a",
    }
    image = xr.DataArray(np.moveaxis(STAINS[:2, ..., :2], -1, 1), coordinates, ["time", "band", "y", "x"], "scene")
    return image if chunks is None else image.chunk(chunks)


def test_a_file_brings_its_axes_and_its_colour_space():
    tifffile.imwrite("stains.tif", np.moveaxis(STAINS, -1, 1), imagej=True, metadata={"axes": "ZCYX"})
    image = open_image("stains.tif")
    assert (image.axis_names, image.colour_space) == (list("zcyx"), "separate")
    result = segment(image, range_per_channel=False, **AS_DESCRIBED)
    assert_array_equal(result.labels, segment(STAINS, convert2lab=False, **AS_DESCRIBED).labels)
    assert any("convert2lab=True" in note for note in result.summary.notes)
    assert_array_equal(slic_rs.dask.segment(image, range_per_channel=False, **AS_DESCRIBED).compute(), result.labels)
    assert_array_equal(regions(result).pool(image), regions(result).pool(STAINS))

    assert segment(image, convert2lab=True).summary.used_lab
    assert segment(image, frames="c", **AS_DESCRIBED).labels.shape == image.shape
    with pytest.raises(OptionError, match="frames is theta, but must be one of the axes z, c, y, x"):
        segment(image, frames="theta")


def test_the_stand_ins_see_bare_arrays():
    image = write_map("bands.tif", np.moveaxis(photo(), -1, 0), nodata=60, photometric="minisblack", interleave="pixel")
    mask = write_map("mask.tif", disc((48, 64)).astype("u1"), nodata=1)
    assert_array_equal(slic_rs.slic(image, 9, mask=mask), slic_rs.slic(photo(), 9, mask=disc((48, 64))))
    array = xr.DataArray(photo(), dims=["z", "y", "x"], attrs={"nodata": 60})
    assert_array_equal(slic_rs.slic(array), slic_rs.slic(photo()), strict=True)
    assert_array_equal(slic_rs.cuda_slic.slic(array), slic_rs.cuda_slic.slic(photo()), strict=True)


@pytest.mark.parametrize("kind", ["nodata", "internal mask", "attribute", "NaN"])
def test_what_is_missing_is_left_out(kind):
    inside, values = disc((40, 50)), STAINS[0, ..., 0].astype(np.float32)
    holed = np.where(inside, values, -9999)
    image = {
        "nodata": lambda: write_map("a.tif", holed, nodata=-9999),
        "internal mask": lambda: write_map("a.tif", holed, mask=inside),
        "attribute": lambda: xr.DataArray(holed, dims=["y", "x"], attrs={"_FillValue": -9999}),
        "NaN": lambda: xr.DataArray(values, dims=["y", "x"]).where(inside),
    }[kind]()
    options = {**AS_DESCRIBED, "spacing": "none"}
    expected = segment(values, mask=inside, **options).labels
    assert_array_equal(segment(image, **options).labels, expected)
    assert_array_equal(slic_rs.dask.segment(image, **options).compute(), expected)
    left = np.indices(inside.shape)[1] < 30
    assert_array_equal(
        segment(image, mask=left, **options).labels, segment(values, mask=inside & left, **options).labels
    )

    whole = np.ones((40, 50), np.uint8)
    assert_allclose(regions(whole).pool(image), [[values[inside].mean(dtype=float)]])
    assert_allclose(slic_rs.dask.regions(whole).pool(image), [[values[inside].mean(dtype=float)]])
    if kind != "NaN":
        assert np.all(segment(image, nodata="none", range=(0, 120)).labels)
        assert_allclose(regions(whole, nodata="none").pool(image), [[holed.mean(dtype=float)]])
        assert_allclose(regions(whole, nodata=-9999).pool(holed), [[values[inside].mean(dtype=float)]])


@pytest.mark.parametrize("route", ["memory", "dask", "file", "cluster"])
def test_labels_of_a_data_array_have_its_coordinates(route):
    image = scene(20 if route in ("dask", "cluster") else None)
    if route == "file":
        image.to_netcdf("scene.nc")
        image = xr.open_dataarray("scene.nc")
    options = {**AS_DESCRIBED, "spacing": "none", "range_per_channel": False, "crop": np.s_[3:, :-5], "start_label": 0}
    if route == "cluster":
        labels = slic_rs.dask.segment(image, frames="time", **options)
        assert isinstance(labels.data, da.Array)
    else:
        labels = segment(image, frames="time", **options).labels
    assert route != "file" or not image.variable._in_memory
    expected = scene().isel(band=0, y=slice(3, None), x=slice(-5)).drop_vars(["band", "gain"])
    expected = expected.copy(data=segment(STAINS[:2, ..., :2], frames=0, channel_axis=-1, **options).labels)
    xr.testing.assert_equal(labels, expected)

    # The labels know their frames and their first label, however they are turned.
    for find in regions, slic_rs.dask.regions:
        found = find(labels.transpose("y", "x", "time"))
        assert found.ids[0] == 0 and len(found.frame_offsets) == 3
        assert len(find(labels.isel(time=1))) == np.diff(found.frame_offsets)[1]
        bare = regions(np.moveaxis(expected.data, 0, -1), frames=2, background=None)
        assert_array_equal(found.pool(scene()), bare.pool(np.moveaxis(STAINS[:2, 3:, :-5, :2], 0, 2)))
        xr.testing.assert_equal(found.relabel(0), expected.transpose("y", "x", "time"))
        assert found.paint(np.ones((len(found), 2))).dims == ("y", "x", "time", "channel")


def test_a_data_array_brings_its_voxel_size():
    image = scene().isel(time=0)
    assert_array_equal(segment(image, segment_size="3m").labels, segment(image, segment_size=6).labels)
    assert regions(xr.ones_like(image[0]), spacing="file").shapes().areas.tolist() == [20 * 25]


def test_a_data_array_is_laid_on_the_image_by_its_coordinates():
    image = scene().isel(time=0)
    mask = image.isel(band=0, drop=True) > 40
    expected = segment(image, mask=mask.data).labels
    for turned in (
        mask.T,
        mask[::-1],
        mask.expand_dims("t"),
        mask.pad(x=3, constant_values=True).assign_coords(x=98.5 + 0.5 * np.arange(56)),
    ):
        xr.testing.assert_equal(segment(image, mask=turned).labels, expected)
    with pytest.raises(InputError, match="lies elsewhere: along 'x'"):
        segment(image, mask=mask.assign_coords(x=mask.x + 7))


def test_a_file_is_laid_on_the_image_by_its_place():
    values = STAINS[0, ..., 0]
    image, inside = write_map("image.tif", values), (values > 40).astype("u1")
    expected = segment(image, mask=inside).labels
    upwards = rasterio.Affine(10, 0, 500_000, 0, 10, 4_000_000 - 400)
    assert_array_equal(segment(image, mask=write_map("up.tif", inside[::-1], upwards)).labels, expected)
    assert_array_equal(segment(image, mask=write_map("tagged.tif", 255 - 254 * inside, nodata=255)).labels, expected)
    found = regions(segment(image))
    assert_array_equal(found.pool(write_map("feature.tif", values[::-1], upwards)), found.pool(values))
    elsewhere = write_map("other.tif", inside, crs="EPSG:32634")
    for call in lambda: segment(image, mask=elsewhere), lambda: found.pool(elsewhere):
        with pytest.raises(InputError, match=r"other\.tif"):
            call()


def test_axes_of_length_one_are_taken():
    values = STAINS[0, ..., 0]
    inside = values > 40
    assert_array_equal(segment(values, mask=inside[None, ..., None]).labels, segment(values, mask=inside).labels)
    found = regions(segment(values))
    assert_array_equal(found.majority(inside[None, None]).shares, found.majority(inside).shares)


def test_labels_of_a_crop_or_a_level_take_their_part_of_the_image():
    values = STAINS[0, ..., 0]
    with tifffile.TiffWriter("pyramid.ome.tif") as file:
        file.write(values, subifds=1, metadata={"axes": "YX"})
        file.write(values[::2, ::2], subfiletype=1)
    with h5py.File("image.h5", "w") as file:
        file["image"] = values
    whole = open_image("pyramid.ome.tif")
    crop, level = segment(whole, crop=np.s_[5:30, 7:]), segment(open_image("pyramid.ome.tif", level=1))
    for result, part in (crop, values[5:30, 7:]), (level, values[::2, ::2]):
        write_labels("labels.npy", result)
        for labels in result, open_image("labels.npy"):
            assert_array_equal(regions(labels).pool(whole), regions(result.labels).pool(part))
    for image in values, h5py.File("image.h5")["image"]:
        for labels in crop, segment(values, crop=np.s_[5:30, 7:]):
            assert_array_equal(regions(labels).pool(image), regions(labels.labels).pool(values[5:30, 7:]))


@pytest.mark.parametrize("name", ["a.npy", "a.mrc", "a.tif", "a.h5", "a.zarr", "a.ome.zarr", "a.nii"])
def test_frames_and_the_first_label_are_remembered(name):
    result = segment(STAINS[:3, ..., 0], frames=0, start_label=0, mask=disc((40, 50)), n_segments=9)
    write_labels(name, pickle.loads(pickle.dumps(result)))
    found = regions(open_image(name))
    assert (len(found), found.ids[0], len(found.frame_offsets)) == (result.count, 0, 4)

    write_image(f"painted-{name}", found.paint(np.ones(len(found), np.uint8)), like=found)
    assert len(regions(open_image(f"painted-{name}"))) == 3
    merged = regions(result).coarsen(STAINS[:3, ..., 0], count=2)
    write_labels(f"merged-{name}", merged)
    assert regions(open_image(f"merged-{name}")).ids.tolist() == [1, 2] * 3


def test_labels_lie_on_their_image_through_any_route():
    affine = np.array([[0, -2, 0, 30], [1.5, 0, 0, -7], [0, 0, 3, 11], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(STAINS[..., 0], affine), "scan.nii")
    image = open_image("scan.nii")
    result = segment(image)
    write_labels("work.h5:/labels", result)
    write_labels("copied.nii", open_image("work.h5:/labels"))
    write_labels("like.nii", result.labels.astype(float), like=image)
    write_image("painted.nii", regions(result).paint(np.ones(result.count, "f4")), like=result)
    for name in "copied.nii", "like.nii", "painted.nii":
        assert_allclose(nibabel.load(name).affine, affine, atol=1e-5)
    assert json.loads(open_image("copied.nii").attribute("slic_options"))["start_label"] == 1
    with pytest.raises(InputError, match="like has the shape"):
        write_labels("wrong.nii", result.labels[1:], like=image)

    write_labels("crop.tif", segment(write_map("map.tif", STAINS[0, ..., 0]), crop=np.s_[4:, 7:]))
    with rasterio.open("crop.tif") as file:
        assert (file.crs, file.transform) == ("EPSG:32633", MAP * rasterio.Affine.translation(7, 4))


def test_a_data_array_is_written_in_its_place():
    system = xr.DataArray(0, attrs={"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt()})
    image = scene().isel(time=0).assign_coords(spatial_ref=system)
    write_labels("labels.tif", segment(image).labels)
    write_image("image.tif", image)
    for name in "labels.tif", "image.tif":
        with rasterio.open(name) as file:
            assert (file.crs, file.xy(0, 0), file.xy(1, 1)) == ("EPSG:32633", (100, 12), (100.5, 11.5))
    with rasterio.open("image.tif") as file:
        assert_array_equal(file.read(), image)


@pytest.mark.parametrize(
    ("labels", "ids"),
    [
        (np.int64([[-1, 0, 3]]), [0, 3]),
        (np.int64([[2**32 - 1, 0, 3]]), [0, 3]),
        (np.uint32([[2**32 - 1, 0, 3]]), [0, 3]),
        (np.float32([[np.nan, 0, 3]]), [3]),
    ],
)
def test_one_rule_for_the_background(labels, ids):
    write_labels("labels.npy", labels)
    for given in labels, open_image("labels.npy"), read_image("labels.npy"):
        assert regions(given).ids.tolist() == slic_rs.dask.regions(given).ids.tolist() == ids


@pytest.mark.parametrize("name", ["a.mrc", "a.nii"])
def test_one_frame_keeps_its_axis(name):
    result = segment(STAINS[:1, ..., 0], frames=0)
    write_labels(name, result)
    assert len(regions(open_image(name))) == result.count
    assert json.loads(open_image(name).attribute("slic_options"))["frames"] is not None


def test_several_files_are_the_channels_of_one_image():
    for band in range(3):
        write_map(f"{band}.tif", STAINS[0, ..., band])
    image = pickle.loads(pickle.dumps(open_image(["0.tif", "1.tif", "2.tif"])))
    assert_array_equal(np.moveaxis(image, 0, -1), STAINS[0])
    result = segment(image)
    assert_array_equal(slic_rs.dask.segment(image).compute(), result.labels)
    write_labels("labels.tif", result)
    with rasterio.open("labels.tif") as file:
        assert (file.transform, result.summary.used_lab) == (MAP, False)
    with pytest.raises(InputError, match="would replace an input"):
        write_labels("2.tif", result)
