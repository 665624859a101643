"""Time the Python package as a network uses it: labels of many channels, and pooling and painting beside PyTorch's."""

import argparse
import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.binary import Slic
from harness.report import Table, save
from harness.workloads import mosaic, spectra, spectral_compactness

Tensor = Any


@dataclass(frozen=True)
class Spectra:
    shape: tuple[int, ...]
    channels: int
    segment_size: int
    dtype: str = "float32"
    frames: int = 0
    """Frames have their channels first, as a network's features do."""


SPECTRA = [
    *(Spectra((2048, 2048), channels, 16) for channels in (16, 40, 200)),
    Spectra((256, 256, 256), 8, 10),
    *(Spectra((56, 56), 384, 8, dtype, frames=64) for dtype in ("float16", "bfloat16")),
]
# The batch that is pooled.
IMAGES, CHANNELS, SIDE, SEGMENTS = 64, 64, 224, 196


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--parts", nargs="+", choices=["channels", "pooling"], default=["channels", "pooling"])
    parser.add_argument("--scale", type=float, default=1, help="shrinks the images' axes, or the batches")
    parser.add_argument("--repeat", type=int, default=11, help="timed calls (default: 11)")


class Bench:
    def __init__(self, device: str, args: argparse.Namespace) -> None:
        self.torch = importlib.import_module("torch")
        self.slic_rs = importlib.import_module("slic_rs")
        self.ours = importlib.import_module("slic_rs.torch")
        self.device = device
        self.args = args

    def median_ms(self, call: Callable[[], object]) -> float:
        """From an idle device to an idle device, after one call that is not timed."""
        seconds = []
        for _ in range(self.args.repeat + 1):
            start = time.perf_counter()
            call()
            if self.device != "cpu":
                self.torch.cuda.synchronize(self.device)
            seconds.append(time.perf_counter() - start)
        return 1000 * statistics.median(seconds[1:])

    def scaled(self, length: int) -> int:
        return max(int(length * self.args.scale), 1)

    def image_of(self, job: Spectra) -> tuple[Tensor, dict[str, Any]]:
        """It lies on the host."""
        options = {"segment_size": job.segment_size, "compactness": spectral_compactness(job.channels)}
        if job.frames:
            frames = [spectra(job.shape, job.channels, seed) for seed in range(self.scaled(job.frames))]
            image = self.torch.from_numpy(np.stack(frames)).movedim(-1, 1).contiguous()
            options |= {"frames": 0, "channel_axis": 1}
        else:
            image = self.torch.from_numpy(spectra(tuple(map(self.scaled, job.shape)), job.channels))
            options |= {"channel_axis": -1}
        return image.to(getattr(self.torch, job.dtype)), options

    def segmentation(self, job: Spectra) -> dict[str, Any]:
        """The labels are right if they are the CPU's, or on the CPU those of one thread."""
        on_host, options = self.image_of(job)
        image = on_host.to(self.device)
        engine = self.slic_rs.Engine(self.device, threads=self.args.threads)
        threads = 1 if self.device == "cpu" else self.args.threads
        expected = self.slic_rs.segment(on_host, device="cpu", threads=threads, **options).labels
        return {
            "job": f"{' x '.join(map(str, image.shape))} {job.dtype}",
            "ms": self.median_ms(lambda: engine.segment(image, **options)),
            "right": self.torch.equal(engine.segment(image, **options).labels.cpu(), expected),
        }

    def poolings(self) -> Iterator[dict[str, Any]]:
        """PyTorch's line is given its index and its counts, which ours work out for themselves."""
        torch = self.torch
        images = self.scaled(IMAGES)
        crops = torch.from_numpy(mosaic(SIDE, images * SIDE)).reshape(SIDE, images, SIDE, 3).permute(1, 3, 0, 2)
        labels = self.ours.segment(crops.to(self.device), n_segments=SEGMENTS)
        rows = int(labels.max()) + 1
        index = labels.reshape(images, 1, -1).expand(-1, CHANNELS, -1)
        sizes = torch.stack([torch.bincount(each.ravel(), minlength=rows) for each in labels]).clamp(min=1)[:, None]

        def scatter(features: Tensor) -> Tensor:
            sums = features.new_zeros(images, CHANNELS, rows).scatter_add_(2, index, features.flatten(2))
            return (sums / sizes).mT

        def gather(values: Tensor) -> Tensor:
            return values.mT.contiguous().gather(2, index).unflatten(2, (SIDE, SIDE))

        torch.manual_seed(0)
        features = torch.randn(images, CHANNELS, SIDE, SIDE, device=self.device)
        values = torch.randn(images, rows, CHANNELS, device=self.device)
        yield from self.beside("pool", lambda it: self.ours.pool(it, labels, rows).values, scatter, features, values)
        yield from self.beside("paint", lambda it: self.ours.paint(it, labels), gather, values, features)

    def beside(
        self,
        name: str,
        ours: Callable[[Tensor], Tensor],
        theirs: Callable[[Tensor], Tensor],
        given: Tensor,
        gradient: Tensor,
    ) -> Iterator[dict[str, Any]]:
        def forward(operation: Callable[[Tensor], Tensor]) -> Tensor:
            return operation(given)

        def both_ways(operation: Callable[[Tensor], Tensor]) -> Tensor:
            leaf = given.detach().requires_grad_()
            return self.torch.autograd.grad(operation(leaf), leaf, gradient)[0]

        def row(job: str, run: Callable[[Callable[[Tensor], Tensor]], Tensor]) -> dict[str, Any]:
            found = run(ours)
            is_right = self.torch.allclose(found, run(theirs), atol=1e-3) and self.torch.equal(found, run(ours))
            times = {"ms": self.median_ms(lambda: run(ours)), "torch_ms": self.median_ms(lambda: run(theirs))}
            return {"job": job, "right": is_right} | times

        yield row(name, forward)
        yield row(f"{name}, forward and backward", both_ways)


def run(args: argparse.Namespace, _: Slic) -> list[str]:
    if not (importlib.util.find_spec("slic_rs") and importlib.util.find_spec("torch")):
        raise ValueError("this needs a Python that has the package and PyTorch, and --binary")
    table = Table(
        ("job", "job", "<32"),
        ("device", "device", "<7"),
        ("ms", "ms", ">9.2f"),
        ("PyTorch ms", "torch_ms", ">10.2f"),
        ("right", "right", ">5"),
    )
    for device in args.device:
        bench = Bench(device, args)
        if "pooling" in args.parts:
            for row in bench.poolings():
                table.add({"device": device} | row)
        if "channels" in args.parts:
            for job in SPECTRA:
                table.add({"device": device} | bench.segmentation(job))
    save(args.out / "network.json", rows=table.rows)
    return [f"{row['job']} on {row['device']} is wrong" for row in table.rows if not row["right"]]
