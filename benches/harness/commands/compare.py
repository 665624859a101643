"""Compare time, memory and labels with scikit-image and other tools, on real images and the workloads."""

import argparse
import statistics
from dataclasses import asdict
from pathlib import Path

import numpy as np

from harness import figures, peers, real
from harness.binary import SKIMAGE, Options, Slic, SlicError
from harness.cache import Job, sha256, store
from harness.labelled import Yardstick
from harness.metrics import agreement
from harness.parallel import cores, thread_map
from harness.reference import reference
from harness.report import Row, Table, hardware, mebibytes, save
from harness.workloads import WORKLOADS, workload

MEDIAN_AGREEMENT = 99.9
WORST_AGREEMENT = 99.5
VARIANTS: dict[str, Options] = {
    "exact": {"mode": "exact"},
    "fast": SKIMAGE,
    "default": {},
    "quick": {"max_num_iter": 4},
}
"""Exact mode goes first: labels that match the digest stand in for scikit-image's."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="*",
        default=["real", "photo1080", "tomo@0.25", "blobs@0.25"],
        help=f"`real` for scikit-image's sample data, or NAME[@SCALE] for one of {', '.join(WORKLOADS)} "
        "(default: real photo1080 tomo@0.25 blobs@0.25)",
    )
    parser.add_argument("--data", type=Path, nargs="+", default=[], help="further image files, or folders of them")
    parser.add_argument(
        "--labelled",
        type=Path,
        nargs="+",
        default=[],
        help="images for the accuracy, as `quality --data` takes them (default: synthetic)",
    )
    parser.add_argument("--mode", nargs="+", choices=VARIANTS, default=VARIANTS, help="(default: all)")
    parser.add_argument("--repeat", type=int, default=5, help="timed runs of each (default: 5)")
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, help="(default: all that are installed)")
    parser.add_argument(
        "--reference",
        choices=("auto", "stored", "live"),
        default="auto",
        help="run scikit-image only where no result is stored (the default), never, or always",
    )
    parser.add_argument("--same-as-cpu", action="store_true", help="check that a GPU's fast labels equal the CPU's")


def make_jobs(args: argparse.Namespace) -> list[Job]:
    images = [(name, real.bundled(name)) for name in real.BUNDLED if "real" in args.inputs]
    images += [(path.name, image) for path, image in real.user_images(args.data)]
    jobs = [
        Job(name, store(args.cache / f"real-{index}.npy", image), real.usual_options(image))
        for index, (name, image) in enumerate(images)
    ]
    specs = dict.fromkeys(spec for spec in args.inputs if spec != "real")
    return jobs + thread_map(lambda spec: workload(spec, args.cache), specs)


def chosen_peers(args: argparse.Namespace) -> list[str]:
    if args.peers is not None:
        return args.peers
    devices = {"cpu"} | {device.partition(":")[0] for device in args.device}
    return [name for name, peer in peers.PEERS.items() if peer.is_installed() and peer.device in devices]


class Comparison:
    """Every tool's run on one input."""

    def __init__(self, job: Job, args: argparse.Namespace, slic: Slic, table: Table, yardstick: Yardstick) -> None:
        self.job, self.args, self.slic, self.table = job, args, slic, table
        self.yardstick = yardstick
        self.failures: list[str] = []
        self.panels: list[figures.Panel] = []
        self.checksums: dict[str, dict[str, str]] = {}
        """Those of fast mode's labels, by variant and device."""
        self.digest, self.expected = reference(job, args.cache, args.reference, args.repeat)
        self.timed_here = self.digest.hardware == hardware()
        note = "" if self.timed_here else f"stored; timed on {self.digest.hardware}"
        row = asdict(self.digest) | {"note": note, "charted": self.timed_here}
        self.add(
            "scikit-image", self.expected, row | {"accuracy": self.peer_accuracy("scikit-image", peers.SCIKIT_IMAGE)}
        )

    def add(self, tool: str, labels: np.ndarray | None, row: Row) -> None:
        if labels is not None:
            self.panels.append(
                figures.boundaries(f"{self.job.name}: {tool}", np.load(self.job.path, mmap_mode="r"), labels)
            )
        if "median_ms" in row:
            row["speedup"] = self.digest.median_ms / row["median_ms"] if self.timed_here else None
            row["host_mib"] = mebibytes(row["peak_host_bytes"])
            row["device_mib"] = mebibytes(row.get("peak_device_bytes"))
        self.table.add({"charted": "median_ms" in row, **row, "input": self.job.name, "tool": tool})

    def agreement(self, labels: np.ndarray) -> float | None:
        return None if self.expected is None else agreement(labels, self.expected)

    def peer_accuracy(self, name: str, peer: peers.Peer) -> float | None:
        def segment(job: Job) -> np.ndarray:
            run = peer.prepare(job.load(), job.options, self.slic.threads or cores())
            if run is None:
                raise ValueError(f"{name} does not take {job.name}")
            return run().astype(np.uint32)

        return self.yardstick.accuracy(name, self.job, segment)

    def own_accuracy(self, mode: str) -> float | None:
        def segment(job: Job) -> np.ndarray:
            return self.slic.labels("segment", job.path, device="cpu", **job.options | VARIANTS[mode])[0]

        return self.yardstick.accuracy(mode, self.job, segment)

    def run_slic(self, mode: str, device: str) -> None:
        tool = f"slic {mode} {device}"
        try:
            options = self.job.options | VARIANTS[mode]
            labels, row = self.slic.labels("bench", self.job.path, device=device, repeat=self.args.repeat, **options)
            row["accuracy"] = self.own_accuracy(mode)
        except SlicError as error:
            self.failures.append(f"{tool}: {error}")
            return
        row["equal"] = sha256(labels) == self.digest.labels_sha256
        if row["equal"]:
            self.expected = labels
        row["agreement"] = 100.0 if row["equal"] else self.agreement(labels)
        if mode != "exact":
            self.checksums.setdefault(mode, {})[device] = row["checksum"]
        if mode == "fast":
            if row["agreement"] is None:
                self.failures.append(
                    f"{tool}: there are no labels to compare with; add --mode exact or --reference live"
                )
            elif row["agreement"] < WORST_AGREEMENT:
                self.failures.append(f"{tool}: agreement is {row['agreement']:.3f}%, below {WORST_AGREEMENT}%")
        elif mode == "exact" and not row["equal"]:
            self.failures.append(f"{tool}: the labels differ from scikit-image's")
        self.add(tool, labels, row)

    def check_devices_agree(self) -> bool | None:
        """Whether the fast labels are the same on every device, or `None` if there is but one."""
        outcomes = []
        for mode, checksums in self.checksums.items():
            if self.args.same_as_cpu and "cpu" not in checksums:
                options = self.job.options | VARIANTS[mode]
                report = self.slic.call("bench", self.job.path, device="cpu", warmup=0, repeat=1, **options)
                checksums["cpu"] = report["checksum"]
            if len(checksums) > 1:
                outcomes.append(len(set(checksums.values())) == 1)
                if not outcomes[-1]:
                    self.failures.append(f"the {mode} labels differ between devices: {checksums}")
        return all(outcomes) if outcomes else None

    def run_peer(self, name: str) -> None:
        try:
            run = peers.measure(peers.PEERS[name], self.job, self.slic.threads or cores(), self.args.repeat)
            accuracy = run and self.peer_accuracy(name, peers.PEERS[name])
        except Exception as error:  # Another tool's failure is a result, not a fault of ours.
            self.add(name, None, {"note": f"failed: {error!r}"[:400]})
            return
        if run:
            row = {"median_ms": run.median_ms, "peak_host_bytes": run.peak_host_bytes, "accuracy": accuracy}
            segments = int(np.count_nonzero(np.bincount(run.labels.ravel())))
            self.add(name, run.labels, row | {"segments": segments, "agreement": self.agreement(run.labels)})


def summarise_agreement(rows: list[Row], devices: list[str]) -> list[str]:
    failures = []
    for tool in (f"slic fast {device}" for device in devices):
        if values := [row["agreement"] for row in rows if row["tool"] == tool and row["agreement"] is not None]:
            median = statistics.median(values)
            print(f"{tool}: agreement over {len(values)} inputs: median {median:.3f}%, worst {min(values):.3f}%")
            if median < MEDIAN_AGREEMENT:
                failures.append(f"{tool}: median agreement is below {MEDIAN_AGREEMENT}%")
    return failures


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    jobs = make_jobs(args)
    table = Table(
        *[("input", "input", "<20"), ("tool", "tool", "<18"), ("ms", "median_ms", ">9.2f")],
        *[("pinned", "pinned_ms", ">7.2f"), ("copies", "copies_ms", ">7.2f"), ("resident", "resident_ms", ">8.2f")],
        *[("speed-up", "speedup", ">8.1f")],
        *[("host MiB", "host_mib", ">8.0f"), ("GPU MiB", "device_mib", ">7.0f"), ("segments", "segments", ">8")],
        *[("agree %", "agreement", ">7.3f"), ("equal", "equal", ">5"), ("accuracy", "accuracy", ">8.4f")],
    )
    failures: list[str] = []
    panels, identical = [], {}
    yardstick = Yardstick(args.labelled, args.cache)
    for job in jobs:
        try:
            comparison = Comparison(job, args, slic, table, yardstick)
            for mode in (mode for mode in VARIANTS if mode in args.mode):
                for device in args.device:
                    comparison.run_slic(mode, device)
            if (same := comparison.check_devices_agree()) is not None:
                identical[job.name] = same
        except (SlicError, ValueError) as error:
            failures.append(f"{job.name}: {error}")
            continue
        for name in chosen_peers(args):
            comparison.run_peer(name)
        failures += [f"{job.name}: {failure}" for failure in comparison.failures]
        panels.append(comparison.panels)

    failures += summarise_agreement(table.rows, args.device)
    if identical:
        print(f"Fast labels are the same on every device for {sum(identical.values())} of {len(identical)} inputs")
    charted = [row for row in table.rows if row.pop("charted")]
    save(args.out / "compare.json", results=table.rows, same_on_every_device=identical, failures=failures)
    if charted:
        gpus = {row["device_name"] for row in charted if row.get("device", "").startswith("cuda")}
        figures.save_time_chart(args.out / "compare.png", charted, "; ".join([*sorted(gpus), hardware()]))
    if panels := [row for row in panels if row]:
        figures.save_panels(args.out / "boundaries.jpg", panels)
    return failures
