"""The names of the package."""

from . import cuda_slic
from ._boundaries import draw_boundaries, find_boundaries
from ._engine import Engine, Gpu, gpus, regions, segment
from ._file_jobs import coarsen_file, outlines_file, overlay_file, paint_file, regions_file, segment_file
from ._files import ImageFile, open_image, read_image
from ._native import VERSION
from ._options import Options
from ._outlines import Outlines
from ._outlining import outlines
from ._progress import Progress
from ._regions import Adjacency, Coarsening, Intensities, Majority, PrincipalAxes, Regions, Shapes, Surfaces
from ._results import Centres, Segmentation, Summary
from ._skimage import slic
from ._writing import write_image, write_labels
from .errors import (
    DeviceError,
    DeviceUnavailableError,
    FileError,
    InputError,
    OptionError,
    OutOfMemoryError,
    SlicError,
    SlicWarning,
)

__version__ = VERSION
__all__ = [
    "Adjacency",
    "Centres",
    "Coarsening",
    "DeviceError",
    "DeviceUnavailableError",
    "Engine",
    "FileError",
    "Gpu",
    "ImageFile",
    "InputError",
    "Intensities",
    "Majority",
    "OptionError",
    "Options",
    "OutOfMemoryError",
    "Outlines",
    "PrincipalAxes",
    "Progress",
    "Regions",
    "Segmentation",
    "Shapes",
    "SlicError",
    "SlicWarning",
    "Summary",
    "Surfaces",
    "__version__",
    "coarsen_file",
    "cuda_slic",
    "draw_boundaries",
    "find_boundaries",
    "gpus",
    "open_image",
    "outlines",
    "outlines_file",
    "overlay_file",
    "paint_file",
    "read_image",
    "regions",
    "regions_file",
    "segment",
    "segment_file",
    "slic",
    "write_image",
    "write_labels",
]
