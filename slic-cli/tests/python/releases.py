"""What a release did, for later ones to repeat. Each folder of `../releases` holds one release's record.

To record a release, give its folder a `commands.txt` and the `files` that those read, some of them written by that
release, and run `python releases.py FOLDER BINARY`. Afterwards a record changes only by an upgrade step of the
changelog: its commands gain the options that keep their labels, and a digest changes only with the method behind it.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

RELEASES = Path(__file__).resolve().parents[1] / "releases"
JSON_TYPES = {int: "number", float: "number", str: "text", bool: "boolean", list: "list", dict: "object"}


def digest(path):
    """Of an array's type, shape and values, or a table's bytes. A picture need only be there."""
    if path.suffix == ".npy":
        array = np.load(path)
        return hashlib.sha256(f"{array.dtype} {array.shape}".encode() + array.tobytes()).hexdigest()[:16]
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.suffix == ".csv" else "written"


def outcome(binary, release, command):
    """The digests of the files that a command writes, and the types of its JSON's keys."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(release / "files", Path(temporary) / "files")
        before = set(folder.iterdir())
        arguments = [binary, *command.split(), "--device", "cpu", "--json"]
        report = json.loads(subprocess.run(arguments, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
        written = sorted(path for path in set(folder.iterdir()) - before if not path.name.endswith(".slic.json"))
        return {
            "files": {path.name: digest(path) for path in written},
            "keys": sorted(f"{key}: {JSON_TYPES.get(type(value), 'null')}" for key, value in report.items()),
        }


if __name__ == "__main__":
    release, binary = (Path(argument).resolve() for argument in sys.argv[1:])
    commands = (release / "commands.txt").read_text().splitlines()
    with (release / "outcomes.jsonl").open("x") as record:
        record.writelines(json.dumps(outcome(binary, release, command)) + "\n" for command in commands)
