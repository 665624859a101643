"""The columns of `slic regions` that follow from a file's place, its unit and its channels' names."""

import csv
import json
from pathlib import Path

import nibabel
import numpy as np
import rasterio
import tifffile
import zarr
from scipy import ndimage
from test_places import IN_THE_SCANNER, ON_THE_MAP, PlaceTest, blocks, column, save_map
from test_viewers import make_image

NAMES = ["DAPI", 'CD8+ <µm> & "more"', "a,=1+1"]


def header(table="t.csv"):
    with Path(table).open(encoding="utf-8") as file:
        return next(csv.reader(file))


def centres(labels):
    return np.array(ndimage.center_of_mass(labels > 0, labels, np.unique(labels[labels > 0])))


def placed(coordinates):
    return np.column_stack([column(f"centroid_{name}") for name in coordinates])


class Places(PlaceTest):
    def test_a_scan_has_the_scanners_coordinates_whatever_the_spacing(self):
        scan = nibabel.Nifti1Image(blocks(20, 24, 10), IN_THE_SCANNER)
        scan.header.set_xyzt_units("mm")
        nibabel.save(scan, "scan.nii")
        labels = self.segment("scan.nii --n-segments 12 --crop 2:,:,3:")
        self.slic("segment scan.nii --n-segments 12 --crop 2:,:,3: -o sv.h5")
        faces = [
            [np.count_nonzero(np.diff(np.pad(labels == label, 1), axis=axis)) for axis in range(3)]
            for label in np.unique(labels)
        ]
        for spacing in ["file", "3,1,7", "1"]:
            self.slic(f"regions scan.nii sv.h5 -o t.csv --surface --spacing {spacing}")
            expected = nibabel.affines.apply_affine(IN_THE_SCANNER, centres(labels) + np.array([2, 0, 3]))
            np.testing.assert_allclose(placed("xyz"), expected, atol=1e-4)
            np.testing.assert_allclose(column("volume_mm3"), 2.5 * np.bincount(labels.ravel())[1:], rtol=1e-6)
            np.testing.assert_allclose(column("surface_mm2"), np.dot(faces, [2.5, 2.5, 1]), rtol=1e-6)
        np.testing.assert_array_equal(column("surface"), np.sum(faces, axis=1))

    def test_a_level_on_a_stage_has_the_stages_coordinates(self):
        make_image("0.5")
        self.slic("segment img.ome.zarr --level 1 --n-segments 9 -o sv.tif")
        self.slic("regions img.ome.zarr sv.tif -o t.csv")
        expected = centres(tifffile.imread("sv.tif")) * [2, 1, 1] + [0, 10.25, 20.25]
        np.testing.assert_allclose(placed("zyx"), expected)
        np.testing.assert_allclose(column("volume_um3"), 2 * column("area"))

    def test_a_voxel_size_alone_counts_from_the_whole_image_in_each_frame(self):
        about = {"axes": "TYX", "unit": "um", "finterval": 30}
        tifffile.imwrite("movie.tif", blocks(3, 30, 40), imagej=True, resolution=(2, 4), metadata=about)
        labels = self.segment("movie.tif --n-segments 6 --crop :,10:,:")
        self.slic("regions movie.tif plain.npy -o t.csv")
        self.assertEqual(header()[-3:], ["centroid_x", "centroid_y", "area_um2"])
        expected = (np.concatenate([centres(frame) for frame in labels]) + np.array([10, 0])) * [0.25, 0.5]
        np.testing.assert_allclose(placed("yx"), expected)
        np.testing.assert_allclose(column("area_um2"), column("area") / 8)

    def test_a_file_with_neither_has_no_such_columns(self):
        tifffile.imwrite("print.tif", self.scene, resolution=(72, 72), resolutionunit="inch")
        np.save("bare.npy", self.scene)
        nibabel.save(nibabel.Nifti1Image(self.scene, None), "bare.nii")
        for name in ["print.tif", "bare.npy", "bare.nii"]:
            self.segment(f"{name} --n-segments 6")
            self.slic(f"regions {name} plain.npy -o t.csv")
            self.assertEqual(header()[-1], "intensity_max", name)

    def test_inputs_share_them_only_if_they_have_one_unit(self):
        save_map("other.tif", self.scene, ON_THE_MAP * ON_THE_MAP.translation(60, 0))
        np.save("bare.npy", self.scene)
        self.slic("segment scene.tif other.tif bare.npy -o ids/ --n-segments 6")
        self.slic("regions scene.tif other.tif ids/ -o t.csv")
        np.testing.assert_allclose(np.diff(column("centroid_x").reshape(2, -1), axis=0), 600)
        self.slic("regions scene.tif bare.npy ids/ -o t.csv")
        self.assertEqual(header()[-2:], ["intensity_max", "input"])


class ChannelNames(PlaceTest):
    def setUp(self):
        super().setUp()
        self.stains = blocks(3, 40, 60)
        np.save("ids.npy", self.scene // 400)

    def names(self, image):
        self.slic(f"regions {image} ids.npy -o t.csv --channel-names")
        return [name.removeprefix("intensity_mean-") for name in header() if name.startswith("intensity_mean-")]

    def save_bands(self, name, driver="GTiff", **profile):
        with rasterio.open(name, "w", driver, 60, 40, 3, dtype="uint16", **profile) as file:
            file.write(self.stains)
            file.descriptions = NAMES

    def test_each_format_gives_them_and_no_formula(self):
        tifffile.imwrite("a.ome.tif", self.stains, metadata={"axes": "CYX", "Channel": {"Name": NAMES}})
        for name, order in [("little.tif", "<"), ("big.tif", ">")]:
            tifffile.imwrite(name, self.stains, imagej=True, byteorder=order, metadata={"axes": "CYX", "Labels": NAMES})
        self.save_bands("bands.tif")
        self.save_bands("sidecar.tif", profile="BASELINE")
        self.save_bands("sidecar.png", "PNG")
        pyramid = {"axes": [{"name": name} for name in "cyx"], "datasets": [{"path": "0"}], "version": "0.4"}
        about = {"multiscales": [pyramid], "omero": {"channels": [{"label": name} for name in NAMES]}}
        zarr.open_group("a.ome.zarr", mode="w", zarr_format=2, attributes=about).create_array("0", data=self.stains)
        for image in ["a.ome.tif", "little.tif", "big.tif", "bands.tif", "sidecar.tif", "sidecar.png", "a.ome.zarr"]:
            with self.subTest(image=image):
                self.assertEqual(self.names(image), [*NAMES[:2], "a,'=1+1"])
                np.testing.assert_array_equal(
                    column("intensity_max-DAPI")[0], self.stains[0][self.scene // 400 == 1].max()
                )

        # The mark is for spreadsheets alone.
        self.slic("outlines ids.npy -o out.geojson --table t.csv")
        properties = json.loads(Path("out.geojson").read_text("utf-8"))["features"][0]["properties"]
        self.assertLessEqual({f"intensity_mean-{name}" for name in NAMES}, set(properties))
        self.slic("paint ids.npy t.csv --column intensity_mean-a,=1+1 -o painted.npy")

    def test_a_slide_gives_its_markers(self):
        with tifffile.TiffWriter("slide.qptiff") as file:
            for stain, marker in zip(self.stains, ["", "CD3", "CD20"], strict=True):
                fields = f"<ImageType>FullResolution</ImageType><Name>DAPI</Name><Biomarker>{marker}</Biomarker>"
                text = f"<PerkinElmer-QPI-ImageDescription>{fields}</PerkinElmer-QPI-ImageDescription>"
                file.write(stain, description=text, metadata=None)
        self.assertEqual(self.names("slide.qptiff"), ["DAPI", "CD3", "CD20"])

    def test_files_name_their_channels(self):
        save_map("nir.tif", self.scene)
        self.assertEqual(self.names("scene.tif --add-channel nir.tif"), ["scene", "nir"])

    def test_names_that_lack_or_repeat_get_numbers(self):
        tifffile.imwrite("a.ome.tif", self.stains, metadata={"axes": "CYX", "Channel": {"Name": ["DNA", "", "dna"]}})
        self.assertEqual(self.names("a.ome.tif"), ["DNA", "1", "dna-2"])
        np.save("bare.npy", np.moveaxis(self.stains, 0, -1))
        self.assertEqual(self.names("bare.npy"), ["0", "1", "2"])
        self.slic("regions a.ome.tif ids.npy -o t.csv")
        self.assertIn("intensity_mean-0", header())
