"""What other programs wrote, or are writing, is not lost; and nothing that they left describes the new result."""

import json
import os
import shutil
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import command
import h5py
import netCDF4
import numpy as np
import rasterio
import xarray as xr
import zarr
from command import CommandTest
from rasterio.enums import Resampling
from releases import RELEASES

SCAN = np.random.default_rng(1).integers(0, 999, (12, 40, 50), "u2")
SEGMENT = "segment scan.npy --n-segments 8 --max-num-iter 1"


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


class Case(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings(action="ignore"))
        np.save("scan.npy", SCAN)

    def refuses(self, arguments, words, status=1):
        before = snapshot()
        self.assertIn(words, self.slic(arguments, status))
        self.assertEqual(snapshot(), before)


class Writers(Case):
    def test_a_file_that_is_being_written_is_refused(self):
        for options in [{"libver": "latest"}, {"libver": "latest", "locking": False}, {"locking": False}]:
            for output in ["ws.h5:/sv", "ws.h5", "ws.h5 --overwrite"]:
                with self.subTest(output, **options):
                    with h5py.File("ws.h5", "w", userblock_size=1024, **options) as file:
                        frames = file.create_dataset("frames", (2, 4), "u2", maxshape=(None, 4))
                        if "locking" not in options:
                            file.swmr_mode = True
                        file.flush()
                        self.assertIn("open for writing", self.slic(f"{SEGMENT} -o {output}", 1))
                        frames.resize(100, 0)
                    self.slic(f"{SEGMENT} -o ws.h5:/sv")
                    with h5py.File("ws.h5") as file:
                        self.assertEqual((len(file["frames"]), file["sv"].shape), (100, SCAN.shape))

    def test_a_file_that_changes_during_the_copy_is_refused(self):
        with h5py.File("ws.h5", "w") as file:
            file["raw"] = np.zeros(1 << 24, "u1")
            offset = file["raw"].id.get_offset()
        done = threading.Event()

        def write():
            with open("ws.h5", "r+b", buffering=0) as file:
                while not done.wait(0.0002):
                    os.pwrite(file.fileno(), b"\1", offset)

        writer = threading.Thread(target=write)
        writer.start()
        try:
            self.assertIn("changed it meanwhile", self.slic(f"{SEGMENT} -o ws.h5:/sv", 1))
        finally:
            done.set()
            writer.join()


class Arrays(Case):
    def test_another_programs_array_needs_overwrite(self):
        self.slic(f"{SEGMENT} -o ours.zarr")
        copied = dict(zarr.open_array("ours.zarr").attrs)
        with h5py.File("ws.h5", "w") as file:
            file["raw"] = SCAN
            file.create_dataset("corrected", data=SCAN.astype("u4"), compression="gzip").attrs.update(copied)
            file["soft"] = h5py.SoftLink("/raw")
            file["outside"] = h5py.ExternalLink("elsewhere.h5", "/raw")
            file["type"] = np.dtype("f4")
        outputs = [f"ws.h5:/{name}" for name in ["raw", "corrected", "soft", "outside", "type"]]
        for version in [2, 3]:
            zarr.create_array(f"scan{version}.zarr", data=SCAN, zarr_format=version)
            group = zarr.open_group(f"ws{version}.zarr", mode="w", zarr_format=version)
            group.create_array("corrected", data=SCAN.astype("u4"), attributes=copied)
            outputs += [f"scan{version}.zarr", f"ws{version}.zarr:/corrected"]
        for output in outputs:
            with self.subTest(output):
                self.refuses(f"{SEGMENT} -o {output}", "--overwrite")
                self.slic(f"{SEGMENT} -o {output} --overwrite")
                self.slic(f"{SEGMENT} -o {output}")

    def test_a_level_needs_overwrite_and_is_then_no_level(self):
        for version in [2, 3]:
            pyramid = {"multiscales": [{"datasets": [{"path": "0"}, {"path": "1"}]}]}
            attributes = {"ome": pyramid} if version == 3 else pyramid
            group = zarr.open_group("img.ome.zarr", mode="w", zarr_format=version, attributes=attributes)
            group.create_array("0", data=SCAN)
            group.create_array("1", data=SCAN[:, ::2, ::2])
            zarr.consolidate_metadata("img.ome.zarr")
            self.refuses(f"{SEGMENT} -o img.ome.zarr:/1", "--overwrite")
            self.slic(f"{SEGMENT} -o img.ome.zarr:/1 --overwrite")
            group = zarr.open_group("img.ome.zarr", mode="r", use_consolidated=True)
            self.assertEqual(group.attrs.get("ome", group.attrs)["multiscales"], [{"datasets": [{"path": "0"}]}])
            self.assertEqual(group["1"].shape, SCAN.shape)

    def test_the_results_of_earlier_releases_are_replaced(self):
        for release in RELEASES.iterdir():
            shutil.copytree(release / "files", release.name)
            for stored in [*Path(release.name).glob("stored.h5"), *Path(release.name).glob("stored.zarr")]:
                self.slic(f"{SEGMENT} -o {stored}")

    def test_labels_without_a_mark_are_known_by_their_form(self):
        """So the library and Python wrote them, up to release 77ba3c2."""
        self.slic(f"{SEGMENT} -o old.zarr")
        metadata = json.loads(Path("old.zarr/zarr.json").read_text()) | {"attributes": {}}
        with h5py.File("old.h5", "w") as file:
            for name, dtype in [("labels", "u4"), ("image", "u4"), ("raw", "u2")]:
                file.create_dataset(name, data=SCAN, dtype=dtype, compression=2).attrs["axes"] = "zyx"
        for dtype, status in [("uint16", 1), ("uint32", 0)]:
            text = json.dumps(metadata | {"data_type": dtype}, indent=2, sort_keys=True)
            Path("old.zarr/zarr.json").write_text(text + "\n")
            self.slic(f"{SEGMENT} -o old.zarr", status)
        for name, status in [("labels", 0), ("image", 1), ("raw", 1)]:
            self.slic(f"{SEGMENT} -o old.h5:/{name}", status)


class Inputs(Case):
    def test_an_input_is_never_replaced_however_it_is_reached(self):
        def view(file, name, source, dataset):
            layout = h5py.VirtualLayout(SCAN.shape, "u2")
            layout[:] = h5py.VirtualSource(source, dataset, SCAN.shape)
            file.create_virtual_dataset(name, layout)

        with h5py.File("a.h5", "w") as file:
            file["g/raw"] = SCAN
            file["twin"] = file["g"]
            file["hard"] = file["g/raw"]
            file["soft"] = h5py.SoftLink("twin")
            file["around"] = h5py.ExternalLink("b.h5", "/back")
            view(file, "view", ".", "/g/raw")
            view(file, "view_of_view", "a.h5", "/view")
            file.create_dataset("stored", SCAN.shape, "u2", external=[("scan.npy", 128, SCAN.nbytes)])
        with h5py.File("b.h5", "w") as file:
            file["back"] = h5py.ExternalLink("a.h5", "/soft/raw")
            view(file, "view", "a.h5", "/twin/raw")
        os.link("a.h5", "linked.h5")
        for source, output in [
            ("a.h5:/view", "a.h5:/g/raw"),
            ("a.h5:/view", "a.h5:/g"),
            ("a.h5:/view_of_view", "a.h5:/view"),
            ("a.h5:/view_of_view", "a.h5:/twin/raw"),
            ("a.h5:/twin/raw", "a.h5:/g/raw"),
            ("a.h5:/hard", "a.h5:/g/raw"),
            ("a.h5:/soft/raw", "a.h5:/soft"),
            ("a.h5:/around", "a.h5:/g/raw"),
            ("a.h5:/around", "b.h5:/back"),
            ("a.h5:/stored", "scan.npy"),
            ("b.h5:/view", "a.h5:/g/raw"),
            ("b.h5:/view", "a.h5"),
            ("a.h5:/g/raw", "linked.h5:/g/raw"),
            ("scan.npy --mask a.h5:/view", "a.h5:/g/raw"),
        ]:
            with self.subTest(source=source, output=output):
                self.refuses(f"segment {source} -o {output} --overwrite", "overwrite an input", 2)
        for _ in range(2):
            self.slic("segment b.h5:/view -o a.h5:/g/labels")


class Readers(Case):
    def test_xarray_opens_its_store_with_labels_of_any_shape(self):
        axes = ("z", "y", "x")
        coordinates = {axis: np.arange(length) for axis, length in zip(axes, SCAN.shape, strict=True)}
        dataset = xr.Dataset({"raw": (axes, SCAN)}, coordinates)
        for version, consolidated in [(2, False), (2, True), (3, False), (3, True)]:
            with self.subTest(version=version, consolidated=consolidated):
                dataset.to_zarr("ws.zarr", mode="w", zarr_format=version, consolidated=consolidated)
                self.slic("segment ws.zarr:/raw -o ws.zarr:/whole")
                for output in ["ws.zarr:/crop", "ws.zarr:/inner/crop", "ws.zarr/plain.zarr"]:
                    self.slic(f"segment ws.zarr:/raw --crop :,5:30,: -o {output}")
                found = xr.open_zarr("ws.zarr", consolidated=consolidated, chunks=None)
                self.assertEqual((found.whole.dims, found.crop.dims), (axes, ("z", "crop_y", "x")))
                np.testing.assert_array_equal(found["plain.zarr"].values, found.crop.values)
                tree = xr.open_datatree("ws.zarr", engine="zarr", consolidated=consolidated)
                self.assertEqual(tree["inner/crop"].shape, (12, 25, 50))

    def test_the_store_around_a_named_group_is_brought_up_to_date(self):
        for version in [2, 3]:
            zarr.open_group("ws.zarr", mode="w", zarr_format=version).create_group("day1.zarr")
            zarr.consolidate_metadata("ws.zarr")
            for crop, shape in [(":,:,:", SCAN.shape), (":4,:,:", (4, 40, 50))]:
                self.slic(f"{SEGMENT} --crop {crop} -o ws.zarr/day1.zarr:/sv")
                self.assertEqual(zarr.open_consolidated("ws.zarr", mode="r")["day1.zarr/sv"][...].shape, shape)

    def test_netcdf_is_not_added_to(self):
        with netCDF4.Dataset("ocean.h5", "w") as file:
            file.createDimension("x", 3)
        self.refuses(f"{SEGMENT} -o ocean.h5:/sv", "netCDF")

    def test_nexus_coordinates_follow_the_new_labels(self):
        with h5py.File("scan.h5", "w") as file:
            file.create_dataset("raw", data=SCAN).attrs["element_size_um"] = [2, 0.5, 0.5]
        self.slic("segment scan.h5 -o out.nxs")
        with h5py.File("out.nxs", "a") as file:
            file["notes"] = file["entry/title"] = [1, 2]
        for output, crop, shape in [
            ("out.nxs", "2:6,10:30,:", [4, 20, 50]),
            ("out.nxs:/labels", ":,:,:", [12, 40, 50]),
        ]:
            self.slic(f"segment scan.h5 --crop {crop} -o {output}")
            with h5py.File("out.nxs") as file:
                data = file["entry/data"]
                self.assertEqual([len(data[name]) for name in data.attrs["axes"]], shape)
                self.assertEqual(list(data[data.attrs["signal"]].shape), shape)
                self.assertEqual([list(file[name]) for name in ["notes", "entry/title"]], [[1, 2]] * 2)

    def test_another_programs_coordinates_keep_the_shape(self):
        self.slic(f"{SEGMENT} -o ws.h5:/sv")
        with h5py.File("ws.h5", "a") as file:
            file["plot/height"] = np.arange(12)
            file["plot/data"] = h5py.SoftLink("/sv")
            file["plot"].attrs.update(NX_class="NXdata", signal="data", axes=["height", ".", "."])
        self.slic(f"{SEGMENT} -o ws.h5:/sv")
        self.refuses(f"{SEGMENT} --crop :4,:,: -o ws.h5:/sv", "coordinates")

    def test_sidecars_go_with_the_file_that_they_describe(self):
        np.save("scan.npy", np.tile(SCAN[0], (8, 8)))
        self.slic(f"{SEGMENT} -o out.tif")
        with rasterio.Env(TIFF_USE_OVR=True, GDAL_TIFF_INTERNAL_MASK=False), rasterio.open("out.tif", "r+") as file:
            file.build_overviews([2], Resampling.nearest)
            file.write_mask(False)
        with rasterio.open("out.tif") as file:
            file.stats()
        Path("out.tfw").write_text("2\n0\n0\n-2\n100\n200\n")
        kept = {"out.wld": "1\n0\n0\n-1\n0\n0\n", "out.png": "shares the .wld", "out.aux": "LaTeX's"}
        for name, text in kept.items():
            Path(name).write_text(text)
        self.assertLess({"out.tif.ovr", "out.tif.msk", "out.tif.aux.xml"}, set(os.listdir()))
        self.refuses(f"{SEGMENT} --mask out.tif.msk -o out.tif", "overwrite an input", 2)
        self.slic(f"{SEGMENT} -o out.tif")
        self.assertEqual(set(os.listdir()), {"scan.npy", "out.tif", *kept})


class LargeFiles(Case):
    def test_links_are_added_to_groups_of_every_form_and_size(self):
        """The sizes lie on both sides of those at which a group's index gains a node or a level."""
        random = np.random.default_rng(2)
        for options in [{}, {"libver": "latest"}, {"track_order": True}]:
            with self.subTest(**options):
                expected = {}
                with h5py.File("ws.h5", "w", **options) as file:
                    for count in [0, 7, 8, 255, 600, 1200]:
                        group = file.create_group(str(count), track_order=options.get("track_order"))
                        expected[str(count)] = [f"{number}e" for number in random.permutation(2000)[:count]]
                        for name in expected[str(count)]:
                            group[name] = int(name[:-1])
                for group, names in expected.items():
                    for name in ["5a", "~lást"]:
                        self.slic(f"{SEGMENT} -o ws.h5:/{group}/{name}")
                    with h5py.File("ws.h5", "a") as file:
                        file[group]["later"] = 1
                        order = list if options.get("track_order") else sorted
                        self.assertEqual(list(file[group]), order([*names, "5a", "~lást", "later"]))
                        self.assertEqual([f"{file[group][name][()]}e" for name in names], names)
                        np.testing.assert_array_equal(file[group]["5a"], file[group]["~lást"])
                        for name in [*names, "5a"]:
                            del file[group][name]
                    self.slic(f"{SEGMENT} -o ws.h5:/{group}/~lást")

    def test_a_replaced_result_gives_its_room_back(self):
        with h5py.File("ws.h5", "w") as file:
            file["raw"] = SCAN
        sizes = []
        for _ in range(4):
            self.slic("segment scan.npy --segment-size 2 -o ws.h5:/sv")
            sizes.append(os.path.getsize("ws.h5"))
        with h5py.File("ws.h5") as file:
            self.assertLess(sizes[-1] - sizes[0], file["sv"].id.get_storage_size())

    def test_many_datasets_fit_the_memory_limit(self):
        with h5py.File("ws.h5", "w") as file:
            for number in range(8000):
                file.create_dataset(f"frame{number}", data=SCAN[0, :2, :2]).attrs["time"] = number
        # A child's peak starts at its parent's, so a small process stands between.
        measure = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)[2].ru_maxrss)"
        job = [command.BINARY, *SEGMENT.split(), "-q", "-o", "ws.h5:/sv", "--memory-limit", "32MiB"]
        kibibytes = int(subprocess.check_output([sys.executable, "-S", "-c", measure, *job]))
        self.assertLess(kibibytes / 1024, 32 * 1.1 + 16)
        with h5py.File("ws.h5") as file:
            self.assertEqual(len(file), 8001)
