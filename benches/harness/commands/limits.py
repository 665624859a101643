"""Measure the peak resident memory of `slic` against its limit, over commands, options, formats and threads."""

import argparse
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import tifffile
from PIL import Image

from harness.binary import Options, Slic, SlicError
from harness.cache import cached, replace
from harness.commands.sweep import input_file
from harness.report import Row, Table, save

MIB = 2**20
TOLERANCE = 1.1
PROGRAM_MIB = 16
"""The promise is that the process stays within `TOLERANCE` times the limit and this."""
NEWER_FORMATS = ("nxs", "ome.zarr", "nii", "nii.gz", "mrc")
REFUSAL_MIB = 32
"""The most that a job may take before it is refused from its header."""

LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""
"""A child's peak starts at its parent's size, so the parent must be small."""


@dataclass(frozen=True)
class Outcome:
    status: int
    peak_mib: float
    reports: list[Row]
    error: str
    digest: str
    """Of the NPY files, tables and outlines that it wrote."""

    def least_mib(self) -> float:
        found = re.search(r"would do is (\d+)(KiB|MiB|GiB)", self.error)
        if not found:
            raise SlicError(f"expected a refusal that names a limit, but got: {self.error}")
        return int(found[1]) * {"KiB": 1 / 1024, "MiB": 1, "GiB": 1024}[found[2]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--match", default="", help="only the jobs whose name holds this text")
    parser.add_argument("--factors", type=float, nargs="+", default=[1, 1.5, 3], help="of each job's least limit")
    parser.add_argument(
        "--earlier", type=Path, help="an earlier binary: the least limit that it keeps must be accepted"
    )


def write_long_table(path: Path) -> None:
    with path.open("w") as file:
        file.write("label,class\n")
        file.writelines(f"{label},{label % 7}\n" for label in range(1, 10**7))


def write_inputs(cache: Path, slic: Slic) -> dict[str, Path]:
    cube, square = (200,) * 3, (3000, 3000)
    scan, image = input_file(cache, "scan", cube), input_file(cache, "scan", square)

    def hdf5(path: Path) -> None:
        with h5py.File(path, "w") as file:
            file.create_dataset("data", data=np.load(scan), chunks=(64, 64, 64), compression="gzip")

    def empty_zarr(name: str, shape: tuple[int, ...]) -> Path:
        array = {"zarr_format": 2, "shape": shape, "chunks": [min(length, 100) for length in shape], "dtype": "|u1"}
        (cache / name).mkdir(exist_ok=True)
        rest = {"compressor": None, "filters": None, "fill_value": 0, "order": "C"}
        (cache / name / ".zarray").write_text(json.dumps(array | rest))
        return cache / name

    def photo() -> np.ndarray:
        return (np.load(input_file(cache, "scan", (2000, 2000), 3)) >> 8).astype(np.uint8)

    writers = {
        "scan.h5": hdf5,
        "scan.tif": lambda path: tifffile.imwrite(path, np.load(scan), compression="zlib"),
        "photo.png": lambda path: Image.fromarray(photo()).save(path, compress_level=1),
        "photo.jpg": lambda path: Image.fromarray(photo()).save(path),
    }
    files = {name.replace(".", "_"): cache / f"limits-{name}" for name in writers}
    for path, write in zip(files.values(), writers.values(), strict=True):
        if not path.exists():
            replace(path, write)
    movie = input_file(cache, "scan", (40, 400, 500))
    made: dict[str, tuple[Path, Options]] = {
        **{f"labels.{ending}": (scan, {"segment_size": 8}) for ending in ("npy", *NEWER_FORMATS)},
        "fine.npy": (scan, {"segment_size": 3}),
        "tiles.npy": (files["photo_png"], {"segment_size": 10}),
        "frames.npy": (movie, {"segment_size": 10, "frames": 0}),
    }
    for name, (source, options) in made.items():
        files[name.replace(".", "_")] = path = cache / f"limits-{name}"
        if not path.exists():
            slic.call("segment", source, output=path, **options)
    long_table = cache / "limits-long.csv"
    if not long_table.exists():
        replace(long_table, write_long_table)
    return files | {
        "movie": movie,
        "specks": input_file(cache, "noise", (30_000, 8, 8)),
        "long_table": long_table,
        "thumbnails": input_file(cache, "scan", (8000, 32, 32)),
        "scan": scan,
        "image": image,
        **{kind: input_file(cache, kind, cube) for kind in ("noise", "ball", "speckle")},
        **{f"scan{n}": input_file(cache, "scan", (200 - 20 * n, 200 + 15 * n, 200)) for n in range(1, 5)},
        "flat": input_file(cache, "flat", square),
        "bands": input_file(cache, "scan", (700, 500), 32),
        "seeds": cached(cache / "limits-seeds.npy", lambda: 199 * np.random.default_rng(0).random((10**6, 3))),
        "spectra": empty_zarr("limits-spectra.zarr", (400, 400, 5000)),
        "void": empty_zarr("limits-void.zarr", (900, 900, 900)),
        "many_seeds": empty_zarr("limits-seeds.zarr", (2**31, 2)),
    }


def jobs() -> Iterator[tuple[str, str]]:
    """Each job's name and arguments. Unless they say otherwise, it segments to `labels.npy` in two iterations."""
    plain = "{scan} --segment-size 8"
    yield "plain", plain
    for ending in ("tif", "h5", "zarr"):
        yield f"to {ending}, 16 threads", f"{plain} -o labels.{ending} --threads 16"
    yield "from gzip HDF5, 16 threads", "{scan_h5} --segment-size 8 --threads 16 --range p1,p99"
    yield "from HDF5 to Zarr, 256 threads", "{scan_h5} --segment-size 8 --threads 256 -o labels.zarr"
    yield "from TIFF, overlay", "{scan_tif} --segment-size 8 --threads 16 --overlay overlay.png"
    for ending in ("png", "jpg"):
        yield f"from {ending}, overlay", f"{{photo_{ending}}} --segment-size 30 --overlay overlay.png"
    yield "five inputs", "{scan} {scan1} {scan2} {scan3} {scan4} -o labels/ --segment-size 8 --threads 8"
    yield "centres", "{noise} --segment-size 2 --max-num-iter 1 --centres centres.npy --threads 16"
    yield "seeds", "{scan} --seeds {seeds} --centres centres.npy"
    yield "one segment, split", "{flat} --n-segments 1 --max-size-factor 0.99"
    yield "2D, overlay", "{image} --segment-size 20 --overlay overlay.png"
    yield "32 channels", "{bands} --channel-axis 2 --segment-size 4 --threads 16 --centres centres.npy"
    yield "ball mask", f"{plain} --mask {{ball}}"
    yield "speckle mask", "{scan} --segment-size 3 --mask {speckle}"
    yield "sigma, SLICO", f"{plain} --sigma 3 --slic-zero --max-num-iter 4"
    yield "noise", "{noise} --segment-size 8"
    yield "scikit-image's merge", "{noise} --segment-size 8 --merge skimage --compactness 0.1"
    yield "refined", f"{plain} --refine --centres centres.npy"
    yield "refined, mask, 16 threads", "{noise} --segment-size 6 --refine --mask {ball} --sigma 1 --threads 16"
    yield "refined, PNG", "{photo_png} --n-segments 4000 --refine --overlay overlay.png"
    yield "refined, frames", "{movie} --frames 0 --segment-size 20 --refine"
    yield "no connectivity", f"{plain} --enforce-connectivity false"
    yield "exact", "{scan} --mode exact --n-segments 100000 --centres centres.npy"
    yield "exact, mask", "{scan} --mode exact --n-segments 300 --mask {speckle}"
    for ending in NEWER_FORMATS:
        labels = "{labels_" + ending.replace(".", "_") + "}"
        yield f"from and to {ending}, 16 threads", f"{labels} --segment-size 8 -o labels.{ending} --threads 16"
    yield "to a dataset, cropped", f"{plain} --crop 20:,:,:150 -o ws.h5:/a/labels"
    yield "frames", "{movie} --frames 0 --segment-size 10 --threads 16 --centres centres.npy"
    yield "frames, last axis", "{movie} --frames 2 --segment-size 10"
    yield "frames, tracked", "{movie} --frames 0 --segment-size 10 --track --overlay overlay.png"
    yield "frames, small", "{thumbnails} --frames 0 --n-segments 30 --threads 16"
    yield "frames that warn", "{specks} --frames 0 --n-segments 4 --compactness 1000"
    table = "-o table.csv --edges edges.csv"
    everything = f"{table} --contrast --axes --hog-bins 8 --mean-image means.npy"
    yield "regions", "regions {scan} {labels_npy} -o table.csv"
    yield "regions, all columns", f"regions {{scan}} {{labels_npy}} {everything} --majority {{speckle}}"
    yield "regions, small, 16 threads", f"regions {{scan}} {{fine_npy}} {everything} --threads 16"
    yield (
        "regions, packed files",
        f"regions {{scan_h5}} {{labels_ome_zarr}} {table} --mean-image means.zarr --threads 16",
    )
    yield "regions, PNG", f"regions {{photo_png}} {{tiles_npy}} {table} --contrast --mean-image means.png"
    yield "regions, frames", f"regions {{movie}} {{frames_npy}} --frames 0 {everything} --offsets offsets.csv"
    yield "outlines, 16 threads", "outlines {tiles_npy} -o outlines.geojson --threads 16"
    yield "outlines, simplified", "outlines {tiles_npy} -o outlines.fgb --simplify 1"
    yield "outlines of noise", "outlines {speckle} --slice 9 -o outlines.geojson"
    yield "coarsen", "coarsen {scan} {labels_npy} -o objects.npy --count 100"
    yield (
        "coarsen, small, 16 threads",
        "coarsen {scan} {fine_npy} -o objects.npy --threshold 900 --map map.csv --threads 16",
    )
    yield "coarsen, packed files", "coarsen {scan_h5} {labels_nii_gz} -o objects.zarr --count 100 --threads 16"
    yield "coarsen, frames", "coarsen {movie} {frames_npy} -o objects.npy --frames 0 --count 20 --threads 16"


REFUSED = {
    "5000 channels": "{spectra} --channel-axis 2",
    "too many segments": "{void} --segment-size 1 --overlay overlay.png",
    "too many seeds": "{image} --seeds {many_seeds}",
    "seeds over the limit": "{scan} --seeds {seeds} --memory-limit 16MiB",
    "rows over the limit": "paint {labels_npy} {long_table} --column class -o classes.npy --memory-limit 32MiB",
}


def call(binary: Path, arguments: list[str], limit_mib: float | None = None) -> Outcome:
    if not arguments[0].isalpha():
        defaults = {"-o": "labels.npy", "--max-num-iter": "2"}
        arguments = [
            "segment",
            *arguments,
            *(word for pair in defaults.items() if pair[0] not in arguments for word in pair),
        ]
    limit = [] if limit_mib is None else [f"--memory-limit={round(limit_mib * MIB)}"]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-IS", "-c", LAUNCHER, str(binary), *arguments, "--json", *limit]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        files = sorted(path for path in Path(folder).rglob("*") if path.suffix in (".npy", ".csv", ".geojson", ".fgb"))
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    *reports, peak = done.stdout.splitlines()
    return Outcome(
        done.returncode, int(peak) / MIB, [json.loads(line) for line in reports], done.stderr.strip(), digest
    )


def least_mib(binary: Path, arguments: list[str]) -> float:
    """Follows refusals while they come: a mask, or a later input, can raise the first one's figure."""
    limit = 1 / 1024
    while (outcome := call(binary, arguments, limit)).status != 0:
        if outcome.least_mib() <= limit:
            raise SlicError(f"the limit that was named is refused: {outcome.error}")
        limit = outcome.least_mib()
    return limit


def measure(binary: Path, arguments: list[str], limit_mib: float, digest: str | None = None) -> Row:
    """`digest` is that of the files that it must write."""
    outcome = call(binary, arguments, limit_mib)
    row: Row = {"limit_mib": limit_mib, "peak_mib": outcome.peak_mib, "share": outcome.peak_mib / limit_mib}
    if outcome.status != 0:
        return row | {"note": outcome.error}
    row |= {key: max(report.get(key, 0) for report in outcome.reports) for key in ("slabs", "passes")}
    if digest not in (None, outcome.digest):
        return row | {"note": "its files are not those of a run without a limit"}
    is_over = outcome.peak_mib > TOLERANCE * limit_mib + PROGRAM_MIB
    return row | ({"note": "over the limit"} if is_over else {})


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    files = write_inputs(args.cache.resolve(), slic)
    table = Table(
        *[("job", "job", "<40"), ("limit MiB", "limit_mib", ">9.1f"), ("peak MiB", "peak_mib", ">8.1f")],
        *[("share", "share", ">5.2f"), ("slabs", "slabs", ">5"), ("passes", "passes", ">6")],
    )

    def words(arguments: str) -> list[str]:
        device = [] if arguments.startswith("paint") else ["--device", args.device[0]]
        return [word.format(**files) for word in arguments.split()] + device

    for name, arguments in (job for job in jobs() if args.match in job[0]):
        least, digest = least_mib(slic.binary, words(arguments)), call(slic.binary, words(arguments)).digest
        for factor in args.factors:
            table.add({"job": name} | measure(slic.binary, words(arguments), factor * least, digest))
        # An earlier binary may lack a command, a flag or a format.
        if args.earlier and "would do" in call(earlier := args.earlier.resolve(), words(arguments), 1 / 1024).error:
            limit = least_mib(earlier, words(arguments))
            if limit < least and "note" not in measure(earlier, words(arguments), limit):
                table.add({"job": f"{name} (earlier)"} | measure(slic.binary, words(arguments), limit))
    for name, arguments in (job for job in REFUSED.items() if args.match in job[0]):
        outcome = call(slic.binary, words(arguments))
        is_sound = outcome.status in (1, 2) and outcome.peak_mib <= REFUSAL_MIB
        note = {} if is_sound else {"note": f"not refused at once: status {outcome.status}, {outcome.error}"}
        table.add({"job": f"refused: {name}", "peak_mib": outcome.peak_mib} | note)
    if not table.rows:
        raise ValueError(f"no job's name holds {args.match!r}")
    save(args.out / "limits.json", rows=table.rows)
    return [f"{row['job']}: {row['note']}" for row in table.rows if "note" in row]
