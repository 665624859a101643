"""Hierarchies, growing and connected parts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from skimage import measure, morphology
from support import disc, patches, photo

import slic_rs
from slic_rs import InputError, OptionError, SlicWarning, components, regions, segment


def test_the_linkage_of_voxels_that_all_touch_is_scipys():
    """In a row of rising values the nearest clusters are neighbours, so the graph holds no merge back."""
    row = np.sort(np.random.default_rng(0).random(40))
    linkage = regions([np.arange(1, 41)]).hierarchy([row]).linkage()
    assert_allclose(linkage, scipy_hierarchy.linkage(row[:, None], "ward"), rtol=1e-9)


def test_cuts_are_scipys_and_those_of_coarsen(device):
    found = regions(segment(photo(), n_segments=60), device=device)
    tree = found.hierarchy(photo())
    linkage = tree.linkage()
    assert scipy_hierarchy.is_valid_linkage(linkage) and scipy_hierarchy.is_monotonic(linkage)
    for count in 1, 5, 20, len(found):
        theirs = scipy_hierarchy.fcluster(linkage, count, "maxclust")
        assert len(set(zip(tree.cut(count), theirs, strict=True))) == count
        assert_array_equal(found.paint(tree.cut(count)), found.coarsen(photo(), count=count).labels, strict=True)
    for call in lambda: tree.cut(0), lambda: tree.cut(-1), lambda: tree.linkage(1):
        with pytest.raises(OptionError, match=r"count is|frame is"):
            call()


def test_a_slice_is_painted_from_its_rows():
    scan = patches((6, 20, 24))
    result = segment(scan, n_segments=9, frames=0, mask=disc((20, 24)))
    found = regions(result)
    new_ids = found.hierarchy(scan).cut(3)
    assert_array_equal(np.append(new_ids, 0)[found.rows_of(result.labels[4], frame=4)], found.paint(new_ids)[4])
    assert regions([[3, 9]]).rows_of([9, 3, 0, 4, 10, 3.5, np.nan]).tolist() == [1, 0, -1, -1, -1, -1, -1]
    assert regions([[3, 9]]).rows_of(9) == 1 and regions([[0]]).rows_of(0) == -1
    with pytest.raises(OptionError, match="frame is 6"):
        found.rows_of(1, frame=6)


def test_growing(device):
    found, image = regions([[1, 2, 3, 4, 5, 5, 0]], device=device), [[10, 12, 11, 40, 41, 41, 0]]
    grown = found.grow(image, [[7, 0, 0, 0, 3, 0, 0]])
    assert_array_equal(grown.labels, np.uint32([[7, 7, 7, 3, 3, 3, 0]]), strict=True)
    assert grown.count == 2
    with pytest.warns(SlicWarning, match="1 marker left out"):
        found.grow(image, [[7, 0, 0, 0, 3, 4, 0]])
    with pytest.raises(InputError, match=r"the markers have shape \[1, 2\]"):
        found.grow(image, [[1, 2]])

    grower = found.grower(image)
    assert_array_equal(grower.grow([7, 0, 0, 0, 3]), grown.new_ids, strict=True)
    assert grower.grow([7, 0, 0, 0, 0], within=[True, True, False, True, True]).tolist() == [7, 7, 0, 0, 0]
    for markers in [1, 2], [[1, 0, 0, 0, 0]], [-1, 0, 0, 0, 0], [0.5, 0, 0, 0, 0], [2**32, 0, 0, 0, 0]:
        with pytest.raises(InputError, match="markers"):
            grower.grow(markers)


@pytest.mark.parametrize("shape", [(70, 90), (12, 30, 40)])
def test_components_are_scikit_images(shape, device):
    classes = np.random.default_rng(0).choice([0, 0, 1, 1, 1, -4], shape)
    expected = measure.label(classes, connectivity=1)
    found = components(classes, device=device)
    assert_array_equal(found.labels, expected.astype(np.uint32), strict=True)
    assert found.count == expected.max()

    mask = morphology.remove_small_holes(morphology.remove_small_objects(classes != 0, max_size=3), max_size=5)
    cleaned = slic_rs.Engine(device).components(classes != 0, min_size=4, fill_holes=5)
    assert_array_equal(cleaned.labels, measure.label(mask, connectivity=1))


def test_components_go_from_store_to_store_by_slabs(tmp_path):
    h5py = pytest.importorskip("h5py")
    classes = np.random.default_rng(0).random((400, 40, 50)) < 0.3
    with h5py.File(tmp_path / "ws.h5", "w") as file:
        file["classes"] = classes.astype("u1")
        out = file.create_dataset("objects", classes.shape, "i8")
        assert components(file["classes"], out=out, memory_limit="1MiB").labels is out
        assert_array_equal(out, measure.label(classes, connectivity=1))
        with pytest.raises(InputError, match="stored where an input is"):
            components(out, out=out)


def test_components_keep_their_place_and_frames(tmp_path):
    classes = patches((3, 20, 24)) // 100
    slic_rs.write_image(tmp_path / "classes.tif", classes, axes="TYX", voxel_size=(1, 2, 3), unit="um")
    found = components(slic_rs.open_image(tmp_path / "classes.tif"))
    assert found.counts.tolist() == [measure.label(frame, connectivity=1).max() for frame in classes]
    slic_rs.write_labels(tmp_path / "objects.h5", found)
    stored = slic_rs.open_image(tmp_path / "objects.h5")
    assert len(regions(stored)) == found.count and tuple(stored.voxel_size[1:]) == (2, 3)


def test_components_heed_a_files_mask_and_nodata_as_the_command_does(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    place = {"width": 5, "height": 1, "transform": rasterio.Affine(2, 0, 10, 0, -2, 50), "crs": "EPSG:32633"}
    with rasterio.open(tmp_path / "masked.tif", "w", count=1, dtype="uint8", **place) as file:
        file.write(np.uint8([[[1, 1, 1, 9, 0]]]))
        file.write_mask(np.array([[True, False, True, True, True]]))
    with rasterio.open(tmp_path / "nodata.tif", "w", count=1, dtype="uint8", nodata=9, **place) as file:
        file.write(np.uint8([[[1, 1, 1, 9, 0]]]))
    for name, nodata, expected in [
        ("masked.tif", None, [1, 0, 2, 3, 0]),
        ("nodata.tif", None, [1, 1, 1, 0, 0]),
        ("masked.tif", "none", [1, 1, 1, 2, 0]),
        ("nodata.tif", "none", [1, 1, 1, 2, 0]),
    ]:
        assert components(slic_rs.open_image(tmp_path / name), nodata=nodata).labels.tolist() == [expected]
        slic_rs.components_file(tmp_path / name, tmp_path / "objects.tif", nodata=nodata)
        with rasterio.open(tmp_path / "objects.tif") as file:
            assert (file.read(1).tolist(), file.transform) == ([expected], place["transform"])
    assert slic_rs.outlines(components(slic_rs.open_image(tmp_path / "nodata.tif"))).coordinates[:, 0].max() == 16


def test_what_components_leave_out_and_refuse(tmp_path):
    slic_rs.write_image(tmp_path / "photo.png", photo())
    with pytest.raises(InputError, match="3 channels"):
        components(slic_rs.open_image(tmp_path / "photo.png"))
    assert components([[9, 1, 0]], nodata=9).labels.tolist() == [[0, 1, 0]]
    assert components([[9, 1, 0]], background=None).labels.tolist() == [[1, 2, 3]]
    assert components(np.ma.masked_equal([[9, 1, 0]], 9)).labels.tolist() == [[0, 1, 0]]
    with pytest.raises(InputError, match="whole numbers"):
        components([[0.5, 1]])
    with pytest.raises(OptionError, match="min_size is -1"):
        components([[1]], min_size=-1)
