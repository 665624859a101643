"""Writes skimage.txt: small inputs, and the labels that scikit-image 0.26 gives them.

A case is five lines: the shape and type, the options, the samples, the mask and the labels.
"""

import warnings
from pathlib import Path

import numpy as np
import skimage
from skimage import data
from skimage.segmentation import slic

TYPES = ["u8", "f32", "u16", "f64", "i16", "bool", "i8", "u32", "f16", "i32", "u64", "i64"]


def samples(rng, number):
    if number % 3 == 0:
        y, x = rng.integers(100, 300, 2)
        return data.astronaut()[y : y + 50 : 2, x : x + 62 : 2], True
    if number % 3 == 1:
        y, x = rng.integers(100, 300, 2)
        return data.camera()[y : y + 87 : 3, x : x + 105 : 3], False
    coarse = rng.integers(0, 200, (3, 3, 4, 2)).repeat(3, 0).repeat(4, 1).repeat(3, 2)
    volume = coarse + rng.integers(0, 50, coarse.shape)
    return (volume, True) if number % 2 else (volume[..., 0], False)


def typed(levels, name):
    """Keep in step with `typed` in suite/skimage.rs."""
    if name == "bool":
        return levels > 100
    dtype = f"{name[0]}{int(name[1:]) // 8}"
    return (levels.astype(int) - (128 if name[0] == "i" else 0)).astype(dtype)


def case(number):
    rng = np.random.default_rng(number)
    levels, channels = samples(rng, number)
    shape = levels.shape[:-1] if channels else levels.shape
    name = TYPES[(number + number // 12) % 12]
    lab = channels and levels.shape[-1] == 3
    options = {"n_segments": int(rng.integers(5, 40)), "compactness": (10 if lab else 0.1) * rng.choice([0.5, 1, 3])}
    extras = {
        "sigma": [0.8, rng.choice([0.0, 0.6, 1.5], len(shape))][number % 2],
        "spacing": rng.choice([0.5, 1.0, 3.0], len(shape)),
        "slic_zero": True,
        "enforce_connectivity": False,
        "start_label": 0,
        "max_num_iter": int(rng.integers(1, 5)),
        "min_size_factor": rng.choice([0.0, 0.1, 1.5]),
        "max_size_factor": rng.choice([0.3, 1.0]),
    }
    options |= {key: value for key, value in extras.items() if number >= 12 and rng.random() < 0.3}
    mask = None
    if number >= 12 and rng.random() < 0.4:
        mask = rng.random(shape) < rng.choice([0.55, 0.95])
    labels = slic(typed(levels, name), mask=mask, channel_axis=-1 if channels else None, **options)

    def text(values, separator=" "):
        return separator.join(f"{value:g}" for value in np.ravel(values).astype(float))

    return [
        f"{name} {int(channels)} {text(levels.shape)}",
        " ".join(f"{key}={text(value, ',')}" for key, value in options.items()),
        text(levels),
        "" if mask is None else text(mask),
        text(labels),
    ]


if __name__ == "__main__":
    assert skimage.__version__.startswith("0.26"), skimage.__version__
    warnings.simplefilter("ignore")
    lines = [line for number in range(48) for line in case(number)]
    Path(__file__).with_name("skimage.txt").write_text("\n".join(lines) + "\n")
