"""Runs the guide's Python, exactly as it is written there, on scans whose phases are known."""

import re
from pathlib import Path

import numpy as np
import pytest

import slic_rs

LEVELS = np.array([0, 12_000, 22_000, 32_000])


def specimen(seed):
    """Each voxel's phase from 1 to 3, and a scan in which their grey levels overlap."""
    z, y, x = np.indices((60, 96, 96)) / 11 + seed
    phases = 1 + np.digitize(np.sin(x) * np.cos(y) + np.sin(y) * np.cos(z) + np.sin(z) * np.cos(x), [-0.5, 0.5])
    scan = LEVELS[phases] + np.random.default_rng(seed).triangular(-12_000, 0, 12_000, phases.shape)
    return phases, scan.astype("u2")


def test_a_scan_and_a_batch_become_classes(tmp_path, monkeypatch):
    pytest.importorskip("sklearn")
    guide = (Path(__file__).parents[2] / "docs/guide.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    Path("batch").mkdir()
    specimens = {Path("scan.tif"): specimen(0), Path("batch/next.tif"): specimen(1)}
    for path, (_, scan) in specimens.items():
        slic_rs.write_image(path, scan)
    phases = specimens[Path("scan.tif")][0]
    scribbles = np.zeros_like(phases)
    scribbles[30, 10::25] = phases[30, 10::25]
    slic_rs.write_labels("scan-scribbles.tif", scribbles)

    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], {})

    for path, (phases, scan) in specimens.items():
        by_the_best_thresholds = np.mean(1 + np.digitize(scan, [17_000, 27_000]) == phases)
        assert np.mean(slic_rs.read_image(f"{path.stem}-classes.tif") == phases) > by_the_best_thresholds + 0.08
