"""Writes boundaries.txt: small label arrays, and the masks that scikit-image 0.26's find_boundaries gives them.

A case is a line: the mode, the connectivity, the background, the shape, the labels and the mask.
"""

import itertools
from pathlib import Path

import numpy as np
from skimage.segmentation import find_boundaries

SHAPES = [(9,), (1, 6), (7, 10), (4, 5, 6), (3, 2, 4, 3)]
MODES = ["thick", "inner", "outer", "subpixel"]


def cases():
    rng = np.random.default_rng(1)
    for shape, mode, background in itertools.product(SHAPES, MODES, [0, 2]):
        blocks = np.kron(rng.integers(-1, 4, shape), np.ones([3] * len(shape), int))
        labels = blocks[tuple(slice(1, 1 + length) for length in shape)].astype("i4")
        for connectivity in range(1, 2 if mode == "subpixel" else len(shape) + 1):
            mask = find_boundaries(labels, connectivity, mode, background)
            lists = [",".join(map(str, values)) for values in [shape, labels.flat]]
            yield " ".join([mode, str(connectivity), str(background), *lists, "".join(map(str, mask.ravel() * 1))])


if __name__ == "__main__":
    Path(__file__).with_name("boundaries.txt").write_text("\n".join(cases()) + "\n")
