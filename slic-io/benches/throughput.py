"""Times slic-io beside numpy, tifffile, h5py, mrcfile and zarr, and prints Markdown tables of GB/s of raw samples.

    cargo build --release -p slic-io --example throughput
    python slic-io/benches/throughput.py target/release/examples/throughput

Each figure is the best of several runs, taken in turns, on files in the page cache. Every result is checked.
"""

# h5py and mrcfile ship no type information.
# mypy: disable-error-code="import-untyped"

import argparse
import os
import shutil
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import mrcfile
import numpy as np
import tifffile
import zarr
import zarr.codecs
from numpy.typing import NDArray

SHAPE = (256, 640, 640)
THREADS = os.cpu_count()
Array = NDArray[Any]
Writer = Callable[[Path, Array], object]


def scan() -> Array:
    """Smooth structure with noise, in 16 bits."""
    z, y, x = (np.arange(length, dtype="f4") for length in SHAPE)
    structure = np.sin(z / 17)[:, None, None] * np.outer(np.sin(y / 23), np.sin(x / 29)) * 3000 + 20000
    return np.asarray(structure + np.random.default_rng(0).integers(0, 64, SHAPE, "u1"), "u2")


def supervoxels() -> Array:
    """Cells about 10 voxels wide with wavy borders."""
    z, y, x = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    cells = [
        ((a + 3 + 2 * np.sin(b / 3.1) + np.sin(a / 7.3 + b / 5.7)) // 10).astype("u4")
        for a, b in [(z, x), (y, z), (x, y)]
    ]
    return np.asarray(cells[0] * 4900 + cells[1] * 70 + cells[2])


def load(path: Path) -> Array:
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return np.asarray(file["labels"][...])
    readers: dict[str, Callable[[Path], Any]] = {
        ".npy": np.load,
        ".tif": partial(tifffile.imread, maxworkers=THREADS),
        ".mrc": mrcfile.read,
        ".zarr": zarr.load,
    }
    return np.ascontiguousarray(readers[path.suffix](path))


def save_hdf5(path: Path, array: Array, **options: Any) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("labels", data=array, **options)


def save_zarr(path: Path, array: Array, **options: Any) -> None:
    zarr.create_array(path, data=array, **options)


READS: list[tuple[str, str, Writer]] = [
    ("NPY", ".npy", np.save),
    ("NPY, Fortran order", ".npy", lambda path, array: np.save(path, np.asfortranarray(array))),
    ("TIFF", ".tif", tifffile.imwrite),
    ("TIFF, tiles of 128²", ".tif", partial(tifffile.imwrite, tile=(128, 128))),
    ("MRC", ".mrc", mrcfile.write),
    ("HDF5, contiguous", ".h5", save_hdf5),
    ("HDF5, chunks of 64³", ".h5", partial(save_hdf5, chunks=(64, 64, 64))),
    ("TIFF, deflate", ".tif", partial(tifffile.imwrite, compression="zlib")),
    ("TIFF, LZW", ".tif", partial(tifffile.imwrite, compression="lzw")),
    ("TIFF, zstd", ".tif", partial(tifffile.imwrite, compression="zstd")),
    ("HDF5, gzip, chunks of 64³", ".h5", partial(save_hdf5, chunks=(64, 64, 64), compression=1)),
    ("HDF5, bitshuffle, a chunk a slice", ".h5", partial(save_hdf5, chunks=(1, *SHAPE[1:]), **hdf5plugin.Bitshuffle())),
    ("Zarr 3, defaults", ".zarr", save_zarr),
]
# The Python libraries get the codec, level and chunks that slic-io uses.
WRITES: list[tuple[str, str, Writer]] = [
    ("NPY", ".npy", np.save),
    ("TIFF", ".tif", partial(tifffile.imwrite, compression="zlib", compressionargs={"level": 2}, maxworkers=THREADS)),
    ("HDF5", ".h5", partial(save_hdf5, chunks=(4, 80, 160), compression=2)),
    ("Zarr", ".zarr", partial(save_zarr, chunks=(4, 160, 320), compressors=zarr.codecs.ZstdCodec(level=1))),
]


def files(path: Path) -> list[Path]:
    return [file for file in [path, *path.rglob("*")] if file.is_file()]


def sync(path: Path) -> None:
    for file in files(path):
        with file.open("rb") as handle:
            os.fsync(handle)


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def check(crc: int, expected: Array) -> None:
    if crc != zlib.crc32(expected.data):
        raise SystemExit("the samples differ")


def run_rust(expected: Array, *command: str | Path) -> float:
    seconds, crc = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
    check(int(crc), expected)
    return float(seconds)


def rates(array: Array, runs: list[list[float]]) -> str:
    return " | ".join(f"{array.nbytes / seconds / 1e9:.2f}" for seconds in np.min(runs, axis=0))


def time_reads(program: str, folder: Path, rounds: int) -> None:
    array = scan()
    print("| Read | slic-io, whole | slic-io, slabs of 8 | Python, whole |\n|---|--:|--:|--:|")
    for name, suffix, save in READS:
        path, runs = folder / f"scan{suffix}", []
        save(path, array)
        sync(path)
        for _ in range(rounds):
            started = time.perf_counter()
            found = load(path)
            python = time.perf_counter() - started
            check(zlib.crc32(found.data), array)
            del found
            runs.append([run_rust(array, program, "read", path), run_rust(array, program, "sweep", path), python])
        print(f"| {name} | {rates(array, runs)} |", flush=True)
        remove(path)


def time_writes(program: str, folder: Path, rounds: int) -> None:
    labels, source = supervoxels(), folder / "source.npy"
    np.save(source, labels)
    sync(source)
    print("\n| Write | slic-io | Python | slic-io, MB | Python, MB |\n|---|--:|--:|--:|--:|")
    for name, suffix, save in WRITES:
        ours, theirs, runs = folder / f"ours{suffix}", folder / f"theirs{suffix}", []
        for _ in range(rounds):
            rust = run_rust(labels, program, "write", source, ours)
            check(zlib.crc32(load(ours).data), labels)
            started = time.perf_counter()
            save(theirs, labels)
            sync(theirs)
            runs.append([rust, time.perf_counter() - started])
            sizes = " | ".join(
                f"{sum(file.stat().st_size for file in files(path)) / 1e6:.1f}" for path in [ours, theirs]
            )
            remove(ours)
            remove(theirs)
        print(f"| {name} | {rates(labels, runs)} | {sizes} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the built example `throughput`")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        time_reads(arguments.program, Path(folder), arguments.rounds)
        time_writes(arguments.program, Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
