"""Labels keep their place and their record through every command, and files are matched to the image by place."""

import csv
import warnings
from pathlib import Path

import h5py
import nibabel
import numpy as np
import rasterio
import tifffile
import zarr
from command import CommandTest
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from rasterio.enums import Resampling
from rasterio.transform import Affine

RANDOM = np.random.default_rng(3)
ON_THE_MAP = Affine(10, 0, 500_000, 0, -10, 4_100_000)
UPSIDE_DOWN = ON_THE_MAP * Affine(1, 0, 0, 0, -1, 40)
"""The place of an image of 40 rows whose first row is the southmost."""
IN_THE_SCANNER = np.array([[-0.8, 0.6, 0, 90], [0.6, 0.8, 0, -126], [0, 0, 2.5, -72], [0, 0, 0, 1]])
ROUTES = ["ws.h5:/sv", "sv.tif", "sv.zarr", "sv.ome.zarr", "sv.nxs", "sv.npy", "sv.mrc", "sv.nii.gz"]


def blocks(*shape):
    """An image of noisy blocks."""
    coarse = RANDOM.integers(1, 5, [length // 7 + 1 for length in shape])
    return (
        400 * coarse[np.ix_(*(np.arange(length) // 7 for length in shape))] + RANDOM.integers(50, size=shape)
    ).astype("u2")


def save_map(name, array, transform=ON_THE_MAP, crs="EPSG:32633", mask=None, **profile):
    height, width = array.shape
    shape = {"height": height, "width": width, "count": 1, "dtype": array.dtype}
    place = {"transform": transform, "crs": crs}
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(name, "w", **place, **shape, **profile) as file:
        file.write(array, 1)
        if mask is not None:
            file.write_mask(mask)


def load_map(name):
    with rasterio.open(name) as file:
        return file.read(1)


def column(name, table="t.csv"):
    with Path(table).open() as file:
        return np.array([float(row[name]) for row in csv.DictReader(file)])


def means(image, labels, valid=True):
    return [image[(labels == label) & valid].mean() for label in np.unique(labels[labels > 0])]


class PlaceTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings(action="ignore"))
        self.scene = blocks(40, 60)
        save_map("scene.tif", self.scene)

    def segment(self, arguments):
        self.slic(f"segment {arguments} -o plain.npy")
        return np.load("plain.npy")


class Routes(PlaceTest):
    def results(self, image, route, ending, flags=""):
        """Segments to `route`, and returns the names of what the other commands make of that."""
        self.slic(f"segment {image} -o {route} --n-segments 12 {flags}")
        self.slic(f"regions {image} {route} -o t.csv --mean-image means{ending}")
        self.slic(f"paint {route} t.csv --column label -o painted{ending}")
        self.slic(f"coarsen {image} {route} -o merged{ending} --count 3")
        return [f"{stem}{ending}" for stem in ["means", "painted", "merged"]]

    def test_a_crop_of_a_map_comes_back_in_place(self):
        expected = self.segment("scene.tif --n-segments 12 --crop 5:35,20:")
        for route in ROUTES:
            for name in self.results("scene.tif", route, ".tif", "--crop 5:35,20:"):
                with self.subTest(route=route, name=name), rasterio.open(name) as file:
                    self.assertEqual(file.crs.to_epsg(), 32633)
                    self.assertEqual(file.transform, ON_THE_MAP * Affine.translation(20, 5))
            np.testing.assert_array_equal(load_map("painted.tif"), expected)
            np.testing.assert_allclose(column("intensity_mean"), means(self.scene[5:35, 20:], expected))

    def test_a_scan_comes_back_in_place(self):
        nibabel.save(nibabel.Nifti1Image(blocks(20, 24, 10), IN_THE_SCANNER), "scan.nii.gz")
        expected = self.segment("scan.nii.gz --n-segments 12")
        for route in ROUTES:
            for name in self.results("scan.nii.gz", route, ".nii"):
                with self.subTest(route=route, name=name):
                    np.testing.assert_allclose(nibabel.load(name).affine, IN_THE_SCANNER, atol=1e-4)
            np.testing.assert_array_equal(nibabel.load("painted.nii").dataobj, expected)

    def test_a_stage_position_comes_back_and_a_spacing_does_not_replace_the_voxel_size(self):
        place = [{"type": "scale", "scale": [1, 0.26, 0.26]}, {"type": "translation", "translation": [7, 100, -30]}]
        pyramid = {
            "axes": [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"],
            "datasets": [{"path": "0", "coordinateTransformations": place}],
        }
        group = zarr.open_group(
            "a.ome.zarr", mode="w", attributes={"ome": {"version": "0.5", "multiscales": [pyramid]}}
        )
        group.create_array("0", data=blocks(10, 24, 20), dimension_names=list("zyx"))
        for route in ROUTES:
            for name in self.results("a.ome.zarr", route, ".ome.zarr", "--spacing 4,1,1"):
                with self.subTest(route=route, name=name):
                    node = next(iter(Reader(parse_url(name))()))
                    scale, translation = node.metadata["coordinateTransformations"][0]
                    np.testing.assert_allclose(scale["scale"], place[0]["scale"], rtol=1e-6)
                    np.testing.assert_allclose(translation["translation"], place[1]["translation"], rtol=1e-6)

    def test_frames_and_the_first_label_are_remembered(self):
        movie = blocks(5, 24, 30)
        np.save("movie.npy", movie)
        tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TYX", "finterval": 30})
        for image in ["movie.npy", "movie.tif"]:
            flags = "--frames 0 --start-label 0 --n-segments 16"
            labels = self.segment(f"{image} {flags}")
            expected = np.concatenate([means(frame, ids + 1) for frame, ids in zip(movie, labels, strict=True)])
            for route in ROUTES:
                with self.subTest(image=image, route=route):
                    self.slic(f"segment {image} -o {route} {flags}")
                    self.slic(f"regions {image} {route} -o t.csv")
                    np.testing.assert_allclose(column("intensity_mean"), expected)
                    self.slic(f"paint {route} t.csv --column label -o again.npy")
                    self.slic(f"regions {image} again.npy -o t.csv")
                    np.testing.assert_allclose(column("intensity_mean"), expected)

    def test_volumes_in_time_have_time_last_in_nifti_and_still_are_frames(self):
        movie = blocks(3, 8, 20, 24)
        tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TZYX"})
        labels = self.segment("movie.tif --n-segments 8")
        self.slic("segment movie.tif -o sv.nii --n-segments 8")
        np.testing.assert_array_equal(nibabel.load("sv.nii").dataobj, np.moveaxis(labels, 0, -1))
        self.slic("regions movie.tif sv.nii -o t.csv")
        np.testing.assert_allclose(column("intensity_mean"), np.concatenate(list(map(means, movie, labels))))

    def test_one_frame_stays_a_frame(self):
        np.save("movie.npy", blocks(3, 24, 30))
        for route in ["sv.mrc", "sv.nii"]:
            self.slic(f"segment movie.npy -o {route} --frames 0 --crop=-1:,:,:")
            self.slic(f"regions movie.npy {route} -o t.csv")
            self.assertEqual(set(column("frame")), {0})
            self.assertAlmostEqual(column("intensity_mean") @ column("area"), np.load("movie.npy")[-1].sum())


class Parts(PlaceTest):
    def test_labels_of_a_crop_take_that_part_of_a_bare_image(self):
        np.save("scene.npy", self.scene)
        np.save("part.npy", self.scene[5:35, 20:])
        self.slic("segment scene.npy -o sv.npy --crop 5:35,20: --overlay direct.png")
        for image in ["scene", "part"]:
            self.slic(f"regions {image}.npy sv.npy -o {image}.csv --feature again=scene.npy")
            self.slic(f"coarsen {image}.npy sv.npy -o {image}-merged.npy --count 4")
            self.slic(f"overlay {image}.npy sv.npy -o {image}.png")
            self.assertEqual(Path(f"{image}.png").read_bytes(), Path("direct.png").read_bytes())
            np.testing.assert_array_equal(
                column("again_mean", f"{image}.csv"), column("intensity_mean", f"{image}.csv")
            )
        self.assertEqual(Path("scene.csv").read_text(), Path("part.csv").read_text())
        np.testing.assert_array_equal(np.load("scene-merged.npy"), np.load("part-merged.npy"))
        self.slic("regions scene.npy scene-merged.npy -o t.csv")

    def test_labels_that_only_record_their_crop_do_too(self):
        labels = self.segment("scene.tif --crop 5:35,20:")
        with h5py.File("earlier.h5", "w") as file:
            file["labels"] = labels
            file["labels"].attrs["slic_options"] = '{"crop":[[5,35],[20,60]],"start_label":1,"level":null}'
        self.slic("regions scene.tif earlier.h5 -o t.csv")
        np.testing.assert_allclose(column("intensity_mean"), means(self.scene[5:35, 20:], labels))

    def test_labels_of_a_level_take_that_level(self):
        with rasterio.open("scene.tif", "r+") as file:
            file.build_overviews([2], Resampling.average)
        with rasterio.open("scene.tif", overview_level=0) as file:
            level = file.read(1)
        for flags, part in [("", np.s_[:, :]), ("--crop 2:18,4:", np.s_[2:18, 4:])]:
            labels = self.segment(f"scene.tif --level 1 --n-segments 6 {flags}")
            for route in ["sv.npy", "sv.tif", "ws.h5:/sv"]:
                self.slic(f"segment scene.tif --level 1 --n-segments 6 {flags} -o {route}")
                self.slic(f"regions scene.tif {route} -o t.csv")
                np.testing.assert_allclose(column("intensity_mean"), means(level[part], labels))
                self.slic(f"overlay scene.tif {route} -o picture.png")
                self.slic(f"coarsen scene.tif {route} -o merged.tif --count 2")


class Matching(PlaceTest):
    def setUp(self):
        super().setUp()
        self.inside = np.tri(40, 60, 10, "u1")
        self.ids = (1 + np.arange(40)[:, None] // 10 * 6 + np.arange(60) // 10).astype("u2")

    def test_files_that_are_flipped_are_turned(self):
        tables = []
        for step, transform in [(1, ON_THE_MAP), (-1, UPSIDE_DOWN)]:
            for name, array in [("mask", self.inside), ("ids", self.ids), ("feature", self.scene)]:
                save_map(f"{name}.tif", array[::step], transform)
            np.testing.assert_array_equal(self.segment("scene.tif --mask mask.tif") > 0, self.inside)
            self.slic("regions scene.tif ids.tif -o t.csv --feature f=feature.tif --majority mask.tif")
            tables.append(Path("t.csv").read_text())
        self.assertEqual(*tables)

    def test_a_scans_mask_in_another_orientation_is_turned(self):
        nibabel.save(nibabel.Nifti1Image(blocks(20, 20, 10), np.diag([-1, 1, 2, 1])), "scan.nii")
        inside = RANDOM.random((20, 20, 10)) < 0.9
        mask = nibabel.Nifti1Image(inside.astype("u1"), np.diag([-1, 1, 2, 1]))
        nibabel.save(mask.as_reoriented([[1, -1], [0, 1], [2, -1]]), "mask.nii")
        np.testing.assert_array_equal(self.segment("scan.nii --mask mask.nii") > 0, inside)

    def test_files_from_elsewhere_are_refused(self):
        save_map("ids.tif", self.ids)
        for place in [{"crs": "EPSG:32634"}, {"transform": ON_THE_MAP * Affine.translation(3, 0)}]:
            save_map("other.tif", self.ids, **place)
            for arguments in [
                "segment scene.tif -o out.npy --mask other.tif",
                "regions scene.tif other.tif -o t.csv",
                "regions scene.tif ids.tif -o t.csv --feature f=other.tif",
                "regions scene.tif ids.tif -o t.csv --majority other.tif",
                "coarsen scene.tif other.tif -o out.npy --count 2",
                "overlay scene.tif other.tif -o out.png",
            ]:
                self.assertRegex(self.slic(arguments, 1), "does not lie on.*other.tif|other.tif does not lie on")

    def test_extra_axes_of_length_1_are_taken(self):
        np.save("ids.npy", self.ids)
        np.save("mask.npy", self.inside[None, None])
        np.testing.assert_array_equal(self.segment("scene.tif --mask mask.npy") > 0, self.inside)
        self.slic("regions scene.tif ids.npy -o t.csv --majority mask.npy")
        np.testing.assert_allclose(column("majority_share"), means(self.inside, self.ids))

    def test_a_mask_may_have_a_lower_resolution(self):
        coarse = np.tri(10, 15, 2, "u1")
        np.save("mask.npy", coarse)
        save_map("mask.tif", coarse, ON_THE_MAP * Affine.scale(4))
        expected = coarse.repeat(4, 0).repeat(4, 1)
        for mask in ["mask.npy", "mask.tif"]:
            np.testing.assert_array_equal(self.segment(f"scene.tif --mask {mask}") > 0, expected)
            np.testing.assert_array_equal(
                self.segment(f"scene.tif --mask {mask} --crop 6:,3:50") > 0, expected[6:, 3:50]
            )


class Missing(PlaceTest):
    def setUp(self):
        super().setUp()
        self.valid = RANDOM.random((40, 60)) < 0.9
        self.ids = (1 + np.arange(40)[:, None] // 10 * 6 + np.arange(60) // 10).astype("u1")
        self.holes = np.where(self.valid, self.scene.astype("f4"), -9999)
        save_map("ids.tif", self.ids)
        save_map("holes.tif", self.holes, nodata=-9999)

    def test_an_image_and_a_feature_leave_it_out(self):
        save_map("masked.tif", self.holes, mask=self.valid)
        for image in ["holes.tif", "masked.tif"]:
            call = f"regions {image} ids.tif -o t.csv --feature f={image}"
            for flags, valid in [("", self.valid), ("--nodata none", True)]:
                self.slic(f"{call} {flags}")
                for name in ["intensity_mean", "f_mean"]:
                    np.testing.assert_allclose(column(name), means(self.holes.astype("f8"), self.ids, valid))

    def test_coarsening_leaves_it_out(self):
        halves = np.where(self.valid, np.where(np.arange(60) < 30, 10, 20), -9999).astype("i2")
        save_map("halves.tif", halves, nodata=-9999)
        self.slic("coarsen halves.tif ids.tif -o merged.npy --threshold 1")
        self.assertEqual(np.load("merged.npy").max(), 2)
        self.slic("coarsen halves.tif ids.tif -o merged.npy --threshold 1 --nodata none")
        self.assertGreater(np.load("merged.npy").max(), 2)

    def test_a_picture_leaves_it_out_of_the_contrast(self):
        for flags, is_stretched in [("", True), ("--nodata none", False)]:
            self.slic(f"overlay holes.tif ids.tif -o picture.tif {flags}")
            darkest = tifffile.imread("picture.tif")[..., 0][self.valid].min()
            self.assertEqual(darkest < 50, is_stretched)

    def test_scribbles_and_masks_leave_it_out(self):
        save_map("scribbles.tif", np.where(self.valid, 255, 2).astype("u1"), nodata=255)
        for flags, majority in [("", 2), ("--nodata none", 255)]:
            self.slic(f"regions scene.tif ids.tif -o t.csv --majority scribbles.tif {flags}")
            self.assertEqual(set(column("majority")), {majority})
        save_map("mask.tif", np.where(self.valid, 1, 255).astype("u1"), nodata=255)
        np.testing.assert_array_equal(self.segment("scene.tif --mask mask.tif") > 0, self.valid)
        self.assertTrue(self.segment("scene.tif --mask mask.tif --nodata none").all())

    def test_labels_leave_it_out(self):
        save_map("gaps.tif", np.where(self.valid, self.ids, 255).astype("u1"), nodata=255)
        for flags, last in [("--nodata none", 255), ("", 24)]:
            self.slic(f"regions scene.tif gaps.tif -o t.csv {flags}")
            self.assertEqual(column("label")[-1], last)
        self.assertEqual(self.slic("paint gaps.tif t.csv --column label -o painted.npy"), "")
        self.assertIn("label 255", self.slic("paint gaps.tif t.csv --column label -o painted.npy --nodata none"))
        self.slic("coarsen scene.tif gaps.tif -o merged.npy --count 2")
        np.testing.assert_array_equal(np.load("merged.npy") > 0, self.valid)

    def test_the_fill_is_the_nodata_unless_it_is_a_value_too(self):
        save_map("ids.tif", self.ids * self.valid)
        self.slic("regions scene.tif ids.tif -o t.csv --mean-image means.tif")
        self.slic("paint ids.tif t.csv --column label -o painted.tif --fill 255")
        for name, nodata in [("painted.tif", 255), ("means.tif", 0)]:
            with rasterio.open(name) as file:
                self.assertEqual(file.nodata, nodata)
                np.testing.assert_array_equal(file.read_masks(1) > 0, self.valid)
        self.assertIn("not recorded", self.slic("paint ids.tif t.csv --column label -o painted.tif --fill 3"))
        with rasterio.open("painted.tif") as file:
            self.assertIsNone(file.nodata)

    def test_an_internal_mask_joins_any_other(self):
        west = np.broadcast_to(np.arange(60) < 45, (40, 60))
        north = np.broadcast_to(np.arange(40)[:, None] < 30, (40, 60))
        save_map("masked.tif", self.scene, mask=west)
        np.save("north.npy", north)
        np.testing.assert_array_equal(self.segment("masked.tif") > 0, west)
        np.testing.assert_array_equal(self.segment("masked.tif --mask north.npy") > 0, west & north)
        np.testing.assert_array_equal(
            self.segment("masked.tif --mask north.npy --crop 9:,9:") > 0, (west & north)[9:, 9:]
        )
        np.testing.assert_array_equal(self.segment("masked.tif --mask north.npy --nodata none") > 0, north)

    def test_minus_one_is_the_background_in_any_type(self):
        from_0 = np.where(self.valid, self.ids.astype("i8") - 1, -1)
        for dtype in ["i8", "i2", "u4", "f4"]:
            with self.subTest(dtype=dtype):
                np.save("ids.npy", from_0.astype(dtype))
                self.slic("regions scene.tif ids.npy -o t.csv")
                np.testing.assert_array_equal(column("label"), np.arange(24))
                self.assertEqual(self.slic("paint ids.npy t.csv --column area -o painted.npy"), "")
                self.slic("coarsen scene.tif ids.npy -o merged.npy --count 2")
                np.testing.assert_array_equal(np.load("merged.npy") > 0, self.valid)

    def test_unsigned_labels_that_were_widened_keep_their_background_in_every_command(self):
        from_0 = np.where(self.valid, self.ids.astype("i8") - 1, 2**32 - 1)
        for dtype in ["i8", "u8", "f8"]:
            with self.subTest(dtype=dtype):
                np.save("ids.npy", from_0.astype(dtype))
                self.slic("regions scene.tif ids.npy -o t.csv")
                self.assertEqual(self.slic("paint ids.npy t.csv --column area -o painted.npy"), "")

    def test_three_channels_that_are_taken_for_rgb_are_missing_only_together_in_every_command(self):
        photo = np.moveaxis(blocks(3, 40, 60), 0, -1)
        photo[:9, :, 2] = 0
        with h5py.File("photo.h5", "w") as file:
            file.create_dataset("photo", data=photo).attrs["_FillValue"] = np.uint16(0)
        self.assertEqual(self.segment("photo.h5 --start-label 0").dtype, np.uint32)
        self.assertEqual(self.segment("photo.h5 --start-label 0 --convert2lab false").min(), -1)
        for name, flags in [("heeded.tif", ""), ("kept.tif", "--nodata none")]:
            self.slic(f"overlay photo.h5 ids.tif -o {name} {flags}")
        np.testing.assert_array_equal(tifffile.imread("heeded.tif"), tifffile.imread("kept.tif"))
