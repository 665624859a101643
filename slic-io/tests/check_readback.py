"""Checks that the Python libraries read what slic-io writes: labels, metadata, axes, voxel size and place.

Run it from anywhere in the repository: python slic-io/tests/check_readback.py
"""

# h5py and mrcfile ship no type information.
# mypy: disable-error-code="import-untyped"

import io
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import h5py
import mrcfile
import nibabel
import numpy as np
import rasterio
import tifffile
import zarr
from numpy.typing import NDArray
from ome_zarr.io import parse_url
from ome_zarr.reader import Label, Reader
from ome_zarr_models.v05.image_label import ImageLabel
from rasterio.control import GroundControlPoint

LABELS = np.arange(3 * 4 * 5, dtype="u4").reshape(3, 4, 5)
OPTIONS = '{"n_segments": 400, "note": "é"}'
# The last two take several bands of slices, and several bands within a slice.
SHAPES = [(1, 1), (33, 47), (1, 5, 3), (3, 8, 9), (6, 5, 4), (4, 1, 7), (37, 251, 263), (2, 1501, 1499)]


def build_converter() -> str:
    """The example `convert`, unless SLIC_IO_CONVERT names one that is built."""
    if built := os.environ.get("SLIC_IO_CONVERT"):
        return built
    # With the whole workspace's features, this reuses what the tests built.
    command = ["cargo", "build", "--locked", "--workspace", "--example", "convert", "--message-format=json"]
    lines = subprocess.run(command, cwd=Path(__file__).parent, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return next(str(path) for line in lines if (path := json.loads(line).get("executable")))


def read(path: Path) -> tuple[NDArray[Any], dict[str, Any]]:
    """The labels and the metadata, by the library that belongs to the format."""
    if path.suffix == ".tif":
        with tifffile.TiffFile(path) as tiff:
            shaped = tiff.shaped_metadata
            return tiff.asarray(), dict(shaped[0] if shaped else tiff.imagej_metadata or {})
    if path.suffix in [".nii", ".gz"]:
        image: Any = nibabel.load(path)
        return np.asarray(image.dataobj), json.loads(image.header.extensions[0].content)
    if path.suffix in [".h5", ".nxs"]:
        with h5py.File(path) as file:
            return file["labels"][...], dict(file["labels"].attrs)
    if path.suffix == ".zarr":
        array = zarr.open_array(path, mode="r")
        return np.asarray(array[...]), dict(array.attrs)
    return np.load(path), {}


class ReadBack(unittest.TestCase):
    converter: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.converter = build_converter()

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def convert(self, source: Path, suffix: str, *attributes: str) -> Path:
        target = self.folder / f"étiquettes 1{suffix}"
        subprocess.run([self.converter, source, target, *attributes], check=True)
        return target

    def test_labels_and_options(self) -> None:
        source = self.folder / "source.npy"
        for shape in SHAPES:
            runs = np.arange(np.prod(shape)).reshape(shape) // 11
            for labels in [(2**32 - 1 - runs).astype("u4"), (runs - 1).astype("i4")]:
                np.save(source, labels)
                for suffix in [".npy", ".tif", ".h5", ".nxs", ".zarr", ".nii.gz"]:
                    with self.subTest(shape=shape, dtype=labels.dtype, suffix=suffix):
                        path = self.convert(source, suffix, f"options={OPTIONS}")
                        found, metadata = read(path)
                        np.testing.assert_array_equal(found, labels, strict=True)
                        if suffix != ".npy":
                            self.assertEqual(metadata["options"], OPTIONS)
                        # NIfTI has the last axis slowest, so these runs do not help it.
                        if suffix not in [".npy", ".nii.gz"]:
                            size = sum(file.stat().st_size for file in [path, *path.rglob("*")])
                            self.assertLess(size, 30_000 + labels.nbytes / 4)

    def test_voxel_size(self) -> None:
        source, size = self.folder / "source.h5", [2.5, 0.3, 0.65]
        labels = np.arange(3 * 4 * 5, dtype="u4").reshape(3, 4, 5)
        with h5py.File(source, "w") as file:
            file.create_dataset("data", data=labels).attrs["element_size_um"] = size
        for suffix in [".h5", ".zarr"]:
            _, metadata = read(self.convert(source, suffix))
            self.assertEqual((list(metadata["voxel_size"]), metadata["unit"]), (size, "µm"))

        path = self.convert(source, ".tif", "version=0.1.0")
        found, metadata = read(path)
        np.testing.assert_array_equal(found, labels, strict=True)
        self.assertEqual([metadata[key] for key in ["spacing", "unit", "version"]], [2.5, "micron", "0.1.0"])
        with tifffile.TiffFile(path) as tiff:
            self.assertEqual([tiff.pages.first.tags[f"{axis}Resolution"].value for axis in "YX"], [(10, 3), (20, 13)])

    def test_axis_names(self) -> None:
        source = self.folder / "source.h5"
        for names in [["x", "y", "z"], ["theta", "y", "x"], ["t", "z", "y", "x"]]:
            labels = np.arange(120, dtype="u4").reshape([2, 3, 4, 5] if len(names) == 4 else [4, 5, 6])
            with h5py.File(source, "w") as file:
                file.create_dataset("data", data=labels).attrs["axes"] = names
            with h5py.File(self.convert(source, ".h5")) as file:
                self.assertEqual([dimension.label for dimension in file["labels"].dims], names)
            self.assertEqual(
                zarr.open_array(self.convert(source, ".zarr")).metadata.to_dict()["dimension_names"], (*names,)
            )
            with tifffile.TiffFile(self.convert(source, ".tif")) as tiff:
                self.assertEqual(
                    tiff.series[0].axes, "".join(name.upper() if len(name) == 1 else "Q" for name in names)
                )
                np.testing.assert_array_equal(tiff.asarray(), labels)

    def test_nexus_has_a_default_plot(self) -> None:
        source = self.folder / "source.h5"
        with h5py.File(source, "w") as file:
            file.create_dataset("data", data=LABELS).attrs["element_size_um"] = [2, 0.5, 0.25]
        with h5py.File(self.convert(source, ".nxs", "offset=1,0,0")) as file:
            entry = file[file.attrs["default"]]
            data = entry[entry.attrs["default"]]
            self.assertEqual([entry.attrs["NX_class"], data.attrs["NX_class"]], ["NXentry", "NXdata"])
            np.testing.assert_array_equal(data[data.attrs["signal"]], LABELS)
            self.assertEqual([list(data[name][:2]) for name in data.attrs["axes"]], [[2, 4], [0, 0.5], [0, 0.25]])

    def test_nifti_lines_up(self) -> None:
        source = self.folder / "source.nii.gz"
        turned = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.3, -0.2, 0.1) * [-1, 2, 5], [10, -20, 30])
        shift = nibabel.affines.from_matvec(np.eye(3), [1, 2, 3])
        for kind, codes in [
            (nibabel.Nifti1Image, (1, 4)),
            (nibabel.Nifti2Image, (1, 0)),
            (nibabel.Nifti1Image, (0, 0)),
        ]:
            given = kind(np.stack([LABELS, LABELS + 1], -1), None)
            given.set_qform(turned, codes[0])
            given.set_sform(turned, codes[1])
            given.header.set_xyzt_units("mm", "sec")
            nibabel.save(given, source)
            for suffix, offset, change in [(".nii", "0,0,0,0", np.eye(4)), (".nii.gz", "1,2,3,0", shift)]:
                with self.subTest(kind=kind, codes=codes, offset=offset):
                    before: Any = nibabel.load(source)
                    after: Any = nibabel.load(self.convert(source, suffix, f"offset={offset}"))
                    np.testing.assert_array_equal(np.asarray(after.dataobj), given.dataobj, strict=True)
                    np.testing.assert_allclose(after.affine, before.affine @ change, atol=1e-5)
                    np.testing.assert_allclose(after.get_qform(), before.get_qform() @ change, atol=1e-5)
                    self.assertEqual((type(after), after.header.get_xyzt_units()), (kind, ("mm", "sec")))

    def test_geotiff_lies_in_place(self) -> None:
        source, upright = self.folder / "source.tif", rasterio.Affine(2, 0, 691296, 0, -3, 5077640)
        points = [GroundControlPoint(row, column, 10 + column, 45 - row) for row, column in [(0, 0), (0, 5), (4, 0)]]
        for place, kind in [
            ({"crs": "EPSG:32632", "transform": upright}, "Area"),
            ({"crs": "EPSG:32632", "transform": upright * rasterio.Affine.rotation(20)}, "Area"),
            ({"crs": "+proj=laea +lat_0=52 +lon_0=11 +ellps=GRS80 +units=ft", "transform": upright}, "Point"),
            ({"crs": "EPSG:4326", "gcps": points}, "Area"),
        ]:
            with rasterio.open(source, "w", "GTiff", 5, 4, 1, dtype="uint32", **place) as file:
                file.write(LABELS[:1])
                file.update_tags(AREA_OR_POINT=kind)
            with rasterio.open(source) as before, rasterio.open(self.convert(source, ".tif", "offset=1,2")) as after:
                np.testing.assert_array_equal(after.read(), LABELS[:1], strict=True)
                self.assertEqual((after.crs, after.gcps[1]), (before.crs, before.gcps[1]))
                shifted = [(point.row - 1, point.col - 2, point.x) for point in before.gcps[0]]
                self.assertEqual([(point.row, point.col, point.x) for point in after.gcps[0]], shifted)
                if "transform" in place:
                    np.testing.assert_allclose(after.transform, before.transform * rasterio.Affine.translation(2, 1))

    def test_mrc_takes_the_narrowest_type(self) -> None:
        source = self.folder / "source.h5"
        stack = np.stack([LABELS, LABELS + 1])
        for labels, dtype in [
            (LABELS, "u2"),
            (LABELS.astype("i4") - 1, "i2"),
            (LABELS << 18, "f4"),
            (LABELS[0], "u2"),
            (stack, "u2"),
        ]:
            with h5py.File(source, "w") as file:
                dataset = file.create_dataset("data", data=labels)
                dataset.attrs.update(element_size_um=[3e-4, 2e-4, 1e-4], axes=list("tzyx")[-labels.ndim :])
            path = self.convert(source, ".mrc", "offset=" + ",".join("1" * labels.ndim))
            self.assertTrue(mrcfile.validate(path, report := io.StringIO()), report.getvalue())
            with mrcfile.open(path) as file:
                np.testing.assert_array_equal(file.data, labels.astype(dtype), strict=True)
                size = (1, 2, 3 if labels.ndim > 2 else 0)
                np.testing.assert_allclose([file.voxel_size.item(), file.header.origin.item()], [size, size], rtol=1e-6)

    def test_ome_zarr_opens_as_labels(self) -> None:
        source, labels = self.folder / "source.zarr", np.stack([LABELS, LABELS + 1])
        axes = [{"name": "t", "type": "time", "unit": "second"}]
        axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
        changes = [{"type": "scale", "scale": [9, 2, 0.5, 0.5]}, {"type": "translation", "translation": [0, 7, 0, 0]}]
        pyramid: Any = [{"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": changes}]}]
        zarr.open_group(source, zarr_format=2, attributes={"multiscales": pyramid}).create_array("0", data=labels)
        self.convert(source, ".ome.zarr")
        path = self.convert(source, ".ome.zarr", "offset=0,1,0,4")
        location = parse_url(path)
        assert location is not None
        node = next(Reader(location)())
        self.assertIsNotNone(node.load(Label))
        np.testing.assert_array_equal(node.data[0].compute(), labels, strict=True)
        changes[1]["translation"] = [0, 9, 0, 2]
        self.assertEqual((node.metadata["axes"], node.metadata["coordinateTransformations"]), (axes, [changes]))
        ImageLabel.from_zarr(zarr.open_group(path, mode="r"))


if __name__ == "__main__":
    unittest.main()
