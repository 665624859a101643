"""Segmentation and regions of Dask arrays, with the results of one whole run. It needs the extra `slic-rs[dask]`.

The tasks are pure and can be pickled, so they run on any of Dask's schedulers.
"""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError("slic_rs.dask needs Dask: pip install 'slic-rs[dask]'") from error

from ._file_job import segment_file
from ._regions import Regions, regions
from ._segment import segment

__all__ = ["Regions", "regions", "segment", "segment_file"]
