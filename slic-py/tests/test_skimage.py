"""`slic_rs.slic` beside scikit-image's."""

import inspect
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import segmentation
from support import disc, patches, photo

import slic_rs

GREY = {"channel_axis": None, "compactness": 0.1}
SLICE, VOLUME = patches((40, 50)), patches((14, 20, 24), np.int16)
WITH_NAN, WITH_INFINITY = (np.where(disc((40, 50)), SLICE, value) for value in (np.nan, -np.inf))


def test_the_signature_is_theirs_with_keywords_added():
    theirs, ours = (list(inspect.signature(f).parameters.values()) for f in (segmentation.slic, slic_rs.slic))
    assert [(p.name, p.kind, p.default) for p in ours[: len(theirs)]] == [(p.name, p.kind, p.default) for p in theirs]
    assert {p.name: p.kind for p in ours[len(theirs) :]} == dict.fromkeys(["mode", "device"], theirs[-1].KEYWORD_ONLY)


CASES = {
    "defaults": (photo(), {}),
    "channels first": (np.moveaxis(photo(), -1, 0), {"channel_axis": 0, "n_segments": 30}),
    "no lab": (photo(), {"convert2lab": 0, "compactness": 0.2, "enforce_connectivity": 0}),
    "five channels": (patches((30, 30), channels=5), {"compactness": 0.2, "slic_zero": True}),
    "blur": (SLICE, {**GREY, "sigma": 1.5, "spacing": (1, 2)}),
    "blur for each axis": (SLICE, {**GREY, "sigma": np.array([0, 2])}),
    "negative blur": (SLICE, {**GREY, "sigma": -1}),
    "volume": (VOLUME, {**GREY, "n_segments": np.int64(20), "spacing": [2, 1, 1], "max_num_iter": 3}),
    "four axes without a channel axis": (patches((9, 12, 14), channels=3), GREY),
    "mask": (SLICE, {**GREY, "mask": disc((40, 50)), "n_segments": 12}),
    "mask of floats from 0": (photo(), {"mask": disc((48, 64)) * 0.25, "n_segments": 12, "start_label": 0}),
    "mask as a list": (SLICE, {**GREY, "mask": disc((40, 50)).tolist(), "n_segments": 5}),
    "masked NaN": (WITH_NAN, {**GREY, "mask": disc((40, 50)), "n_segments": 9}),
    "a fraction that moves the grid": (SLICE, {**GREY, "n_segments": 2000 / 15.99}),
    "flat": (np.zeros((20, 20)), GREY),
    "bool": (SLICE > 60, GREY),
    **{str(dtype): (SLICE.astype(dtype), GREY) for dtype in ["i1", ">u2", "u8", "f2", "f4", ">f8", np.longdouble]},
}


@pytest.mark.parametrize(("image", "options"), CASES.values(), ids=CASES)
def test_the_labels_are_theirs(image, options, device):
    expected = segmentation.slic(image, **options)
    assert_array_equal(slic_rs.slic(image, **options, device=device), expected, strict=True)


def test_positional_arguments():
    arguments = photo(), 20, 5.0, 4, 1, (1, 2), True, True, 0.2, 2, True, 0, disc((48, 64))
    assert_array_equal(slic_rs.slic(*arguments), segmentation.slic(*arguments), strict=True)


def test_many_labels_are_widened_with_their_sign():
    image, mask = patches((600, 700)), disc((600, 700))
    labels = slic_rs.slic(image, mask=mask, start_label=0, mode="fast", n_segments=9000, **GREY)
    their_way = {"merge": "skimage", "range": "minmax", **GREY}
    expected = slic_rs.segment(image, n_segments=9000, mask=mask, start_label=0, **their_way).labels
    assert_array_equal(labels, np.where(mask, expected.astype(np.int64), -1), strict=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sigma", {"sigma": [1, 3, 0.5], "spacing": [1, 2]}),
        ("spacing", {"spacing": [3, 1, 2], "sigma": 1}),
        ("spacing", {"spacing": [3, 1, 2], "sigma": [1, 0], "mask": disc((48, 64)), "n_segments": 10}),
    ],
)
def test_three_values_in_2d_warn(name, options):
    labels = []
    for slic in (segmentation.slic, slic_rs.slic):
        with pytest.warns(FutureWarning, match=f"Input image is 2D: {name} number of elements must be 2") as seen:
            labels.append(slic(photo(), **options))
        assert slic is segmentation.slic or seen[0].filename == __file__
    assert_array_equal(*labels, strict=True)


@pytest.mark.parametrize(
    ("image", "options", "error", "phrase"),
    [
        (SLICE, {}, ValueError, "channel_axis=-1 indicates multichannel"),
        (WITH_NAN, GREY, ValueError, "unmasked NaN values in image are not supported"),
        (WITH_INFINITY, GREY, ValueError, "unmasked infinite values in image are not supported"),
        (VOLUME, {"convert2lab": True}, ValueError, "Lab colorspace conversion requires a RGB image."),
        (photo(), {"start_label": 2}, ValueError, "start_label should be 0 or 1."),
        (photo(), {"mask": np.ones((1, 64))}, ValueError, "image and mask should have the same shape."),
        (photo(), {"spacing": 2}, TypeError, "spacing must be None or iterable."),
        (photo(), {"spacing": [1]}, ValueError, "Input image is 2D, but spacing has 1 elements (expected 2)."),
        (VOLUME, {**GREY, "spacing": [1, 1]}, ValueError, "Input image is 3D, but spacing has 2 elements (expected 3)"),
        (VOLUME, {**GREY, "sigma": [1, 1]}, ValueError, "Input image is 3D, but sigma has 2 elements (expected 3)."),
        (photo(), {"channel_axis": 3}, ValueError, "out of bounds"),
    ],
)
def test_the_errors_are_theirs(image, options, error, phrase):
    for slic in (segmentation.slic, slic_rs.slic):
        with pytest.raises(error, match=re.escape(phrase)):
            slic(image, **options)


@pytest.mark.parametrize("mode", ["thick", "inner", "outer", "subpixel"])
def test_boundaries_are_theirs(mode):
    # With int64, their outer mode overflows.
    labels = slic_rs.slic(SLICE, 12, mask=disc((40, 50)), **GREY).astype(np.int32)
    assert_array_equal(slic_rs.find_boundaries(labels, 2, mode), segmentation.find_boundaries(labels, 2, mode))


def test_boundaries_are_drawn_on_a_copy():
    labels, image = np.array([[1, 1, 2]]), np.array([[10, 20, 30]], np.uint8)
    assert slic_rs.draw_boundaries(image, labels).tolist() == [[[10, 10, 10], [20, 20, 20], [255, 214, 0]]]
    assert slic_rs.draw_boundaries(image / 100, labels, [1], mode="thick").tolist() == [[[0.1], [1], [1]]]
    assert image.tolist() == [[10, 20, 30]]
    with pytest.raises(slic_rs.InputError, match=r"need \(1, 3, 3\)"):
        slic_rs.draw_boundaries(image.T, labels)
    with pytest.raises(slic_rs.OptionError, match="from 0 to 1"):
        slic_rs.draw_boundaries(image, labels, (255, 0, 0))
