"""`segment` takes the defaults that follow the data, and the stand-ins keep the labels of the first releases."""

import zlib

import numpy as np
import pytest
from support import disc, patches, photo

import slic_rs
from slic_rs import InputError, cuda_slic, segment, slic

NOISY = patches((60, 70), np.float32) + np.random.default_rng(0).integers(0, 150, (60, 70))
HOT = np.where(np.arange(NOISY.size).reshape(NOISY.shape) == 99, 1e5, NOISY)
THIN = patches((3, 40, 50))
GREY = {"channel_axis": None, "compactness": 0.1}


def test_the_summary_says_what_was_chosen():
    summary = segment(HOT).summary
    assert summary.merge == "similar" and summary.range[1] < 1000
    assert summary.noise > 0 and 0 < summary.blur <= 1 / 3 and summary.compactness != 0.1
    given = segment(NOISY, compactness=0.5, range="minmax", merge="skimage").summary
    assert (given.merge, given.noise, given.blur, given.compactness) == ("skimage", None, 0, 0.5)


@pytest.mark.parametrize("shape", [(3, 40, 50), (40, 50, 4), (9, 3, 40, 50)])
def test_an_ambiguous_shape_is_refused(shape):
    with pytest.raises(InputError, match=r"channel_axis.*frames|frames.*channel_axis"):
        segment(np.zeros(shape))


# Each call, and the CRC of its labels in release 77ba3c2.
STAND_INS = {
    "exact": (lambda: slic(HOT, **GREY), 1571970790),
    "fast": (lambda: slic(NOISY, mode="fast", **GREY), 488961452),
    "fast, with an outlier": (lambda: slic(HOT, mode="fast", channel_axis=None, compactness=1e-3), 1600631542),
    "fast, in colour": (lambda: slic(photo(), 30, mode="fast", mask=disc((48, 64))), 2708072579),
    "fast, unconnected": (lambda: slic(NOISY, mode="fast", enforce_connectivity=False, sigma=1, **GREY), 3208929083),
    "fast, on three planes": (lambda: slic(THIN, mode="fast", spacing=(4, 1, 1), **GREY), 528373618),
    "fast, with a short axis": (lambda: slic(patches((2, 40, 50), channels=3), mode="fast"), 1905074878),
    "cuda-slic": (lambda: cuda_slic.slic(NOISY, compactness=100), 2248180889),
    "cuda-slic in colour": (lambda: cuda_slic.slic(photo()), 4122758518),
    "cuda-slic on three planes": (lambda: cuda_slic.slic(THIN, compactness=20, multichannel=False), 2876919138),
    "cuda-slic with many channels": (lambda: cuda_slic.slic(THIN, 9), 184011144),
}


@pytest.mark.parametrize(("call", "crc"), STAND_INS.values(), ids=STAND_INS)
def test_the_stand_ins_keep_their_labels(call, crc):
    assert zlib.crc32(call().astype("<i8").tobytes()) == crc


def test_scikit_images_way_is_three_options_away():
    labels = segment(HOT, merge="skimage", range="minmax", compactness=1e-3).labels
    assert (labels == slic_rs.slic(HOT, mode="fast", channel_axis=None, compactness=1e-3)).all()
