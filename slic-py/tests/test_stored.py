"""Arrays that are read and written by slabs, and files."""

import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import Recorded, disc, patches, photo

import slic_rs
from slic_rs import InputError, segment

SCAN = patches((200, 32, 40), np.uint16)
OPTIONS = {"segment_size": 4, "memory_limit": "2MiB"}


@pytest.fixture(params=["h5py", "zarr", "memmap"])
def store(request, tmp_path):
    """Makes or opens a stored array of the scan's shape, by its name."""
    if request.param == "h5py":
        with pytest.importorskip("h5py").File(tmp_path / "all.h5", "w") as file:
            yield lambda name, dtype: file.require_dataset(name, SCAN.shape, dtype, chunks=(7, 16, 16))
    elif request.param == "zarr":
        group = pytest.importorskip("zarr").open_group(tmp_path / "all.zarr")
        yield lambda name, dtype: group.require_array(name, shape=SCAN.shape, dtype=dtype, chunks=(30, 32, 20))
    else:
        mode = {True: "r+", False: "w+"}
        yield lambda name, dtype: np.memmap(tmp_path / name, dtype, mode[(tmp_path / name).exists()], shape=SCAN.shape)


def test_from_store_to_store(store, device):
    scan, mask, out = store("scan", ">u2"), store("mask", bool), store("labels", "u4")
    scan[...], mask[...] = SCAN, disc(SCAN.shape)
    result = segment(scan, mask=mask, out=out, device=device, **OPTIONS)
    expected = segment(SCAN, mask=disc(SCAN.shape), segment_size=4, device="cpu").labels
    assert result.labels is out and result.summary.slabs > 1
    assert_array_equal(out[...], expected)

    regions, painting = slic_rs.regions(result, device=device), store("means", "f8")
    regions.paint(regions.pool(scan)[:, 0], out=painting)
    whole = slic_rs.regions(expected, device="cpu")
    assert_array_equal(painting[...], whole.paint(whole.pool(SCAN)[:, 0]))


def test_an_input_is_not_overwritten(store):
    store("scan", "u4")[...] = SCAN
    with pytest.raises(InputError, match="where an input is"):
        segment(store("scan", "u4"), out=store("scan", "u4"))
    assert_array_equal(store("scan", "u4")[...], SCAN)


def test_slabs_are_small_and_whole_chunks():
    scan, out = Recorded(SCAN, (8, 32, 40)), Recorded(np.zeros(SCAN.shape, np.int64), (10, 32, 40))
    result = segment(scan, out=out, **OPTIONS)
    assert_array_equal(out.array, segment(SCAN, segment_size=4).labels)
    assert max(scan.sizes + out.sizes) <= SCAN.size / 4
    assert sum(scan.sizes) == result.summary.passes * SCAN.size and sum(out.sizes) == SCAN.size
    assert {size % (8 * 32 * 40) for size in scan.sizes} == {size % (10 * 32 * 40) for size in out.sizes} == {0}


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (patches((3, 100, 24, 30)), {"channel_axis": 0, "segment_size": 4, "convert2lab": False, "compactness": 1}),
        (patches((1, 300, 50)), {"segment_size": 5}),
        (patches((20, 6, 30)), {"frames": 1, "n_segments": 9}),
        (SCAN, {"crop": np.s_[21:190, 3:, :30], "segment_size": 4}),
    ],
    ids=["channels first", "one plane", "frames second", "crop"],
)
def test_slabs_along_any_axis(image, options):
    expected = segment(image, **options).labels
    out = Recorded(np.zeros_like(expected), (3,) * expected.ndim)
    segment(Recorded(image, (4,) * image.ndim), out=out, memory_limit="1280KiB", **options)
    assert_array_equal(out.array, expected)


def test_what_an_array_raises_reaches_the_caller():
    class Broken(Recorded):
        def __getitem__(self, key):
            raise ConnectionError("no answer")

        def __setitem__(self, key, values):
            raise PermissionError("read-only store")

    class Short(Recorded):
        def __getitem__(self, key):
            return self.array[key][:, 1:]

    with pytest.raises(ConnectionError, match="no answer"):
        segment(Broken(SCAN), **OPTIONS)
    with pytest.raises(PermissionError, match="read-only store"):
        segment(SCAN, out=Broken(np.zeros(SCAN.shape, "u4")), **OPTIONS)
    with pytest.raises(InputError, match="gave a part of shape"):
        segment(Short(SCAN))


@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.h5:/b/c", "a.nxs", "a.zarr", "a.ome.zarr", "a.nii.gz", "a.mrc"])
def test_labels_come_back_from_each_format(name, tmp_path):
    labels = segment(SCAN[:20]).labels
    slic_rs.write_labels(tmp_path / name, labels.astype(np.uint64))
    assert_array_equal(slic_rs.read_image(tmp_path / name), labels)


def test_other_readers_agree(tmp_path):
    slic_rs.write_image(tmp_path / "a.png", photo()[:, ::-1])
    assert_array_equal(pytest.importorskip("PIL.Image").open(tmp_path / "a.png"), photo()[:, ::-1], strict=True)
    slic_rs.write_labels(tmp_path / "a.npy", [[-1, 0], [5, 5]])
    assert_array_equal(np.load(tmp_path / "a.npy"), np.array([[-1, 0], [5, 5]], np.int32), strict=True)
    assert slic_rs.open_image(tmp_path / "a.png").channel_axis == 2


@pytest.mark.parametrize(
    "array",
    [np.zeros((0, 3)), np.frombuffer(bytes(range(49)), "u4", offset=1).reshape(3, 4)],
    ids=["empty", "unaligned"],
)
def test_odd_arrays_are_written(array, tmp_path):
    slic_rs.write_image(tmp_path / "a.npy", array)
    assert_array_equal(np.load(tmp_path / "a.npy"), array, strict=True)


def test_an_open_file(tmp_path):
    slic_rs.write_image(tmp_path / "a.tif", SCAN, voxel_size=[2, 0.5, 0.5], unit="um", attributes={"by": "me"})
    image = pickle.loads(pickle.dumps(slic_rs.open_image(tmp_path / "a.tif")))
    assert (image.shape, image.dtype, image.axes, image.channel_axis) == (SCAN.shape, np.uint16, "ZYX", None)
    assert (image.voxel_size, image.unit, image.attribute("by")) == ([2, 0.5, 0.5], "µm", "me")
    for key in np.s_[5, -1, 3:9, ::-3, 9:3, (..., 2), (4, ..., slice(30, 2, -7)), (1, 2, 3)]:
        assert_array_equal(image[key], SCAN[key], strict=True)
    for key in [200, (0, 0, 0, 0)]:
        with pytest.raises(IndexError):
            image[key]
    # Each core may be decoding a strip.
    result = segment(image, segment_size=4, spacing="none", memory_limit=f"{6 + os.cpu_count()}MiB")
    assert_array_equal(result.labels, segment(SCAN, segment_size=4).labels)


def test_a_failed_write_loses_nothing(tmp_path):
    path = tmp_path / "a.h5"
    slic_rs.write_image(f"{path}:/scan", SCAN)
    with pytest.raises(InputError, match="do not fit int32"):
        slic_rs.write_labels(f"{path}:/scan", [[1, 2**40]] * 2, overwrite=True)
    with pytest.raises(InputError, match="being read"):
        slic_rs.write_image(f"{path}:/scan", slic_rs.open_image(path))
    slic_rs.write_labels(f"{path}:/group/labels", SCAN)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        slic_rs.write_labels(f"{path}:/group", SCAN)
    assert_array_equal(slic_rs.read_image(f"{path}:/scan"), SCAN)
    assert list(tmp_path.iterdir()) == [path]


def test_bad_files(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"none\.tif"):
        slic_rs.read_image(tmp_path / "none.tif")
    (tmp_path / "a.tif").write_bytes(b"II*\0 and no more")
    with pytest.raises(slic_rs.FileError, match=r"a\.tif"):
        slic_rs.read_image(tmp_path / "a.tif")
    with pytest.raises(InputError, match="labels are written as"):
        slic_rs.write_labels(tmp_path / "a.bmp", SCAN)
    with pytest.raises(TypeError, match="must be integers"):
        slic_rs.write_labels(tmp_path / "a.npy", SCAN / 2)


def test_the_type_of_labels_is_chosen_or_refused(tmp_path):
    path = tmp_path / "a.npy"
    for labels, dtype in ([[0, 255]], np.uint8), ([[-1, -5]], "i1"), ([[2**32 - 2, 7]], np.int64):
        slic_rs.write_labels(path, labels, dtype=dtype)
        assert_array_equal(np.load(path), np.array(labels, dtype), strict=True)
    for labels, dtype in ([[0, 256]], np.uint8), ([[-1, 0]], np.uint16), ([[1, 2]], float):
        with pytest.raises(InputError, match="dtype"):
            slic_rs.write_labels(tmp_path / "b.npy", labels, dtype=dtype)
    assert list(tmp_path.iterdir()) == [path]
