"""What each option costs a stack of small frames, beside what it costs the one image that they were cut from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from harness.binary import Options, Slic, SlicError
from harness.cache import cached
from harness.report import Row, Table
from harness.workloads import mosaic

FRAMES = ((32, 75), (224, 196))
"""The side of a frame, and its segments."""

MOST_RATIO = 2
NODATA = 0


@dataclass(frozen=True)
class Choice:
    name: str
    options: Options = field(default_factory=dict)
    content: str = "photo"
    has_mask: bool = False


CHOICES = (
    Choice("defaults"),
    Choice("skimage merge", {"merge": "skimage", "range": "minmax"}),
    Choice("grey", content="grey"),
    Choice("mask", has_mask=True),
    Choice("nodata", {"nodata": NODATA}, content="holed"),
    Choice("percentiles", {"range": "p1,p99"}),
    Choice("range per channel", {"convert2lab": False, "range_per_channel": True}),
    Choice("weights", {"channel_weights": (1, 2, 0.5)}),
    Choice("sigma", {"sigma": 1}),
    Choice("SLICO", {"slic_zero": True}),
    Choice("no connectivity", {"enforce_connectivity": False}),
    Choice("exact", {"mode": "exact"}),
    Choice("refine", {"refine": True}),
    Choice("refine, mask", {"refine": True}, has_mask=True),
)


def discs(side: int, across: int) -> np.ndarray:
    """A mask with a disc in each frame, of a size of its own."""
    offsets = np.linspace(-1, 1, side)
    distances = np.tile(np.hypot(offsets[:, None], offsets), (across, across))
    radii = np.random.default_rng(0).uniform(0.8, 1.2, (across, across))
    return distances <= radii.repeat(side, 0).repeat(side, 1)


def picture(content: str, side: int, across: int) -> np.ndarray:
    if content == "discs":
        return discs(side, across)
    photo = mosaic(side * across, side * across)
    if content == "grey":
        return photo[..., 1:2]
    if content == "holed":
        return np.where(discs(side, across)[..., None], photo.clip(NODATA + 1), np.uint8(NODATA))
    return photo


def cut(image: np.ndarray, side: int) -> np.ndarray:
    """The stack of a square image's tiles."""
    across, channels = len(image) // side, image.shape[2:]
    tiles = image.reshape(across, side, across, side, *channels).swapaxes(1, 2)
    return tiles.reshape(-1, side, side, *channels)


def input_files(cache: Path, content: str, side: int, across: int) -> tuple[Path, Path]:
    """The image, and the stack."""
    name = f"{content}-{across}x{side}"
    image = cached(cache / f"{name}.npy", lambda: picture(content, side, across))
    return image, cached(cache / f"{name}-stack.npy", lambda: cut(np.load(image), side))


def time_choice(slic: Slic, cache: Path, choice: Choice, frame: tuple[int, int], across: int, common: Options) -> Row:
    """On a GPU the arrays are on the device, since copies would hide what an option costs."""
    side, segments = frame
    image, stack = input_files(cache, choice.content, side, across)
    image_mask, stack_mask = input_files(cache, "discs", side, across) if choice.has_mask else (None, None)
    options = common | choice.options | {"channel_axis": -1}
    whole = slic.call("bench", image, mask=image_mask, n_segments=segments * across**2, **options)
    frames = slic.call("bench", stack, mask=stack_mask, n_segments=segments, frames=0, **options)
    image_ms = whole["resident_ms"] or whole["median_ms"]
    stack_ms = frames["resident_ms"] or frames["median_ms"]
    row = {"image_ms": image_ms, "stack_ms": stack_ms, "ratio": stack_ms / image_ms}
    if row["ratio"] > MOST_RATIO:
        return row | {"note": f"over {MOST_RATIO} times the time of one image"}
    return row


def points(match: str) -> Iterator[tuple[str, Choice, tuple[int, int]]]:
    for frame in FRAMES:
        for choice in CHOICES:
            name = f"{frame[0]}^2, {choice.name}"
            if match in name:
                yield name, choice, frame


def sweep_stacks(slic: Slic, cache: Path, image_side: int, match: str, common: Options) -> list[Row]:
    """`common` has the device, and whatever else all runs share."""
    table = Table(
        (f"frames on {common['device']}", "point", "<24"),
        ("stack ms", "stack_ms", ">9.2f"),
        ("image ms", "image_ms", ">9.2f"),
        ("ratio", "ratio", ">6.2f"),
    )
    for name, choice, frame in points(match):
        across = max(image_side // frame[0], 2)
        try:
            row = time_choice(slic, cache, choice, frame, across, common)
        except SlicError as error:
            row = {"note": str(error)}
        table.add(row | {"point": name, "device": common["device"]})
    return table.rows
