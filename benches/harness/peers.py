"""Other SLIC tools. Each is timed in a process of its own, so that its peak memory is its own."""

import importlib
import importlib.util
import math
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from skimage import color, segmentation

from harness.binary import Options
from harness.cache import Job

Run = Callable[[], np.ndarray]

SECONDS_FOR_REPEATS = 2


def unit_range(image: np.ndarray) -> np.ndarray:
    """Scales as scikit-image does, for the tools that leave that to the caller. It is not timed."""
    image = image.astype(np.float32)
    image -= image.min()
    return image / (image.max() or 1)


def is_rgb(image: np.ndarray, options: Options) -> bool:
    return options["channel_axis"] is not None and image.shape[-1] == 3


def scikit_image(image: np.ndarray, options: Options, _threads: int) -> Run | None:
    return lambda: segmentation.slic(image, **options)


def cuda_slic(image: np.ndarray, options: Options, _threads: int) -> Run | None:
    slic = importlib.import_module("cuda_slic").slic
    image = image if is_rgb(image, options) else unit_range(image)
    theirs = {
        "n_segments": options["n_segments"],
        "compactness": options["compactness"],
        "max_iter": options["max_num_iter"],
        "multichannel": options["channel_axis"] is not None,
    }
    slic(image, enforce_connectivity=False, **theirs)  # Compiles its kernels for this shape.
    return lambda: slic(image, **theirs)


def fast_slic(image: np.ndarray, options: Options, threads: int) -> Run | None:
    if not (is_rgb(image, options) and image.ndim == 3 and image.dtype == np.uint8):
        return None
    try:
        slic = importlib.import_module("fast_slic.avx2").SlicAvx2
    except ImportError:
        slic = importlib.import_module("fast_slic").Slic
    theirs = {"num_components": options["n_segments"], "compactness": options["compactness"], "num_threads": threads}
    return lambda: slic(**theirs).iterate(image, options["max_num_iter"])


def simple_itk(image: np.ndarray, options: Options, threads: int) -> Run | None:
    sitk = importlib.import_module("SimpleITK")
    shape = image.shape[: options["channel_axis"]]
    edge = max(round((math.prod(shape) / options["n_segments"]) ** (1 / len(shape))), 1)
    features = color.rgb2lab(unit_range(image)) if is_rgb(image, options) else unit_range(image)
    slic = sitk.SLICImageFilter()
    slic.SetNumberOfThreads(threads)
    slic.SetSuperGridSize([min(edge, length) for length in reversed(shape)])
    slic.SetSpatialProximityWeight(options["compactness"])
    slic.SetMaximumNumberOfIterations(options["max_num_iter"])
    return lambda: sitk.GetArrayFromImage(slic.Execute(sitk.GetImageFromArray(features, len(shape) < image.ndim)))


@dataclass(frozen=True)
class Peer:
    module: str
    device: str
    prepare: Callable[[np.ndarray, Options, int], Run | None]
    """Returns the call to time, or `None` if the tool does not take such an image."""

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None


SCIKIT_IMAGE = Peer("skimage", "cpu", scikit_image)
PEERS = {
    "cuda-slic": Peer("cuda_slic", "cuda", cuda_slic),
    "fast-slic": Peer("fast_slic", "cpu", fast_slic),
    "SimpleITK": Peer("SimpleITK", "cpu", simple_itk),
}


@dataclass(frozen=True)
class Measurement:
    labels: np.ndarray
    median_ms: float
    peak_host_bytes: int | None


def peak_resident_bytes() -> int | None:
    """Linux only. Unlike `ru_maxrss`, this figure is not inherited from the parent process."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM:")), None)


def time_here(peer: Peer, job: Job, threads: int, repeat: int, output: Path) -> tuple[float, int | None] | None:
    run = peer.prepare(job.load(), job.options, threads)
    if run is None:
        return None
    seconds: list[float] = []
    while True:
        start = time.perf_counter()
        labels = run()
        seconds.append(time.perf_counter() - start)
        if len(seconds) > repeat or sum(seconds) > SECONDS_FOR_REPEATS:
            break
        del labels
    peak = peak_resident_bytes()
    np.save(output, labels.astype(np.uint32))
    return 1000 * statistics.median(seconds[1:] or seconds), peak


def measure(peer: Peer, job: Job, threads: int, repeat: int) -> Measurement | None:
    """The median of up to `repeat` warm runs; a slow tool runs once."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        output = Path(folder) / "labels.npy"
        figures = pool.submit(time_here, peer, job, threads, repeat, output).result()
        return Measurement(np.load(output), *figures) if figures else None
