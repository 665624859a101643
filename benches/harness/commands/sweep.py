"""Look for cliffs in time per sample across options, shapes and content, and measure scaling in size and threads."""

import argparse
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from harness import stacks
from harness.binary import Options, Slic, SlicError
from harness.cache import cached
from harness.parallel import cores
from harness.phantom import write_scan
from harness.report import Row, Table, mebibytes, save
from harness.workloads import WORKLOADS, workload

PARTS = ("cliffs", "sizes", "frames", "threads")
CLIFF = 10


@dataclass(frozen=True)
class Point:
    """A run that differs from `tomo` in one respect."""

    name: str
    shape: tuple[int, ...]
    options: Options = field(default_factory=dict)
    channels: int = 1
    content: str = "scan"
    mask: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="(default: all; threads on the CPU)")
    parser.add_argument("--scale", type=float, default=1, help="of every axis (default: 1, for 256^3 and 512^3 tomo)")
    parser.add_argument("--match", help="only the points whose name holds this text")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs of each point (default: 3)")
    parser.add_argument("--timeout", type=float, default=60, help="seconds after which a point fails (default: 60)")


def cliff_points(side: int) -> Iterator[Point]:
    cube, thin, square = (side,) * 3, round((side**3 / 4) ** 0.5), round(side**1.5)
    for edge in (2, 3, 5, 10, 20, 50, 100, 200):
        if edge <= side:
            yield Point(f"edge {edge}", cube, {"n_segments": side**3 // edge**3})
    for edge in (2, 10, 200):
        yield Point(f"2D, edge {edge}", (square, square), {"n_segments": max(square**2 // edge**2, 1)})
    for compactness in (0.01, 1, 10):
        yield Point(f"compactness {compactness}", cube, {"compactness": compactness})
    yield Point("3 channels, Lab", cube, {"compactness": 10}, channels=3)
    for channels in (2, 4, 8, 16, 64):
        yield Point(f"{channels} channels", cube if channels <= 8 else (side // 2,) * 3, channels=channels)
    odd = [(side - 5, side + 1, side + 7), (4, thin, thin), (thin, 4, thin), (thin, thin, 4), (side**3 // 64, 8, 8)]
    for shape in [*odd, (3, side**3 // 3), (side**3 // 3, 3)]:
        yield Point("x".join(map(str, shape)), shape)
    for mask in ("ball", "speckle"):
        yield Point(f"{mask} mask", cube, mask=mask)
    for sigma in (1, 4):
        yield Point(f"sigma {sigma}", cube, {"sigma": sigma})
    yield Point("SLICO", cube, {"slic_zero": True})
    yield Point("spacing 5,1,1", cube, {"spacing": (5, 1, 1)})
    yield Point("skimage merge", cube, {"merge": "skimage"})
    yield Point("automatic compactness", cube, {"compactness": None})
    yield Point("noise", cube, content="noise")
    yield Point("noise, compactness 0.01", cube, {"compactness": 0.01}, content="noise")
    yield Point("flat", cube, content="flat")


def size_points(side: int) -> Iterator[Point]:
    for length in (side // 2, side, 2 * side, 4 * side):
        yield Point(f"{length}^3", (length,) * 3)


def ball(shape: tuple[int, ...]) -> np.ndarray:
    axes = np.ix_(*(np.linspace(-1, 1, length, dtype=np.float32) for length in shape))
    return np.asarray(sum(axis**2 for axis in axes)) <= 1


def input_file(cache: Path, content: str, shape: tuple[int, ...], channels: int = 1) -> Path:
    path = cache / f"{content}-{'x'.join(map(str, shape))}-{channels}.npy"
    if content == "scan":
        return path if path.exists() else write_scan(path, shape, channels)
    rng = np.random.default_rng(0)
    makers = {
        "noise": lambda: rng.integers(2**16, size=shape, dtype=np.uint16),
        "flat": lambda: np.full(shape, 1000, np.uint16),
        "ball": lambda: ball(shape),
        "speckle": lambda: rng.integers(10, size=shape, dtype=np.uint8) > 0,
    }
    return cached(path, makers[content])


def time_point(slic: Slic, path: Path, **options: Any) -> Row:
    report = slic.call("bench", path, **options)
    samples = math.prod(report["shape"])
    return report | {
        "ns_per_sample": 1e6 * report["median_ms"] / samples,
        "host_mib": mebibytes(report["peak_host_bytes"]),
        "device_mib": mebibytes(report["peak_device_bytes"]),
    }


def sweep_points(args: argparse.Namespace, slic: Slic, points: list[Point], device: str) -> list[Row]:
    table = Table(
        *[(f"on {device}", "point", "<24"), ("ms", "median_ms", ">9.2f"), ("ns/sample", "ns_per_sample", ">9.3f")],
        *[("/ tomo", "relative", ">6.2f"), ("host MiB", "host_mib", ">8.0f"), ("GPU MiB", "device_mib", ">7.0f")],
    )
    common = {"device": device, "repeat": args.repeat, "host_only": True}
    tomo = workload(f"tomo@{args.scale:g}", args.cache)
    baseline = time_point(slic, tomo.path, **common, **tomo.options)
    table.add(baseline | {"point": "tomo", "relative": 1.0})
    for point in points:
        path = input_file(args.cache, point.content, point.shape, point.channels)
        options = WORKLOADS["tomo"].options(point.shape) | point.options | common
        options["channel_axis"] = -1 if point.channels > 1 else None
        options["mask"] = point.mask and input_file(args.cache, point.mask, point.shape)
        try:
            row = time_point(slic, path, timeout=args.timeout, **options)
            row["relative"] = row["ns_per_sample"] / baseline["ns_per_sample"]
            if row["relative"] > CLIFF:
                row["note"] = f"over {CLIFF} times tomo's time per sample"
        except SlicError as error:
            row = {"device": device, "note": str(error)}
        table.add(row | {"point": point.name})
    return table.rows


def sweep_threads(args: argparse.Namespace, slic: Slic) -> list[Row]:
    table = Table(
        *[("threads", "threads", "<24"), ("ms", "median_ms", ">9.2f")],
        *[("speed-up", "speedup", ">9.2f"), ("host MiB", "host_mib", ">8.0f")],
    )
    tomo, most = workload(f"tomo@{args.scale:g}", args.cache), slic.threads or cores()
    for threads in sorted({most} | {2**power for power in range(most.bit_length())}):
        # These runs are long, and steady enough to time once.
        row = time_point(slic, tomo.path, device="cpu", threads=threads, repeat=1, host_only=True, **tomo.options)
        table.add(row | {"threads": threads, "speedup": (table.rows or [row])[0]["median_ms"] / row["median_ms"]})
    return table.rows


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    side = int(256 * args.scale)
    if side < 16:
        raise ValueError("--scale must be at least 0.0625")
    points = [*cliff_points(side)] * ("cliffs" in args.parts) + [*size_points(side)] * ("sizes" in args.parts)
    match = args.match or ""
    points = [point for point in points if match in point.name]
    has_stacks = "frames" in args.parts and any(stacks.points(match))
    if match and not points and not has_stacks:
        raise ValueError(f"no point's name holds {match!r}")
    rows = [row for device in args.device if points for row in sweep_points(args, slic, points, device)]
    frames = []
    for device in args.device if has_stacks else []:
        common = {"device": device, "repeat": args.repeat, "timeout": args.timeout}
        frames += stacks.sweep_stacks(slic, args.cache, int(2048 * args.scale), match, common)
    threads = sweep_threads(args, slic) if "threads" in args.parts and not match else []
    save(args.out / "sweep.json", points=rows, frames=frames, threads=threads)
    return [f"{row['point']} on {row['device']}: {row['note']}" for row in rows + frames if "note" in row]
