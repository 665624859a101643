"""The jobs from file to file are the command's."""

import json
import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from support import disc, patches, run_command

import slic_rs
from slic_rs import OptionError, SlicWarning, _file_jobs

SCAN = patches((12, 30, 40), np.uint16)
# What differs from run to run.
MEASURED = ("elapsed_ms", "peak_host_bytes", "device_name", "fallback_reason")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    slic_rs.write_image("scan.tif", SCAN, voxel_size=[2, 1, 1], unit="um")
    slic_rs.write_image("stain.tif", SCAN[::-1], voxel_size=[2, 1, 1], unit="um")
    np.save("mask.npy", disc(SCAN.shape))
    np.save("seeds.npy", [[5.0, 10, 10], [5, 20, 30]])
    slic_rs.segment_file("scan.tif", "labels.tif", segment_size=6)
    slic_rs.regions_file("scan.tif", "labels.tif", "table.csv")
    Path("out").mkdir()


READING = {"series": 1, "level": 0, "alpha": "ignore"}, "--series 1 --level 0 --alpha ignore"
ON_LABELS = {"background": 3, "channel_axis": None, "nodata": 7}, "--background 3 --channel-axis none --nodata 7"
MORE_FILES = {"add_channel": ["stain.tif"]}, "--add-channel stain.tif"
VIEW = {"slice": {"z": 3}, "zoom": 2, "draw": ["means", "boundaries"]}, "--slice z=3 --zoom 2 --draw means,boundaries"

# Each job's files, and sets of keywords beside the flags that say the same.
CASES = [
    ("segment", "scan.tif -o out/a.nii", [READING, ({"segment_size": np.float32(5)}, "--segment-size 5")]),
    ("segment", "scan.tif -o out/a.tif", [VIEW, ({"overlay": Path("out/a.png")}, "--overlay out/a.png")]),
    (
        "segment",
        "scan.tif -o out/a.tif",
        [
            ({"mask": "mask.npy", "seeds": "seeds.npy"}, "--mask mask.npy --seeds seeds.npy"),
            ({"centres": "out/c.npy", "overwrite": True}, "--centres out/c.npy --overwrite"),
        ],
    ),
    (
        "regions",
        "scan.tif labels.tif -o out/a.csv",
        [
            READING,
            ON_LABELS,
            ({"spacing": "file", "axes": True, "hog_bins": 4}, "--spacing file --axes --hog-bins 4"),
            ({"features": {"m": "mask.npy"}, "majority": "mask.npy"}, "--feature m=mask.npy --majority mask.npy"),
            ({"edges": "out/e.csv", "contrast": True}, "--edges out/e.csv --contrast"),
            ({"mean_image": "out/m.tif"}, "--mean-image out/m.tif"),
        ],
    ),
    (
        "regions",
        "scan.tif labels.tif -o out/a.csv",
        [({"frames": "z", "offsets": "out/o.csv"}, "--frames z --offsets out/o.csv")],
    ),
    ("segment", "scan.tif -o out/a.tif", [MORE_FILES, ({"dtype": np.int16}, "--dtype i16")]),
    (
        "regions",
        "scan.tif labels.tif -o out/a.csv",
        [MORE_FILES, ({"perimeter": True, "channel_names": True}, "--perimeter --channel-names")],
    ),
    (
        "regions",
        "scan.tif labels.tif -o out/a.csv",
        [
            ({"scales": (1, 2.5), "neighbour_means": True}, "--scales 1,2.5 --neighbour-means"),
            ({"probabilities": "table.csv", "smoothing": 2}, "--probabilities table.csv --smoothing 2"),
            ({"classes": ["area", "intensity_mean"]}, "--classes area,intensity_mean"),
            ({"decimal": "point"}, "--decimal point"),
        ],
    ),
    (
        "outlines",
        "labels.tif -o out/a.fgb",
        [
            ({"slice": {"y": 7}, "simplify": 1.5, "background": None}, "--slice y=7 --simplify 1.5 --background none"),
            ({"table": "table.csv", "decimal": "point"}, "--table table.csv --decimal point"),
        ],
    ),
    ("outlines", "labels.tif -o out/a.geojson", [({"frame": {"z": -1}}, "--frame z=-1")]),
    (
        "coarsen",
        "scan.tif labels.tif -o out/a.tif",
        [MORE_FILES, ({"count": 5, "dtype": "u1"}, "--count 5 --dtype u8")],
    ),
    ("overlay", "scan.tif labels.tif -o out/a.png", [MORE_FILES]),
    ("coarsen", "scan.tif labels.tif -o out/a.tif", [READING, ON_LABELS, ({"count": 5}, "--count 5")]),
    (
        "coarsen",
        "scan.tif labels.tif -o out/a.tif",
        [({"threshold": 9.5, "frames": 0, "map": "out/m.csv"}, "--threshold 9.5 --frames 0 --map out/m.csv")],
    ),
    (
        "coarsen",
        "scan.tif labels.tif -o out/a.tif",
        [({"count": np.array([9, 3]), "linkage": "out/z.csv"}, "--count 9,3 --linkage out/z.csv")],
    ),
    ("coarsen", "scan.tif labels.tif -o out/a.tif", [({"markers": "mask.npy"}, "--markers mask.npy")]),
    (
        "components",
        "labels.tif -o out/a.tif",
        [
            ({"min_size": 9, "fill_holes": 20, "dtype": "u1"}, "--min-size 9 --fill-holes 20 --dtype u8"),
            ({"frames": "z", "background": 3, "nodata": 2}, "--frames z --background 3 --nodata 2"),
        ],
    ),
    (
        "paint",
        "labels.tif table.csv -o out/a.tif",
        [
            ({"column": "area", "fill": np.nan, "dtype": np.float32}, "--column area --fill nan --dtype f32"),
            ({"decimal": "point", "frames": "none", "nodata": 2}, "--decimal point --frames none --nodata 2"),
        ],
    ),
    (
        "overlay",
        "scan.tif labels.tif -o out/a.png",
        [READING, ON_LABELS, VIEW, ({"spacing": (3, 1, 1)}, "--spacing 3,1,1")],
    ),
]


def call(job, files, **keywords):
    return getattr(slic_rs, f"{job}_file")(*files.replace("-o ", "").split(), **keywords)


def taken_outputs():
    outputs = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    for name in outputs:
        Path("out", name).unlink()
    return outputs


@pytest.mark.filterwarnings("ignore::slic_rs.errors.SlicWarning")
@pytest.mark.parametrize(("job", "files", "parts"), CASES, ids=[job for job, _, _ in CASES])
def test_a_job_does_what_the_command_does(job, files, parts):
    keywords = {name: value for given, _ in parts for name, value in given.items()}
    flags = [flag for _, flags in parts for flag in flags.split()] + ["--json"] * (job != "overlay")
    said = run_command(job, *files.split(), *flags)
    expected = taken_outputs()
    report = call(job, files, **keywords)
    assert expected and taken_outputs() == expected
    for key, value in (json.loads(said) if job != "overlay" else {"output": "out/a.png"}).items():
        if key in ("notes", "warnings"):
            assert len(report[key]) == len(value) and not any("--" in text for text in report[key])
        elif key not in MEASURED:
            assert report[key] == value, key


def test_every_keyword_is_tested():
    for job in "segment", "regions", "coarsen", "components", "paint", "outlines", "overlay":
        known = set(getattr(_file_jobs, f"{job.title()}FileOptions").__annotations__)
        tested = {name for each, _, parts in CASES if each == job for given, _ in parts for name in given}
        elsewhere = {*slic_rs.Options.__annotations__} if job == "segment" else set()
        assert known - tested - elsewhere - {*_file_jobs.Running.__annotations__} <= {"frame"}


SIMPLEST = [
    ("segment", "scan.tif -o out/a.zarr", {}),
    ("regions", "scan.tif labels.tif -o out/a.csv", {}),
    ("coarsen", "scan.tif labels.tif -o out/a.h5", {"count": 4}),
    ("components", "labels.tif -o out/a.tif", {}),
    ("paint", "labels.tif table.csv -o out/a.tif", {"column": "area"}),
    ("outlines", "labels.tif -o out/a.fgb", {"slice": 3}),
    ("overlay", "scan.tif labels.tif -o out/a.png", {}),
]


@pytest.mark.parametrize(("job", "files", "keywords"), SIMPLEST, ids=[job for job, _, _ in SIMPLEST])
def test_progress_rises_and_can_cancel_to_the_last(job, files, keywords):
    def cancel_at_the_end(progress):
        seen.append(progress.fraction)
        assert (progress.stage, threading.current_thread()) == (job, threading.main_thread())
        if progress.fraction == 1:
            raise ZeroDivisionError

    seen = []
    with pytest.raises(ZeroDivisionError):
        call(job, files, progress=cancel_at_the_end, **keywords)
    assert len(seen) > 1 and seen == sorted(seen)
    assert not os.listdir("out")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")
def test_ctrl_c_cancels_and_leaves_nothing():
    """The job would run for a minute or more."""
    np.save("large.npy", patches((64, 256, 256)))
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        slic_rs.segment_file("large.npy", "out/a.zarr", max_num_iter=100_000)
    assert not os.listdir("out")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")
@pytest.mark.parametrize(
    "write",
    [lambda: slic_rs.segment_file("scan.tif", "out/a.zarr"), lambda: slic_rs.write_labels("out/a.zarr", SCAN)],
    ids=["segment_file", "write_labels"],
)
def test_a_wait_for_a_lock_is_told(write):
    import fcntl

    folder = os.open("out", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    # Warnings are errors here, so this one ends the wait.
    with pytest.raises(SlicWarning, match=r"waiting for another program's lock on the folder .*out"):
        write()
    os.close(folder)
    assert not os.listdir("out")


def test_errors_name_keywords():
    with pytest.raises(TypeError, match=r"paint_file\(\) got an unexpected keyword argument 'n_segments'"):
        slic_rs.paint_file("labels.tif", "table.csv", "out/a.tif", n_segments=3)
    with pytest.raises(OptionError, match="count"):
        slic_rs.coarsen_file("scan.tif", "labels.tif", "out/a.tif", count="many")
    with pytest.raises(OptionError, match="overwrite an input"):
        slic_rs.segment_file("scan.tif", "./scan.tif")
    with pytest.raises(FileNotFoundError, match=r"none\.tif"):
        slic_rs.segment_file("none.tif", "out/a.tif")
    with pytest.raises(slic_rs.OutOfMemoryError, match="memory"):
        slic_rs.segment_file("scan.tif", "out/a.tif", memory_limit=1000)
    slic_rs.write_image("out/raw.h5:/raw", SCAN)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        slic_rs.segment_file("scan.tif", "out/raw.h5:/raw")


def test_a_warning_is_pythons_and_has_the_callers_line():
    np.save("flat.npy", np.zeros((20, 20)))
    with pytest.warns(SlicWarning, match="constant") as seen:
        report = slic_rs.segment_file("flat.npy", "out/a.npy")
    assert (seen[0].filename, report["warnings"]) == (__file__, [str(seen[0].message)])
