"""Images whose true labels are known, on which accuracy is measured."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from skimage import measure

from harness import real
from harness.binary import Options
from harness.cache import Job, store
from harness.metrics import achievable_accuracy
from harness.phantom import NOISE, noisy_scan


@dataclass(frozen=True)
class Sample:
    name: str
    image: np.ndarray
    truths: list[np.ndarray]
    options: Options = field(default_factory=dict)
    mask: np.ndarray | None = None

    def accuracy(self, labels: np.ndarray) -> float:
        inside = ... if self.mask is None else self.mask
        return float(np.mean([achievable_accuracy(labels[inside], truth[inside]) for truth in self.truths]))


def synthetic_scans() -> Iterator[Sample]:
    def sample(name: str, image: np.ndarray, phases: np.ndarray, **rest: Any) -> Sample:
        return Sample(name, image, [measure.label(phases, background=-1, connectivity=1)], **rest)

    plane, volume = (noisy_scan(shape, noise=3 * NOISE) for shape in [(384, 384), (96, 96, 96)])
    yield sample("noisy image", *plane)
    yield sample("noisy volume", *volume)
    yield sample("thick slices", volume[0][::3], volume[1][::3], options={"spacing": (3, 1, 1)})
    ball = np.linalg.norm(np.indices((96, 96, 96)) - 47.5, axis=0) < 46
    yield sample("masked volume", volume[0], np.where(ball, volume[1], 3), mask=ball)
    for channels in (8, 32):
        # Each phase has a spectrum, and all channels together are about as noisy as the grey image.
        rng = np.random.default_rng(channels)
        noise = 0.16 * np.sqrt(channels) * rng.standard_normal((*plane[1].shape, channels))
        image = (rng.random((3, channels))[plane[1]] + noise).astype(np.float32)
        yield sample(f"{channels} channels", image, plane[1], options={"channel_axis": -1})


def labelled_images(paths: list[Path]) -> Iterator[Sample]:
    if not paths:
        yield from synthetic_scans()
    for path, image in real.user_images(paths):
        if (truth := path.with_stem(path.stem + real.TRUTH)).exists():
            yield Sample(path.name, image, [real.read(truth)])
        elif (truths := path.with_suffix(".npz")).exists():
            yield Sample(path.name, image, list(np.load(truths)["truth"]))


def synthetic_photograph() -> Sample:
    """Three phases in colours that are near each other, under noise."""
    _, phases = noisy_scan((384, 384), noise=0)
    colours = np.array([[120, 100, 80], [100, 120, 90], [110, 105, 120]])
    image = colours[phases] + np.random.default_rng(0).normal(0, 6, (*phases.shape, 3))
    return Sample("colour image", image.astype(np.uint8), [measure.label(phases, background=-1, connectivity=1)])


class Yardstick:
    """Gives a tool's mean accuracy, with a job's options, on the labelled images of that job's kind."""

    def __init__(self, paths: list[Path], cache: Path) -> None:
        samples = [*labelled_images(paths), *([] if paths else [synthetic_photograph()])]
        plain = [sample for sample in samples if sample.mask is None and not sample.options]
        self.jobs = [
            (
                Job(
                    sample.name, store(cache / f"labelled-{index}.npy", sample.image), real.usual_options(sample.image)
                ),
                sample,
            )
            for index, sample in enumerate(plain)
        ]
        self.known: dict[str, float | None] = {}

    def accuracy(self, tool: str, job: Job, segment: Callable[[Job], np.ndarray]) -> float | None:
        options = {name: value for name, value in job.options.items() if name != "n_segments"}
        axes = np.load(job.path, mmap_mode="r").ndim
        key = repr((tool, axes, options))
        if key not in self.known:
            scores = [
                sample.accuracy(segment(Job(own.name, own.path, own.options | options)))
                for own, sample in self.jobs
                if sample.image.ndim == axes and own.options["channel_axis"] == options["channel_axis"]
            ]
            self.known[key] = float(np.mean(scores)) if scores else None
        return self.known[key]
