"""A program written against release 77ba3c2, with its results there. It takes only the changelog's steps."""

import hashlib
import pickle

import numpy as np
import pytest

import slic_rs
import slic_rs.cuda_slic

EARLIER_DEFAULTS = {"merge": "skimage", "range": "minmax", "compactness": 0.1}

z, y, x = np.indices((24, 30, 36))
SCAN = ((z * z + y * x) // 9 % 200 + (z * 7 + y * 13 + x * 29) % 11).astype(np.uint8)
PHOTO = np.moveaxis(SCAN[::8], 0, -1)


def digest(array):
    array = np.asarray(array)
    return f"{array.dtype} {hashlib.sha256(str(array.shape).encode() + array.tobytes()).hexdigest()[:8]}"


def test_one_import_is_changed():
    assert digest(slic_rs.slic(PHOTO, n_segments=20, sigma=1)) == "int64 60d1de35"
    assert digest(slic_rs.slic(SCAN, n_segments=40, compactness=0.1, channel_axis=None)) == "int64 4c13c069"
    assert digest(slic_rs.cuda_slic.slic(SCAN / 255, n_segments=40, multichannel=False)) == "int64 82d4dca4"


def test_options_engines_and_seeds():
    result = slic_rs.segment(SCAN, segment_size=6, keep_centres=True, **EARLIER_DEFAULTS)
    assert (digest(result.labels), result.count, result.centres.positions.shape) == ("uint32 e3c9b603", 120, (120, 3))
    assert pickle.loads(pickle.dumps(result)).count == result.count

    engine = slic_rs.Engine("cpu", threads=2, memory_limit="1GiB")
    steps = []
    seeded = engine.segment(SCAN, seeds=result.centres, progress=steps.append, **EARLIER_DEFAULTS)
    assert (digest(seeded.labels), seeded.summary.device, bool(steps)) == ("uint32 d1a1d37f", "cpu", True)
    out = np.zeros((20, 30, 36), np.int32)
    engine.segment(SCAN, crop=np.s_[:20, :, :], mask=SCAN > 30, start_label=0, out=out, **EARLIER_DEFAULTS)
    assert digest(out) == "int32 9135593e"
    assert digest(engine.segment(SCAN, frames=0, n_segments=9, **EARLIER_DEFAULTS).labels) == "uint32 7375065d"
    assert engine.segment(SCAN, n_segments=300, refine=True).count == 300
    engine.release_memory()
    with pytest.raises(slic_rs.OptionError):
        slic_rs.segment(SCAN, max_num_iter=0)


def test_regions():
    regions = slic_rs.regions(slic_rs.segment(SCAN, segment_size=6, **EARLIER_DEFAULTS), spacing=(2, 1, 1))
    table = regions.table(SCAN, axes=True)
    assert (table["area"].sum(), digest(table["intensity_mean"])) == (51_840, "float64 169e7096")
    graph = regions.adjacency(SCAN)
    assert digest(regions.ids[graph.edges[graph.colour_differences < 20]]) == "int64 410df2bb"
    assert digest(regions.paint(regions.pool(SCAN)[:, 0] > 50)) == "bool e3c0452b"
    assert digest(regions.coarsen(SCAN, threshold=20).labels) == "uint32 7581d7f8"


def test_files(tmp_path):
    slic_rs.write_image(tmp_path / "scan.tif", SCAN.astype(np.float32), voxel_size=(2, 1, 1), unit="um")
    volume = slic_rs.open_image(tmp_path / "scan.tif")
    described = {"channel_axis": volume.channel_axis, "spacing": volume.voxel_size, "nodata": volume.nodata}
    labels = slic_rs.segment(volume, segment_size=(8, 8, 8), **described, **EARLIER_DEFAULTS).labels
    slic_rs.write_labels(f"{tmp_path}/workspace.h5:/supervoxels", labels)
    assert digest(slic_rs.read_image(f"{tmp_path}/workspace.h5:/supervoxels")) == "uint32 4c77473e"
    assert digest(slic_rs.draw_boundaries(SCAN[12], labels[12])) == "uint8 12569e3d"
