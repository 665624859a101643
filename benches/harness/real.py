"""Real photographs and volumes: those that scikit-image ships, and the user's files."""

import importlib
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from skimage import data

from harness.binary import Options

BUNDLED = (
    *("astronaut", "chelsea", "coffee", "hubble_deep_field", "immunohistochemistry", "rocket"),
    *("brick", "camera", "cell", "coins", "moon", "page"),
    "lfw_subset",
)
TRUTH = "_truth"


def bundled(name: str) -> np.ndarray:
    return getattr(data, name)()


def read_hdf5(path: Path) -> np.ndarray:
    """The file's largest dataset."""
    h5py = importlib.import_module("h5py")
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        return max((file[name] for name in names if isinstance(file[name], h5py.Dataset)), key=lambda d: d.size)[...]


def read_picture(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB") if picture.mode in ("P", "RGBA", "CMYK") else picture)


READERS = {
    ".npy": np.load,
    **dict.fromkeys((".tif", ".tiff"), tifffile.imread),
    **dict.fromkeys((".png", ".jpg", ".jpeg"), read_picture),
    **dict.fromkeys((".h5", ".hdf5", ".nxs"), read_hdf5),
    **dict.fromkeys((".mrc", ".map", ".rec"), lambda path: importlib.import_module("mrcfile").read(path)),
}


def read(path: Path) -> np.ndarray:
    if path.suffix.lower() not in READERS:
        raise ValueError(f"{path}: the harness reads {', '.join(READERS)}")
    return READERS[path.suffix.lower()](path)


def user_images(paths: list[Path]) -> Iterator[tuple[Path, np.ndarray]]:
    """The files named, and the images in the folders named, less reference labels."""
    for path in paths:
        if not path.is_dir():
            yield path, read(path)
            continue
        for file in sorted(path.iterdir()):
            if file.suffix.lower() in READERS and not file.stem.endswith(TRUTH):
                try:
                    yield file, read(file)
                except ModuleNotFoundError as error:
                    print(f"Skipping {file}: {error}", file=sys.stderr)


def usual_options(image: np.ndarray) -> Options:
    """The default compactness, and segments of 20^2 pixels or 10^3 voxels."""
    channel_axis = -1 if image.ndim == 4 or image.shape[2:] == (3,) else None
    shape = image.shape[:channel_axis]
    return {
        "n_segments": max(math.prod(shape) // (400 if len(shape) == 2 else 1000), 1),
        "compactness": 10.0 if channel_axis and image.shape[-1] == 3 else 0.1,
        "max_num_iter": 10,
        "channel_axis": channel_axis,
    }
