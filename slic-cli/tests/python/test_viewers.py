"""Labels lie where viewers look for them: ome-zarr-py, tifffile and GDAL find them and their levels."""

import logging
import warnings
from pathlib import Path

import numpy as np
import ome_zarr_models
import rasterio
import tifffile
import zarr
from command import CommandTest
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader

IMAGE = np.random.default_rng(1).integers(0, 999, (1, 2, 6, 45, 70), "u2")
AXES = [
    {"name": "t", "type": "time"},
    {"name": "c", "type": "channel"},
    *({"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"),
]
OPTIONS = "--n-segments 30 --compactness 9"


def make_image(version, path="img.ome.zarr"):
    """Three levels, whose sizes are rounded down."""
    datasets = []
    for level in range(3):
        step = 0.5 * 2**level
        shift = (step - 0.5) / 2
        scale = {"type": "scale", "scale": [1, 1, 2, step, step]}
        translation = {"type": "translation", "translation": [0, 0, 0, 10 + shift, 20 + shift]}
        datasets.append({"path": f"s{level}", "coordinateTransformations": [scale, translation]})
    multiscale = {"axes": AXES, "datasets": datasets}
    if version == "0.5":
        attributes = {"ome": {"version": version, "multiscales": [multiscale]}}
    else:
        attributes = {"multiscales": [multiscale | {"version": version}]}
    group = zarr.open_group(path, mode="w", zarr_format=3 if version == "0.5" else 2, attributes=attributes)
    for level in range(3):
        data = IMAGE[..., :: 2**level, :: 2**level][..., : 45 >> level, : 70 >> level]
        group.create_array(f"s{level}", data=data, dimension_names=list("tczyx") if version == "0.5" else None)


def found_labels(path="img.ome.zarr"):
    """The label images that ome-zarr-py, and so napari, finds. The store must be valid too."""
    model = ome_zarr_models.open_ome_zarr(zarr.open_group(path, mode="r"))
    assert type(model).__name__ == "Image" and model.labels is not None
    return {node.zarr.basename(): node for node in Reader(parse_url(path))() if "image-label" in node.zarr.root_attrs}


def transforms(node, level):
    found = node.metadata["coordinateTransformations"][level]
    return [change[change["type"]] for change in found]


class OmeZarr(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings(action="ignore"))

    def test_labels_have_the_version_axes_and_levels_of_their_image(self):
        for version, consolidated in [("0.4", False), ("0.4", True), ("0.5", False), ("0.5", True)]:
            with self.subTest(version=version, consolidated=consolidated):
                make_image(version)
                if consolidated:
                    zarr.consolidate_metadata("img.ome.zarr")
                for output in ["img.ome.zarr:/labels/a", "img.ome.zarr:/labels/b", "img.ome.zarr:/labels/a", "a.npy"]:
                    self.slic(f"segment img.ome.zarr {OPTIONS} -o {output}")
                found = found_labels()
                self.assertEqual(list(found), ["a", "b"])
                self.assertEqual((found["a"].zarr.fmt.version, found["a"].metadata["axes"]), (version, AXES))
                labels = np.load("a.npy")[None, None]
                expected = [labels, labels[..., :44:2, ::2], labels[..., 1:44:4, 1:68:4]]
                for level, (array, wanted) in enumerate(zip(found["a"].data, expected, strict=True)):
                    np.testing.assert_array_equal(np.asarray(array), wanted, strict=True)
                    self.assertEqual(transforms(found["a"], level)[0], [1, 1, 2, *[0.5 * 2**level] * 2])
                self.slic("regions img.ome.zarr img.ome.zarr:/labels/a -o within.csv")
                self.slic("regions img.ome.zarr a.npy -o beside.csv")
                self.assertEqual(Path("within.csv").read_text(), Path("beside.csv").read_text())

    def test_the_first_versions_have_no_transformations(self):
        for version, axes in [("0.2", {}), ("0.3", {"axes": list("tczyx")})]:
            make_image("0.4")
            multiscale = {"version": version, "datasets": [{"path": f"s{level}"} for level in range(3)], **axes}
            zarr.open_group("img.ome.zarr").attrs["multiscales"] = [multiscale]
            self.slic(f"segment img.ome.zarr {OPTIONS} -o img.ome.zarr:/labels/a")
            labels = list(Reader(parse_url("img.ome.zarr"))())[-1]
            self.assertEqual((labels.zarr.basename(), labels.zarr.fmt.version), ("a", version))
            self.assertEqual([level.shape[1:] for level in labels.data], [(1, 6, 45 >> k, 70 >> k) for k in range(3)])
            self.assertIn("before 0.4", self.slic("segment img.ome.zarr --level 1 -o img.ome.zarr:/labels/a", 1))

    def test_the_labels_of_a_crop_or_a_level_lie_in_place(self):
        make_image("0.5")
        self.slic(f"segment img.ome.zarr {OPTIONS} --crop 1:5,8:40,: -o img.ome.zarr:/labels/crop")
        self.slic(f"segment img.ome.zarr {OPTIONS} --level 1 -o img.ome.zarr:/labels/level")
        found = found_labels()
        self.assertEqual([array.shape[2:] for array in found["crop"].data], [(4, 32, 70), (4, 16, 35), (4, 8, 17)])
        self.assertEqual(transforms(found["crop"], 1), [[1, 1, 2, 1, 1], [0, 0, 2, 14.25, 20.25]])
        self.assertEqual(transforms(found["level"], 0), [[1, 1, 2, 1, 1], [0, 0, 0, 10.25, 20.25]])
        self.assertEqual(transforms(found["level"], 1), [[1, 1, 2, 2, 2], [0, 0, 0, 10.75, 20.75]])

    def test_what_would_make_the_image_invalid_is_refused(self):
        make_image("0.4")
        np.save("other.npy", IMAGE[0, 0, :, :20])
        before = sorted(Path().rglob("*"))
        self.assertIn("not those of a level", self.slic("segment other.npy -o img.ome.zarr:/labels/a", 1))
        for name in ["labels", "labels/a/b"]:
            self.assertIn(":/labels/NAME", self.slic(f"segment img.ome.zarr -o img.ome.zarr:/{name}", 1))
        self.assertEqual(sorted(Path().rglob("*")), before)

    def test_another_programs_labels_stay_listed(self):
        make_image("0.4")
        make_image("0.4", "img.ome.zarr/labels/cells")
        zarr.open_group("img.ome.zarr/labels/cells").attrs["image-label"] = {}
        zarr.open_group("img.ome.zarr/labels", mode="a", zarr_format=2).attrs["labels"] = ["cells"]
        self.assertIn("--overwrite", self.slic("segment img.ome.zarr -o img.ome.zarr:/labels/cells", 1))
        self.slic(f"segment img.ome.zarr {OPTIONS} -o img.ome.zarr:/labels/a")
        self.assertEqual(list(found_labels()), ["cells", "a"])

    def test_a_separate_store_has_levels(self):
        np.save("wide.npy", np.tile(IMAGE[0, 0, 0], (7, 8)))
        for _ in range(2):
            self.slic(f"segment wide.npy {OPTIONS} -o out.ome.zarr")
        ome_zarr_models.open_ome_zarr(zarr.open_group("out.ome.zarr", mode="r"))
        levels = next(Reader(parse_url("out.ome.zarr"))()).data
        self.assertEqual([level.shape for level in levels], [(315, 560), (158, 280), (79, 140), (79, 70)])
        np.testing.assert_array_equal(levels[1], levels[0][::2, ::2])


class Tiff(CommandTest):
    def test_ome_tiff_has_the_axes_and_the_voxel_size(self):
        metadata = {"axes": "TZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2.0}
        tifffile.imwrite("scan.ome.tif", IMAGE[0], metadata=metadata, photometric="minisblack")
        for output in ["out.ome.tif", "out.npy"]:
            self.slic(f"segment scan.ome.tif {OPTIONS} --frames 0 -o {output}")
        with tifffile.TiffFile("out.ome.tif") as file:
            self.assertEqual((file.series[0].kind, file.series[0].axes), ("ome", "TZYX"))
            np.testing.assert_array_equal(file.asarray(), np.load("out.npy"), strict=True)
            pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        self.assertEqual([pixels[f"PhysicalSize{key}"] for key in ["X", "Z", "XUnit"]], [0.25, 2, "µm"])

    def test_large_labels_are_tiled_with_overviews(self):
        scene = np.tile(IMAGE[0, 0, 0], (46, 30))
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}
        with rasterio.open("scene.tif", "w", width=2100, height=2070, count=1, dtype="uint16", **place) as file:
            file.write(scene, 1)
        for output in ["out.tif", "out.ome.tif"]:
            self.slic(f"segment scene.tif --n-segments 900 --compactness 99 --max-num-iter 1 -o {output}")
            with self.assertNoLogs("tifffile", logging.WARNING), tifffile.TiffFile(output) as file:
                levels = [level.asarray() for level in file.series[0].levels]
                self.assertEqual((len(file.series), file.pages[0].tile), (1, (256, 256)))
            self.assertEqual([len(level) for level in levels], [2070, 1035, 518, 259, 130])
            np.testing.assert_array_equal(levels[1], levels[0][::2, ::2])
            with rasterio.open(output) as file:
                self.assertEqual((file.overviews(1), file.crs, file.transform), ([2, 4, 8, 16], *place.values()))
                np.testing.assert_array_equal(file.read(1), levels[0])
                np.testing.assert_array_equal(file.read(1, out_shape=levels[2].shape), levels[2])
