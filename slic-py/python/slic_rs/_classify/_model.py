"""What has been learnt from scribbles: options and training rows, to which an estimator is fitted on demand."""

import dataclasses
import warnings
from numbers import Real
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array
from .._files import Path
from ..errors import InputError, OptionError, SlicWarning
from . import _model_file
from ._estimator import Fitted, check_estimator
from ._recipe import Recipe

if TYPE_CHECKING:
    from .._regions import Regions
    from .._results import Segmentation
    from ._classification import Classification
    from ._features import FeatureOptions
    from ._next_scan import FileOptions

MOST_CLASSES = 255
MOST_SMOOTHING = 1000
# A scan has another unit if no region's deviation reaches this share of the least that was learnt from.
LEAST_SHARE_OF_DEVIATION = 1 / 4


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The scribbled regions of one scan or several. It comes from `Classification.model` or `Model.load`.

    `first + second` has learnt from the scans of both, and has the first's options.
    """

    rows: NDArray[np.float64]
    """The features of each scribbled region."""
    row_classes: NDArray[np.uint32]
    row_weights: NDArray[np.float64]
    """From 0 to 1, by how much of the region was scribbled."""
    smoothing: float
    estimator: Any
    """As it was given, or None for the usual one."""
    _recipe: Recipe
    _spreads: NDArray[np.float64]
    """How much each feature varies over a whole scan: the most of any that was learnt from."""
    _fitted: list[Fitted] = dataclasses.field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        check_estimator(self.estimator)
        if not isinstance(self.smoothing, Real) or not 0 <= float(self.smoothing) <= MOST_SMOOTHING:
            raise OptionError(f"smoothing is {self.smoothing!r}, but must be from 0 to {MOST_SMOOTHING}")
        classes = self.class_values
        if len(classes) == 0:
            raise InputError("there are no scribbles on the regions; mark each of two or more classes with its number")
        if len(classes) == 1:
            raise InputError(
                f"the scribbles give the regions only one class, {classes[0]}; mark another, such as the background"
            )
        if len(classes) > MOST_CLASSES:
            raise InputError(f"the scribbles have {len(classes)} different values, but at most {MOST_CLASSES} classes")

    @staticmethod
    def _learnt(
        earlier: "Model | None",
        recipe: Recipe,
        spreads: NDArray[np.float64],
        rows: NDArray[np.float64],
        classes: NDArray[np.uint32],
        weights: NDArray[np.float64],
        estimator: Any = None,
        smoothing: float | None = None,
    ) -> "Model":
        """A model of these rows and of any earlier one's. Options that are None are that model's, or the defaults."""
        if earlier is None:
            return Model(rows, classes, weights, 1.0 if smoothing is None else smoothing, estimator, recipe, spreads)
        if len(rows) == 0 and estimator is None and smoothing is None:
            return earlier
        return Model(
            np.concatenate([earlier.rows, rows]),
            np.concatenate([earlier.row_classes, classes]),
            np.concatenate([earlier.row_weights, weights]),
            earlier.smoothing if smoothing is None else smoothing,
            earlier.estimator if estimator is None else estimator,
            dataclasses.replace(earlier._recipe, channel_names=earlier._recipe.channel_names or recipe.channel_names),
            np.maximum(earlier._spreads, spreads) if len(rows) else earlier._spreads,
        )

    def _fit(self) -> Fitted:
        if not self._fitted:
            self._fitted.append(Fitted(self))
        return self._fitted[0]

    def _warn_if_unlike(self, sample: NDArray[np.float64]) -> None:
        """`sample` has the features of some regions of a scan. One of another bit depth would all get one class."""
        channels = self._recipe.channels
        for channel in range(channels if len(sample) else 0):
            means = self.rows[:, channel]
            deviations = self.rows[:, channels + channel]
            margin = np.ptp(means) + np.median(deviations)
            usual = np.median(sample[:, channel])
            is_shifted = not means.min() - margin <= usual <= means.max() + margin
            is_flat = sample[:, channels + channel].max() < LEAST_SHARE_OF_DEVIATION * deviations.min()
            if is_shifted or is_flat:
                of_channel = f" of channel {channel}" if channels > 1 else ""
                warnings.warn(
                    f"the scan's intensities{of_channel}, around {usual:.4g}, are unlike those that the model learnt "
                    f"from, {means.min():.4g} to {means.max():.4g}; calibrate the scans alike, or scribble on this one",
                    SlicWarning,
                    stacklevel=3,
                )
                return

    def __add__(self, other: "Model") -> "Model":
        if not isinstance(other, Model):
            return NotImplemented
        self._recipe.check(other._recipe)
        return Model._learnt(self, other._recipe, other._spreads, other.rows, other.row_classes, other.row_weights)

    def __repr__(self) -> str:
        return f"<Model of the classes {self.class_values.tolist()}, from {len(self.rows)} regions>"

    @property
    def class_values(self) -> NDArray[np.unsignedinteger[Any]]:
        """The classes, in rising order, in the narrowest type that holds them."""
        return np.unique(self.row_classes).astype(np.min_scalar_type(self.row_classes.max(initial=0)))

    @property
    def scales(self) -> list[float]:
        """Those of the filters."""
        return list(self._recipe.scales)

    @property
    def segment_options(self) -> dict[str, Any]:
        """The options of `segment` with which a scan that comes without labels gets regions like the first scan's."""
        return dict(self._recipe.segment_options)

    def without_channel_names(self) -> "Model":
        """Give the same model for scans that call their channels otherwise."""
        return dataclasses.replace(self, _recipe=dataclasses.replace(self._recipe, channel_names=None))

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the options and the training rows in NumPy's `.npz` format. An estimator that was given is not saved.

        A file that is not a model is replaced only with `overwrite`.
        """
        _model_file.save(self, path, overwrite)

    @staticmethod
    def load(path: Path, *, estimator: Any = None) -> "Model":
        """Read what `save` wrote. No code in the file is ever run. Give the estimator again, if one was given."""
        return _model_file.load(Model, path, estimator)

    def classify(
        self, image: Array, labels: "Regions | Segmentation | Array | None" = None, **options: "Unpack[FeatureOptions]"
    ) -> "Classification":
        """Classify another scan. Without labels it is first segmented in memory, with `segment_options`.

        The keywords are those of `features`. A scan that does not say has the first scan's spacing and order of axes.
        """
        from ._next_scan import classify_array

        return classify_array(self, image, labels, options)

    def classify_file(self, input: Path, output: Path, **options: "Unpack[FileOptions]") -> dict[str, Any]:
        """Classify a file of any size, and write classes that lie on it.

        Parameters
        ----------
        input : path
            Any that `open_image` takes, with its `series`, `level` and `alpha`. `add_channel` lists further files.
        output : path
            Any that `write_labels` takes, with its `overwrite`.
        labels : path, optional
            The input's regions. Without them it is segmented with `segment_options`, to a file in `scratch_dir`.
        confidence : path, optional
            A file for the probability of each voxel's class.
        **options
            As for `classify`. Ctrl-C, or an exception in `progress`, ends the job with nothing written.

        Returns
        -------
        dict
            The `output`, the number of `regions`, and the `voxels` of each class.
        """
        from ._next_scan import classify_file

        return classify_file(self, input, output, options)
