"""Checks that labels lie on their image in nibabel, rasterio, mrcfile, h5py and ome-zarr, after any route.

Run it from anywhere in the repository: python slic-io/tests/check_places.py
"""

# h5py and mrcfile ship no type information.
# mypy: disable-error-code="import-untyped"

import io
import itertools
import json
import logging
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import mrcfile
import nibabel
import numpy as np
import rasterio
import SimpleITK
import tifffile
import zarr
from check_readback import build_converter
from dicom_fixtures import STORED, ct, save
from numpy.testing import assert_allclose, assert_array_equal
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader

VOLUME = np.arange(4 * 5 * 6, dtype="u4").reshape(4, 5, 6)
PLANE = VOLUME[0]
SUFFIXES = [".npy", ".tif", ".ome.tif", ".h5", ".nxs", ".zarr", ".ome.zarr", ".nii.gz", ".mrc"]
UPRIGHT = rasterio.Affine(10, 0, 400_000, 0, -10, 5_200_000)


def ome_place(path: Path) -> dict[str, tuple[float, float]]:
    """The scale and the translation of each axis, as ome-zarr reads them."""
    location = parse_url(path)
    assert location is not None
    metadata = next(Reader(location)()).metadata
    names = [axis["name"] for axis in metadata["axes"]]
    changes = {change["type"]: change[change["type"]] for change in metadata["coordinateTransformations"][0]}
    pairs = zip(changes["scale"], changes.get("translation", [0] * len(names)), strict=True)
    return dict(zip(names, pairs, strict=True))


class Places(unittest.TestCase):
    converter: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.converter = build_converter()
        # It warns of labels that are not within an image.
        logging.getLogger("ome_zarr").setLevel(logging.ERROR)

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.numbers = itertools.count()

    def convert(self, source: Path, suffix: str, *attributes: str) -> Path:
        target = self.folder / f"{next(self.numbers)}{suffix}"
        subprocess.run([self.converter, source, target, *attributes], check=True)
        return target

    def routes(self, source: Path, suffix: str, starts: str) -> Iterator[tuple[str, Path]]:
        """A crop of `source` in the format of `suffix`, by way of every pair of formats."""
        for first in SUFFIXES:
            crop = self.convert(source, first, f"crop={starts}")
            for second in SUFFIXES:
                yield f"{first} and {second}", self.convert(self.convert(crop, second), suffix)

    def geotiff(self, transform: rasterio.Affine = UPRIGHT) -> Path:
        path = self.folder / "map.tif"
        with rasterio.open(path, "w", "GTiff", 6, 5, 1, "EPSG:32633", transform, "uint32") as file:
            file.write(PLANE, 1)
        return path

    def ome_zarr(self, axes: list[dict[str, str]], changes: list[dict[str, Any]], labels: Any) -> Path:
        path = self.folder / "image.ome.zarr"
        pyramid: Any = [{"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": changes}]}]
        group = zarr.open_group(path, mode="w", zarr_format=2, attributes={"multiscales": pyramid})
        group.create_array("0", data=labels)
        return path

    def test_a_scan_returns_to_its_place(self) -> None:
        source = self.folder / "scan.nii"
        turned = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.3, -0.2, 0.1) * [-1, 2, 5], [10, -20, 30])
        scan = nibabel.Nifti1Image(VOLUME, turned)
        scan.set_qform(turned, 1)
        nibabel.save(scan, source)
        expected = scan.slicer[1:, 2:, 3:]
        for route, path in self.routes(source, ".nii", "1,2,3"):
            found: Any = nibabel.load(path)
            assert_array_equal(found.dataobj, expected.dataobj)
            assert_allclose([found.get_sform(), found.get_qform()], [expected.affine] * 2, atol=1e-5, err_msg=route)

    def test_a_map_returns_to_its_place(self) -> None:
        turned = UPRIGHT * rasterio.Affine.rotation(20)
        for route, path in self.routes(self.geotiff(turned), ".tif", "1,2"):
            with rasterio.open(path) as file:
                assert_array_equal(file.read(1), PLANE[1:, 2:])
                self.assertEqual(file.crs, "EPSG:32633", route)
                assert_allclose(file.transform, turned * rasterio.Affine.translation(2, 1), rtol=1e-12, err_msg=route)

    def test_an_ome_zarr_returns_to_its_place(self) -> None:
        axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
        changes = [{"type": "scale", "scale": [2, 0.5, 0.25]}, {"type": "translation", "translation": [7, -3, 100]}]
        for route, path in self.routes(self.ome_zarr(axes, changes, VOLUME), ".ome.zarr", "1,2,3"):
            self.assertEqual(ome_place(path), {"z": (2, 9), "y": (0.5, -2), "x": (0.25, 100.75)}, route)

    def test_other_places_are_put_in_the_terms_of_ome_zarr(self) -> None:
        place = ome_place(self.convert(self.geotiff(), ".ome.zarr"))
        self.assertEqual(place, {"y": (-10, 5_199_995), "x": (10, 400_005)})

        sagittal = np.array([[0, 0, -3, 10], [1, 0, 0, 20], [0, 2, 0, 30], [0, 0, 0, 1]])
        nibabel.save(nibabel.Nifti1Image(VOLUME, sagittal), self.folder / "scan.nii")
        place = ome_place(self.convert(self.folder / "scan.nii", ".ome.zarr"))
        self.assertEqual(list(place.items()), [("y", (1, 20)), ("z", (2, 30)), ("x", (-3, 10))])

        stage = {"PositionX": 1.5, "PositionXUnit": "mm", "PositionY": -40.0, "PositionYUnit": "µm"}
        metadata = {"axes": "YX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Plane": [stage]}
        tifffile.imwrite(self.folder / "tile.ome.tif", PLANE, metadata=metadata)
        place = ome_place(self.convert(self.folder / "tile.ome.tif", ".ome.zarr", "crop=2,0"))
        self.assertEqual(place, {"y": (0.5, -39), "x": (0.5, 1500)})

    def test_a_level_without_a_voxel_size_has_its_scale(self) -> None:
        with tifffile.TiffWriter(self.folder / "pyramid.tif") as file:
            file.write(np.zeros((20, 24), "u4"), subifds=1)
            file.write(PLANE, subfiletype=1)
        place = ome_place(self.convert(self.folder / "pyramid.tif", ".ome.zarr", "level=1"))
        self.assertEqual(place, {"y": (4, 1.5), "x": (4, 1.5)})

    def test_a_map_in_nifti_has_its_affine(self) -> None:
        found: Any = nibabel.load(self.convert(self.geotiff(), ".nii"))
        assert_allclose(found.affine @ [1, 2, 0, 1], [*UPRIGHT * (2.5, 1.5), 0, 1])

    def test_coordinates_keep_their_origin_and_sign(self) -> None:
        coordinates = {"y": 12 - 0.1 * np.arange(5), "x": 100 + 0.5 * np.arange(6)}
        with h5py.File(self.folder / "scan.nxs", "w") as file:
            file.update(data=PLANE, **coordinates)
            file.attrs.update(signal="data", axes=list(coordinates))
        group = zarr.open_group(self.folder / "xarray.zarr")
        group.create_array("data", data=PLANE, dimension_names=list(coordinates))
        for name, values in coordinates.items():
            group.create_array(name, data=values, dimension_names=[name])
        for source, between in itertools.product(["scan.nxs", "xarray.zarr"], [".nxs", ".npy", ".tif"]):
            with h5py.File(self.convert(self.convert(self.folder / source, between, "crop=1,0"), ".nxs")) as file:
                assert_allclose(file["entry/data/y"], coordinates["y"][1:])
                assert_allclose(file["entry/data/x"], coordinates["x"])

    def test_imagej_has_the_origin_of_a_crop(self) -> None:
        text = "ImageJ=1.11a\nimages=4\nslices=4\nunit=um"
        tifffile.imwrite(self.folder / "stack.tif", VOLUME, description=text, metadata=None, photometric="minisblack")
        with tifffile.TiffFile(self.convert(self.folder / "stack.tif", ".tif", "crop=1,2,3")) as file:
            self.assertEqual([(file.imagej_metadata or {})[f"{name}origin"] for name in "zyx"], [-1, -2, -3])

    def test_a_negative_scale_is_read_as_gdal_reads_it(self) -> None:
        tags = [(33550, "d", 3, (10, -10, 0), True), (33922, "d", 6, (0, 0, 0, 400_000, 5_200_000, 0), True)]
        tifffile.imwrite(self.folder / "map.tif", PLANE, extratags=tags)
        crop = self.convert(self.folder / "map.tif", ".tif", "crop=2,1")
        with rasterio.open(self.folder / "map.tif") as before, rasterio.open(crop) as after:
            self.assertEqual(after.transform, before.transform * rasterio.Affine.translation(1, 2))

    def test_time_is_the_fourth_axis_of_nifti(self) -> None:
        axes = [{"name": "t", "type": "time", "unit": "second"}]
        axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
        source = self.ome_zarr(axes, [{"type": "scale", "scale": [30, 0.5, 0.25]}], VOLUME)
        found: Any = nibabel.load(self.convert(source, ".nii", 'slic_options={"frames": 0}'))
        assert_array_equal(found.dataobj, VOLUME.transpose(1, 2, 0)[:, :, None])
        self.assertEqual(found.header.get_zooms(), (0.5, 0.25, 1, 30))
        self.assertEqual(found.header.get_xyzt_units(), ("micron", "sec"))
        self.assertEqual(json.loads(json.loads(found.header.extensions[0].content)["slic_options"]), {"frames": 3})

    def test_a_scan_that_nibabel_turned_is_not_put_back(self) -> None:
        nibabel.save(nibabel.Nifti1Image(VOLUME, np.diag([-2.0, 2, 2, 1])), self.folder / "scan.nii")
        turned = nibabel.as_closest_canonical(nibabel.load(self.convert(self.folder / "scan.nii", ".nii")))
        nibabel.save(turned, self.folder / "turned.nii")
        found: Any = nibabel.load(self.convert(self.convert(self.folder / "turned.nii", ".h5"), ".nii"))
        assert_allclose(found.affine, turned.affine)

    def test_labels_of_dicom_line_up_in_simpleitk(self) -> None:
        tilt = nibabel.eulerangles.euler2mat(0.3, -0.2, 0.1)
        for number, (row, column) in enumerate([np.eye(3)[:2], [[0, 1, 0], [0, 0, -1]], tilt[:2]]):
            folder = self.folder / f"series{number}"
            for index, pixels in enumerate(STORED):
                position = np.array([-100, 20, 5]) - 2.5 * index * np.cross(row, column)
                place = {"ImagePositionPatient": position, "ImageOrientationPatient": [*row, *column]}
                rounded = {key: [f"{value:.6f}" for value in values] for key, values in place.items()}
                save(ct(pixels, index, RescaleIntercept=0, **rounded), folder / f"{index}")
            itk: Any = SimpleITK
            series = itk.ReadImage(itk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
            for path in [self.convert(folder, ".nii"), self.convert(self.convert(folder, ".h5"), ".nii")]:
                labels = itk.ReadImage(path)
                assert_array_equal(itk.GetArrayFromImage(labels), itk.GetArrayFromImage(series))
                for fact in ["GetOrigin", "GetSpacing", "GetDirection"]:
                    assert_allclose(getattr(labels, fact)(), getattr(series, fact)(), atol=1e-5)
                self.assertNotIn(b"Madeup", path.read_bytes())

    def test_a_map_beside_a_tiff_is_in_place_in_gdal(self) -> None:
        for number, crs in enumerate(["EPSG:32633", "EPSG:4326", "+proj=laea +lat_0=52 +lon_0=11 +ellps=GRS80"]):
            source = self.folder / f"baseline{number}.tif"
            with rasterio.open(source, "w", "GTiff", 6, 5, 1, crs, UPRIGHT, "uint32", profile="BASELINE") as file:
                file.write(PLANE, 1)
            with rasterio.open(source) as before, rasterio.open(self.convert(source, ".tif", "crop=1,2")) as after:
                self.assertEqual(
                    (after.crs, after.transform), (before.crs, UPRIGHT * rasterio.Affine.translation(2, 1))
                )

    def mrc_header(self, *attributes: str, **fields: Any) -> Any:
        """The header of the labels of an MRC file that has these fields."""
        with mrcfile.new(self.folder / "source.mrc", VOLUME.astype("u2"), overwrite=True) as file:
            file.voxel_size = 2
            for name, value in fields.items():
                file.header[name] = value
        path = self.convert(self.folder / "source.mrc", ".mrc", *attributes)
        self.assertTrue(mrcfile.validate(path, report := io.StringIO()), report.getvalue())
        with mrcfile.open(path) as file:
            self.assertEqual(file.voxel_size.item(), (2, 2, 2))
            return file.header.copy()

    def test_mrc_keeps_the_conventions_of_its_input(self) -> None:
        crop = self.mrc_header("crop=1,2,3", origin=(10, 20, 30))
        self.assertEqual((crop.mx, crop.my, crop.mz, crop.ispg), (crop.nx, crop.ny, crop.nz, 1))
        self.assertEqual(crop.origin.item(), (16, 24, 32))

        crystal = self.mrc_header("crop=1,2,3", mx=40, my=50, mz=60, cella=(80, 100, 120), nxstart=-7, ispg=4)
        self.assertEqual((crystal.mx, crystal.my, crystal.mz, crystal.ispg), (40, 50, 60, 4))
        self.assertEqual((crystal.nxstart, crystal.nystart, crystal.nzstart), (-4, 2, 1))

        for stack in [self.mrc_header('slic_options={"frames": 0}'), self.mrc_header(ispg=0, mz=1, cella=(12, 10, 2))]:
            self.assertEqual((stack.ispg, stack.mz), (0, 1))

        for flags, origin in [(0, (4, 16, 28)), (4, (16, 24, 32))]:
            imod = bytes(40) + b"IMOD" + flags.to_bytes(4, "little") + bytes(36)
            header = self.mrc_header("crop=1,2,3", origin=(10, 20, 30), extra2=np.void(imod))
            self.assertEqual((header.origin.item(), header.extra2.tobytes()), (origin, imod))


if __name__ == "__main__":
    unittest.main()
