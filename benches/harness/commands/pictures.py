"""Draw the pictures of the documentation, from a freely licensed photograph and a synthetic scan."""

import argparse
from pathlib import Path

import numpy as np

from harness import figures
from harness.binary import Options, Slic, flags
from harness.cache import store
from harness.paths import ROOT
from harness.phantom import noisy_scan
from harness.real import read


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", default=ROOT / "docs" / "images", help="(default: docs/images)")


def run(args: argparse.Namespace, slic: Slic) -> list[str]:
    def panel(image: np.ndarray, shown: Options, **hidden: object) -> figures.Panel:
        """Segments an image, with the `shown` flags as the caption."""
        path = store(args.cache / "picture.npy", image)
        labels, _ = slic.labels("segment", path, device=args.device[0], **shown, **hidden)
        return figures.boundaries(" ".join(flags(shown)).replace("=", " ") or "default", image, labels)

    cat, noisy = read(ROOT / "assets" / "cat.png")[:, 80:380], noisy_scan((160, 160), noise=9000)[0]
    refinements: list[Options] = [{}, {"refine": True}]
    sheets = {
        "compactness": [panel(cat, {"compactness": value}, segment_size=24) for value in (3, 10, 50)],
        "size": [panel(cat, {"segment_size": value}) for value in (12, 24, 48)],
        "refine": [panel(image, options, n_segments=150) for image in (cat, noisy) for options in refinements],
    }
    for name, panels in sheets.items():
        figures.save_panels(args.folder / f"{name}.jpg", [panels[:2], panels[2:]] if name == "refine" else [panels])
    slic.labels("segment", ROOT / "assets" / "cat.png", n_segments=300, overlay=args.folder / "cat-boundaries.png")
    print(f"Saved {len(sheets) + 1} pictures in {args.folder}")
    return []
