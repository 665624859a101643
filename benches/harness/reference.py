"""scikit-image's results, kept for reuse: its labels in the cache, and a digest of them that can travel."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import skimage

from harness import peers
from harness.cache import Job, replace, sha256, store
from harness.paths import DIGESTS
from harness.report import hardware


@dataclass(frozen=True)
class Digest:
    input: str
    labels_sha256: str
    """Of the labels as little-endian u32 in C order."""
    segments: int
    median_ms: float
    peak_host_bytes: int | None
    hardware: str


def key(job: Job) -> str:
    """A hash of all that scikit-image's labels depend on."""
    image = np.load(job.path, mmap_mode="r")
    facts = [skimage.__version__, image.shape, image.dtype.str, sha256(image), job.options]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def read_digests(path: Path) -> dict[str, Digest]:
    entries = json.loads(path.read_text()) if path.exists() else {}
    return {name: Digest(**entry) for name, entry in entries.items()}


def add_digest(path: Path, name: str, digest: Digest) -> None:
    entries = {name: asdict(digest) for name, digest in (read_digests(path) | {name: digest}).items()}
    replace(path, lambda temporary: temporary.write_text(json.dumps(entries, indent=1) + "\n"))


def reference(job: Job, cache: Path, source: str, repeat: int) -> tuple[Digest, np.ndarray | None]:
    """The digest for a job, and the labels if they are at hand. `source` is `auto`, `stored` or `live`."""
    name = key(job)
    own_digests, labels = cache / DIGESTS.name, cache / f"skimage-{name[:16]}.npy"
    digest = (read_digests(DIGESTS) | read_digests(own_digests)).get(name)
    if digest and source != "live":
        return digest, np.load(labels) if labels.exists() else None
    if source == "stored":
        raise ValueError("no result of scikit-image is stored for this input, these options and this version")
    run = peers.measure(peers.SCIKIT_IMAGE, job, 1, repeat)
    assert run is not None
    digest = Digest(job.name, sha256(run.labels), int(run.labels.max()), run.median_ms, run.peak_host_bytes, hardware())
    store(labels, run.labels)
    add_digest(own_digests, name, digest)
    return digest, run.labels
