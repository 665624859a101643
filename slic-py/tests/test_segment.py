"""`segment` and `Engine`: options, results and refusals."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import disc, patches, photo, run_command

import slic_rs
from slic_rs import InputError, OptionError, SlicWarning, _native, segment

STACK = np.stack([np.roll(photo(), 3 * shift, 1) for shift in range(5)])

# Each option, beside the flags that say the same. Those before it are what it needs to make a difference.
OPTIONS = [
    ({"n_segments": 20}, "--n-segments 20"),
    ({"segment_size": (6, 12)}, "--segment-size 6,12"),
    ({"compactness": 30}, "--compactness 30"),
    ({"max_num_iter": 2}, "--max-num-iter 2"),
    ({"sigma": 2}, "--sigma 2"),
    ({"spacing": np.array([1, 3])}, "--spacing 1,3"),
    ({"convert2lab": np.False_}, "--convert2lab false"),
    ({"enforce_connectivity": False}, "--enforce-connectivity false"),
    ({"min_size_factor": 0.9}, "--min-size-factor 0.9"),
    ({"max_size_factor": 0.8}, "--max-size-factor 0.8"),
    ({"slic_zero": True}, "--slic-zero"),
    ({"start_label": 0}, "--start-label 0"),
    ({"channel_axis": None}, "--channel-axis none"),
    ({"nodata": 60}, "--nodata 60"),
    ({"merge": "skimage"}, "--merge skimage"),
    ({"refine": True}, "--refine"),
    ({"range": (20, 200)}, "--range 20,200"),
    ({"range": "p20,p80"}, "--range p20,p80"),
    ({"range": "p20,p80", "range_per_channel": True}, "--range p20,p80 --range-per-channel"),
    ({"crop": (np.s_[5:], (10, -14))}, "--crop 5:,10:-14"),
    ({"channels": [2, 0]}, "--channels 2,0"),
    ({"channel_weights": [1, 0, 2]}, "--channel-weights 1,0,2"),
    ({"frames": 0}, "--frames 0"),
    ({"frames": 0, "track": True}, "--frames 0 --track"),
]


@pytest.mark.parametrize(("options", "flags"), OPTIONS, ids=[flags for _, flags in OPTIONS])
def test_an_option_does_what_its_flag_does(options, flags, tmp_path):
    image = STACK if "frames" in options else photo()
    np.save(tmp_path / "image.npy", image)
    run_command("segment", tmp_path / "image.npy", "-o", tmp_path / "labels.npy", "--device", "cpu", *flags.split())
    labels = segment(image, **options).labels
    assert_array_equal(labels, np.load(tmp_path / "labels.npy"))
    assert not np.array_equal(labels, segment(image, **dict(list(options.items())[:-1])).labels)


def test_every_option_is_listed_and_tested():
    assert {name for options, _ in OPTIONS for name in options} | {"mode"} == set(slic_rs.Options.__annotations__)
    assert sorted(_native.Options.names()) == sorted(slic_rs.Options.__annotations__)
    for name in slic_rs.Options.__annotations__:
        assert re.search(rf"\b{name}(, \w+)? :", slic_rs.Options.__doc__)
        segment(photo(), **{name: "auto" if name == "channel_axis" else None})


def test_exact_mode_is_that_of_slic():
    options = {"mask": disc((48, 64)), "n_segments": 10}
    assert_array_equal(segment(photo(), mode="exact", **options).labels, slic_rs.slic(photo(), **options))
    assert not np.array_equal(segment(photo(), mode="fast", **options).labels, slic_rs.slic(photo(), **options))


def test_the_result(device):
    mask = disc((48, 64))
    result = segment(photo(), mask=mask, n_segments=12, keep_centres=True, time_stages=True, device=device)
    assert (result.labels.dtype, result.labels.flags.writeable) == (np.uint32, True)
    assert_array_equal(result.labels > 0, mask)
    assert_array_equal(result.labels, segment(photo(), mask=mask, n_segments=12, device="cpu").labels)
    summary = result.summary
    assert result.count == summary.count == result.labels.max()
    assert (summary.device, summary.seeded, summary.outside_label, summary.channel_axis) == (device, 12, 0, 2)
    assert (summary.used_lab, summary.compactness) == (True, 10)
    assert summary.range == (photo()[mask].min(), photo()[mask].max())
    assert summary.stage_times["assign"] > 0
    assert (result.centres.positions.shape, result.centres.colours.shape) == ((12, 2), (12, 3))


def test_centres_continue_a_job():
    first = segment(photo(), max_num_iter=2, keep_centres=True)
    assert_array_equal(
        segment(photo(), max_num_iter=3, seeds=first.centres).labels, segment(photo(), max_num_iter=5).labels
    )
    assert segment(photo(), seeds=[[24, 10], [24, 50]]).summary.seeded == 2
    with pytest.raises(AttributeError, match="keep_centres=True"):
        segment(photo()).centres  # noqa: B018


def test_each_frame_has_a_summary():
    result = segment(STACK, frames=0, keep_centres=True)
    assert [frame.count for frame in result.summary.frames] == result.labels.max((1, 2)).tolist()
    assert_array_equal(
        result.summary.frames[1].centres.positions, segment(STACK[1], keep_centres=True).centres.positions
    )


def test_results_and_engines_can_be_pickled():
    engine = pickle.loads(pickle.dumps(slic_rs.Engine("cpu", threads=3)))
    assert engine.device_name.startswith("3 threads")
    result = engine.segment(photo(), keep_centres=True)
    copy = pickle.loads(pickle.dumps(result))
    assert_array_equal(copy.labels, result.labels)
    assert_array_equal(copy.centres.positions, result.centres.positions)
    assert engine.segment(photo(), seeds=copy.centres).summary.seeded == len(copy.centres.positions)


def test_an_engine_keeps_its_memory_until_told(device):
    engine = slic_rs.Engine(device)
    assert (engine.device, engine.memory_held) == (device, 0)
    labels = engine.segment(photo()).labels
    assert engine.memory_held > 0
    engine.release_memory()
    assert engine.memory_held == 0
    assert_array_equal(engine.segment(photo()).labels, labels)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda image: image[::-1, :, ::-1],
    "stepped": lambda image: image[::2, 1::3],
    "broadcast": lambda image: np.broadcast_to(image[..., :1], image.shape),
    "big-endian": lambda image: image.astype(">u2"),
    "unaligned": lambda image: np.frombuffer(b"0" + image.astype("f4").tobytes(), "f4", offset=1).reshape(image.shape),
    "field": lambda image: np.rec.fromarrays([image, image.astype("u2")]).f1,
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout(layout, device):
    image = layout(photo())
    plain = np.array(image, np.asarray(image).dtype.newbyteorder("="), order="C")
    assert_array_equal(segment(image, device=device).labels, segment(plain, device="cpu").labels)


@pytest.mark.parametrize(("dtype", "order"), [("u4", "C"), ("i4", "C"), ("u4", "F"), ("i8", "C"), (">u4", "C")])
def test_out(dtype, order):
    out, options = np.zeros((48, 64), dtype, order), {"mask": disc((48, 64)), "start_label": 0}
    assert segment(photo(), out=out, **options).labels is out
    expected = segment(photo(), **options).labels
    assert_array_equal(out, expected.view("i4") if "i" in dtype else expected)


def test_a_warning_names_arguments_and_the_callers_line():
    outlier = patches((256, 256), np.float32)
    outlier[0, 0] = 1e9
    with pytest.warns(SlicWarning, match='range="p0.1,p99.9"') as seen:
        result = segment(outlier, range="minmax", compactness=0.1)
    assert (seen[0].filename, result.summary.warnings) == (__file__, [str(seen[0].message)])
    with pytest.warns(SlicWarning, match='merge="similar"') as seen:
        slic_rs.Engine().segment(np.random.default_rng(0).random((64, 64)), compactness=0.001, merge="skimage")
    assert seen[0].filename == __file__


SHARED = patches((48, 64), np.uint32)


@pytest.mark.parametrize(
    ("arguments", "error", "phrase"),
    [
        ({"segments": 5}, TypeError, "unexpected keyword argument 'segments'"),
        ({"n_segments": 0}, OptionError, "n_segments is 0"),
        ({"n_segments": -3}, OptionError, "n_segments is -3"),
        ({"n_segments": np.nan}, OptionError, "n_segments is nan"),
        ({"n_segments": "many"}, TypeError, "n_segments is 'many'"),
        ({"max_num_iter": 2.5}, TypeError, "max_num_iter is 2.5"),
        ({"sigma": [1, 2, 3]}, OptionError, "one for each of the 2 spatial axes"),
        ({"slic_zero": "no"}, TypeError, "True or False"),
        ({"mode": "quick"}, OptionError, "'fast' or 'exact'"),
        ({"range": "p1"}, OptionError, "range is 'p1'"),
        ({"crop": np.s_[::2, :]}, OptionError, "no step"),
        ({"mode": "exact", "nodata": 0}, OptionError, "exact mode refuses nodata"),
        ({"device": "tpu"}, OptionError, "device is tpu"),
        ({"device": "cuda:99"}, slic_rs.DeviceUnavailableError, ""),
        ({"threads": 0}, OptionError, "threads is 0"),
        ({"memory_limit": "lots"}, OptionError, "memory_limit is 'lots'"),
        ({"memory_limit": 100}, MemoryError, "memory limit"),
        ({"progress": "yes"}, TypeError, "progress is 'yes'"),
        ({"image": np.zeros((0, 5))}, InputError, "is empty"),
        ({"image": None}, TypeError, "the type object"),
        ({"image": 3.0}, InputError, "must have 2 or 3 spatial axes"),
        ({"image": "cat.png"}, TypeError, "open_image"),
        ({"image": np.zeros((5, 5), complex)}, TypeError, "the type complex128"),
        ({"image": np.full((5, 5), np.nan)}, InputError, "(mask) or a nodata value (nodata=numpy.nan)"),
        ({"mask": np.ones((4, 4))}, InputError, "the mask has shape"),
        ({"seeds": [1, 2]}, InputError, "a row for each seed"),
        ({"seeds": [[1, 200]]}, InputError, "outside the image"),
        ({"out": np.zeros((4, 4), "u4")}, InputError, "out has shape (4, 4)"),
        ({"out": np.zeros((48, 64), "u2")}, TypeError, "cannot hold"),
        ({"out": np.broadcast_to(np.uint32(0), (48, 64))}, InputError, "read-only"),
        ({"out": "labels.npy"}, TypeError, "out is a str"),
        ({"image": SHARED, "out": SHARED[::-1]}, InputError, "shares memory"),
    ],
)
def test_refusals(arguments, error, phrase):
    with pytest.raises(error, match=re.escape(phrase) or None):
        segment(**{"image": photo(), **arguments})


def test_without_a_gpu_the_cpu_says_why(no_gpu):
    with pytest.raises(slic_rs.DeviceUnavailableError) as refusal:
        slic_rs.Engine("cuda")
    engine = slic_rs.Engine()
    assert engine.fallback_reason == str(refusal.value)
    assert engine.segment(photo()).summary.fallback_reason == str(refusal.value)


def test_auto_tries_the_gpu_once_the_work_pays_for_it():
    program = """
import numpy as np, slic_rs
image = np.random.default_rng(0).integers(0, 255, (256, 256), np.uint8)
for call in range(200):
    summary = slic_rs.segment(image, max_num_iter=40, threads=1).summary
    if "too little" not in (summary.fallback_reason or ""):
        break
    assert summary.device == "cpu"
print(call)
"""
    calls = int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True, text=True).stdout)
    assert 10 < calls < 100


@pytest.mark.gpu
def test_regions_that_began_on_the_cpu_follow_an_image_to_the_gpu():
    pytest.importorskip("torch")
    program = """
import numpy as np, slic_rs, torch
image = np.random.default_rng(0).random((90, 70), np.float32)
result = slic_rs.segment(image, n_segments=40)
assert result.summary.device == "cpu"
regions = slic_rs.regions(result.labels)
sizes, means = regions.shapes().sizes, regions.intensities(image).mean
assert np.array_equal(regions.intensities(torch.from_numpy(image).cuda()).mean, means)
assert np.array_equal(regions.shapes().sizes, sizes)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
