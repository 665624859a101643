"""What a release did, for later ones to repeat. Each folder of `../releases` holds one release's record.

To record a release, give its folder a `commands.txt` and the `files` that those read, some of them written by that
release, and run `python releases.py FOLDER BINARY`. Afterwards a record changes only by an upgrade step of the
changelog: its commands gain the options that keep their labels, and a digest changes only with the method behind it.
"""

import functools
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import mrcfile
import nibabel
import numpy as np
import tifffile
import zarr

RELEASES = Path(__file__).resolve().parents[1] / "releases"
JSON_TYPES = {int: "number", float: "number", str: "text", bool: "boolean", list: "list", dict: "object"}
WITH_A_DEVICE = {"segment", "regions", "coarsen"}


def hashed(data):
    return hashlib.sha256(data).hexdigest()[:16]


def of_array(array):
    return hashed(f"{array.dtype} {array.shape}".encode() + array.tobytes())


def of_members(node):
    """The digest of an array of HDF5 or Zarr, or those of all the arrays below a group."""
    if hasattr(node, "shape"):
        return of_array(node[...])
    return {name: of_members(node[name]) for name in sorted(node.keys())}


def of_table(path, columns):
    """Of these columns, or of all. A later release may add others."""
    rows = [line.split(",") for line in path.read_text().splitlines()]
    kept = [rows[0].index(name) for name in columns or rows[0]]
    return hashed("".join(",".join(row[index] for index in kept) + "\n" for row in rows).encode())


def digest(path, columns=None):
    """Of a file's values, as its format's own library reads them. A picture need only be there."""
    match path.suffix:
        case ".npy":
            return of_array(np.load(path))
        case ".tif":
            return of_array(tifffile.imread(path))
        case ".mrc":
            return of_array(mrcfile.read(path))
        case ".gz":
            image = nibabel.load(path)
            return [of_array(np.asarray(image.dataobj)), image.affine.tolist()]
        case ".h5" | ".nxs":
            with h5py.File(path) as file:
                return of_members(file)
        case ".zarr":
            return of_members(zarr.open(path, mode="r"))
        case ".csv":
            return of_table(path, columns)
    return "written"


@functools.cache
def stored_digests(release):
    return {path.name: digest(path) for path in (release / "files").iterdir()}


def outcome(binary, release, command, columns=None):
    """The digests of the files that a command writes or changes, its tables' columns, and the types of its JSON's keys.

    `columns` has those that count in each table, if not all do.
    """
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(release / "files", Path(temporary) / "files")
        words = command.split()
        arguments = [binary, *words, "--json", *(["--device", "cpu"] if words[0] in WITH_A_DEVICE else [])]
        report = json.loads(subprocess.run(arguments, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
        paths = [path for path in sorted(folder.iterdir()) if not path.name.endswith(".slic.json")]
        digests = {path.name: digest(path, (columns or {}).get(path.name)) for path in paths}
        written = {name: value for name, value in digests.items() if value != stored_digests(release).get(name)}
        tables = [folder / name for name in written if name.endswith(".csv")]
        return {
            "files": written,
            "columns": {path.name: path.read_text().splitlines()[0].split(",") for path in tables},
            "keys": sorted(f"{key}: {JSON_TYPES.get(type(value), 'null')}" for key, value in report.items()),
        }


if __name__ == "__main__":
    release, binary = (Path(argument).resolve() for argument in sys.argv[1:])
    commands = (release / "commands.txt").read_text().splitlines()
    with (release / "outcomes.jsonl").open("x") as record:
        record.writelines(json.dumps(outcome(binary, release, command)) + "\n" for command in commands)
