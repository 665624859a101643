"""Time `slic_rs.dask` on local workers beside one process, and count the bytes that travel. It needs slic-rs[dask]."""

import argparse
import importlib.util
import math
import os
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from harness.binary import Slic
from harness.parallel import cores
from harness.report import Row, Table, save
from harness.workloads import WORKLOADS, spectral_compactness, workload

PARTS = ("cpu", "gpu", "shared", "tight", "channels", "graph", "zarr")
# Its side is 253 voxels, so that no two blocks or segments are alike.
TILE = "tomo@0.495"
SPECTRAL_TILE = "spectra@0.245"
JOBS: dict[str, dict[str, Any]] = {"similar": {}, "skimage": {"merge": "skimage"}, "refine": {"refine": True}}

# The most time that workers may take, in units of one process's.
CPU_RATIO = 1.6
GPU_RATIO = 4
MOST_TASKS_FOR_A_BLOCK = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["cpu", "graph"])
    parser.add_argument("--jobs", nargs="+", choices=list(JOBS), default=list(JOBS), help="for `gpu`")
    parser.add_argument("--side", type=int, default=1024, help="the volume's; `tight` takes three quarters of it")
    parser.add_argument("--dtype", default="uint16")
    parser.add_argument("--segment-size", type=float, default=10)
    parser.add_argument("--iterations", type=int, default=WORKLOADS["tomo"].max_num_iter)
    parser.add_argument("--runs", type=int, default=3, help="on a GPU, of which the fastest counts")
    parser.add_argument("--workers", type=int, default=cores(), help="for `cpu` and `zarr`")
    parser.add_argument("--worker-threads", type=int, default=8, help="of each worker on a GPU")
    parser.add_argument("--free", type=int, default=1024, metavar="MIB", help="the GPU's memory, for `tight`")
    parser.add_argument("--blocks", type=int, default=20, help="along each axis, for `graph`")
    parser.add_argument("--worker-memory", type=int, default=1024, metavar="MIB", help="each one's limit, for `zarr`")


def plan_a_graph(blocks: int) -> Row:
    """In a process of its own, so that the peak of memory is the graph's."""
    import dask
    import dask.array as da
    from dask.order import order

    import slic_rs.dask

    start = time.perf_counter()
    labels = slic_rs.dask.segment(da.zeros((512 * blocks,) * 3, chunks=512, dtype="u2"), segment_size=16)
    built = time.perf_counter()
    graph = dict(dask.optimize(labels)[0].dask)
    optimised = time.perf_counter()
    order(graph)
    end = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    note = f"built in {built - start:.1f} s, optimised in {optimised - built:.1f}, ordered in {end - optimised:.1f}"
    return {"seconds": end - start, "tasks": len(labels.dask) / labels.npartitions, "note": f"{note}; {peak:.1f} GiB"}


class Runs:
    """Each public method is a part, and gives its rows. A row's `faults` say what is wrong with it."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.options: dict[str, Any] = {"segment_size": args.segment_size, "max_num_iter": args.iterations}
        self.gpu_name = next((device for device in args.device if device != "cpu"), "cuda")

    def _scan(self, side: int, blocks: int) -> Any:
        """The axes are halved in turn until there are so many blocks."""
        import dask.array as da

        from harness.clusters import Tiled

        cuts = [1, 1, 1]
        while math.prod(cuts) < blocks:
            cuts[cuts.index(min(cuts))] *= 2
        volume = Tiled(workload(TILE, self.args.cache).path.resolve(), (side,) * 3, self.args.dtype)
        chunks = tuple(-(-side // count) for count in cuts)
        return da.from_array(volume, chunks, name=f"scan-{side}-{blocks}", inline_array=True)

    def _alone(self, image: Any, device: str, jobs: list[dict[str, Any]]) -> list[Row]:
        """One process, from a host array to new host labels."""
        import slic_rs
        from harness.clusters import digest

        samples = image.compute(scheduler="threads")
        engine = slic_rs.Engine(device, threads=self.args.workers)
        rows = []
        for options in jobs:
            times = []
            for _ in range(1 if device == "cpu" else self.args.runs):
                labels = None
                start = time.perf_counter()
                labels = engine.segment(samples, **options).labels
                times.append(time.perf_counter() - start)
            rows.append({"alone": min(times), "expected": digest(labels)})
        engine.release_memory()
        return rows

    def _persisted(self, client: Any, image: Any, device: str, options: dict[str, Any]) -> Any:
        """The workers have their chunks, and have imported the package and opened the device."""
        import distributed

        import slic_rs.dask
        from harness.clusters import usage

        image = image.persist()
        client.run(usage, device)
        distributed.wait(image)
        # Nothing is computed, but the client too imports what it needs.
        slic_rs.dask.segment(image, device=device, **options)
        return image

    def _on_workers(self, client: Any, image: Any, device: str, options: dict[str, Any], runs: int = 1) -> Row:
        """From chunks in the workers' memory to labels there, with the making of the graph."""
        import distributed

        import slic_rs.dask
        from harness.clusters import bytes_sent, digest, seconds_by_kind

        times = []
        for _ in range(runs):
            done = None
            # Dask would take an earlier run's labels for these.
            while any(key[0].startswith("slic-") for keys in client.has_what().values() for key in keys):
                time.sleep(0.05)
            bytes_sent(client)
            with distributed.get_task_stream(client) as stream:
                start = time.perf_counter()
                labels = slic_rs.dask.segment(image, device=device, **options)
                distributed.wait(done := labels.persist())
                times.append(time.perf_counter() - start)
        sent = {kind: size / labels.size for kind, size in bytes_sent(client).items()}
        spent = seconds_by_kind(stream.data)
        note = ", ".join(f"{kind} {seconds:.2f}" for kind, seconds in list(spent.items())[:6])
        return {
            "seconds": min(times),
            "first": times[0],
            "tasks": len(labels.dask) / labels.npartitions,
            "moved": sum(sent.values()),
            "moved_by_kind": sent,
            "seconds_by_kind": spent,
            "digest": digest(done),
            "note": f"first run {times[0]:.2f} s; tasks' seconds: {note}",
        }

    def cpu(self) -> Iterator[Row]:
        from harness.clusters import cluster

        image = self._scan(self.args.side, self.args.workers)
        (alone,) = self._alone(image, "cpu", [self.options])
        with cluster(self.args.workers) as client:
            image = self._persisted(client, image, "cpu", self.options)
            yield alone | self._on_workers(client, image, "cpu", self.options) | {"most": CPU_RATIO}

    def _on_one_gpu_worker(self, image: Any, jobs: dict[str, dict[str, Any]]) -> Iterator[Row]:
        from harness.clusters import cluster

        alone = self._alone(image, self.gpu_name, list(jobs.values()))
        with cluster(1, self.args.worker_threads) as client:
            image = self._persisted(client, image, self.gpu_name, next(iter(jobs.values())))
            for (job, options), row in zip(jobs.items(), alone, strict=True):
                yield row | self._on_workers(client, image, self.gpu_name, options, self.args.runs) | {"job": job}

    def gpu(self) -> Iterator[Row]:
        jobs = {job: self.options | JOBS[job] for job in self.args.jobs}
        return (row | {"most": GPU_RATIO} for row in self._on_one_gpu_worker(self._scan(self.args.side, 8), jobs))

    def channels(self) -> Iterator[Row]:
        """An image of 40 channels in four blocks, whose side is four times the volume's."""
        import dask.array as da

        from harness.clusters import Tiled

        side = 4 * self.args.side
        spectra = Tiled(workload(SPECTRAL_TILE, self.args.cache).path.resolve(), (side, side, 40), "float32")
        image = da.from_array(spectra, (side // 2, side // 2, 40), name="spectra", inline_array=True)
        options = {"segment_size": 16, "compactness": spectral_compactness(40), "channel_axis": -1}
        return self._on_one_gpu_worker(image, {"40": options})

    def shared(self) -> Iterator[Row]:
        """Two workers on one GPU, and then again with one of them killed in the middle."""
        from harness.clusters import Killer, cluster

        image = self._scan(self.args.side, 8)
        (alone,) = self._alone(image, self.gpu_name, [self.options])
        with cluster(2, self.args.worker_threads) as client, tempfile.TemporaryDirectory() as folder:
            image = self._persisted(client, image, self.gpu_name, self.options)
            yield alone | self._on_workers(client, image, self.gpu_name, self.options, 2) | {"job": "two"}
            mark = Path(folder) / "killed"
            client.register_plugin(Killer("slic-connect", mark))
            row = alone | self._on_workers(client, image, self.gpu_name, self.options)
            yield row | {"job": "killed", "faults": [] if mark.exists() else ["no worker was killed"]}

    def tight(self) -> Iterator[Row]:
        """A worker of eight threads on a GPU that has little free. One block of the second job is too large for it."""
        from harness.clusters import cluster, gpu_with_only, usage

        side = self.args.side * 3 // 4
        free = self.args.free << 20
        image = self._scan(side, 8)
        (alone,) = self._alone(image, self.gpu_name, [self.options])
        with cluster(1, 8) as client:
            image = self._persisted(client, image, "auto", self.options)
            with gpu_with_only(free):
                for job, chunks in [("even", image.chunks), ("uneven", ((side * 5 // 8, side - side * 5 // 8),) * 3)]:
                    cut = self._persisted(client, image.rechunk(chunks), "auto", self.options)
                    row = self._on_workers(client, cut, "auto", self.options)
                    (used,) = client.run(usage, "auto").values()
                    note = "so far at most {peak} bytes, {alone} tasks alone, {refused} on the CPU".format(**used)
                    faults = [] if used["peak"] <= free else ["the worker held more than was free"]
                    yield alone | row | {"job": job, "note": f"{note}; {row['note']}", "faults": faults}

    def graph(self) -> Iterator[Row]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            row = pool.submit(plan_a_graph, self.args.blocks).result()
        faults = [] if row["tasks"] <= MOST_TASKS_FOR_A_BLOCK else ["there are too many tasks"]
        yield row | {"job": str(self.args.blocks**3), "faults": faults}

    def zarr(self) -> Iterator[Row]:
        """Zarr to OME-Zarr, on workers whose memory holds a small share of it."""
        import slic_rs.dask
        from harness.clusters import cluster, digest

        image = self._scan(self.args.side, 128)
        (alone,) = self._alone(image, "cpu", [self.options])
        limit = self.args.worker_memory << 20
        with tempfile.TemporaryDirectory(dir=self.args.cache) as folder:
            scan, labels = Path(folder) / "scan.zarr", Path(folder) / "labels.ome.zarr"
            slic_rs.write_image(scan, image)
            with cluster(self.args.workers, memory_limit=limit) as client:
                started = set(client.run(os.getpid).values())
                start = time.perf_counter()
                slic_rs.dask.segment_file(scan, labels, chunks=image.chunks, device="cpu", **self.options)
                row: Row = {"seconds": time.perf_counter() - start}
                faults = (
                    ["a worker went past its memory limit"] if started - set(client.run(os.getpid).values()) else []
                )
            share = (image.nbytes + 4 * image.size) / (self.args.workers * limit)
            row |= {"digest": digest(slic_rs.read_image(labels)), "faults": faults}
            yield alone | row | {"note": f"the samples and the labels are {share:.2f} times the workers' memory"}


def faults_of(row: Row) -> list[str]:
    faults = list(row.get("faults", []))
    if row.get("digest") != row.get("expected"):
        faults.append("the labels are not those of one process")
    if row.get("ratio", 0) > row.get("most", math.inf):
        faults.append(f"it takes {row['ratio']:.2f} times as long as one process, and may take {row['most']}")
    return [f"{row['part']} {row.get('job', '')}: {fault}" for fault in faults]


def run(args: argparse.Namespace, _slic: Slic) -> list[str]:
    if not all(importlib.util.find_spec(name) for name in ["slic_rs", "distributed"]):
        raise ValueError("this needs `pip install '.[dask]'`; then give that environment's `slic` as --binary")
    runs = Runs(args)
    table = Table(
        ("part", "part", "<8"),
        ("job", "job", "<7"),
        ("seconds", "seconds", ">7.2f"),
        ("alone", "alone", ">7.2f"),
        ("ratio", "ratio", ">6.2f"),
        ("at most", "most", ">7.1f"),
        ("tasks/block", "tasks", ">11.1f"),
        ("B/voxel", "moved", ">7.2f"),
        ("labels", "digest", "<16"),
    )
    for part in args.parts:
        for row in getattr(runs, part)():
            table.add({"part": part} | row | ({"ratio": row["seconds"] / row["alone"]} if "alone" in row else {}))
    save(args.out / "cluster.json", arguments=vars(args), rows=table.rows)
    return [fault for row in table.rows for fault in faults_of(row)]
