"""Charts and boundary pictures."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from harness.report import Row

YELLOW = (255, 214, 0)
CAPTION = 24
GAP = 6


@dataclass(frozen=True)
class Panel:
    caption: str
    pixels: np.ndarray


def middle(array: np.ndarray, spatial_axes: int, side: int) -> np.ndarray:
    """At most `side` by `side` pixels from the middle of an image, or of a volume's middle slice."""
    plane = array[len(array) // 2] if spatial_axes == 3 else array
    top, left = (max(length - side, 0) // 2 for length in plane.shape[:2])
    return np.array(plane[top : top + side, left : left + side])


def to_rgb(plane: np.ndarray) -> np.ndarray:
    if plane.shape[2:] == (3,) and plane.dtype == np.uint8:
        return plane
    grey = plane.astype(float).reshape(*plane.shape[:2], -1).mean(axis=2)
    low, high = np.percentile(grey, [0.5, 99.5])
    return np.dstack([(255 * (grey - low) / (high - low or 1)).clip(0, 255).astype(np.uint8)] * 3)


def boundaries(caption: str, image: np.ndarray, labels: np.ndarray, side: int = 320) -> Panel:
    """The middle of an image with its segments' boundaries, magnified to about `side` pixels."""
    pixels, plane = to_rgb(middle(image, labels.ndim, side)), middle(labels, labels.ndim, side)
    zoom = side // max(plane.shape)
    pixels, plane = (array.repeat(zoom, 0).repeat(zoom, 1) for array in (pixels, plane))
    pixels[:-1][plane[:-1] != plane[1:]] = YELLOW
    pixels[:, :-1][plane[:, :-1] != plane[:, 1:]] = YELLOW
    return Panel(caption, pixels)


def save_panels(path: Path, rows: list[list[Panel]]) -> None:
    width = GAP + max(panel.pixels.shape[1] for row in rows for panel in row)
    tops = np.cumsum([0] + [CAPTION + max(len(panel.pixels) for panel in row) for row in rows]).tolist()
    sheet = Image.new("RGB", (width * max(map(len, rows)) - GAP, tops[-1]), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for top, row in zip(tops, rows, strict=False):
        for column, panel in enumerate(row):
            draw.text((column * width + 2, top + 4), panel.caption, "black", font)
            sheet.paste(Image.fromarray(panel.pixels), (column * width, top + CAPTION))
    sheet.save(path, quality=60, subsampling=0, optimize=True)


def save_time_chart(path: Path, rows: list[Row], title: str) -> None:
    """One group of bars for each input, and one bar for each tool, on a logarithmic axis."""
    inputs = list(dict.fromkeys(row["input"] for row in rows))
    tools = list(dict.fromkeys(row["tool"] for row in rows))
    places = np.array([index + inputs.index(row["input"]) for index, row in enumerate(rows)])
    figure = Figure((9, 1.6 + 0.2 * places[-1]), layout="constrained")
    axes = figure.subplots()
    for tool in tools:
        own = [index for index, row in enumerate(rows) if row["tool"] == tool]
        times = [rows[index]["median_ms"] for index in own]
        bars = axes.barh(places[own], times, label=tool)
        axes.bar_label(bars, [f"{ms:.3g} ms" if ms < 999 else f"{ms / 1000:.3g} s" for ms in times], padding=3, size=8)
    axes.set_yticks([places[[row["input"] == name for row in rows]].mean() for name in inputs], inputs)
    axes.set(xscale="log", xlabel="Milliseconds, host array to host labels", title=title)
    axes.margins(x=0.1, y=0.01)
    axes.invert_yaxis()
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=110)
