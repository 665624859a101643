"""Time calls of the installed Python package beside the same jobs in `slic bench`."""

import argparse
import functools
import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

from harness.binary import Slic
from harness.cache import Job
from harness.report import Table, save
from harness.workloads import workload

# A call may cost the greater of these more than from Rust.
ALLOWED_SHARE = 0.05
ALLOWED_MS = 0.03

# Each puts an array on the first GPU.
UPLOADS: dict[str, Callable[[Any, Any], Any]] = {
    "torch": lambda torch, image: torch.from_numpy(image).cuda(),
    "cupy": lambda cupy, image: cupy.asarray(image),
    "jax": lambda jax, image: jax.device_put(image, jax.devices("gpu")[0]),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workloads", nargs="+", default=["photo1080@0.03", "photo1080", "tomo@0.5"], metavar="NAME")
    parser.add_argument("--repeat", type=int, default=51, help="timed calls in a round (default: 51)")
    parser.add_argument("--rounds", type=int, default=3, help="the best round's median counts (default: 3)")


def median_ms(call: Callable[[], object], repeat: int) -> float:
    """As in `slic bench`, the first call is not timed, and nor is freeing the labels."""
    seconds = []
    for _ in range(repeat + 1):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
        del result
    return 1000 * statistics.median(seconds[1:])


def arrays(job: Job, device: str) -> Iterator[tuple[str, Any, str]]:
    """Each library's name, its array, and the key of the time from Rust."""
    yield "numpy", job.load(), "median_ms"
    for name, upload in UPLOADS.items():
        if device == "cuda:0" and importlib.util.find_spec(name):
            yield name, upload(importlib.import_module(name), job.load()), "resident_ms"


def require_package() -> None:
    if not importlib.util.find_spec("slic_rs"):
        raise ValueError("this needs a Python that has the package: run `pip install .`, and give --binary")


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    require_package()
    table = Table(
        ("input", "input", "<16"),
        ("device", "device", "<7"),
        ("array", "array", "<6"),
        ("Rust ms", "rust_ms", ">9.3f"),
        ("Python ms", "python_ms", ">9.3f"),
        ("more us", "more_us", ">8.0f"),
        ("within", "within", ">6"),
    )
    for device in args.device:
        engine = importlib.import_module("slic_rs").Engine(device, threads=args.threads)
        for job in (workload(spec, args.cache) for spec in args.workloads):
            images, reports, times = list(arrays(job, engine.device)), [], []
            for _ in range(args.rounds):
                reports.append(slic.call("bench", job.path, device=device, repeat=args.repeat, **job.options))
                calls = (functools.partial(engine.segment, image, **job.options) for _, image, _ in images)
                times.append([median_ms(call, args.repeat) for call in calls])
            for (name, _, key), rounds in zip(images, zip(*times, strict=True), strict=True):
                rust, python = min(report[key] for report in reports), min(rounds)
                within = python - rust <= max(ALLOWED_SHARE * rust, ALLOWED_MS)
                figures = {"rust_ms": rust, "python_ms": python, "more_us": 1000 * (python - rust), "within": within}
                table.add({"input": job.name, "device": device, "array": name} | figures)
    save(args.out / "overhead.json", rows=table.rows)
    return [f"{row['input']} as {row['array']} costs too much more" for row in table.rows if not row["within"]]
