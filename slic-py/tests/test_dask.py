"""Dask arrays give the results of one whole run. `SLIC_DASK_CASES` sets how many random cases there are."""

import collections
import dataclasses
import os
import pickle
import re
import signal
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
from support import disc, patches, run_python

import slic_rs

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
on_dask = pytest.importorskip("slic_rs.dask")

pytestmark = pytest.mark.filterwarnings("ignore::slic_rs.errors.SlicWarning", "error::FutureWarning")
CASES = int(os.environ.get("SLIC_DASK_CASES", "40"))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Two workers in processes of their own. It is not the default scheduler."""
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    settings["local_directory"] = str(tmp_path_factory.mktemp("dask"))
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def random_chunks(rng, shape):
    def along(length):
        if rng.random() < 0.7:
            return int(rng.integers(min(length, 9), 50)) if length > 5 else int(rng.integers(1, length + 1))
        return tuple(np.diff([0, *np.unique(rng.integers(1, length, 3)), length]).tolist()) if length > 1 else 1

    return tuple(along(length) for length in shape)


def random_case(seed):
    """An image, a mask or None, and options. Segments are small, or one block would hold the whole image."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    shape = tuple(rng.integers(*pick((80, 140, 2), (80, 140, 2), (24, 50, 3))).tolist())
    frames, channels = pick(0, 0, 0, 2), pick(None, None, 2, 3)
    dtype = pick("u1", "u2", ">u2", "i2", "i4", "f4", "f8")
    image = np.stack([patches(shape, dtype, seed + frame, channels) for frame in range(max(frames, 1))]).astype(dtype)
    image = image if frames else image[0]
    mask = pick(None, None, disc(shape), patches(image.shape[: image.ndim - bool(channels)], seed=seed + 9) // 30)
    size = pick(2, 2.6, 3) if len(shape) == 3 else pick(2, 3, 4.4)
    options = pick({"segment_size": size}, {"n_segments": int(np.prod(shape) / size ** len(shape))}) | {
        "compactness": pick(None, None, 0.03, 0.3, 20),
        "max_num_iter": pick(1, 2, 3),
        "sigma": pick(None, None, 1.1),
        "spacing": pick(None, None, rng.uniform(0.5, 2, len(shape)).tolist()),
        "slic_zero": pick(False, False, True),
        "start_label": pick(0, 1),
        "range": pick(None, None, "p2,p97", (10, 90)),
        "nodata": pick(None, None, None, 33),
        "crop": pick(None, None, None, [slice(3, length - 2) for length in shape]),
    }
    options |= pick({}, {}, {"merge": "skimage"}, {"enforce_connectivity": False}, {"max_size_factor": 1.2})
    if seed % 5 == 4:
        options |= {"refine": True, "enforce_connectivity": True}
    if channels:
        options |= pick({}, {"channels": [1, 0]}, {"channel_weights": [1, 2, 0.5][:channels]})

    # The frames and the channels go anywhere among the axes.
    axes = list(range(bool(frames), bool(frames) + len(shape)))
    for axis in [0] * bool(frames) + [image.ndim - 1] * bool(channels):
        axes.insert(rng.integers(len(axes) + 1), axis)
    options |= {"frames": axes.index(0) if frames else None}
    options |= {"channel_axis": axes.index(image.ndim - 1) if channels else None}
    if mask is not None and mask.ndim > len(shape):
        mask = mask.transpose([axis for axis in axes if axis < mask.ndim])
    return image.transpose(axes), mask, options, rng


@pytest.mark.parametrize("seed", range(CASES))
def test_workers_give_the_whole_runs_labels(client, seed):
    image, mask, options, rng = random_case(seed)
    chunked = [None if each is None else da.from_array(each, random_chunks(rng, each.shape)) for each in (image, mask)]
    labels = on_dask.segment(chunked[0], mask=chunked[1], **options)
    expected = slic_rs.segment(image, mask=mask, **options).labels
    assert (labels.shape, labels.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(labels.compute(scheduler=client if seed % 4 else "threads"), expected)


def test_the_random_cases_have_blocks_that_are_not_neighbours():
    def most_blocks(image, mask, options, rng):
        return max(on_dask.segment(da.from_array(image, random_chunks(rng, image.shape)), **options).numblocks)

    assert sum(most_blocks(*random_case(seed)) > 2 for seed in range(20)) >= 10


def test_every_device_gives_the_same_labels(client, device):
    image = patches((70, 80, 90), np.uint16)
    labels = on_dask.segment(da.from_array(image, 35), segment_size=4, max_num_iter=3, device=device)
    expected = slic_rs.segment(image, segment_size=4, max_num_iter=3, device="cpu").labels
    np.testing.assert_array_equal(labels.compute(scheduler=client), expected)


@pytest.mark.parametrize("mask", [None, disc((20, 24)), patches((20, 30, 24)) > 40], ids=["none", "one", "all"])
def test_small_frames_go_by_whole_chunks(mask):
    video, options = patches((20, 30, 24), channels=3), {"frames": 1, "n_segments": 9}
    labels = on_dask.segment(da.from_array(video, (20, 10, 24, 3)), mask=mask, **options)
    assert labels.chunks == ((20,), (10, 10, 10), (24,))
    np.testing.assert_array_equal(labels.compute(), slic_rs.segment(video, mask=mask, **options).labels)


def test_a_mask_with_fewer_voxels_than_seeds():
    image, mask = patches((90, 90)), np.random.default_rng(0).random((90, 90)) < 0.01
    labels = on_dask.segment(da.from_array(image, 20), mask=mask, n_segments=2000)
    assert labels.numblocks == (5, 5)
    np.testing.assert_array_equal(labels.compute(), slic_rs.segment(image, mask=mask, n_segments=2000).labels)


class Stored:
    """An array that counts the reads of each chunk, and fails at the one that begins at `bad`."""

    def __init__(self, array, bad=None):
        self.array, self.shape, self.dtype, self.ndim, self.bad = array, array.shape, array.dtype, array.ndim, bad
        self.reads = collections.Counter()

    def __getitem__(self, key):
        if self.array[key].size:
            self.reads[tuple(part.start for part in key)] += 1
        if tuple(part.start for part in key) == self.bad:
            raise OSError("the disk is on fire")
        return self.array[key]


def test_each_chunk_is_read_once_and_nothing_before_the_labels_are_computed():
    stored, options = Stored(patches((120, 120), "f4")), {"sigma": 1, "range": "p1,p99", "merge": "similar"}
    labels = on_dask.segment(da.from_array(stored, 40, lock=threading.Lock(), name=False), segment_size=4, **options)
    assert not stored.reads
    labels.compute()
    assert list(stored.reads.values()) == [1] * 9


def test_a_block_with_all_its_neighbours_has_at_most_fifty_tasks():
    def tasks(*blocks):
        """Those that merge 16 results each, and the others."""
        graph = on_dask.segment(da.zeros([40 * count for count in blocks], chunks=40), segment_size=4).dask
        merges = sum(key[0].startswith("slic-merge") for key in graph)
        return merges, len(graph) - merges

    # Of a block more along each axis in turn, only those with a neighbour on every side are left.
    corners = [(-1) ** (3 - sum(more)) * tasks(*(3 + each for each in more))[1] for more in np.ndindex(2, 2, 2)]
    assert 20 < sum(corners) + tasks(4, 4, 4)[0] / 64 <= 50


def test_a_block_is_not_connected_before_its_neighbours_have_their_halos():
    graph = dict(on_dask.segment(da.zeros((120, 120), chunks=40), segment_size=4).dask)
    halos = {key for key in graph if key[0].startswith("slic-label-part") and key[1] == 4}
    (connect,) = (task for key, task in graph.items() if re.match(r"slic-connect-\w+$", key[0]) and key[1] == 4)
    assert len(halos) >= 8
    assert halos <= connect.dependencies


def said(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [str(each.message) for each in caught if each.category is slic_rs.SlicWarning]


WARNED = {
    "constant": (np.full((60, 60), 7, "u1"), {}),
    "only the seed grid": (patches((60, 60)), {"compactness": 1e4}),
    "matches no sample; the nearest is": (patches((60, 60), "u2"), {"nodata": 1000}),
    "the mask has 36 islands": (
        patches((120, 120)),
        {"mask": np.kron(np.ones((6, 6)), np.pad([[1]], (0, 19))), "refine": True},
    ),
    "merged away": (patches((90, 90)), {"merge": "skimage", "min_size_factor": 2.5, "max_size_factor": 9}),
}


@pytest.mark.parametrize("chunks", [30, -1])
@pytest.mark.parametrize("words", WARNED)
def test_the_warnings_are_those_of_one_process(words, chunks, tmp_path):
    image, options = WARNED[words]
    options = options | {"segment_size": 3}
    slic_rs.write_image(tmp_path / "image.tif", image)
    image = slic_rs.open_image(tmp_path / "image.tif")
    expected = said(lambda: slic_rs.segment(image, **options))
    assert any(words in message for message in expected)
    assert said(lambda: on_dask.segment_file(image, tmp_path / "labels.zarr", chunks=chunks, **options)) == expected


def test_a_workers_warning_reaches_the_client(client):
    labels = on_dask.segment(da.ones((60, 60), chunks=30), segment_size=3)
    with pytest.warns(slic_rs.SlicWarning, match="the input is constant"):
        labels.compute(scheduler=client)


def test_workers_of_another_version_are_refused(client):
    image = da.from_array(patches((60, 60)), 30)
    planned = [on_dask.segment(image, segment_size=3), on_dask.segment(image.rechunk(-1), segment_size=3)]
    refusal = rf"has slic-rs 0\.1\.0, but the client has {re.escape(slic_rs.__version__)}; install the same"
    client.run(exec, "import slic_rs._native as native; native.VERSION = '0.1.0'")
    try:
        for labels in planned:
            with pytest.raises(slic_rs.SlicError, match=f"a worker {refusal}"):
                labels.compute(scheduler=client)
        for call in on_dask.segment, on_dask.regions:
            with client.as_current(), pytest.raises(slic_rs.SlicError, match=f"the worker at tcp://127.* {refusal}"):
                call(image)
    finally:
        client.run(exec, f"import slic_rs._native as native; native.VERSION = '{slic_rs.__version__}'")


def test_what_workers_keep_is_used_and_then_freed(client):
    def usage():
        from slic_rs.dask._worker import Device

        return Device("cpu", 2).worker().usage()

    image = da.from_array(patches((600, 600)), 300)
    labels = on_dask.segment(image, segment_size=8, device="cpu", threads=2)
    labels.compute(scheduler=client)
    used = client.run(usage).values()
    assert sum(each["reuses"] for each in used) >= 4 * 4
    deadline = time.monotonic() + 30
    while any(each["kept"] for each in client.run(usage).values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_labels_can_be_pickled_and_their_names_follow_the_options():
    image = da.from_array(patches((60, 60)), 20)
    first, again, other = (on_dask.segment(image, segment_size=2, max_num_iter=count) for count in (2, 2, 3))
    assert first.name == again.name != other.name
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).compute(), first.compute())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mode": "exact"}, slic_rs.OptionError, "mode is exact"),
        ({"frames": 0, "track": True}, slic_rs.OptionError, "track is true"),
        ({"seeds": [[1, 1, 1]]}, slic_rs.OptionError, "seeds cannot be used with Dask"),
        ({"compactness": -1}, slic_rs.OptionError, "compactness is -1"),
        ({"spacing": [1, 2]}, slic_rs.OptionError, "spacing is"),
        ({"device": "tpu"}, slic_rs.OptionError, "tpu"),
        ({"threads": 0}, slic_rs.OptionError, "threads is 0"),
        ({"mask": np.ones((3, 3))}, slic_rs.InputError, "the mask has shape"),
        ({"colour": 1}, TypeError, "colour"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, error, message):
    with pytest.raises(error, match=message):
        on_dask.segment(da.zeros((5, 60, 60), chunks=20), **options)


def test_failures_in_workers_reach_the_caller(client):
    def compute(image, **options):
        on_dask.segment(image, segment_size=2, **options).compute(scheduler=client)

    image = patches((60, 60), "f4")
    with pytest.raises(OSError, match="the disk is on fire"):
        compute(da.from_array(Stored(image, bad=(20, 40)), 20, name=False))
    with pytest.raises(slic_rs.InputError, match="the mask is empty"):
        compute(da.from_array(image, 20), mask=np.zeros((60, 60), bool))
    with pytest.raises(slic_rs.InputError, match="type or channels are not those that its array declares"):
        compute(da.from_array(image, 20).map_blocks(np.float64, dtype="f4"))
    image[45, 7] = np.nan
    with pytest.raises(slic_rs.InputError, match=r"NaN or infinite samples, the first at \[45, 7\]"):
        compute(da.from_array(image, 20))


class Killer(distributed.WorkerPlugin):
    """Kills the first worker that starts a task of some kind. It leaves that worker's process id in a file."""

    def __init__(self, kind, path):
        self.kind, self.path = kind, path

    def transition(self, key, start, finish, **_):
        if finish == "executing" and key[0].startswith(f"slic-{self.kind}"):
            try:
                with Path(self.path).open("x") as file:
                    file.write(str(os.getpid()))
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("kind", ["label-", "link-"])
def test_a_worker_is_killed_in_the_middle_of_a_job(client, tmp_path, kind):
    image, options = patches((150, 150)), {"segment_size": 4, "max_num_iter": 4}
    client.wait_for_workers(2, timeout=60)
    before = client.run(os.getpid).values()
    client.register_plugin(Killer(kind, tmp_path / "killed"), name="killer")
    labels = on_dask.segment(da.from_array(image, 40), **options).compute(scheduler=client)
    client.wait_for_workers(2, timeout=60)
    client.unregister_worker_plugin("killer")
    assert int((tmp_path / "killed").read_text()) in set(before) - set(client.run(os.getpid).values())
    np.testing.assert_array_equal(labels, slic_rs.segment(image, **options).labels)


def test_zarr_to_zarr(client, tmp_path):
    zarr = pytest.importorskip("zarr")
    image = patches((50, 60, 70), np.uint16)
    zarr.create_array(tmp_path / "scan.zarr", data=image, chunks=(2, 16, 35))
    labels = on_dask.segment(da.from_zarr(tmp_path / "scan.zarr"), segment_size=2, max_num_iter=2)
    with dask.config.set(scheduler=client):
        labels.to_zarr(tmp_path / "labels.zarr")
    expected = slic_rs.segment(image, segment_size=2, max_num_iter=2).labels
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "labels.zarr")[...], expected)


def stored(path):
    """The metadata of a Zarr store but for the shapes of its chunks, and the samples of each of its arrays."""
    import json

    import zarr

    found = {}
    for file in path.rglob("zarr.json"):
        metadata = json.loads(file.read_text())
        samples = zarr.open_array(file.parent)[...] if metadata.pop("chunk_grid", None) else None
        found[str(file.relative_to(path))] = metadata, samples
    return found


@pytest.mark.parametrize(
    ("output", "shape", "options"),
    [
        ("labels.ome.zarr", (30, 150, 275), {"chunks": (30, 64, 96)}),
        ("scan.ome.zarr:/labels/supervoxels", (20, 140, 301), {"chunks": (20, 67, 101)}),
        ("labels.zarr", (600, 1100), {"chunks": 530, "start_label": 0, "nodata": 33}),
        ("labels.ome.zarr", (3, 140, 150), {"frames": 0, "start_label": 0, "crop": "5:135,3:150"}),
    ],
)
def test_a_file_goes_to_the_store_that_one_process_writes(client, tmp_path, output, shape, options):
    pytest.importorskip("zarr")
    options = options | {"segment_size": 6, "max_num_iter": 2}
    chunks = options.pop("chunks", None)
    for folder in tmp_path / "one", tmp_path / "many":
        folder.mkdir()
        slic_rs.write_image(folder / "scan.ome.zarr", patches(shape), voxel_size=[0.5] * len(shape), unit="um")
    slic_rs.write_labels(
        tmp_path / "one" / output, slic_rs.segment(slic_rs.open_image(tmp_path / "one/scan.ome.zarr"), **options)
    )
    with dask.config.set(scheduler=client):
        on_dask.segment_file(tmp_path / "many/scan.ome.zarr", tmp_path / "many" / output, chunks=chunks, **options)
    np.testing.assert_equal(stored(tmp_path / "many"), stored(tmp_path / "one"))


@pytest.mark.parametrize(("hole", "dtype"), [(np.nan, None), (1, None), (np.nan, "i2"), (1, "u2")])
def test_labels_from_zero_are_signed_only_if_a_sample_is_missing(tmp_path, hole, dtype):
    pytest.importorskip("zarr")
    image = patches((70, 90), "f4")
    image[10:20, 50:60] = hole
    slic_rs.write_image(tmp_path / "scan.tif", image)
    options = {"segment_size": 4, "start_label": 0}
    result = slic_rs.segment(slic_rs.open_image(tmp_path / "scan.tif"), **options)
    slic_rs.write_labels(tmp_path / "one.zarr", result, dtype=dtype)
    on_dask.segment_file(tmp_path / "scan.tif", tmp_path / "many.zarr", chunks=40, dtype=dtype, **options)
    np.testing.assert_equal(stored(tmp_path / "many.zarr"), stored(tmp_path / "one.zarr"))
    assert slic_rs.read_image(tmp_path / "many.zarr").min() == (-1 if np.isnan(hole) else 0)


def test_a_level_may_have_fewer_samples_than_there_are_blocks(tmp_path):
    pytest.importorskip("zarr")
    slic_rs.write_image(tmp_path / "scan.tif", patches((6, 4200)))
    options = {"segment_size": 2, "max_num_iter": 1, "enforce_connectivity": False}
    slic_rs.write_labels(
        tmp_path / "one.ome.zarr", slic_rs.segment(slic_rs.open_image(tmp_path / "scan.tif"), **options)
    )
    on_dask.segment_file(tmp_path / "scan.tif", tmp_path / "many.ome.zarr", chunks=(6, 45), **options)
    np.testing.assert_equal(stored(tmp_path / "many.ome.zarr"), stored(tmp_path / "one.ome.zarr"))


def test_a_mask_and_a_crop_give_the_commands_store_again_and_again(tmp_path):
    pytest.importorskip("zarr")
    slic_rs.write_image(tmp_path / "mask.tif", disc((150, 140)).astype("u1"))
    options = {"segment_size": 5, "mask": tmp_path / "mask.tif", "crop": "10:140,3:130", "level": 0}
    for name, run in [("one", slic_rs.segment_file), ("many", on_dask.segment_file)]:
        scan = tmp_path / f"{name}.ome.zarr"
        slic_rs.write_image(scan, patches((150, 140)))
        run(scan, tmp_path / f"{name}.zarr", **options)
    np.testing.assert_equal(stored(tmp_path / "many.zarr"), stored(tmp_path / "one.zarr"))
    for _ in range(2):
        assert said(lambda: on_dask.segment_file(scan, f"{scan}:/labels/a", segment_size=5)) == []


def test_a_store_is_found_from_another_folder_or_refused(client, tmp_path, monkeypatch):
    zarr = pytest.importorskip("zarr")
    monkeypatch.chdir(tmp_path)
    image = patches((60, 60))
    array = zarr.create_array("relative.zarr", data=image, chunks=(30, 30))
    labels = on_dask.segment(array, segment_size=3).compute(scheduler=client)
    np.testing.assert_array_equal(labels, slic_rs.segment(image, segment_size=3).labels)
    with pytest.raises(slic_rs.FileError, match=r"relative\.zarr/?: a worker cannot see it"):
        on_dask.segment(da.from_array(array), segment_size=3).compute(scheduler=client)


@pytest.mark.parametrize("chunks", [(1, 30, 30), (2, 60, 60)])
def test_an_error_names_its_frame(chunks):
    mask = np.ones((4, 60, 60), bool)
    mask[3] = False
    with pytest.raises(slic_rs.InputError, match=r"^frame 3: the mask is empty"):
        on_dask.segment(da.from_array(patches((4, 60, 60)), chunks), mask=mask, frames=0, segment_size=3).compute()


def test_a_file_job_that_fails_writes_nothing(tmp_path):
    image = patches((60, 60), "f4")
    scan, labels = tmp_path / "scan.zarr", tmp_path / "labels.zarr"
    slic_rs.write_image(scan, image)
    on_dask.segment_file(scan, labels, segment_size=3, chunks=30)
    before = slic_rs.read_image(labels)
    with pytest.raises(slic_rs.InputError, match="the mask is empty"):
        on_dask.segment_file(scan, labels, segment_size=3, chunks=30, mask=np.zeros((60, 60), bool))
    with pytest.raises(slic_rs.InputError, match=r"labels\.zarr: the label \d+ does not fit u8"):
        on_dask.segment_file(scan, labels, segment_size=3, chunks=30, dtype="u1")
    with pytest.raises(slic_rs.InputError, match="would replace an input"):
        on_dask.segment_file(scan, scan, overwrite=True)
    with pytest.raises(slic_rs.InputError, match="only Zarr is written by several processes"):
        on_dask.segment_file(scan, tmp_path / "labels.tif")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels.zarr", "scan.zarr"]
    np.testing.assert_array_equal(slic_rs.read_image(labels), before)
    np.testing.assert_array_equal(slic_rs.read_image(scan), image)


def test_a_data_array_brings_its_names(client):
    xarray = pytest.importorskip("xarray")
    coordinates = {"depth": np.arange(12) * 3.0, "y": np.arange(70) * 1.0, "x": np.arange(80) * 1.0}
    image = xarray.DataArray(patches((12, 70, 80, 2)), coordinates, dims=("depth", "y", "x", "band"))
    options = {"channel_axis": "band", "segment_size": 4, "max_num_iter": 2}
    labels = on_dask.segment(image.chunk(y=35, x=40), **options)
    assert labels.data.npartitions == 4
    xarray.testing.assert_identical(labels.compute(scheduler=client), slic_rs.segment(image, **options).labels)


def test_the_page_on_clusters(tmp_path, monkeypatch):
    zarr = pytest.importorskip("zarr")
    page = (Path(__file__).parents[2] / "docs/clusters.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    in_place = zarr.open_array("scan.ome.zarr/labels/supervoxels/0")[...]
    np.testing.assert_array_equal(in_place, slic_rs.segment(names["scan"], segment_size=4).labels)
    assert (zarr.open_array("dense.zarr")[...] == (names["scan"] > 0.5)).mean() > 0.95


@pytest.mark.parametrize("seed", range(CASES // 5))
def test_regions_are_those_of_the_whole(client, seed):
    rng = np.random.default_rng(seed)
    shape, frames = [((50, 60), None), ((20, 30, 25), None), ((20, 2, 30), 1), ((12, 14, 16, 2), -1)][seed % 4]
    labels = (patches(shape, seed=seed) // 6).astype(["u1", "i4", "u8"][seed % 3]) * 7
    grey, colour = patches(shape, "f4", seed + 1) / 7, np.moveaxis(patches(shape, "u2", seed + 2, channels=2), -1, 0)
    options = {"background": [0, None, 14][seed % 3], "frames": frames, "spacing": 0.3}
    expected = slic_rs.regions(labels, **options)
    with dask.config.set(scheduler=client):
        found = on_dask.regions(da.from_array(labels, random_chunks(rng, shape)), **options)
        images = {"features": {"colour": colour}, "axes": True, "channel_axis": 0}
        table = found.table(da.from_array(grey, random_chunks(rng, shape)), **images)
        np.testing.assert_equal(table, expected.table(grey, **images))
        np.testing.assert_equal(dataclasses.asdict(found.adjacency()), dataclasses.asdict(expected.adjacency()))
        np.testing.assert_equal(found.pool(grey, reduce="sum"), expected.pool(grey, reduce="sum"))
        for values in rng.random(len(found)) < 0.5, expected.pool(colour, channel_axis=0):
            painting, whole = found.paint(values, 1), expected.paint(values, 1)
            assert (painting.shape, painting.dtype) == (whole.shape, whole.dtype)
            np.testing.assert_array_equal(painting.compute(), whole)
        np.testing.assert_array_equal(found.relabel(0).compute(), expected.relabel(0))


def test_the_outside_of_labels_that_start_at_zero_is_the_background():
    labels = da.from_array(np.array([[0, 0, 1], [2**32 - 1, 2, 2]], np.uint32), 2)
    assert on_dask.regions(labels).ids.tolist() == [0, 1, 2]


def test_regions_refuse_what_they_cannot_do():
    labels = da.from_array(np.array([[1, 1, 2], [0, 3, 3]]), 2)
    found = on_dask.regions(labels)
    with pytest.raises(slic_rs.InputError, match="there are 3 regions"):
        found.paint([1, 2])
    with pytest.raises(slic_rs.InputError, match=r"the image has shape \(3, 3\)"):
        found.pool(np.zeros((3, 3)))
    with pytest.raises(NotImplementedError, match="majority cannot be used with Dask"):
        found.majority(labels)
    with pytest.raises(slic_rs.InputError, match="only the background may be negative"):
        on_dask.regions(-labels)
    with pytest.raises(slic_rs.InputError, match="must be whole numbers"):
        on_dask.regions(labels / 2)


def test_query_planning_is_refused_by_name():
    printed = run_python("""
        import dask
        dask.config.set({"array.query-planning": True})
        import numpy as np, slic_rs, slic_rs.dask
        for call in slic_rs.dask.segment, slic_rs.dask.regions:
            try:
                call(np.ones((9, 9), int))
            except slic_rs.OptionError as error:
                print(error)
    """)
    assert printed.count("array.query-planning") == 2
