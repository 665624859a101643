"""Check that exact mode equals live scikit-image on seeded random images and options."""

import argparse
import functools
import multiprocessing
import os
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from skimage import segmentation

from harness import cases
from harness.binary import Slic, SlicError
from harness.cases import Case
from harness.parallel import cores
from harness.report import Row, Table, save

SECONDS_FOR_A_CASE = 120
FAILURES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", type=int, default=500, help="how many to draw (default: 500)")
    parser.add_argument("--seed", type=int, default=0, help="which series of cases (default: 0)")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="run just these cases of the series")
    parser.add_argument("--replay", type=Path, nargs="+", metavar="NPZ", help="run saved cases instead")
    parser.add_argument("--jobs", type=int, default=cores(), help="processes (default: one for each core)")


def expected_labels(case: Case) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return segmentation.slic(case.image, mask=case.mask, **case.options)


def draw_defined(seed: int, index: int) -> tuple[Case, np.ndarray, int]:
    """A case for which scikit-image has an answer, that answer, and how many draws came before it."""
    rng = np.random.default_rng([seed, index])
    for redraws in range(100):
        case = cases.draw(rng)
        if case.options["enforce_connectivity"] and case.largest_segment() == 0:
            continue
        try:
            return case, expected_labels(case), redraws
        except (ValueError, ArithmeticError, IndexError):
            continue
    raise ValueError("scikit-image refused 100 cases in a row")


def difference(slic: Slic, case: Case, expected: np.ndarray, device: str) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        image, mask = Path(folder) / "image.npy", None
        np.save(image, case.image)
        if case.mask is not None:
            np.save(mask := Path(folder) / "mask.npy", case.mask)
        try:
            labels, _ = slic.labels(
                "segment", image, timeout=SECONDS_FOR_A_CASE, mode="exact", device=device, mask=mask, **case.options
            )
        except SlicError as error:
            return str(error)
    if labels.shape != expected.shape:
        return f"the labels have shape {labels.shape}, not {expected.shape}"
    wrong = np.count_nonzero(labels != expected)
    return f"{wrong} of {expected.size} labels differ" if wrong else None


def check(slic: Slic, devices: list[str], seed: int, cache: Path, which: int | Path) -> Row:
    if isinstance(which, Path):
        case, saved = Case.load(which), which
        expected, redraws = expected_labels(case), 0
    else:
        case, expected, redraws = draw_defined(seed, which)
        saved = cache / f"failed-{seed}-{which}.npz"
    faults = {device: fault for device in devices if (fault := difference(slic, case, expected, device))}
    if faults:
        case.save(saved)
    return {"case": which, "redraws": redraws, "faults": faults, "saved": saved if faults else None, **case.describe()}


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    chosen = args.replay or args.only or range(args.cases)
    if not chosen:
        raise ValueError("--cases must be at least 1")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    work = functools.partial(check, Slic(slic.binary, slic.threads or 2), args.device, args.seed, args.cache)
    with ProcessPoolExecutor(min(args.jobs, len(chosen)), multiprocessing.get_context("spawn")) as pool:
        rows = list(pool.map(work, chosen))

    table = Table(("device", "device", "<8"), ("cases", "cases", ">6"), ("equal", "equal", ">6"))
    for device in args.device:
        table.add({"device": device, "cases": len(rows), "equal": sum(device not in row["faults"] for row in rows)})
    redraws, failed = sum(row["redraws"] for row in rows), [row for row in rows if row["faults"]]
    print(f"Redrawn because scikit-image has no answer: {redraws}")
    save(args.out / "exact.json", seed=args.seed, totals=table.rows, redraws=redraws, failed=failed)
    failures = [f"case {row['case']}: {row['faults']}; saved as {row['saved']}" for row in failed[:FAILURES_SHOWN]]
    return failures + [f"cases {' '.join(str(row['case']) for row in failed)}"] * bool(failed[FAILURES_SHOWN:])
