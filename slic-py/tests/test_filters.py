"""Filter means against SciPy, and the steps on the graph, in Python and in the command."""

import dataclasses
import json
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from support import Recorded, patches, run_command, slic_command

import slic_rs

pd = pytest.importorskip("pandas")
SCALES = [1, 2.5, 8]


def means_of(values, labels):
    return ndimage.mean(values, labels, np.unique(labels))


def read_table(path):
    """Some versions of pandas would round the last digit."""
    return pd.read_csv(path, dtype=str).map(float)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(70, 90), (20, 45, 38)])
def test_filter_means_are_scipys(shape, dtype, device):
    image = patches(shape, dtype, channels=2)
    labels = slic_rs.segment(image, segment_size=6, channel_axis=-1).labels
    found = slic_rs.regions(labels, device=device).filter_means(image, SCALES)
    filters = [ndimage.gaussian_filter, ndimage.gaussian_gradient_magnitude, ndimage.gaussian_laplace]
    for means, function in zip([found.gaussian, found.gradient, found.laplacian], filters, strict=True):
        for index, scale in enumerate(SCALES):
            expected = means_of(function(image[..., 1].astype(float), scale), labels)
            assert_allclose(means[:, index, 1], expected, rtol=0, atol=1e-4)


def test_a_files_voxel_size_shapes_the_filters_in_every_face(tmp_path):
    image = patches((20, 45, 38), np.uint16)
    labels = slic_rs.segment(image, segment_size=6).labels
    steps = np.array([3, 1, 1])
    found = slic_rs.regions(labels, spacing=steps * 0.2).filter_means(image, [3])
    along = [
        [ndimage.gaussian_filter(image.astype(float), 3 / steps, order * axis) / step**order for order in (1, 2)]
        for axis, step in zip(np.eye(3, dtype=int), steps, strict=True)
    ]
    assert_allclose(found.gradient[:, 0, 0], means_of(np.sqrt(sum(a**2 for a, _ in along)), labels), atol=1e-4)
    assert_allclose(found.laplacian[:, 0, 0], means_of(sum(b for _, b in along), labels), atol=1e-4)

    for placed in ("scan", "labels"):
        for name, array in {"scan": image, "labels": labels}.items():
            place = {"voxel_size": (0.6, 0.2, 0.2), "unit": "um"} if name == placed else {}
            slic_rs.write_image(tmp_path / f"{name}.h5", array, overwrite=True, **place)
        run_command("regions", "scan.h5", "labels.h5", "-o", "t.csv", "--scales", "3", folder=tmp_path)
        assert_array_equal(read_table(tmp_path / "t.csv")["intensity_gradient_3"], found.gradient[:, 0, 0])
        regions = slic_rs.regions(slic_rs.open_image(tmp_path / "labels.h5"))
        assert_array_equal(regions.filter_means(slic_rs.open_image(tmp_path / "scan.h5"), [3]).gradient, found.gradient)


def test_a_stored_image_is_read_by_slabs_with_progress():
    image = patches((400, 40, 40), np.float32)
    labels = slic_rs.segment(image, segment_size=20).labels
    stored = Recorded(image)
    fractions = []
    regions = slic_rs.regions(Recorded(labels), memory_limit="2MiB")
    found = regions.filter_means(stored, [2], progress=lambda progress: fractions.append(progress.fraction))
    assert max(stored.sizes) < image.size / 10 and len(fractions) > 10 and fractions[-1] == 1
    assert_array_equal(found.laplacian, slic_rs.regions(labels).filter_means(image, [2]).laplacian)
    with pytest.raises(ZeroDivisionError):
        regions.filter_means(image, progress=lambda _: 1 / 0)


@pytest.mark.parametrize("frames", [None, 0])
def test_the_command_has_the_same_columns_and_smooths_alike(frames, tmp_path):
    image = patches((6, 30, 40), channels=2)
    labels = slic_rs.segment(image, segment_size=5, channel_axis=-1, frames=frames).labels
    regions = slic_rs.regions(labels, frames=frames)
    table = regions.table(image, features={"f": image[..., 0]}, hog_bins=2, scales=[0.5, 2], neighbour_means=True)
    assert_array_equal(
        table["neighbour_intensity_gradient_0.5-1"], regions.neighbour_means(table["intensity_gradient_0.5-1"])
    )
    odds = np.random.default_rng(0).random((len(regions), 3))
    guesses = pd.DataFrame(table).filter(["frame", "label"]).assign(c=odds[:, 2], a=odds[:, 0], b=odds[:, 1])
    guesses[::-1].to_csv(tmp_path / "p.csv")
    for name, array in {"scan": image, "labels": labels, "f": image[..., 0]}.items():
        np.save(tmp_path / f"{name}.npy", array)
    flags = "--feature f=f.npy --hog-bins 2 --scales 0.5,2 --neighbour-means --probabilities p.csv --classes a,b,c"
    start = f"regions scan.npy labels.npy --frames {str(frames).lower()} -o"
    run_command(*f"{start} t.csv {flags} --smoothing 2 --edges e.csv".split(), folder=tmp_path)

    smoothed = regions.smooth(odds, regions.adjacency(image), smoothing=2)
    table |= {f"smoothed-{name}": column for name, column in zip("abc", smoothed.T, strict=True)}
    table |= {"class": smoothed.argmax(axis=1) + 1, "confidence": smoothed.max(axis=1)}
    written = read_table(tmp_path / "t.csv")
    assert list(written) == list(table) and list(read_table(tmp_path / "e.csv"))[-1] == "contact"
    assert_array_equal(written, pd.DataFrame(table))

    def refusal(rest):
        done = subprocess.run(
            [slic_command(), *f"{start} {rest}".split()], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode != 0 and not (tmp_path / "u.csv").exists()
        return done.stderr

    guesses.to_csv(tmp_path / "commas.csv", sep=";", decimal=",")
    flags = flags.replace("p.csv", "commas.csv --decimal comma")
    run_command(*f"{start} v.csv {flags} --smoothing 2 --threads 1 --memory-limit 8MiB".split(), folder=tmp_path)
    assert (tmp_path / "v.csv").read_bytes() == (tmp_path / "t.csv").read_bytes()
    timed = run_command(*f"{start} v.csv --scales 2 --repeat 1 --json".split(), folder=tmp_path)
    assert json.loads(timed)["steps_ms"]["filters"] > 0

    assert "--smoothing" in refusal("u.csv --probabilities p.csv --classes a,b --smoothing -1")
    assert "--probabilities" in refusal("u.csv --classes a,b")
    assert "would overwrite an input" in refusal("p.csv --probabilities p.csv --classes a,b")
    assert "two or more" in refusal("u.csv --probabilities p.csv --classes a,a")
    assert "--scales" in refusal("u.csv --scales 1,-2")
    guesses[1:].to_csv(tmp_path / "p.csv")
    assert "has no value in column `a`" in refusal("u.csv --probabilities p.csv --classes a,b")


def test_a_graph_may_be_thinned_but_not_broken():
    regions = slic_rs.regions([[1, 2, 3]])
    graph = regions.adjacency()
    thinned = dataclasses.replace(graph, edges=graph.edges[:1], contacts=graph.contacts[:1])
    assert regions.neighbour_means([10, 20, 60], thinned).tolist() == [20, 10, 60]
    for edges in ([[0, 1], [1, 3]], [[0, 1], [-1, 2]], [[0, 1]]):
        with pytest.raises(slic_rs.InputError, match="edge"):
            regions.neighbour_means([10, 20, 60], dataclasses.replace(graph, edges=np.array(edges)))
    with pytest.raises(slic_rs.InputError, match="must have 2 axes"):
        regions.smooth([1, 1, 1], graph)
