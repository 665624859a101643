"""The names of the package."""

from . import cuda_slic
from ._boundaries import draw_boundaries, find_boundaries
from ._classify import Classification, Features, Model, Scribbles, classify, features
from ._components import Components
from ._engine import Engine, Gpu, components, gpus, regions, segment
from ._file_jobs import (
    coarsen_file,
    components_file,
    outlines_file,
    overlay_file,
    paint_file,
    regions_file,
    segment_file,
)
from ._files import ImageFile, open_image, read_image
from ._merging import Grower, Hierarchy
from ._native import VERSION
from ._options import Options
from ._outlines import Outlines
from ._outlining import outlines
from ._pooling import Padded
from ._progress import Progress
from ._regions import (
    Adjacency,
    Coarsening,
    FilterMeans,
    Intensities,
    Majority,
    PrincipalAxes,
    Regions,
    Shapes,
    Surfaces,
)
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
    "Classification",
    "Coarsening",
    "Components",
    "DeviceError",
    "DeviceUnavailableError",
    "Engine",
    "Features",
    "FileError",
    "FilterMeans",
    "Gpu",
    "Grower",
    "Hierarchy",
    "ImageFile",
    "InputError",
    "Intensities",
    "Majority",
    "Model",
    "OptionError",
    "Options",
    "OutOfMemoryError",
    "Outlines",
    "Padded",
    "PrincipalAxes",
    "Progress",
    "Regions",
    "Scribbles",
    "Segmentation",
    "Shapes",
    "SlicError",
    "SlicWarning",
    "Summary",
    "Surfaces",
    "__version__",
    "classify",
    "coarsen_file",
    "components",
    "components_file",
    "cuda_slic",
    "draw_boundaries",
    "features",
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
