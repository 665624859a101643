"""Every file fixture has one meaning: in Rust, in the command, and in Python both as a path and as an open file.

`cargo build --workspace --example rust_face` makes the Rust program, and `SLIC_RUST_FACE` says where it is.
"""

import json
import os
import re
import subprocess
import warnings
from pathlib import Path

import pytest
from support import slic_command

import slic_rs

CHECKOUT = Path(__file__).parents[2]
FIXTURES = CHECKOUT / "slic-io/tests/fixtures"
RUST_FACE = Path(os.environ.get("SLIC_RUST_FACE", CHECKOUT / "target/debug/examples/rust_face"))
N_SEGMENTS = 6


def cases():
    """Each fixture's path and how it is read. A file that has an alpha band is also masked by it."""
    found = []
    for entry in json.loads((FIXTURES / "manifest.json").read_text("utf-8")):
        reading = entry.get("options", {})
        if reading.keys() <= {"series", "level", "alpha"} and reading.get("alpha") != "only":
            found.append((entry["path"], reading))
        if entry.get("alpha"):
            found.append((entry["path"], reading | {"alpha": "mask"}))
    return found


CASES = cases()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("faces")


@pytest.fixture(scope="module")
def rust_face(folder):
    if not RUST_FACE.exists():
        pytest.skip(f"{RUST_FACE} has not been built")
    with subprocess.Popen([RUST_FACE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:

        def run(path, output, reading):
            request = {"input": path, "output": str(output), "options": {"n_segments": N_SEGMENTS}, **reading}
            print(json.dumps(request), file=program.stdin, flush=True)
            return json.loads(program.stdout.readline()).get("warnings")

        yield run


def the_command(path, output, reading):
    flags = [text for name, value in reading.items() for text in (f"--{name}", str(value))]
    arguments = ["segment", path, "-o", output, "--n-segments", str(N_SEGMENTS), "--device", "cpu", "--json", *flags]
    done = subprocess.run([slic_command(), *arguments], capture_output=True, text=True)
    assert done.returncode in (0, 1, 2), done.stderr
    return json.loads(done.stdout)["warnings"] if done.returncode == 0 else None


def from_file_to_file(path, output, reading):
    return slic_rs.segment_file(path, output, n_segments=N_SEGMENTS, **reading)["warnings"]


def through_an_open_file(path, output, reading):
    result = slic_rs.segment(slic_rs.open_image(path, **reading), n_segments=N_SEGMENTS)
    slic_rs.write_labels(output, result)
    return result.summary.warnings


def without_remedies(warning):
    """Each face words the options in its own way, and the cause comes before those."""
    return re.sub(r"^frame \d+(, and \d+ more \(.*?\))?: ", "", warning).partition(";")[0]


def outcome(face, path, output, reading):
    """The labels, their record and place, and the warnings; or None if the face refuses the file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", slic_rs.SlicWarning)
        try:
            said = face(path, output, reading)
        except (slic_rs.SlicError, OSError):
            return None
    if said is None:
        return None
    labels = slic_rs.open_image(output)
    return {
        "labels": (labels.dtype, labels[...].tolist()),
        "record": json.loads(labels.attribute("slic_options")),
        "place": labels.attribute("slic_place"),
        "warnings": [without_remedies(warning) for warning in said],
    }


@pytest.mark.parametrize("number", range(len(CASES)), ids=[f"{path} {reading or ''}" for path, reading in CASES])
def test_a_file_has_one_meaning(number, rust_face, folder):
    name, reading = CASES[number]
    faces = {"command": the_command, "rust": rust_face, "path": from_file_to_file, "open": through_an_open_file}
    found = {
        key: outcome(face, str(FIXTURES / name), folder / f"{number}-{key}.h5", reading) for key, face in faces.items()
    }
    for key in faces:
        assert found[key] == found["command"], key


def test_most_fixtures_are_segmented(folder):
    """So the faces do not agree only in refusing them."""
    outcomes = [outcome(from_file_to_file, FIXTURES / name, folder / "any.h5", reading) for name, reading in CASES]
    assert sum(each is not None for each in outcomes) > 0.7 * len(CASES)


def test_an_image_in_many_datasets_is_segmented_into_an_array():
    image = slic_rs.open_image(FIXTURES / "imaris.ims")
    expected = slic_rs.segment(image, n_segments=N_SEGMENTS, compactness=1).labels
    out = 0 * expected
    slic_rs.segment(image, n_segments=N_SEGMENTS, compactness=1, out=out[...])
    assert (out == expected).all()
