"""The Python in the docs runs."""

import re
from pathlib import Path

import pytest


def code_of(page):
    return re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_a_pages_code(page, tmp_path, monkeypatch):
    pytest.importorskip("zarr")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(code_of(page)), names)
    assert names["labels"].shape == (512, 512)


def test_the_page_on_outlines():
    names = {}
    exec(code_of("docs/outlines.md")[0], names)
    assert sum(polygon.area for polygon in names["polygons"]) == 512 * 512


def test_the_page_on_torch():
    pytest.importorskip("torch")
    names = {}
    exec("\n".join(code_of("docs/torch.md")), names)
    assert names["scores"].shape == (4, 16, 64, 64) and names["scores"].requires_grad


def test_the_page_on_clusters(tmp_path, monkeypatch):
    zarr, _ = pytest.importorskip("zarr"), pytest.importorskip("dask.array")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code_of("docs/clusters.md")[0], names)
    assert (zarr.open_array("dense.zarr")[...] == (names["scan"] > 0.5)).mean() > 0.95
