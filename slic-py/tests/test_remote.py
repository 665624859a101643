"""Zarr that is in no folder: at a URL, on a server of the test's own, or open in the zarr package."""

import functools
import pickle
import re
import threading
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from support import patches

import slic_rs
import slic_rs.dask
from slic_rs import FileError, InputError, open_image, segment

SCAN = patches((2, 8, 24, 30), np.uint16) + 1
CHUNK = "/image.ome.zarr/0/c/1/1/0/0"


class Handler(SimpleHTTPRequestHandler):
    """Serves files, and misbehaves for the paths in the server's `faults`. It lists no folder."""

    def do_GET(self):
        fault, file = self.server.faults.get(self.path), Path(self.translate_path(self.path))
        if fault == "slow":
            time.sleep(0.5)
        if fault == "dropped":
            return
        if isinstance(fault, int) or not file.is_file():
            return self.send_error(fault or 404)
        body = file.read_bytes()
        part = re.fullmatch(r"bytes=(\d*)-(\d+)", self.headers["Range"] or "") if self.server.has_ranges else None
        if part:
            body = body[int(part[1]) : int(part[2]) + 1] if part[1] else body[-int(part[2]) :]
        self.send_response(206 if part else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *_):
        pass


def write_pyramid(store, **layout):
    axes = [
        {"name": "c", "type": "channel"},
        *({"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"),
    ]
    levels = [
        {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": [1, 2, step, step]}]}
        for level, step in enumerate([0.5, 1])
    ]
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": levels}]}
    group = zarr.open_group(store, mode="w", attributes={"ome": ome})
    for name, level in ("0", SCAN), ("1", SCAN[..., ::2, ::2]):
        group.create_array(name, data=level, chunks=(1, 4, 12, 15), dimension_names="czyx", **layout)
    return group


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pyramid("image.ome.zarr")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        server.faults, server.has_ranges, server.url = {}, True, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


ROUTES = {
    "url": lambda url: url,
    "url of the level": lambda url: f"{url}/0",
    "url and dataset": lambda url: f"{url}:/0",
    "group at the url": lambda url: zarr.open_group(url, mode="r"),
    "array at the url": lambda url: zarr.open_group(url, mode="r")["0"],
    "group in memory": lambda _: write_pyramid(zarr.storage.MemoryStore()),
    "group in a folder": lambda _: zarr.open_group("image.ome.zarr"),
    "url of a folder": lambda _: Path("image.ome.zarr").absolute().as_uri(),
}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_a_store_brings_all_its_metadata(server, route):
    image = pickle.loads(pickle.dumps(open_image(route(f"{server.url}/image.ome.zarr"))))
    assert (image.axes, image.voxel_size, image.unit) == ("CZYX", [2, 0.5, 0.5], "µm")
    slic_rs.write_labels("labels.tif", segment(image, segment_size="4um"))
    slic_rs.segment_file("image.ome.zarr", "expected.tif", segment_size="4um")
    assert Path("labels.tif").read_bytes() == Path("expected.tif").read_bytes()


@pytest.mark.parametrize("has_ranges", [True, False])
def test_levels_and_shards(server, has_ranges):
    write_pyramid("sharded.zarr", shards=(2, 8, 12, 15))
    server.has_ranges = has_ranges
    assert_array_equal(slic_rs.read_image(f"{server.url}/sharded.zarr", level=1), SCAN[..., ::2, ::2])
    image = open_image(f"{server.url}/sharded.zarr", storage_options={"headers": {"User-Agent": "a test"}})
    assert_array_equal(slic_rs.dask.segment(image, n_segments=9).compute(), segment(image, n_segments=9).labels)


@pytest.mark.parametrize("route", ["url", "group at the url"])
def test_a_slow_chunk_is_waited_for_and_an_absent_one_is_the_fill_value(server, route):
    image, expected = open_image(ROUTES[route](f"{server.url}/image.ome.zarr")), SCAN.copy()
    server.faults[CHUNK] = "slow"
    assert_array_equal(image, expected)
    server.faults[CHUNK], expected[1, 4:, :12, :15] = 404, 0
    assert_array_equal(image, expected)


@pytest.mark.parametrize("route", ["url", "group at the url"])
@pytest.mark.parametrize("fault", [403, 500, 503, "cut", "dropped"])
def test_a_failed_read_is_an_error(server, route, fault):
    source = ROUTES[route](f"{server.url}/image.ome.zarr")
    image = open_image(source)
    server.faults[CHUNK] = fault
    with pytest.raises(FileError, match=r"image\.ome\.zarr"):
        segment(image)
    server.faults = {"/image.ome.zarr/zarr.json": fault}
    with pytest.raises(FileError, match=r"zarr\.json"):
        open_image(source)


def test_what_is_not_there_is_an_error(server):
    with pytest.raises(InputError, match=r"none\.zarr: there is no array or group"):
        open_image(f"{server.url}/none.zarr")
    with pytest.raises(OSError, match=r"open_image\(URL\)"):
        slic_rs.segment_file(f"{server.url}/image.ome.zarr", "labels.tif")


@pytest.mark.parametrize("store", [zarr.storage.MemoryStore, lambda: "memory://kept.zarr"], ids=["own", "fsspec"])
def test_a_store_is_not_its_own_output(store):
    store = store()
    array = zarr.create_array(store, data=SCAN[0].astype("u4"), overwrite=True)
    with pytest.raises(InputError, match="where an input is"):
        segment(open_image(store if isinstance(store, str) else array), out=array)
