"""Checks that numpy, tifffile, h5py and zarr read what slic-io writes: labels, metadata and voxel size.

Run it from anywhere in the repository: python slic-io/tests/check_readback.py
"""

# h5py and mrcfile ship no type information.
# mypy: disable-error-code="import-untyped"

import json
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tifffile
import zarr
from numpy.typing import NDArray

OPTIONS = '{"n_segments": 400, "note": "é"}'
# The last two take several bands of slices, and several bands within a slice.
SHAPES = [(1, 1), (33, 47), (1, 5, 3), (3, 8, 9), (6, 5, 4), (4, 1, 7), (37, 251, 263), (2, 1501, 1499)]


def build_converter() -> str:
    command = ["cargo", "build", "--locked", "-p", "slic-io", "--example", "convert", "--message-format=json"]
    lines = subprocess.run(command, cwd=Path(__file__).parent, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return next(str(path) for line in lines if (path := json.loads(line).get("executable")))


def read(path: Path) -> tuple[NDArray[Any], dict[str, Any]]:
    """The labels and the metadata, by the library that belongs to the format."""
    if path.suffix == ".tif":
        with tifffile.TiffFile(path) as tiff:
            shaped = tiff.shaped_metadata
            return tiff.asarray(), dict(shaped[0] if shaped else tiff.imagej_metadata or {})
    if path.suffix == ".h5":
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
                for suffix in [".npy", ".tif", ".h5", ".zarr"]:
                    with self.subTest(shape=shape, dtype=labels.dtype, suffix=suffix):
                        path = self.convert(source, suffix, f"options={OPTIONS}")
                        found, metadata = read(path)
                        np.testing.assert_array_equal(found, labels, strict=True)
                        if suffix != ".npy":
                            self.assertEqual(metadata["options"], OPTIONS)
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


if __name__ == "__main__":
    unittest.main()
