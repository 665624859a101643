"""The manual's Python and its `slic` commands run, page by page and in their order."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

CHECKOUT = Path(__file__).parents[2]
WITH_TESTS_OF_THEIR_OWN = {"classify.md", "clusters.md", "guide.md"}


def examples_of(page):
    """The Python, and the shell's `slic` commands. Those that build or install are CI's own steps."""
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.DOTALL):
        if language == "python":
            yield language, code
        else:
            lines = code.replace("\\\n", "").replace("cargo run --release -p slic-cli -- ", "slic ").splitlines()
            yield from ((language, line) for line in lines if line.startswith("slic "))


def pages():
    paths = [*CHECKOUT.glob("README.md"), *CHECKOUT.glob("slic-*/README.md"), *CHECKOUT.glob("docs/**/*.md")]
    names = [path.relative_to(CHECKOUT).as_posix() for path in paths if path.name not in WITH_TESTS_OF_THEIR_OWN]
    return sorted(name for name in names if any(examples_of(name)))


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    """A folder with the files that the examples take the reader to have."""
    tifffile = pytest.importorskip("tifffile")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CHECKOUT / "assets", "assets")
    z, y, x = np.indices((24, 48, 48))
    distance = np.minimum(*((z - 12) ** 2 + (y - 24) ** 2 + (x - middle) ** 2 for middle in (14, 33))) ** 0.5
    scan = (1000 + 2000 * (distance < 10) + np.random.default_rng(0).normal(0, 100, z.shape)).astype("u2")
    Path("scans").mkdir()
    for name in ["scan.tif", "second.tif", "scans/a.tif", "scans/b.tif"]:
        tifffile.imwrite(name, scan, imagej=True, metadata={"axes": "ZYX", "spacing": 1, "unit": "um"})
    for name, radius in [("mask.tif", 10), ("dots.tif", 2), ("scribbles.tif", 4)]:
        tifffile.imwrite(name, (distance < radius).astype("u1"))
    tifffile.imwrite("movie.tif", scan[10:15], imagej=True, metadata={"axes": "TYX"})
    np.save("digits.npy", scan[6:18, 10:38, :28])


def run(page):
    """Returns the names that the page's Python leaves. A command must succeed with no warning."""
    names = {}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for language, code in examples_of(page):
        if language == "python":
            exec(code, names)
        else:
            done = subprocess.run(code, shell=True, env=os.environ | {"PATH": path}, capture_output=True, text=True)
            assert (done.returncode, done.stderr) == (0, ""), code
    return names


CHECKS = {
    "README.md": lambda names: names["labels"].shape == (512, 512) and Path("boundaries.png").exists(),
    "docs/outlines.md": lambda names: sum(polygon.area for polygon in names["polygons"]) == 512 * 512,
    "docs/python.md": lambda names: np.array_equal(names["out"], names["result"].labels),
    "docs/torch.md": lambda names: names["scores"].shape == (4, 16, 64, 64) and names["scores"].requires_grad,
}


@pytest.mark.parametrize("page", pages())
def test_a_pages_examples(page, readers_files):
    if page == "docs/torch.md":
        pytest.importorskip("torch")
    names = run(page)
    if page in CHECKS:
        assert CHECKS[page](names)
