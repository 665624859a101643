"""The values that an array gives count, and not the type that it claims. What it has masked is missing."""

import dask.array as da
import netCDF4
import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import Recorded, disc, patches, photo

import slic_rs
import slic_rs.dask
from slic_rs import InputError, regions, segment

SCAN = patches((40, 20, 24), np.float64) / 7 - 9
LABELS = segment(SCAN, segment_size=5).labels
INSIDE = disc(SCAN.shape)
OPTIONS = {"segment_size": 4}


class Changing(Recorded):
    """Claims `int16`, and gives that for its first planes."""

    def __init__(self, array):
        super().__init__(array, (4, *array.shape[1:]))
        self.dtype = np.dtype(np.int16)

    def __getitem__(self, key):
        values = self.array[key]
        is_whole = (values == values.round()).all()
        return values.astype(np.int16) if is_whole else values


def netcdf_variable(path, values):
    file = netCDF4.Dataset(path, "w")
    for name, length in zip("zyx", values.shape, strict=True):
        file.createDimension(name, length)
    variable = file.createVariable("scan", "i2", tuple("zyx"), fill_value=-32768, chunksizes=(4, 20, 24))
    variable.scale_factor, variable.add_offset = 0.001, -2.0
    variable[...] = values
    return variable


@pytest.fixture(params=["nibabel", "netCDF4"])
def packed(request, tmp_path):
    """An array that claims to hold integers."""
    if request.param == "netCDF4":
        return netcdf_variable(tmp_path / "scan.nc", SCAN)
    nibabel.save(nibabel.Nifti1Image(SCAN, np.eye(4), dtype=np.int16), tmp_path / "scan.nii")
    return nibabel.load(tmp_path / "scan.nii").dataobj


@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: da.from_array(it, 20, lock=True)], ids=["itself", "dask"])
def test_packed_arrays_give_their_values(packed, wrap, tmp_path):
    values, image = np.asarray(packed[...]), wrap(packed)
    assert image.dtype == np.int16
    assert_allclose(values, SCAN, atol=1e-3)
    expected = segment(values, **OPTIONS).labels
    assert_array_equal(segment(image, memory_limit="2MiB", **OPTIONS).labels, expected)
    assert_array_equal(slic_rs.dask.segment(image, **OPTIONS).compute(), expected)
    assert_array_equal(slic_rs.slic(image, channel_axis=None), slic_rs.slic(values, channel_axis=None))
    assert_array_equal(segment(SCAN, mask=image, **OPTIONS).labels, segment(SCAN, mask=values, **OPTIONS).labels)
    assert_array_equal(regions(LABELS).pool(image), regions(LABELS).pool(values))
    assert_array_equal(slic_rs.dask.regions(LABELS).pool(image), regions(LABELS).pool(values))
    slic_rs.write_image(tmp_path / "copy.npy", image)
    assert_array_equal(np.load(tmp_path / "copy.npy"), values, strict=True)
    with pytest.raises(TypeError, match="must be integers"):
        slic_rs.write_labels(tmp_path / "labels.npy", image)
    with pytest.raises(InputError, match=r"whole|integer"):
        regions(image)


def test_a_type_that_shows_late_counts_for_the_whole_array():
    values = np.concatenate([SCAN.round()] * 4 + [SCAN])
    seen = []
    result = segment(Changing(values), memory_limit="1MiB", progress=seen.append, **OPTIONS)
    assert result.summary.slabs > 1
    assert_array_equal(result.labels, segment(values, **OPTIONS).labels)
    fractions = [progress.fraction for progress in seen]
    assert fractions == sorted(fractions)


def masked_routes(values, tmp_path):
    yield values
    yield values.astype(">f8")
    yield list(values)
    yield Recorded(values, (4, 20, 24))
    yield da.from_array(values, 13, asarray=False)


@pytest.mark.parametrize("mask", [None, SCAN > -5], ids=["alone", "with a mask"])
def test_masked_samples_are_a_mask(mask, tmp_path, device):
    masked = np.ma.masked_array(np.where(INSIDE, SCAN, np.nan), ~INSIDE)
    expected = segment(SCAN, mask=INSIDE if mask is None else INSIDE & mask, device="cpu", **OPTIONS).labels
    for image in masked_routes(masked, tmp_path):
        assert_array_equal(segment(image, mask=mask, memory_limit="2MiB", device=device, **OPTIONS).labels, expected)


def test_the_fill_value_of_netcdf_is_a_mask(tmp_path):
    variable = netcdf_variable(tmp_path / "scan.nc", np.ma.masked_array(SCAN, ~INSIDE))
    expected = segment(variable[...].filled(0), mask=INSIDE, segment_size=2).labels
    assert_array_equal(segment(variable, segment_size=2).labels, expected)
    for image in variable, da.from_array(variable, 20, asarray=False, lock=True):
        assert_array_equal(slic_rs.dask.segment(image, segment_size=2).compute(), expected)


@pytest.mark.parametrize("wrap", [lambda it: it, Recorded, lambda it: da.from_array(it, 20, asarray=False)])
@pytest.mark.parametrize("part", [{"crop": np.s_[1:, :]}, {"channels": [0, 2]}], ids=["crop", "channels"])
def test_a_mask_that_leaves_nothing_out_does_not_move_the_seeds(wrap, part):
    image = np.ma.masked_array(photo())
    image[0, 5, 1] = np.ma.masked
    expected = segment(photo(), segment_size=2, **part).labels
    assert_array_equal(segment(wrap(image), segment_size=2, **part).labels, expected)
    assert_array_equal(slic_rs.dask.segment(wrap(image), segment_size=2, **part).compute(), expected)
    assert segment(wrap(image)).labels[0, 5] == 0


def test_masked_frames_join_the_mask_of_one_frame_under_a_crop():
    stack = np.ma.masked_array(np.stack([photo(0), photo(1)], 1))
    stack[10:20, 1, 5:30] = np.ma.masked
    options = {"frames": 1, "crop": np.s_[4:40, 3:], "segment_size": 2}
    joined = disc((48, 64))[:, None] & ~stack.mask[..., 0]
    expected = segment(stack.data, mask=joined, **options).labels
    assert_array_equal(segment(stack, mask=disc((48, 64)), **options).labels, expected)
    chunked = da.from_array(stack, 20, asarray=False)
    assert_array_equal(slic_rs.dask.segment(chunked, mask=disc((48, 64)), **options).compute(), expected)


def test_masked_chunks_that_dask_does_not_declare_are_refused():
    image = da.from_array(SCAN, 20).map_blocks(np.ma.masked_less, -5, meta=np.empty((0, 0, 0)))
    with pytest.raises(InputError, match="does not declare"):
        slic_rs.dask.segment(image, segment_size=2).compute()
    expected = segment(SCAN, mask=SCAN >= -5, segment_size=2).labels
    assert_array_equal(slic_rs.dask.segment(da.ma.masked_array(image), segment_size=2).compute(), expected)


def test_what_a_mask_has_masked_is_outside():
    mask = np.ma.masked_array(np.ones(SCAN.shape, np.uint8), ~INSIDE)
    expected = segment(SCAN, mask=INSIDE, **OPTIONS).labels
    for given in mask, Recorded(mask):
        assert_array_equal(segment(SCAN, mask=given, **OPTIONS).labels, expected)
    assert_array_equal(slic_rs.dask.segment(SCAN, mask=mask, **OPTIONS).compute(), expected)


@pytest.mark.parametrize("find", [regions, slic_rs.dask.regions])
def test_regions_leave_out_what_is_masked(find):
    labels = np.ma.masked_equal([[1, 1, 1, 2], [3, 3, 9, 2]], 9)
    image = np.ma.masked_equal(np.uint8([[2, 4, 255, 7], [255, 255, 1, 9]]), 255)
    found = find(labels)
    assert found.ids.tolist() == [1, 2, 3]
    assert_array_equal(found.pool(image)[:, 0], [3, 8, np.nan])
    assert found.shapes().sizes.tolist() == [3, 2, 2]
    assert_array_equal(found.paint(np.ma.masked_equal([5, 6, 7], 6), -1), [[5, 5, 5, -1], [7, 7, -1, -1]])


def test_masked_scribbles_do_not_vote():
    assert regions([[1, 1, 1]]).majority(np.ma.masked_equal([[9, 9, 4]], 9)).values.tolist() == [4]


def test_what_is_masked_is_not_written_as_data(tmp_path):
    values = np.ma.masked_equal(np.int16([[3, -9], [4, 5]]), -9)
    slic_rs.write_labels(tmp_path / "labels.tif", values)
    assert slic_rs.read_image(tmp_path / "labels.tif").tolist() == [[3, 0], [4, 5]]
    slic_rs.write_image(tmp_path / "image.tif", values)
    assert_array_equal(slic_rs.read_image(tmp_path / "image.tif"), [[3, np.nan], [4, 5]])
    with pytest.raises(InputError, match="masked"):
        segment(photo(), seeds=values)


def test_an_out_that_was_masked_shows_its_labels():
    out = np.ma.masked_all(SCAN.shape, np.uint32)
    segment(SCAN, out=out, segment_size=5)
    assert_array_equal(out.filled(0), LABELS)


def test_a_lazy_job_has_the_values_of_its_call():
    image, mask = patches((60, 60), channels=3), disc((60, 60))
    lists = {"segment_size": [2, 3], "spacing": np.array([1.0, 2]), "sigma": [1, 0], "channel_weights": [1, 2, 3]}
    expected = segment(image, mask=mask, **lists).labels
    labels = slic_rs.dask.segment(da.from_array(image, 20), mask=mask, **lists)
    found = slic_rs.dask.regions(expected, spacing=lists["spacing"])
    contacts = regions(expected, spacing=lists["spacing"]).adjacency().contacts
    for values in lists.values():
        values[0] = 5
    mask[:30] = False
    assert_array_equal(labels.compute(), expected)
    assert_array_equal(found.adjacency().contacts, contacts)
