"""SLIC superpixels and supervoxels with scikit-image's labels, on an NVIDIA GPU or on all CPU cores.

- `slic` takes the place of `skimage.segmentation.slic`, and `cuda_slic.slic` that of cuda-slic's.
- `segment` and `Engine` have every option, and take arrays on the GPU and arrays that are larger than memory.
- `regions` goes from labels to tables, graphs and paintings, and `outlines` to polygons.
- `classify` goes from labels and scribbles to classes, and a `Model` takes them to further scans.
- `components` goes from classes to objects.
- `segment_file`, `regions_file`, `outlines_file` and their siblings are the command's jobs, from file to file.
- `slic_rs.torch` has segmenting, pooling and painting as operators of a PyTorch network.
- `read_image`, `open_image`, `write_image` and `write_labels` handle files, and `draw_boundaries` shows a result.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:
    # The `slic` command passes through here, and should wait for no NumPy. So the names come when one is first used.
    def _load():
        api = importlib.import_module("._api", __name__)
        globals().update({name: getattr(api, name) for name in ["__all__", *api.__all__]})
        return globals()

    def __getattr__(name):
        if (name.startswith("_") and name not in ("__all__", "__version__")) or name not in _load():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        return list(_load())
