"""Runs the guide's workflow, exactly as it is written there, on a scan whose phases are known."""

import os
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import tifffile
from command import BINARY, ROOT, CommandTest

LEVELS = np.array([0, 12_000, 22_000, 32_000])


def specimen():
    """Each voxel's phase from 1 to 3, a scan in which their grey levels overlap, and a few strokes on each."""
    z, y, x = np.indices((60, 96, 96)) / 11
    phases = 1 + np.digitize(np.sin(x) * np.cos(y) + np.sin(y) * np.cos(z) + np.sin(z) * np.cos(x), [-0.5, 0.5])
    scan = LEVELS[phases] + np.random.default_rng(1).triangular(-12_000, 0, 12_000, phases.shape)
    scribbles = np.zeros_like(phases, "u1")
    scribbles[30, 10::25] = phases[30, 10::25]
    return phases, scan.astype("u2"), scribbles


class Guide(CommandTest):
    def test_a_scan_becomes_classes(self):
        phases, scan, scribbles = specimen()
        tifffile.imwrite("scan.tif", scan)
        tifffile.imwrite("scribbles.tif", scribbles)
        workflow = (ROOT / "docs/guide.md").read_text().split("\n## From a scan to classes\n")[1].split("\n## ")[0]
        path = os.pathsep.join([str(BINARY.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
        for language, code in re.findall(r"```(\w+)\n(.*?)```", workflow, re.DOTALL):
            if language == "python":
                Path("classify.py").write_text(code)
            else:
                subprocess.run(["sh", "-ec", code], env=os.environ | {"PATH": path}, check=True)

        with h5py.File("workspace.h5") as workspace:
            self.assertEqual(sorted(workspace), ["classes", "supervoxels"])
            right = np.mean(workspace["classes"][...] == phases)
        by_threshold = np.mean(1 + np.digitize(scan, [17_000, 27_000]) == phases)
        print(f"{right:.1%} of the voxels are right, and {by_threshold:.1%} by the best thresholds")
        self.assertGreater(right, by_threshold + 0.08)
        self.assertEqual(sorted(path.name for path in Path().glob("*.png")), ["classes.png", "means.png", "try.png"])
