"""Tables, graphs and paintings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import graph, measure
from support import disc, patches, photo, run_command

import slic_rs
from slic_rs import InputError, OptionError, regions, segment


def test_the_table_is_that_of_regionprops(device):
    labels = segment(photo(), mask=disc((48, 64)), n_segments=20).labels
    names = ["label", "area", "centroid", "bbox", "intensity_mean", "intensity_max", "axis_major_length"]
    table = regions(labels, spacing=(2, 1), device=device).table(photo(), axes=True)
    for name, column in measure.regionprops_table(labels, photo(), names, spacing=(2, 1)).items():
        assert_allclose(table[name], column, rtol=1e-12, err_msg=name)


@pytest.mark.parametrize("frames", [None, 0])
def test_the_table_is_that_of_the_command(frames, tmp_path):
    scan, colours = patches((6, 20, 24)), patches((6, 20, 24), channels=2)
    arrays = {"scan": scan, "labels": segment(scan, n_segments=9, frames=frames).labels, "c": colours, "s": scan // 50}
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
    flags = f"scan.npy labels.npy -o t.csv --feature c=c.npy --majority s.npy --axes --hog-bins 4 --frames {frames}"
    run_command("regions", *flags.lower().split(), folder=tmp_path)
    found = regions(arrays["labels"], frames=frames)
    table = found.table(scan, features={"c": colours}, majority=arrays["s"], axes=True, hog_bins=4)
    expected = pd.read_csv(tmp_path / "t.csv", dtype=str).map(float)
    pd.testing.assert_frame_equal(pd.DataFrame(table), expected, check_dtype=False, check_exact=True)


def test_the_parts_of_the_table():
    found, scribbles = regions(segment(photo(), n_segments=12)), patches((48, 64)) // 40
    table = found.table(photo(), axes=True, hog_bins=3, majority=scribbles)
    channels_first = np.moveaxis(photo(), -1, 0)
    assert_array_equal(found.shapes().centroids[:, 1], table["centroid-1"])
    assert_array_equal(found.principal_axes().lengths[:, 1], table["axis_minor_length"])
    assert_array_equal(found.intensities(channels_first, channel_axis=0).std[:, 2], table["intensity_std-2"])
    assert_array_equal(found.pool(photo())[:, 1], table["intensity_mean-1"])
    assert_array_equal(found.gradient_histograms(photo(), 3)[:, 2], table["hog-2"])
    assert_array_equal(found.majority(scribbles).shares, table["majority_share"])


@pytest.mark.parametrize("reduce", ["mean", "sum", "max"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32])
def test_pooling_is_numpys_on_any_grid(reduce, dtype, device):
    found = regions(segment(photo(), n_segments=12), device=device)
    coarse = (patches((12, 16), np.int64, channels=5) - 50).astype(dtype)
    fine = coarse.repeat(4, 0).repeat(4, 1)
    labels = found.relabel(0)
    expected = [getattr(fine[labels == row].astype(float), reduce)(0) for row in range(len(found))]
    for features in fine, coarse, np.moveaxis(fine, -1, 0):
        assert_allclose(found.pool(features, reduce=reduce), expected, rtol=1e-15, atol=1e-14)
    with pytest.raises(InputError, match="fit with the channels on axis 0 or last; give channel_axis"):
        found.pool(coarse[..., :2])


def test_a_stack_is_pooled_and_painted_with_padding():
    found = regions([[[1, 1, 2]], [[5, 5, 5]]], frames=0)
    values, mask = found.pool([[[1, 3, 4]], [[1, 2, 6]]], padded=True)
    assert (values[..., 0].tolist(), mask.tolist()) == ([[2, 4], [3, 0]], [[True, True], [True, False]])
    assert found.paint(values, channel_axis=1).tolist() == [[[[2, 2, 4]]], [[[3, 3, 3]]]]


@pytest.mark.parametrize("dtype", ["uint32", np.int32, np.int64])
def test_labels_come_in_the_type_that_is_asked_for(dtype):
    options = {"mask": disc((48, 64)), "start_label": 0}
    expected = segment(photo(), **options).labels.view(np.int32).astype(dtype)
    assert_array_equal(segment(photo(), dtype=dtype, **options).labels, expected, strict=True)
    with pytest.raises(OptionError, match="dtype is uint8, but must be uint32, int32 or int64"):
        segment(photo(), dtype="uint8")


def test_adjacency_is_that_of_a_rag():
    labels = segment(photo(), n_segments=20).labels * 3
    found = regions(labels)
    pairs = sorted(sorted(edge) for edge in graph.RAG(labels, connectivity=1).edges)
    assert found.ids[found.adjacency().edges].tolist() == pairs
    assert found.adjacency().contacts.sum() == sum((np.diff(labels, axis=axis) != 0).sum() for axis in (0, 1))


def test_edges_are_weighed_by_an_image(device):
    edges = regions([[1, 1, 2], [1, 1, 2]], device=device).adjacency([[0, 8, 9], [0, 8, 11]])
    assert (edges.colour_differences.tolist(), edges.boundary_contrasts.tolist()) == ([6], [2])


@pytest.mark.parametrize("out", [None, np.zeros((48, 64, 2), np.int32)])
def test_a_segmentation_brings_its_background_and_frames(out):
    stack = np.moveaxis(np.stack([photo(0), photo(1)], -1), 2, 0)
    result = segment(stack, channel_axis=0, frames=3, start_label=0, mask=disc((48, 64)), out=out)
    found = regions(result)
    assert len(found) == result.count and found.ids[0] == 0
    assert np.diff(found.frame_offsets).tolist() == [frame.count for frame in result.summary.frames]


def test_painting(device):
    found = regions([[7, 7, 0], [9, 7, 900]], device=device)
    assert_array_equal(found.paint([True, False, True]), np.array([[1, 1, 0], [0, 1, 1]], bool), strict=True)
    assert_array_equal(found.paint(np.float16([1, 2, 3]), np.nan), np.float16([[1, 1, np.nan], [2, 1, 3]]), strict=True)
    assert found.paint(np.int8([[1, 2], [3, 4], [5, 6]]), -1)[:, 2].tolist() == [[-1, -1], [5, 6]]
    assert found.relabel().tolist() == [[1, 1, 0], [2, 1, 3]]
    assert found.relabel(0, out=np.zeros((2, 3), np.int64)).tolist() == [[0, 0, -1], [1, 0, 2]]


def test_the_outside_of_labels_that_start_at_zero_is_the_background():
    result = segment(photo(), mask=disc((48, 64)), n_segments=9, start_label=0)
    assert regions(result.labels).ids.tolist() == regions(result).ids.tolist() == list(range(result.count))
    assert regions(result.labels.view(np.int32)).ids.tolist() == list(range(result.count))
    with pytest.raises(InputError, match="give background=-1"):
        regions(result.labels.view(np.int32), background=0)


def test_coarsening(device):
    found, image = regions([[3, 5, 7, 9, 0, 11]], device=device), [[10, 12, 90, 95, 95, 95]]
    merged = found.coarsen(image, threshold=8)
    assert_array_equal(merged.labels, np.uint32([[1, 1, 2, 2, 0, 3]]), strict=True)
    assert (merged.new_ids.tolist(), merged.counts.tolist()) == ([1, 1, 2, 2, 3], [3])
    assert merged.count == 3
    with pytest.raises(TypeError, match=r"pass its \.labels"):
        regions(merged)
    assert found.coarsen(image, count=4).new_ids.tolist() == [1, 1, 2, 3, 4]
    with pytest.warns(slic_rs.SlicWarning, match="nearest that these regions allow is 2"):
        found.coarsen(image, count=1)
    for arguments in {}, {"count": 2, "threshold": 1}, {"count": 0}, {"threshold": -1}:
        with pytest.raises(OptionError, match=r"count|threshold"):
            found.coarsen(image, **arguments)


def test_the_engine_is_free_while_regions_last(device):
    engine = slic_rs.Engine(device)
    found = engine.regions(engine.segment(photo()))
    coarse = engine.segment(photo(), n_segments=4)
    del engine
    assert set(found.majority(coarse.labels).values) == set(range(1, coarse.count + 1))


def test_refusals():
    found = regions([[1, 2]])
    assert len(regions([[0, 0]])) == 0 and regions([[0, 0]], background=None).ids.tolist() == [0]
    with pytest.raises(InputError, match="whole numbers"):
        regions([[0.5, 1]])
    with pytest.raises(InputError, match="shape"):
        found.pool(photo())
    with pytest.raises(InputError, match="there are 2 regions"):
        found.paint([1, 2, 3])
    with pytest.raises(OptionError, match="fill is -1"):
        found.paint(np.uint8([1, 2]), -1)
    with pytest.raises(OptionError, match="needs an image"):
        found.table(hog_bins=8)
