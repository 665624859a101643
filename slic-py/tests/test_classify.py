"""From scribbles to classes, and from one scan to the next."""

import io
import json
import os
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter
from support import Recorded, run_command

import slic_rs
from slic_rs import InputError, Model, OptionError, Scribbles

pytest.importorskip("sklearn")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def specimen(seed=0, shape=(30, 48, 56)):
    """A noisy scan, its true classes 1 and 7, and scribbles on a few lines."""
    rng = np.random.default_rng(seed)
    is_dense = gaussian_filter(rng.standard_normal(shape), 6) > 0
    truth = np.where(is_dense, 7, 1).astype(np.uint8)
    scribbles = np.zeros_like(truth)
    lines = (slice(5, None, 13),) * (len(shape) - 1)
    scribbles[lines] = truth[lines]
    return (is_dense + 0.6 * rng.standard_normal(shape)).astype(np.float32), truth, scribbles


def listed(scribbles):
    return Scribbles(np.argwhere(scribbles), scribbles[scribbles != 0])


@pytest.fixture(scope="module")
def first():
    scan, truth, scribbles = specimen()
    labels = slic_rs.segment(scan, segment_size=4)
    return scan, labels, scribbles, truth, slic_rs.classify(scan, labels, scribbles)


def test_a_few_lines_classify_the_scan(first, device):
    scan, labels, scribbles, truth, result = first
    assert result.classes.dtype == np.uint8 and (result.classes == truth).mean() > 0.92
    assert result.confidence[result.classes == truth].mean() > result.confidence[result.classes != truth].mean()
    assert result.confidence.min() >= 0.5 and result.features.values.shape == (labels.count, len(result.features.names))
    table = result.features.regions.table(scan, scales=[1, 2, 4, 8], neighbour_means=True)
    assert_array_equal(result.features.values, np.column_stack([table[name] for name in result.features.names]))
    by_slabs = slic_rs.classify(Recorded(scan), Recorded(labels.labels), scribbles, device=device, memory_limit="4MiB")
    assert_array_equal(by_slabs.probabilities, result.probabilities)


def test_a_correction_reads_no_image_and_is_kept(first):
    scan, labels, scribbles, _, result = first
    stored = Recorded(scan)
    features = slic_rs.features(stored, labels)
    reads = len(stored.sizes)
    with ThreadPoolExecutor() as pool:
        for again in pool.map(features.classify, [listed(scribbles), scribbles, scribbles.astype(float)]):
            assert_array_equal(again.probabilities, result.probabilities)
    corrected = scribbles.copy()
    corrected[0, 0, 0] = 44
    assert features.classify(listed(corrected)).classes[0, 0, 0] == 44 and len(stored.sizes) == reads


def test_listed_scribbles_mark_what_an_array_does():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 200, (140, 3, 150))
    features = slic_rs.features(labels, Recorded(labels), frames=1, scales=[1])
    voxels = rng.integers(0, labels.shape, (5000, 3))
    values = rng.choice([0, 1, 2, 2**32 - 1], 5000)
    painted = np.zeros(labels.shape, np.uint32)
    for voxel, value in zip(voxels, values, strict=True):
        painted[tuple(voxel)] = value
    assert_array_equal(features.marks(Scribbles(voxels, values)), features.regions.majority(painted).values)
    assert not features.marks(Scribbles([], [])).any()


def test_one_click_on_each_class_is_enough(first):
    *_, truth, result = first
    inner = gaussian_filter((truth == 7).astype(float), 3)
    clicks = [np.unravel_index(place, truth.shape) for place in (inner.argmin(), inner.argmax())]
    classes = result.features.classify(Scribbles(clicks, [1, 700])).classes
    assert classes.dtype == np.uint16 and ((classes == 700) == (truth == 7)).mean() > 0.8


def test_missing_samples_an_offset_and_a_hot_voxel_do_no_harm(first):
    scan, labels, scribbles, truth, _ = first
    scan = scan.astype(float) + 1e9
    scan[:, :, :12] = np.nan
    scan[-1, -1, -1] = 1e12
    result = slic_rs.classify(scan, labels, scribbles)
    assert not result.classes[:, :, :3].any() and not result.confidence[:, :, :3].any()
    assert (result.classes == truth)[:20, :30, 12:].mean() > 0.9
    scan[-1, -1, -1] = np.inf
    with pytest.raises(InputError, match="infinite"):
        slic_rs.features(scan, labels)


class Nearest:
    """An estimator with no probabilities and no weights."""

    def fit(self, rows, classes):
        self.means = np.array([rows[classes == each, 0].mean() for each in np.unique(classes)])

    def predict(self, rows):
        return np.abs(rows[:, :1] - self.means).argmin(axis=1)


def test_any_estimator_will_do_and_is_not_saved(first, tmp_path):
    scan, labels, scribbles, truth, usual = first
    given = Nearest()
    result = usual.features.classify(scribbles, estimator=given, smoothing=0)
    assert (result.classes == truth).mean() > 0.9 and result.confidence.min() > 0.98 and not vars(given)
    result.model.save(tmp_path / "m.npz")
    with pytest.warns(slic_rs.SlicWarning, match="Nearest"):
        Model.load(tmp_path / "m.npz")
    again = Model.load(tmp_path / "m.npz", estimator=given).classify(scan, labels)
    assert (again.region_classes == result.region_classes)[usual.features.marks(scribbles) == 0].all()
    with pytest.raises(TypeError, match="estimator"):
        usual.features.classify(scribbles, estimator=Nearest)
    with pytest.raises(slic_rs.SlicError, match="must be a classifier"):
        usual.features.classify(scribbles, estimator=pytest.importorskip("sklearn.linear_model").LinearRegression())
    with pytest.raises(TypeError, match="must be a Model"):
        slic_rs.classify(scan, labels, None, model="m.npz")


def test_a_model_learns_from_several_scans_and_is_saved_as_data(first, tmp_path):
    model = first[-1].model
    scan, _, scribbles = specimen(1)
    labels = slic_rs.segment(scan, segment_size=4)
    both = slic_rs.classify(scan, labels, scribbles, model=model).model
    assert_array_equal(both.rows, (model + slic_rs.classify(scan, labels, scribbles).model).rows)
    assert len(both.rows) > 1.5 * len(model.rows)
    for each in (model, both):
        each.save(tmp_path / "model")
    assert os.listdir(tmp_path) == ["model"]
    with np.load(tmp_path / "model", allow_pickle=False) as archive:
        assert all(archive[name].dtype.kind in "fuU" for name in archive)

    scan, truth, _ = specimen(2, (40, 40, 40))
    result = Model.load(tmp_path / "model").classify(scan)
    assert (result.classes == truth).mean() > 0.92
    assert_array_equal(result.classes, both.classify(scan, slic_rs.segment(scan, segment_size=4)).classes)


def test_other_files_are_neither_loaded_nor_replaced(first, tmp_path):
    model = first[-1].model
    model.save(tmp_path / "m.npz")
    arrays = dict(np.load(tmp_path / "m.npz"))
    np.savez(tmp_path / "scan.npz", first[0])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "m.npz").read_bytes()[:-100])
    options = json.loads(arrays["slic_model"].item())
    wrong_options = [{"format": 2}, {"smoothing": "much"}, {"recipe": None}]
    for name in options["recipe"]:
        wrong_options += [{"recipe": options["recipe"] | {name: value}} for value in ("x", [-1.0], {"crop": None})]
    changes = [{"slic_model": json.dumps(options | wrong)} for wrong in wrong_options]
    changes += [{"slic_model": text} for text in ("", "[]", "[" * 100_000)]
    changes += [{"rows": rows} for rows in (np.array([{}]), arrays["rows"][:, 1:], arrays["rows"] * np.nan, 1.0)]
    changes += [{"row_classes": np.ones_like(arrays["row_classes"])}, {"row_weights": -arrays["row_weights"]}]
    for index, change in enumerate(changes):
        np.savez(tmp_path / f"changed{index}.npz", **arrays | change)
    np.savez_compressed(tmp_path / "swollen.npz", **arrays | {"more": np.zeros(1 << 27, np.uint8)})
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (1 << 50, 28)})
    for name, member in {"vast": header.getvalue(), "text": b"rows"}.items():
        np.savez(tmp_path / f"{name}.npz", **{key: arrays[key] for key in arrays if key != "rows"})
        with zipfile.ZipFile(tmp_path / f"{name}.npz", "a") as archive:
            archive.writestr("rows.npy", member)
    for path in set(tmp_path.iterdir()) - {tmp_path / "m.npz"}:
        with pytest.raises(slic_rs.FileError, match=f"cannot read the model .*{path.name}"):
            Model.load(path)
    with pytest.raises(InputError, match="not a model"):
        model.save(tmp_path / "scan.npz")
    with pytest.raises(FileNotFoundError, match="nowhere/m"):
        model.save(tmp_path / "nowhere/m.npz")


@pytest.mark.parametrize("outputs", [("c.ome.zarr", "p.ome.tif"), ("w.h5:/classes", "w.h5:/confidence")])
def test_from_file_to_file_in_place(outputs, first, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = first[-1].model
    scan, truth, _ = specimen(3, (100, 40, 40))
    slic_rs.write_image("scan.ome.tif", scan, voxel_size=(1.0, 0.5, 0.5), unit="um")
    fractions = []
    running = {
        # Each core may be decoding a strip.
        "memory_limit": f"{20 + 2 * os.cpu_count()}MiB",
        "scratch_dir": ".",
        "progress": lambda progress: fractions.append(progress.fraction),
    }
    report = model.classify_file("scan.ome.tif", outputs[0], confidence=outputs[1], **running)
    assert fractions == sorted(fractions) and fractions[-1] == 1
    expected = model.classify(slic_rs.open_image("scan.ome.tif"))
    assert report["voxels"] == {value: (expected.classes == value).sum() for value in (1, 7)}
    assert (expected.classes == truth).mean() > 0.88
    for path, array in zip(outputs, [expected.classes, expected.confidence], strict=True):
        written = slic_rs.open_image(path)
        assert written.voxel_size == [1, 0.5, 0.5] and written.dtype == array.dtype
        assert_array_equal(written, array)
    assert set(os.listdir()) == {"scan.ome.tif", *(path.partition(":")[0] for path in outputs)}
    assert_array_equal(model.classify(scan, spacing=(2, 1, 1)).classes, expected.classes)


def test_a_format_that_has_no_bytes_takes_wider_classes(first, tmp_path):
    first[-1].write(tmp_path / "c.mrc")
    assert_array_equal(slic_rs.read_image(tmp_path / "c.mrc"), first[-1].classes)


def test_the_features_count_against_a_files_limit(first, tmp_path):
    model = first[-1].model
    scan, *_ = specimen(4, (200, 60, 60))
    labels = slic_rs.segment(scan, segment_size=4)
    np.save(tmp_path / "scan.npy", scan)
    slic_rs.write_labels(tmp_path / "labels.npy", labels)
    job = partial(model.classify_file, tmp_path / "scan.npy", tmp_path / "c.npy", labels=tmp_path / "labels.npy")
    # This limit is enough for the engine alone.
    expected = model.classify(scan, labels, memory_limit="12MiB").classes
    with pytest.raises(slic_rs.OutOfMemoryError, match=f"{labels.count} regions") as refusal:
        job(memory_limit="12MiB")
    job(memory_limit=re.search(r"\d+MiB", str(refusal.value))[0])
    assert_array_equal(np.load(tmp_path / "c.npy"), expected)


@pytest.mark.parametrize("size", [{"segment_size": 4}, {"n_segments": 1200}])
def test_thick_slices_get_regions_like_the_first_scans(size, tmp_path):
    scan, _, scribbles = specimen()
    labels = slic_rs.segment(scan, spacing=(3, 1, 1), **size)
    model = slic_rs.classify(scan, labels, scribbles, spacing=(3, 1, 1)).model
    for thickness in (3, 1.5, 1):
        slic_rs.write_image(tmp_path / "next.h5", scan, voxel_size=(thickness, 1, 1), unit="um", overwrite=True)
        of_file = model.classify(slic_rs.open_image(tmp_path / "next.h5"))
        assert len(of_file.features) == pytest.approx(labels.count * thickness / 3, rel=0.25)
        assert_array_equal(model.classify(scan, spacing=(thickness, 1, 1)).classes, of_file.classes)


def test_a_scan_in_another_unit_gets_a_warning(first):
    scan, labels, *_, result = first
    for other in (scan * 256, scan / 256, scan + 100):
        with pytest.warns(slic_rs.SlicWarning, match="unlike those that the model learnt"):
            result.model.classify(other, labels)


def test_a_job_that_fails_or_is_cancelled_loses_nothing(first, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan, labels, *_, result = first
    np.save("scan.npy", scan)
    slic_rs.write_labels("labels.tif", labels)
    for output, confidence in [("scan.npy", None), ("c.npy", "labels.tif"), ("c.npy", "./c.npy")]:
        with pytest.raises(InputError, match="would"):
            result.model.classify_file("scan.npy", output, labels="labels.tif", confidence=confidence)
    for stop in (0.2, 0.6, 0.97):
        with pytest.raises(ZeroDivisionError):
            cancel = {"progress": lambda progress, stop=stop: 1 / (progress.fraction < stop), "scratch_dir": "."}
            result.model.classify_file("scan.npy", "c.npy", confidence="p.npy", **cancel)
    assert sorted(os.listdir()) == ["labels.tif", "scan.npy"]
    assert_array_equal(np.load("scan.npy"), scan)


def test_the_next_stack_is_taken_as_the_first_was(tmp_path):
    def stack(seed):
        scans, truths, scribbles = zip(*(specimen(seed + frame, (60, 70)) for frame in range(3)), strict=True)
        return np.stack([scans, np.ones_like(scans)]), np.stack(truths), np.stack(scribbles)

    image, _, scribbles = stack(0)
    labels = slic_rs.segment(image, n_segments=250, channel_axis=0, frames=1)
    model = slic_rs.classify(image, labels, listed(scribbles), channel_axis=0).model
    assert 3.5 < model.segment_options["segment_size"] < 5
    image, truth, _ = stack(3)
    classes = model.classify(image).classes
    assert (classes == truth).mean() > 0.85
    np.save(tmp_path / "next.npy", image)
    model.classify_file(tmp_path / "next.npy", tmp_path / "classes.npy")
    assert_array_equal(np.load(tmp_path / "classes.npy"), classes)


def test_other_channels_are_refused(first, tmp_path):
    scan, labels, scribbles, _, result = first
    stains = np.stack([scan, -scan], axis=-1)
    np.save(tmp_path / "stains.npy", stains)
    for call in [
        lambda: result.model.classify(stains),
        lambda: result.model.classify(stains, labels),
        lambda: slic_rs.features(stains, labels).classify(scribbles, model=result.model),
        lambda: result.model.classify_file(tmp_path / "stains.npy", tmp_path / "c.npy"),
    ]:
        with pytest.raises(InputError, match="2 channels, but the model learnt from 1"):
            call()
    with pytest.raises(InputError, match="2D"):
        result.model.classify(scan[0])
    with pytest.raises(OptionError, match="scales"):
        result.model.classify(scan, labels, scales=[3])

    xr = pytest.importorskip("xarray")
    named = xr.DataArray(stains, dims=["z", "y", "x", "channel"], coords={"channel": ["DAPI", "GFP"]})
    model = slic_rs.classify(named, labels, scribbles).model
    swapped = named.assign_coords(channel=["GFP", "DAPI"])
    with pytest.raises(InputError, match="GFP"):
        model.classify(swapped, labels)
    assert model.without_channel_names().classify(swapped, labels).class_values.tolist() == [1, 7]


def test_bad_scribbles_are_refused(first):
    *_, scribbles, _, result = first
    for given, cause in [
        (None, "no scribbles"),
        (scribbles * 0, "no scribbles"),
        (Scribbles([], []), "no scribbles"),
        (scribbles == 7, "only one class, 1"),
        (scribbles[1:], "the scribbles have shape"),
        (-scribbles.astype(int), "include -"),
        (scribbles / 2, "whole numbers"),
        (result.features.regions.relabel(), "at most 255 classes"),
        (Scribbles([[0, 0, 56]], [1]), "no voxel"),
        (Scribbles([[0, 0, -1]], [1]), "no voxel"),
        (Scribbles([[0, 0]], [1]), "3 indices"),
        (Scribbles([[0, 0, 0]], [1.5]), "whole numbers"),
    ]:
        with pytest.raises(InputError, match=cause):
            result.features.classify(given)


def test_the_manuals_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["scan", "second", "next"]):
        scan, truth, scribbles = specimen(seed)
        slic_rs.write_image(f"{name}.tif", scan)
        slic_rs.write_image(f"{name}_scribbles.tif", scribbles)
    page = (Path(__file__).parents[2] / "docs/classify.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert (slic_rs.read_image("next_classes.ome.zarr") == truth).mean() > 0.88

    slic_rs.write_labels("labels.tif", slic_rs.segment(scan, segment_size=5))
    os.replace("next.tif", "scan.tif")
    os.replace("next_scribbles.tif", "scribbles.tif")
    measure, *rest = re.findall(r"^slic (.*)", page, re.MULTILINE)
    run_command(*measure.split())
    table = np.genfromtxt("features.csv", delimiter=",", names=True)
    is_grain = np.clip(table["intensity_gaussian_1"], 0, 1)
    guesses = np.column_stack([table["label"], 1 - is_grain, is_grain])
    np.savetxt("guesses.csv", guesses, "%g", ",", header="label,pore,grain", comments="")
    for line in rest:
        run_command(*line.split())
    assert ((slic_rs.read_image("classes.tif") == 2) == (truth == 7)).mean() > 0.88
