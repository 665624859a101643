"""No call replaces its input, by whatever route the two come, or uses a file that changes under it."""

import mmap
import os
import pickle
import sys

import dask
import dask.array as da
import h5py
import netCDF4
import nibabel
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from support import Recorded, patches

import slic_rs
import slic_rs.dask
from slic_rs import FileError, InputError, open_image, regions, segment

SCAN = patches((24, 20, 30), np.uint32) + 1
EXPECTED = segment(SCAN, segment_size=6).labels


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_refused(image, out):
    """Each call that has an `out` refuses it, whichever of its inputs the image is."""
    calls = [
        lambda: segment(image, out=out),
        lambda: segment(SCAN, mask=image, out=out),
        lambda: regions(image).relabel(out=out),
        lambda: regions(image).paint(np.zeros(len(np.unique(SCAN)), np.uint32), out=out),
        lambda: regions(EXPECTED).coarsen(image, count=3, out=out),
    ]
    for call in calls:
        with pytest.raises(InputError, match=r"where an input is|shares memory"):
            call()
    assert_array_equal(out[...], SCAN)


def assert_taken(image, out):
    segment(image, out=out, segment_size=6, memory_limit="64MiB")
    assert_array_equal(out[...], EXPECTED)
    assert_array_equal(np.asarray(image[...]), SCAN)


def delayed_read(array):
    return da.from_delayed(dask.delayed(lambda: array[...], pure=False)(), array.shape, array.dtype)


ZARR_ROUTES = {
    "absolute": lambda: zarr.open_array(os.path.abspath("all.zarr/scan")),
    "dots": lambda: zarr.open_array("./all.zarr/../all.zarr/scan/"),
    "group": lambda: zarr.open_group("all.zarr")["scan"],
    "link": lambda: zarr.open_array("link.zarr/scan"),
    "url": lambda: zarr.open_array(f"file://{os.path.abspath('all.zarr')}", path="scan"),
    "wrapped store": lambda: zarr.open_array(zarr.storage.WrapperStore(zarr.storage.LocalStore("all.zarr/scan"))),
    "open_image": lambda: open_image("link.zarr:/scan"),
    "open_image of the folder": lambda: open_image("all.zarr/scan"),
    "dask": lambda: da.from_zarr("all.zarr", component="scan"),
    "computed by dask": lambda: (da.from_zarr("all.zarr/scan") + 0).rechunk(9),
    "delayed": lambda: delayed_read(zarr.open_array("all.zarr/scan")),
    "xarray": lambda: xr.open_zarr("all.zarr", chunks=None, consolidated=False).scan,
    "xarray on dask": lambda: xr.open_zarr("all.zarr", consolidated=False).scan,
    "wrapper": lambda: Recorded(zarr.open_array("all.zarr/scan")),
}


@pytest.mark.parametrize("route", ZARR_ROUTES.values(), ids=ZARR_ROUTES)
def test_a_zarr_array_is_known_by_any_route(route):
    group = zarr.open_group("all.zarr")
    scan, other = (group.create_array(name, data=SCAN, dimension_names="zyx") for name in ("scan", "scan2"))
    os.symlink("all.zarr", "link.zarr")
    assert_refused(route(), scan)
    with pytest.raises(InputError, match="would replace an input"):
        slic_rs.write_labels("all.zarr:/scan", route(), overwrite=True)
    with pytest.raises(InputError, match="would replace an input"):
        slic_rs.write_image("link.zarr", route(), overwrite=True)
    assert_taken(route(), other)


@pytest.mark.parametrize("store", [zarr.storage.MemoryStore, lambda: "memory://all.zarr"], ids=["own", "fsspec"])
def test_a_zarr_array_in_no_folder(store):
    store = store()
    group = zarr.open_group(store, mode="w")
    scan, other = (group.create_array(name, data=SCAN) for name in ("scan", "scan2"))
    assert_refused(zarr.open_array(store, path="scan", mode="r"), scan)
    assert_taken(scan, other)


def virtual(file, name, source_file, source):
    layout = h5py.VirtualLayout(SCAN.shape, SCAN.dtype)
    layout[...] = h5py.VirtualSource(source_file, source, SCAN.shape)
    return file.create_virtual_dataset(name, layout)


HDF5_ROUTES = {
    "hard link": lambda file: file["alias/scan"],
    "soft link": lambda file: file["soft"],
    "virtual": lambda file: file["view"],
    "virtual twice": lambda file: virtual(file, f"again{len(file)}", ".", "view"),
    "virtual in another file": lambda _: h5py.File("views.h5")["view"],
    "external link": lambda _: h5py.File("views.h5", "r+")["external"],
    "second name of the file": lambda _: h5py.File("twin.h5", "r+")["raw/scan"],
    "converted": lambda file: file["raw/scan"].astype(np.uint64),
    "dask": lambda file: da.from_array(file["soft"], 12),
}


@pytest.fixture
def workspace():
    with h5py.File("all.h5", "w") as file:
        file["raw/scan"], file["other"] = SCAN, SCAN
        file["alias"], file["soft"] = file["raw"], h5py.SoftLink("/raw/scan")
        virtual(file, "view", ".", "raw/scan")
    with h5py.File("views.h5", "w") as file:
        virtual(file, "view", "all.h5", "soft")
        file["external"] = h5py.ExternalLink("all.h5", "/raw/scan")
    os.link("all.h5", "twin.h5")


@pytest.mark.parametrize("route", HDF5_ROUTES.values(), ids=HDF5_ROUTES)
def test_an_hdf5_dataset_is_known_by_any_route(route, workspace):
    with h5py.File("all.h5", "r+") as file:
        image = route(file)
        if isinstance(image, h5py.Dataset) and image.file.mode == "r":
            # HDF5 will not read through a file that is open in another mode, but the refusal comes first.
            with pytest.raises(InputError, match="where an input is"):
                segment(image, out=file["raw/scan"])
            return
        assert_refused(image, file["raw/scan"])
        assert_refused(image, file["view"])
        assert_taken(image, file["other"])


@pytest.mark.parametrize("name", ["all.h5:/soft", "twin.h5:/alias/scan", "all.h5:/view", "views.h5:/view"])
def test_an_open_hdf5_image_is_known_and_its_file_may_take_the_labels(name, workspace):
    image = open_image(name)
    with h5py.File("all.h5", "r+", locking=False) as file:
        with pytest.raises(InputError, match="where an input is"):
            segment(image, out=file["raw/scan"])
        assert_taken(image, file["other"])


def test_a_netcdf_variable_is_known():
    xr.Dataset({name: (("z", "y", "x"), SCAN) for name in ("scan", "other")}).to_netcdf("all.nc")
    with xr.open_dataset("all.nc", mode="a") as lazy, netCDF4.Dataset("./all.nc", "a") as file:
        assert_refused(lazy.scan, file["scan"])
        assert_taken(file["scan"], file["other"])


def mapped_by_hand(path, offset):
    with open(path, "r+b") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0), SCAN.dtype, SCAN.size, offset).reshape(SCAN.shape)


MAP_ROUTES = {
    "twice": lambda _: np.load("scan.npy", mmap_mode="r"),
    "as a plain array": lambda _: np.asarray(np.load("twin.npy", mmap_mode="r"))[::-1][::-1],
    "masked": lambda _: np.ma.masked_array(np.load("scan.npy", mmap_mode="r")),
    "open_image": lambda _: open_image("twin.npy"),
    "xarray": lambda out: xr.DataArray(out),
    "wrapper": Recorded,
    "by hand": pytest.param(
        lambda out: mapped_by_hand("scan.npy", out.offset),
        marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists what is mapped"),
    ),
}


@pytest.mark.parametrize("route", MAP_ROUTES.values(), ids=MAP_ROUTES)
def test_a_memory_map_is_known_by_any_route(route):
    np.save("scan.npy", SCAN)
    os.link("scan.npy", "twin.npy")
    out = np.load("scan.npy", mmap_mode="r+")
    assert_refused(route(out), out)
    with pytest.raises(InputError, match="would replace an input"):
        slic_rs.write_labels("scan.npy", route(out))


@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize("maps", [1, 2])
def test_separate_halves_of_a_memory_map_work(axis, maps):
    np.save("both.npy", np.concatenate([SCAN, SCAN], axis))
    opened = [np.load("both.npy", mmap_mode="r+") for _ in range(maps)]
    length = SCAN.shape[axis]

    def part(whole, start):
        return whole[(slice(None),) * axis + (slice(start, start + length),)]

    with pytest.raises(InputError, match="where an input is"):
        segment(part(opened[0], 0), out=part(opened[-1], length - 1))
    assert_taken(part(opened[0], 0), part(opened[-1], length))


def test_maps_at_other_offsets_are_compared_by_their_bytes():
    np.concatenate([SCAN, SCAN]).tofile("both.raw")
    first, across, second = (np.memmap("both.raw", "u4", "r+", at, SCAN.shape) for at in (0, 8, SCAN.nbytes))
    with pytest.raises(InputError, match="where an input is"):
        segment(first, out=across)
    assert_taken(first, second)


@pytest.mark.parametrize("route", [lambda it: it, lambda it: it.view(">u4").view("u4"), Recorded, xr.DataArray])
def test_an_array_in_memory_is_known(route):
    out = SCAN.copy()
    assert_refused(route(out), out)


def test_a_file_is_not_replaced_by_what_was_read_from_it():
    nibabel.save(nibabel.Nifti1Image(SCAN, np.eye(4)), "scan.nii")
    image = open_image("scan.nii")
    result = pickle.loads(pickle.dumps(segment(image)))
    for labels, like in (nibabel.load("scan.nii").dataobj, None), (result, None), (result.labels + 1, image):
        with pytest.raises(InputError, match="would replace an input"):
            slic_rs.write_labels("./scan.nii", labels, like=like)
    assert_array_equal(nibabel.load("scan.nii").dataobj, SCAN)


def rewrite(name):
    """Writes other samples into the file or the folder that is there."""
    if name.endswith(".zarr"):
        zarr.open_array(name)[-1] = 5
    elif name.endswith(".h5"):
        with h5py.File(name, "r+", locking=False) as file:
            file[next(iter(file))][-1] = 5
    else:
        with open(name, "r+b") as file:
            file.seek(SCAN.nbytes // 2)
            file.write(bytes(64))
    # A clock may tick less often than this test runs.
    os.utime(name, ns=(0, os.stat(name).st_mtime_ns + 10**7))


@pytest.mark.parametrize("name", ["scan.npy", "scan.mrc", "scan.h5", "scan.zarr"])
@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: da.from_array(it, 12)], ids=["itself", "dask"])
def test_a_file_that_is_rewritten_during_a_run_is_an_error(name, wrap):
    slic_rs.write_image(name, SCAN.astype(np.float32))
    image = wrap(open_image(name))

    def rewrite_once(_, done=[]):  # noqa: B006
        if not done:
            done.append(rewrite(name))

    with pytest.raises(FileError, match=rf"{name}: it changed during the run"):
        segment(image, progress=rewrite_once)
    # The next run is over the file as it is by then.
    assert_array_equal(segment(image, segment_size=6).labels, segment(open_image(name), segment_size=6).labels)


class Meddling(Recorded):
    """Reads an open file, and rewrites it meanwhile."""

    def __getitem__(self, key):
        rewrite("scan.npy")
        return self.array[key]


@pytest.mark.parametrize(
    "call",
    [
        lambda image: segment(SCAN, mask=image),
        regions,
        lambda image: regions(EXPECTED).pool(image),
        lambda image: slic_rs.slic(image, channel_axis=None),
        lambda image: slic_rs.write_labels("copy.tif", image),
        lambda image: slic_rs.dask.segment(image).compute(),
    ],
    ids=["mask", "labels", "pool", "slic", "write", "dask"],
)
def test_every_call_watches_its_files(call, folder):
    np.save("scan.npy", SCAN)
    with pytest.raises(FileError, match="it changed during the run"):
        call(Meddling(open_image("scan.npy")))
    assert [path.name for path in folder.iterdir()] == ["scan.npy"]


@pytest.mark.parametrize("name", ["scan.tif", "scan.zarr"])
def test_a_file_with_another_header_must_be_opened_again(name):
    slic_rs.write_image(name, SCAN)
    image = open_image(name)
    slic_rs.write_image(name, SCAN[1:], overwrite=True)
    with pytest.raises(FileError, match="changed since it was opened; open it again"):
        segment(image)


def test_labels_that_are_kept_outlive_their_file():
    slic_rs.write_labels("labels.npy", EXPECTED)
    found = regions(open_image("labels.npy"))
    os.remove("labels.npy")
    assert_array_equal(found.relabel(), EXPECTED)
