"""Tables on the terminal, and JSON on disk."""

import json
import platform
from pathlib import Path
from typing import Any

import skimage

from harness.parallel import cores

Row = dict[str, Any]


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.machine())}, {cores()} cores"


class Table:
    """Prints each row as it comes, so that a run that is cut short still shows its results."""

    def __init__(self, *columns: tuple[str, str, str]) -> None:
        """Each column is a heading, a row's key and a format such as `<12` or `>9.1f`."""
        self.columns = columns
        self.rows: list[Row] = []
        print("  ".join(format(heading, spec.partition(".")[0]) for heading, _, spec in columns).rstrip(), flush=True)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        cells = [cell(row.get(key), spec) for _, key, spec in self.columns]
        print("  ".join([*cells, row.get("note", "")]).rstrip(), flush=True)


def cell(value: Any, spec: str) -> str:
    if value is None or isinstance(value, bool):
        return format({None: "-", True: "yes", False: "no"}[value], spec.partition(".")[0])
    return format(value, spec)


def mebibytes(size: int | None) -> float | None:
    return None if size is None else size / 2**20


def save(path: Path, **results: Any) -> None:
    about = {"hardware": hardware(), "scikit_image": skimage.__version__}
    path.write_text(json.dumps(about | results, indent=1, default=str) + "\n")
    print(f"Saved {path}", flush=True)
